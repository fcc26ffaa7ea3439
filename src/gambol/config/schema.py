"""The whole config. Behaviour settings at the top level apply to every behaviour."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, field_validator, model_validator

from gambol.config.behavior import AUTO, BehaviorConfig
from gambol.config.engines import ENGINES
from gambol.config.fields import (
    Copies,
    Count,
    Duration,
    FolderPath,
    Natural,
    Number,
    Positive,
    RunId,
    Section,
    Switch,
    setting,
)
from gambol.config.godot import GodotConfig
from gambol.config.parameters import Lessons
from gambol.config.transfer import TransferConfig
from gambol.config.unity import UnityConfig
from gambol.core.errors import suggest

ModelFormat: TypeAlias = Literal["onnx", "gdscript", "godot-onnx"]


class WrapperConfig(Section):
    id: str = Field(description="`module:Class`, a built-in wrapper, or a name from `gymnasium.wrappers`.")
    kwargs: dict[str, JsonValue] = setting({}, "Its keyword arguments.")


def _named(value: Any) -> Any:
    return {"id": value} if isinstance(value, str) else value


class RoleConfig(Section):
    behavior: str | None = setting(None, "Whose policy they follow. `null` is their name, less any number at its end.")
    team: Annotated[Natural, Field(lt=2**16)] | None = setting(
        None, "`null` is a team for each behaviour or, in self-play with only one behaviour, for each agent."
    )


class EnvConfig(Section):
    id: str | None = setting(
        None,
        "An arena, a Gymnasium id, `module:callable`, a Unity build, or a Godot game or project. `null` or `editor` is "
        "the Unity Editor, and `godot` is Godot's.",
    )
    engine: str | None = setting(
        None, "What opens it: [your own](extending.md#an-engine) as `module:Name`. `null` goes by `env.id`."
    )
    factory: str | None = setting(None, "Written by Gambol when the environment was a Python object.")
    num_envs: Copies | None = setting(None, "Copies of the environment or game. `null` means 1, or an arena's own.")
    workers: Natural = setting(0, "Processes, or Ray actors, that share the copies. 0 steps them in the trainer.")
    kwargs: dict[str, JsonValue] = setting({}, "Keyword arguments for the environment.")
    wrappers: tuple[Annotated[WrapperConfig, BeforeValidator(_named)], ...] = setting(
        (), "Gymnasium wrappers, innermost first: each a name, or `{id: NAME, kwargs: {...}}`."
    )
    agents: dict[str, RoleConfig] = setting({}, "For PettingZoo: roles by agent name, or by a pattern such as `red_*`.")
    shared_seeds: Copies = setting(
        1,
        "Gymnasium copies in groups of this many get the same seeds in training, so that ARS compares like with like.",
    )
    seeding: Literal["once", "every_episode"] = setting(
        "once", "When a Gymnasium or PettingZoo task's `reset` is given a seed."
    )
    pictures: Literal["auto", "uint8"] = setting(
        "auto",
        "Which observations are pictures: any that looks like one or like a board, or only `uint8` with three axes.",
    )
    observations: dict[str, Literal["vector", "image", "channels_first", "channels_last", "mask"]] = setting(
        {},
        "What to take an observation for, by its name: `vector`, `image`, `channels_first`, `channels_last` or `mask`.",
    )
    action_repeat: Count = setting(1, "Times that each action is applied. The agent is paid the sum of the rewards.")
    info_keys: tuple[str, ...] = setting((), "Numeric `info` entries to log.")
    timeout: Positive | None = setting(
        None, "Seconds after which a silent worker or player counts as hung. `null` is 60."
    )
    max_restarts: Natural | None = setting(10, "Restarts allowed for each worker or player. `null` is unlimited.")

    @model_validator(mode="before")
    @classmethod
    def _with_the_engines_defaults(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("engine"):
            return {"kwargs": {}, **data}  # So that it is validated, and filled in.
        return data

    @field_validator("engine")
    @classmethod
    def _in_the_table(cls, name: str | None) -> str | None:
        if name is not None:
            ENGINES.find_for_setting(name)
        return name

    @field_validator("kwargs")
    @classmethod
    def _of_the_engine(cls, kwargs: dict[str, JsonValue], info: ValidationInfo) -> Any:
        name = info.data.get("engine")
        if name is None or name in ENGINES.built_in:  # Ours hand them on to the task.
            return kwargs
        return ENGINES.find(name).Settings.model_validate(kwargs).model_dump(mode="json")


class RunConfig(Section):
    id: RunId = setting("ppo", "The run's folder under `results_dir`. From Python, an unnamed run gets a fresh name.")
    results_dir: str = setting("results", "Where runs are kept.")
    initialize_from: str | None = setting(None, "A run id, path or SB3 `.zip` whose weights to start from, at step 0.")
    vec_normalize: str | None = setting(
        None, "For such a `.zip`: the path of its `VecNormalize` statistics, or `none`. `null` looks beside it."
    )
    # These belong to one command, so they are never saved with the run.
    resume: bool = Field(default=False, exclude=True, description="Go on with the run, as `--resume` does.")
    force: bool = Field(default=False, exclude=True, description="Move aside a run that has this name.")
    inference: bool = Field(default=False, exclude=True, description="Play without learning or saving.")
    ray: str | None = Field(default=None, exclude=True, description="A Ray cluster: `HOST:PORT`, `auto` or `local`.")
    debug: bool = Field(default=False, exclude=True, description="Show the traceback of an error.")
    max_time: Duration | None = Field(default=None, exclude=True, description="Pause after so long, such as `20m`.")
    until_plateau: Count | None = Field(
        default=None, exclude=True, description="Pause after so many steps with no gain."
    )

    def first_weights(self) -> dict[str, Any]:
        """The settings that say where the first weights come from, which a stored config must keep."""
        return self.model_dump(include={"initialize_from", "vec_normalize"})


class CheckpointConfig(Section):
    every: Natural = setting(100_000, "Steps between checkpoints. 0 saves only at the start and the end.")
    keep: Natural = setting(5, "How many of the newest to keep, besides the best. 0 keeps all.")
    history: Natural = setting(20, "How many earlier policies to keep for `export --tiers`, spread over skill.")

    @field_validator("history")
    @classmethod
    def _has_both_ends(cls, count: int) -> int:
        if count == 1:
            raise ValueError("must be 0, or else 2 or more")
        return count


FindingCode = Literal[
    "no-reward", "constant-observation", "unscaled-observation", "shifted-observation", "action-has-no-effect",
    "episodes-never-end", "one-step-episodes", "reward-without-success", "success-pays-less", "rewarded-for-dying",
    "huge-reward", "short-horizon", "entropy-collapsed", "return-collapsed", "plateau", "still-improving",
]  # fmt: skip


class DiagnosisConfig(Section):
    ignore: tuple[FindingCode, ...] = setting((), "The codes of [findings](not-learning.md) that are not to be made.")


class EvaluationConfig(Section):
    every: Natural = setting(0, "Steps between evaluations in a second world. 0 goes by training return.")
    episodes: Copies = setting(20, "Deterministic episodes in each evaluation.")
    opponents: tuple[str, ...] = setting(
        (),
        "Play each of these instead: `random`, `scripted`, a run, or `module:function`. Self-play has `random`.",
    )
    check_sampling: bool = setting(
        True,
        "After training, play some more, to see whether the policy [must sample](auto.md#when-a-policy-must-sample).",
    )
    target_return: Number | None = setting(None, "Stop once the mean return reaches this.")

    @model_validator(mode="after")
    def _opponents_are_met(self) -> Self:
        if self.opponents and not self.every:
            raise ValueError("opponents are met in evaluations, so set `every` to the steps between those")
        return self


class HealthConfig(Section):
    limit: Annotated[Positive, Field(gt=1)] | None = setting(
        50.0, "Stop once a critic or temperature is this many times too large. `null` only warns."
    )
    rollbacks: Natural = setting(0, "Times to go back to the last good checkpoint and on from there, rather than stop.")
    rate_factor: Annotated[Positive, Field(lt=1)] = setting(0.5, "Each rollback multiplies the learning rates by this.")


class TrackingConfig(Section):
    project: str | None = setting(None, "The Weights & Biases project. `null` is `WANDB_PROJECT`, or else `gambol`.")
    entity: str | None = setting(None, "Its team or user. `null` is your default.")


class Config(BehaviorConfig):
    env: EnvConfig = EnvConfig()
    seed: Natural | None = setting(None, "`null` picks one, and the run records it.")
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = setting(
        "auto", "`auto`, `cpu`, `cuda`, `cuda:N` or `mps`. `auto` uses CUDA only for large updates."
    )
    threads: Copies | None = setting(
        None, "The most CPU threads for large networks. `null` is `OMP_NUM_THREADS`, or else one a core, up to 4."
    )
    callbacks: tuple[str, ...] = setting((), "`module:Class` names of callbacks to create.")
    tags: tuple[Annotated[str, Field(min_length=1, max_length=64)], ...] = setting(
        (), "Labels for `gambol compare --tag`, and for Weights & Biases."
    )
    export_to: FolderPath | None = setting(None, "A folder in the game's project, which gets each new best model.")
    export_format: ModelFormat | None = setting(
        None, "That model's form: `onnx`, `gdscript` or `godot-onnx`. `null` is `gdscript` for Godot, and else `onnx`."
    )
    tracking: Annotated[TrackingConfig | None, Switch] = None
    run: RunConfig = RunConfig()
    checkpoints: CheckpointConfig = CheckpointConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    health: HealthConfig = HealthConfig()
    diagnosis: DiagnosisConfig = DiagnosisConfig()
    transfer: TransferConfig = TransferConfig()
    unity: UnityConfig = UnityConfig()
    godot: GodotConfig = GodotConfig()
    parameters: dict[str, Lessons] = setting({}, "Environment parameters, by name.")
    other_behaviors: Literal["refuse", "defaults"] = setting(
        "refuse", "What a behaviour gets if `behaviors` lists some but not it: an error, or the top-level settings."
    )
    behaviors: dict[str, BehaviorConfig] = setting({}, "Behaviour settings that differ, by behaviour name.")

    @model_validator(mode="after")
    def _lessons_can_end(self) -> Self:
        named = {lesson.until.behavior for lessons in self.parameters.values() for lesson in lessons if lesson.until}
        named -= {None}
        if (
            self.behaviors
            and self.other_behaviors == "refuse"
            and (unknown := {str(name) for name in named} - self.behaviors.keys())
        ):
            hint = suggest(min(unknown), self.behaviors).rstrip(".")
            raise ValueError(f"a lesson waits on the behavior {min(unknown)!r}, which is not listed. {hint}")
        return self

    @model_validator(mode="after")
    def _ratings_exist(self) -> Self:
        for until in (lesson.until for lessons in self.parameters.values() for lesson in lessons):
            if until and until.measure == "rating":
                rated = self.behavior(until.behavior).self_play if until.behavior else self.has_self_play
                if not rated:
                    raise ValueError("a lesson waits on a rating, which only a behavior with self_play has")
        return self

    @model_validator(mode="after")
    def _teachers_play(self) -> Self:
        for settings in self.behavior_settings:
            teacher = getattr(settings.learner, "teacher", None)
            if teacher and not (teacher in self.behaviors and self.behaviors[teacher].player):
                raise ValueError(f"the teacher {teacher!r} must be listed under behaviors, with a `player`")
        if all(each.player for each in self.behavior_settings) and self.other_behaviors == "refuse":
            raise ValueError("every behavior has a `player`, so there is nothing to train")
        return self

    @model_validator(mode="after")
    def _hindsight_sees_every_step(self) -> Self:
        learners = [each.learner for each in self.behavior_settings]
        if self.env.action_repeat > 1 and any(getattr(each, "hindsight", None) for each in learners):
            raise ValueError("hindsight cannot judge the steps that env.action_repeat skips, so remove one of them")
        return self

    @property
    def behavior_settings(self) -> list[BehaviorConfig]:
        """Those of each behaviour that is listed or, if none is, the top level's."""
        return list(self.behaviors.values()) or [self]

    @property
    def longest_budget(self) -> int:
        return max(each.steps for each in self.behavior_settings)

    @property
    def starts_from_weights(self) -> bool:
        return bool(self.run.initialize_from or any(each.init_path for each in (self, *self.behaviors.values())))

    @property
    def has_self_play(self) -> bool:
        takes_unlisted = not self.behaviors or self.other_behaviors == "defaults"
        if takes_unlisted and self.self_play:
            return True
        return any(each.self_play for each in self.behaviors.values())

    @property
    def has_auto(self) -> bool:
        return any(each.algo == AUTO for each in (self, *self.behaviors.values()))

    @property
    def fixed_players(self) -> dict[str, str]:
        """The `player` of each behaviour that has one."""
        return {name: each.player for name, each in self.behaviors.items() if each.player}

    def behavior(self, name: str) -> BehaviorConfig:
        shared = {key: getattr(self, key) for key in BehaviorConfig.model_fields}
        return self.behaviors.get(name) or BehaviorConfig(**shared)

    def run_settings(self) -> dict[str, Any]:
        """The settings that belong to no behaviour, as plain values."""
        return self.model_dump(mode="json", exclude={*BehaviorConfig.model_fields, "behaviors"})

    def to_data(self) -> dict[str, Any]:
        """Every setting as plain values, with the run's own first."""
        behaviors = {name: each.to_data() for name, each in self.behaviors.items()}
        return self.run_settings() | super().to_data() | {"behaviors": behaviors}
