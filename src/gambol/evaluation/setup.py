"""The world and players for `gambol eval`: a run's policies, an arena's scripted player, or random actions."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gambol.config.layers import Layer
from gambol.config.resolve import Request
from gambol.config.schema import Config
from gambol.core.errors import InputError
from gambol.core.samplers import Sampler
from gambol.core.seeds import generator
from gambol.core.types import State
from gambol.core.world import Scripted, World
from gambol.envs.choosing import engine_for, names_environment, names_game
from gambol.envs.curriculum import Curriculum
from gambol.envs.engine import OpenOptions
from gambol.evaluation.configured import SUCCESS_RATE, evaluate_as_configured
from gambol.evaluation.player_sources import is_model, opposition, stand_ins
from gambol.evaluation.scores import LONGEST_SCORED, players_of
from gambol.metrics.summaries import EVALUATION_RETURN
from gambol.networks.devices import using_threads
from gambol.policy.onnx_policy import OnnxPolicy
from gambol.policy.players import Player, RandomPlayer, ScriptedPlayer
from gambol.policy.policy import Policy
from gambol.storage.run_folder import RunFolder, find_checkpoint
from gambol.storage.trust import (
    load_trusted,
    require_shown_environment,
    require_shown_plug_ins,
    require_typed_environment,
)

# These stay when a policy plays in another environment. Arguments belong to the old one.
_SHAPING_WHAT_IS_SEEN = ("wrappers", "action_repeat", "agents", "pictures", "observations")


def is_game_and_no_run(name: str) -> bool:
    """A run's folder may look like a build's."""
    return names_game(name) and not RunFolder(Path(name).expanduser()).config_file.exists()


@dataclass(frozen=True)
class EvaluationSetup:
    """`step` is the checkpoint's. Without policies, the arena's scripted player acts."""

    config: Config
    parameters: dict[str, Sampler]
    seed: int
    policies: dict[str, Policy] = field(default_factory=dict)
    step: int | None = None
    stochastic: bool = False
    random: bool = False
    for_matches: bool = False

    @staticmethod
    def of(
        name: str, which: str, env: str | None, overrides: Sequence[Layer], seed: int, *, random: bool
    ) -> "EvaluationSetup":
        """`name` is a run, an ONNX file, an arena or, for `random` actions, any environment."""
        path = Path(name).expanduser()
        if is_model(path):
            if which != "latest":
                raise InputError(f"{name} is a single model, so --checkpoint does not apply.")
            return replace(EvaluationSetup._of_model(path, env, overrides, seed), random=random)
        is_environment = not path.exists() and (names_environment(name) or (random and len(path.parts) == 1))
        if is_environment or is_game_and_no_run(name):
            if env or which != "latest":
                raise InputError(f"{name} is an environment and not a run, so --env and --checkpoint do not apply.")
            config = Request([Layer({"env": {"id": name}})], overrides).resolve([]).config
            curriculum = Curriculum(config.parameters, seed)
            return EvaluationSetup(config, curriculum.values(), seed, random=random)
        checkpoint = find_checkpoint(path, which)
        require_shown_plug_ins(checkpoint)
        saved = checkpoint.manifest["config"]
        typed = list(overrides)
        if env not in (None, saved["env"]["id"]):
            kept = {key: value for key, value in saved["env"].items() if key in _SHAPING_WHAT_IS_SEEN}
            if saved["env"].get("engine"):
                kept |= {key: saved["env"][key] for key in ("engine", "kwargs")}
            saved = {**saved, "env": {"id": env, **kept}}
        config = Request([Layer(saved)], overrides).resolve([]).config
        if env:
            typed.append(Layer({"env": {"id": env}}))
        require_shown_environment(checkpoint, config, typed)
        curriculum = Curriculum(config.parameters, seed)
        if config.parameters:
            curriculum.restore(checkpoint.read("training")["curriculum"])
        return EvaluationSetup(
            config, curriculum.values(), seed, load_trusted(checkpoint), checkpoint.step, random=random
        )

    @staticmethod
    def _of_model(path: Path, env: str | None, overrides: Sequence[Layer], seed: int) -> "EvaluationSetup":
        policy = OnnxPolicy.read(path, seed)
        saved, parameters = policy.trained_in, policy.parameters
        if not (env or saved.get("id")) and not any(layer.data.get("env") for layer in overrides):
            raise InputError(f"{path} does not say where it plays. Add --env with its game, or --env editor.")
        if env not in (None, saved.get("id")):
            saved = {key: value for key, value in saved.items() if key in _SHAPING_WHAT_IS_SEEN}
            parameters = parameters if not policy.trained_in.get("id") else {}
        typed = [Layer({"env": {"id": env}}), *overrides] if env else list(overrides)
        config = Request([Layer({"env": saved})], typed).resolve([]).config
        require_typed_environment(path, config, Request([], typed).resolve([]).config)
        parameters = parameters | Curriculum(config.parameters, seed).values()
        return EvaluationSetup(config, parameters, seed, {policy.name: policy}, policy.origin.get("step"))

    def for_pictures(self) -> "EvaluationSetup":
        """With one copy of the environment, which renders."""
        return replace(self, config=engine_for(self.config).for_pictures())

    def for_person(self, slowness: float) -> "EvaluationSetup":
        return replace(self, config=engine_for(self.config).for_person(slowness))

    @contextlib.contextmanager
    def opened(self, episodes: int) -> Iterator[tuple[World, dict[str, Player]]]:
        behavior = next(iter(self.policies)) if len(self.policies) == 1 else None
        engine = engine_for(self.config, OpenOptions(behavior=behavior, for_matches=self.for_matches))
        with contextlib.closing(engine.open(self.parameters, episodes)) as world:
            yield world, self._players(world)

    def opponents(self, source: str, world: World) -> dict[str, Player]:
        rng = generator(self.seed, "opponents") if self.stochastic else None
        return opposition(source, self.config.fixed_players, world, rng)

    def _players(self, world: World) -> dict[str, Player]:
        if not (self.policies or world.specs):
            world.reset(self.seed)  # A game names its behaviours only once it has begun.
        if self.random:
            specs = {**{name: policy.spec for name, policy in self.policies.items()}, **world.specs}
            return {
                name: RandomPlayer(name, spec, generator(self.seed, name, "random")) for name, spec in specs.items()
            }
        if self.policies:
            players = players_of(self.policies, self.seed, deterministic=not self.stochastic)
            return players | stand_ins(self.config.fixed_players, world)
        if not isinstance(world, Scripted):
            raise InputError(
                f"Only an arena without wrappers has a scripted player. For {self.config.env.id}, add --random."
            )
        return {name: ScriptedPlayer(name, spec, world) for name, spec in world.specs.items()}


def final_scores(run: Path, episodes: int) -> dict[str, State]:
    """Each behaviour's scores at the run's latest checkpoint: against its fixed opponents, if it has any.

    It plays the curriculum's last lessons. Otherwise a run that had stayed on an easy lesson would look the best.
    """
    setup = EvaluationSetup.of(str(run), "latest", None, [], 0, random=False)
    curriculum = Curriculum(setup.config.parameters, 0)
    curriculum.go_to({name: len(lessons) - 1 for name, lessons in setup.config.parameters.items()})
    setup = replace(setup, parameters=curriculum.values())
    with using_threads(1), setup.opened(episodes) as (world, players):
        metrics = evaluate_as_configured(world, players, setup.config, episodes=episodes, seed=0, cut_at=LONGEST_SCORED)
    return {
        name: {"return": scalars[EVALUATION_RETURN], "success_rate": scalars.get(SUCCESS_RATE)}
        for name, scalars in metrics.items()
        if name in setup.policies
    }
