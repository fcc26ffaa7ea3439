"""A finding, and the case that the rules judge."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gambol.core.types import State
from gambol.diagnosis.evidence import Evidence

MANUAL = "docs/not-learning.md"
ENOUGH_STEPS = 35_000  # For most findings, while the run goes on.
FEWEST_STEPS = 1000  # For any, once it has stopped.
_NO_MISTAKE = ("plateau", "still-improving")
# Our keys, as an ML-Agents file has them.
_MLAGENTS_KEYS = {
    "steps": "max_steps",
    "network.normalize": "network_settings.normalize",
    "network.hidden": "network_settings.hidden_units",
    "rewards.extrinsic.gamma": "reward_signals.extrinsic.gamma",
    "rewards.extrinsic.strength": "reward_signals.extrinsic.strength",
    "rewards.curiosity": "reward_signals.curiosity",
    "learner.entropy_weight": "hyperparameters.beta",
    "learner.learning_rate": "hyperparameters.learning_rate",
}


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a behaviour's training, or worth knowing about it.

    Attributes:
        code: which kind it is. Codes never change.
        summary: what was seen.
        evidence: the same in numbers.
        advice: what to do.
    """

    code: str
    behavior: str
    summary: str
    evidence: State
    advice: str

    @property
    def is_mistake(self) -> bool:
        return self.code not in _NO_MISTAKE

    @property
    def manual(self) -> str:
        return f"{MANUAL}#{self.code}"

    def __str__(self) -> str:
        return f"[{self.code}] {self.behavior}: {self.summary}\n  {self.advice} See {self.manual}"

    def to_data(self) -> State:
        return vars(self) | {"docs": self.manual}


class Setup(NamedTuple):
    """What the rules need to know of the settings, as plain values.

    Attributes:
        gamma, strength: the game's reward's. The strength is 0 where that is not learned from.
        values_are_raw: a critic learns from the rewards at their own scale.
        has_help: something other than the game's reward leads it, such as curiosity or hindsight.
        began_trained: its weights came from another run.
        mlagents_file, engine: whose words the advice should use.
    """

    budget: int
    gamma: float
    strength: float
    values_are_raw: bool
    normalizes: bool
    has_help: bool
    self_play: bool
    began_trained: bool
    lessons_remain: bool
    mlagents_file: bool
    engine: str | None
    ignored: list[str]

    @staticmethod
    def of(config: State, behavior: str, *, engine: str | None, lessons_remain: bool) -> "Setup":
        """From a whole config's `to_data`."""
        settings = config["behaviors"].get(behavior, config)
        rewards, learner = settings["rewards"], settings["learner"]
        extrinsic = rewards["extrinsic"] or {}
        others = [each for name, each in rewards.items() if name != "extrinsic"]
        env = config["env"]
        hides_slots = "NoVel-" in str(env["id"]) or any("MaskVelocity" in each["id"] for each in env["wrappers"])
        return Setup(
            budget=settings["steps"],
            gamma=1.0 if settings["algo"] == "ars" else extrinsic.get("gamma", 1.0),
            strength=0.0 if settings["algo"] == "bc" else extrinsic.get("strength", 0.0),
            values_are_raw=settings["algo"] != "ars" and not extrinsic.get("normalize"),
            normalizes=settings["network"]["normalize"],
            has_help=any([*others, settings["cloning"], learner.get("hindsight"), learner.get("demo_path")]),
            self_play=bool(settings["self_play"]),
            began_trained=bool(config["run"]["initialize_from"] or settings["init_path"]),
            lessons_remain=lessons_remain,
            mlagents_file=settings["network"]["init"] == "normal" and bool(settings.get("count_steps_every")),
            engine=engine,
            ignored=config.get("diagnosis", {}).get("ignore", []) + ["constant-observation"] * hides_slots,
        )


@dataclass(frozen=True)
class Case:
    """One behaviour. `is_over` says that no more evidence is coming, so the rules wait no longer."""

    behavior: str
    setup: Setup
    evidence: Evidence
    is_over: bool

    @property
    def progress(self) -> float:
        return (self.evidence.first_step + self.evidence.steps) / self.setup.budget

    @property
    def began_trained(self) -> bool:
        return self.setup.began_trained or self.evidence.first_step > 0

    @property
    def learns_from_return(self) -> bool:
        """A rising return means that it is learning. In self-play, what one side gains the other loses."""
        return self.setup.strength > 0 and not self.setup.self_play

    def has_waited(self, share: float = 0.0) -> bool:
        """Whether it has had enough steps, and this share of its budget, or else has stopped."""
        return self.is_over or (self.evidence.steps >= ENOUGH_STEPS and self.progress >= share)

    def key(self, ours: str) -> str:
        return f"`{_MLAGENTS_KEYS[ours] if self.setup.mlagents_file else ours}`"

    def by_engine(self, usual: str, **own: str) -> str:
        """The words for this run's engine, if it has its `own`."""
        return own.get(self.setup.engine or "", usual)

    def sensor_name(self, index: int) -> str:
        return self.evidence.spec.sensors[index].name or f"obs_{index}"

    def finding(self, code: str, summary: str, advice: str, /, **evidence: object) -> Finding:
        numbers = {name: _rounded(value) for name, value in evidence.items()}
        return Finding(code, self.behavior, summary, {"steps": self.evidence.steps, **numbers}, advice)


def _rounded(value: object) -> object:
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.6g}")
