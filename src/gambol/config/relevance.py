"""Which settings have no effect beside which others. Changing one of those is an error, not a silent nothing."""

from collections.abc import Iterator

from gambol.config.learners import (
    ActorCriticConfig,
    ArsConfig,
    BcConfig,
    DqnConfig,
    LearnerConfig,
    OffPolicyConfig,
    PocaConfig,
    PpoConfig,
)
from gambol.config.network import NetworkConfig
from gambol.config.rewards import RewardsConfig

_ENSEMBLE = "network.critics network.critic_form network.critic_dropout"
_CRITIC = f"{_ENSEMBLE} network.critic_hidden network.shared_critic network.sigma"
_ENCODERS = "network.image_encoder network.entity_encoder network.goal_conditioning network.encoder network.memory"
_REWARDS = "rewards.curiosity rewards.rnd rewards.gail rewards.extrinsic.gamma rewards.extrinsic.normalize"
_BY_GRADIENT = f"{_REWARDS} cloning self_play threaded compile"
_Q_VALUES = "network.quantiles network.dueling"
_FOREIGN = {
    BcConfig: f"{_ENSEMBLE} {_BY_GRADIENT} {_Q_VALUES} network.critic_hidden network.shared_critic",
    PpoConfig: f"{_ENSEMBLE} {_Q_VALUES}",
    PocaConfig: f"{_ENSEMBLE} {_Q_VALUES} network.shared_critic compile",
    ActorCriticConfig: "network.shared_critic network.dueling network.squash",
    DqnConfig: f"{_CRITIC} network.squash network.mean_limit network.action_range cloning",
    ArsConfig: f"{_CRITIC} {_ENCODERS} {_Q_VALUES} {_BY_GRADIENT} deterministic",
}
_ENTROPY = "learner.target_entropy learner.discrete_entropy"


def idle_settings(
    algo: str, network: NetworkConfig, learner: LearnerConfig, rewards: RewardsConfig
) -> Iterator[tuple[str, str]]:
    """Dotted keys that must keep their defaults, each with the circumstance that makes it so."""
    idle = {f"with {algo}": _FOREIGN[type(learner)]}
    if network.sigma != "gsde":
        redraw = " learner.gsde_redraw_every" * hasattr(learner, "gsde_redraw_every")
        idle["unless network.sigma is gsde"] = f"network.gsde_expln network.gsde_full{redraw}"
    else:
        idle["with gSDE, whose noise follows the weights"] = "threaded"
    if getattr(learner, "target_kl", None):
        idle["with learner.target_kl"] = "compile"
    if network.sigma != "state":
        idle["unless network.sigma is state"] = "network.log_std_bounds"
    if network.sigma == "none":
        soft = f"learner.initial_temperature learner.learn_temperature {_ENTROPY}"
        idle["for a policy that never samples"] = (
            f"network.log_std_init {soft * isinstance(learner, ActorCriticConfig)}"
        )
    if network.encoder:
        idle["with network.encoder"] = (
            "network.image_encoder network.image_features network.entity_encoder network.goal_conditioning"
        )
    else:
        idle["without network.encoder"] = "network.encoder_kwargs"
    if network.image_encoder == "flatten":
        idle["to flattened images"] = "network.image_features"
    if network.goal_conditioning == "none":
        idle["without network.goal_conditioning"] = "network.goal_sensors"
    if isinstance(learner, BcConfig):
        idle["without learner.teacher"] = "learner.buffer_size learner.steps_per_update" * (not learner.teacher)
        idle["with learner.teacher"] = "learner.held_out learner.patience" * bool(learner.teacher)
    if isinstance(learner, OffPolicyConfig):
        if rewards.curiosity or rewards.rnd or rewards.gail:
            idle["with a reward signal that learns"] = "learner.n_steps"
        if network.memory:
            idle["with network.memory"] = "learner.n_steps learner.hindsight"
        if network.stack > 1:
            idle["with network.stack"] = "learner.hindsight"
    if isinstance(learner, ActorCriticConfig):
        if not learner.learn_temperature:
            idle["with a fixed temperature"] = _ENTROPY
        if learner.action_noise == "none":
            idle["without learner.action_noise"] = "learner.action_noise_std learner.action_noise_std_end"
        if learner.tau is None:
            idle["without targets"] = "learner.target_every"
        if not learner.target_noise:
            idle["without learner.target_noise"] = "learner.target_noise_limit"
    for circumstance, keys in idle.items():
        for key in keys.split():
            yield key, circumstance
