"""Which settings have no effect beside which others. Changing one of those is an error, not a silent nothing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gambol.config.behavior import BehaviorConfig

# Groups of keys that an algorithm may have no use for.
ENSEMBLE = ("network.critics", "network.critic_form", "network.critic_dropout", "network.bins")
CRITIC = (*ENSEMBLE, "network.critic_hidden", "network.shared_critic", "network.critic_only")
Q_VALUES = ("network.quantiles", "network.dueling")
FOR_DRIVERS = ("rewards.extrinsic.gamma", "rewards.extrinsic.normalize", "cloning", "self_play", "threaded", "compile")


def idle_settings(behavior: "BehaviorConfig") -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each circumstance that holds, with the dotted keys that must keep their defaults in it."""
    network, learner = behavior.network, behavior.learner
    yield f"with {behavior.algo}", learner.unused
    if network.sigma == "gsde":
        yield "with gSDE, whose noise follows the weights", ("threaded",)
    else:
        yield "unless network.sigma is gsde", ("network.gsde_expln", "network.gsde_full")
        if hasattr(learner, "gsde_redraw_every"):
            yield "unless network.sigma is gsde", ("learner.gsde_redraw_every",)
    if network.sigma != "state":
        yield "unless network.sigma is state", ("network.log_std_bounds",)
    if network.sigma == "none":
        yield "for a policy that never samples", ("network.log_std_init",)
    if network.encoder:
        replaced = ("image_encoder", "image_features", "image_activation", "entity_encoder", "goal_conditioning")
        yield "with network.encoder", tuple(f"network.{name}" for name in replaced)
    else:
        yield "without network.encoder", ("network.encoder_kwargs",)
    if behavior.rewards.extrinsic and not behavior.rewards.extrinsic.normalize:
        yield (
            "without rewards.extrinsic.normalize",
            ("rewards.extrinsic.return_limit", "rewards.extrinsic.normalize_limit"),
        )
    if not network.normalize:
        yield "without network.normalize", ("network.normalize_sensors",)
    if network.image_encoder == "flatten":
        yield "to flattened images", ("network.image_features", "network.image_activation")
    if network.image_encoder == "resnet":
        yield "to resnet", ("network.image_activation",)
    if network.goal_conditioning == "none":
        yield "without network.goal_conditioning", ("network.goal_sensors",)
    yield from learner.idle_settings(behavior)


def tolerated_idle_settings(behavior: "BehaviorConfig") -> Iterator[tuple[str, tuple[str, ...]]]:
    """The same, for keys that stored runs and translated files hold in such circumstances. They only draw a warning."""
    if not behavior.network.normalize:
        yield "without network.normalize", tuple(f"network.normalize_{each}" for each in ("limit", "floor", "prior"))
    if not behavior.rewards.signals.keys() - {"extrinsic"}:
        yield "without a reward signal that learns", ("learner.reward_steps_per_update",)
    if getattr(behavior.learner, "held_out", None) == 0:
        yield "when learner.held_out is 0", ("learner.patience",)
    for name in ("curiosity", "rnd", "gail"):
        signal, network = getattr(behavior.rewards, name), f"rewards.{name}.network"
        if signal and not signal.network.normalize:
            yield f"without {network}.normalize", (f"{network}.normalize_prior", f"{network}.normalize_frozen")
