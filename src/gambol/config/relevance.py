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
