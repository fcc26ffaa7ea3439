"""Environment parameters: each a list of lessons, whose values are constants or samplers."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gambol.config.fields import Natural, NonNegative, Number, Section

if TYPE_CHECKING:
    from gambol.core.samplers import Sampler


class SamplerConfig(Section):
    constant: Number | None = None
    uniform: tuple[Number, Number] | None = None
    gaussian: tuple[Number, NonNegative] | None = None
    intervals: Annotated[tuple[tuple[Number, Number], ...], Field(min_length=1)] | None = None
    seed: Natural | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for key, value in self if key != "seed") != 1:
            raise ValueError("give exactly one of constant, uniform, gaussian and intervals")
        for low, high in self.intervals or ([self.uniform] if self.uniform else []):
            if low > high:
                raise ValueError(f"the minimum {low:g} is above the maximum {high:g}")
        return self

    def sampler(self, default_seed: int) -> "Sampler":
        from gambol.core.samplers import Sampler  # It needs NumPy, which `check` does not.

        seed = default_seed if self.seed is None else self.seed
        if self.constant is not None:
            return Sampler("constant", (self.constant,))
        if self.intervals:
            return Sampler("intervals", tuple(end for interval in self.intervals for end in interval), seed)
        return Sampler("uniform" if self.uniform else "gaussian", self.uniform or self.gaussian or (), seed)


class CriterionConfig(Section):
    behavior: str | None = None
    measure: Literal["reward", "group_reward", "rating", "progress", "success", "statistic"] = "reward"
    statistic: str | None = None
    threshold: Number = 0.0
    below: bool = False
    min_episodes: Natural = 0
    smoothing: bool = True
    reset: bool = False

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.measure in ("progress", "success") and not 0 <= self.threshold <= 1:
            raise ValueError(f"a threshold of {self.measure} lies between 0 and 1, and {self.threshold:g} does not")
        if (self.measure == "statistic") != (self.statistic is not None):
            raise ValueError("`measure: statistic` and `statistic: NAME` go together")
        if self.below and self.measure != "statistic":
            raise ValueError("`below` is for a statistic")
        return self


class LessonConfig(Section):
    name: str = ""
    value: Annotated[SamplerConfig, BeforeValidator(lambda v: v if isinstance(v, dict) else {"constant": v})]
    until: CriterionConfig | None = None


def _as_lessons(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [{"value": value}]


def _chained(lessons: tuple[LessonConfig, ...]) -> tuple[LessonConfig, ...]:
    if not lessons or lessons[-1].until or not all(lesson.until for lesson in lessons[:-1]):
        raise ValueError("needs one lesson or more, each but the last with a completion criterion (`until`)")
    return lessons


Lessons = Annotated[tuple[LessonConfig, ...], BeforeValidator(_as_lessons), AfterValidator(_chained)]
