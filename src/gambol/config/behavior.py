"""The settings that each behaviour has for itself."""

from functools import reduce
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from gambol.config.algorithms import defaults_of, family_of
from gambol.config.fields import Count, Section, Switch, merged, setting
from gambol.config.learners import ActorCriticConfig, BcConfig, LearnerConfig, PpoConfig
from gambol.config.network import NetworkConfig
from gambol.config.relevance import idle_settings
from gambol.config.rewards import CloningConfig, RewardsConfig
from gambol.config.self_play import SelfPlayConfig


class BehaviorConfig(Section):
    algo: Literal["ppo", "a2c", "sac", "tqc", "td3", "ddpg", "crossq", "droq", "dqn", "qrdqn", "ars", "bc", "poca"] = (
        setting(
            "ppo",
            "It sets the keys of `learner`, and the defaults of those and of `network`.",
        )
    )
    steps: Count = setting(500_000, "Length of training and of its schedules, in agent decisions.")
    count_steps_every: Count | None = setting(
        None,
        "An agent's decisions count towards `steps` only once it has made this many more or its episode ends, as with "
        "ML-Agents' `time_horizon`. `null` counts each at once.",
    )
    summary_every: Count = setting(10_000, "Steps between rows of metrics.")
    deterministic: bool = setting(False, "Act with the mean or the likeliest choice, in training too.")
    threaded: bool = setting(False, "Learn on a thread while the agents play on, so that the game does not freeze.")
    policy_lag: Count | None = setting(
        None,
        "With `threaded`, the steps that old weights act for. `null` is half of PPO's buffer, or 64 with a replay.",
    )
    compile: bool = setting(False, "Compile the update with `torch.compile`, and on a GPU into CUDA graphs.")
    init_path: str | None = setting(
        None, "A checkpoint or ML-Agents `.pt` file that a new run starts this behaviour from."
    )
    player: str | None = setting(
        None, "What plays it instead of a learner: `scripted`, `keyboard`, `random`, a run, or `module:function`."
    )
    network: NetworkConfig = NetworkConfig()
    learner: SerializeAsAny[LearnerConfig] = Field(default_factory=PpoConfig)
    rewards: RewardsConfig = RewardsConfig()
    cloning: CloningConfig | None = None
    self_play: Annotated[SelfPlayConfig | None, Switch] = None

    @model_validator(mode="before")
    @classmethod
    def _over_the_algorithms_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        network = data.get("network")
        defaults = defaults_of(str(data.get("algo")), network.get("sigma") if isinstance(network, dict) else None)
        return merged(defaults, {key: value for key, value in data.items() if value is not None or key not in defaults})

    @field_validator("learner", mode="before")
    @classmethod
    def _of_the_algorithms_family(cls, value: Any, info: ValidationInfo) -> Any:
        return family_of(info.data["algo"]).model_validate(value) if "algo" in info.data else LearnerConfig()

    @model_validator(mode="after")
    def _nothing_idle(self) -> Self:
        network, learner = self.network, self.learner
        if network.sigma == "none" and isinstance(learner, PpoConfig):
            raise ValueError(f"{self.algo} learns from the policy's own samples, so network.sigma cannot be none")
        if isinstance(learner, ActorCriticConfig) and learner.dropped_quantiles >= network.quantiles:
            raise ValueError(f"learner.dropped_quantiles must be less than network.quantiles ({network.quantiles})")
        if (
            isinstance(learner, BcConfig)
            and (learner.demo_path is None) == (learner.teacher is None)
            and not self.player
        ):
            raise ValueError("bc learns from a recording or from a teacher, so give one of --demos and learner.teacher")
        if self.self_play and self.player:
            raise ValueError("a behavior with a `player` is not trained, so self_play does not apply. Set it to null")
        if self.policy_lag and not self.threaded:
            raise ValueError("policy_lag is for learning while collecting, so set threaded to true")
        defaults = defaults_of(self.algo, network.sigma)
        for key, circumstance in idle_settings(self.algo, network, learner, self.rewards):
            *path, name = key.split(".")
            if (section := reduce(getattr, path, self)) is None:
                continue
            default = defaults.get(key.partition(".")[0], {}).get(name, type(section).model_fields[name].default)
            if getattr(section, name) != default:
                raise ValueError(f"{key} does not apply {circumstance}. Remove it")
        return self
