"""The settings that each behaviour has for itself."""

from functools import reduce
from typing import Annotated, Any, Literal, Self

from pydantic import SerializeAsAny, ValidationInfo, field_validator, model_validator

from gambol.config.algorithms import ALGORITHMS, defaults_of, family_of
from gambol.config.fields import Count, Section, Switch, merged, setting
from gambol.config.learners import LearnerConfig
from gambol.config.network import NetworkConfig
from gambol.config.relevance import idle_settings
from gambol.config.rewards import CloningConfig, RewardsConfig
from gambol.config.self_play import SelfPlayConfig

AUTO = "auto"
CHOSEN_BY_AUTO = ("network", "learner", "rewards", "self_play")


class BehaviorConfig(Section):
    algo: str = setting(
        "ppo",
        "A name from `gambol list`, or [your own](extending.md) as `module:Name`. It sets the keys of `learner`, and "
        "the defaults of those and of `network`.",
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
    backend: Literal["auto", "kernels", "torch"] = setting(
        "auto", "What makes the updates. `auto` is Numba's kernels wherever they apply, and otherwise torch's autograd."
    )
    compile: bool = setting(False, "Make the updates with `torch.compile`, and on a GPU as CUDA graphs.")
    init_path: str | None = setting(
        None, "A checkpoint or ML-Agents `.pt` file that a new run starts this behaviour from."
    )
    player: str | None = setting(
        None, "What plays it instead of a learner: `scripted`, `keyboard`, `random`, a run, or `module:function`."
    )
    network: NetworkConfig = NetworkConfig()
    learner: SerializeAsAny[LearnerConfig] = LearnerConfig()  # The algorithm's defaults always take its place.
    rewards: RewardsConfig = RewardsConfig()
    cloning: CloningConfig | None = None
    self_play: Annotated[SelfPlayConfig | None, Switch] = None

    @model_validator(mode="before")
    @classmethod
    def _over_the_algorithms_defaults(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        network = data.get("network")
        sigma = network.get("sigma") if isinstance(network, dict) else None
        defaults = defaults_of(data.get("algo"), sigma)
        given = {key: value for key, value in data.items() if value is not None or key not in defaults}
        return merged(defaults, given)

    @field_validator("algo")
    @classmethod
    def _in_the_table(cls, name: str) -> str:
        ALGORITHMS.find_for_setting(name)
        return name

    @field_validator("learner", mode="before")
    @classmethod
    def _of_the_algorithm(cls, value: Any, info: ValidationInfo) -> Any:
        if "algo" not in info.data:  # It was refused.
            return LearnerConfig()
        return family_of(info.data["algo"]).model_validate(value)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.learner.check_behavior(self)
        if self.self_play and self.player:
            raise ValueError("a behavior with a `player` is not trained, so self_play does not apply. Set it to null")
        if self.policy_lag and not self.threaded:
            raise ValueError("policy_lag is for learning while collecting, so set threaded to true")
        if self.compile and self.backend == "kernels":
            raise ValueError("compile makes the updates with torch, so backend cannot be kernels. Remove one of them")
        if self.compile and self.algo not in ALGORITHMS.built_in:
            raise ValueError(f"compile is for Gambol's own algorithms, and not for {self.algo}. Remove it")
        intrinsic = [name for name in self.rewards.signals if name != "extrinsic"]
        if intrinsic and not self.learner.learns_from_signals:
            raise ValueError(f"rewards.{intrinsic[0]} does not apply with {self.algo}. Remove it")
        return self

    @model_validator(mode="after")
    def _nothing_idle(self) -> Self:
        if self.algo == AUTO:  # It depends on what is chosen.
            return self
        for circumstance, keys in idle_settings(self):
            for key in filter(self.is_changed, keys):
                raise ValueError(f"{key} does not apply {circumstance}. Remove it")
        return self

    @property
    def value_sets(self) -> int:
        """How many sets of outputs its policy has."""
        return len(self.rewards.signals) if self.learner.policy_holds_values else 1

    def to_data(self) -> dict[str, Any]:
        """Every setting as plain values. Of those that `auto` has yet to choose, only the ones that were stated."""
        data = self.model_dump(mode="json")
        if self.algo != AUTO:
            return data
        stated = self.model_dump(mode="json", include=set(CHOSEN_BY_AUTO), exclude_unset=True)
        rest = {key: value for key, value in data.items() if key not in CHOSEN_BY_AUTO}
        return rest | {"network": {}, "learner": {}, "rewards": {}} | stated

    def is_changed(self, key: str) -> bool:
        """Whether a dotted key differs from the algorithm's default."""
        *path, name = key.split(".")
        section = reduce(getattr, path, self)
        if section is None or name not in type(section).model_fields:
            return False
        default = type(section).model_fields[name].default
        if path in (["network"], ["learner"]):
            default = defaults_of(self.algo, self.network.sigma)[path[0]].get(name, default)
        value = getattr(section, name)
        return bool(value != (tuple(default) if isinstance(default, list) else default))


def behavior_part(settings: dict[str, Any]) -> dict[str, Any]:
    """Those of a config's top-level settings that apply to its behaviours."""
    return {key: value for key, value in settings.items() if key in BehaviorConfig.model_fields}
