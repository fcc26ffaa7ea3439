"""Upgrading checkpoints as they are read. The files stay as they were written.

A change to what is stored adds a `Migration` here, which raises `FORMAT`, and a fixture that the old code wrote.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from gambol.core.types import State
from gambol.storage.weight_names import new_names, renamed_attribute, renamed_signal_weights, renamed_weights


class Migration(NamedTuple):
    """Pure functions from one format to the next, for the manifest and for each part."""

    manifest: Callable[[State], State]
    policies: Callable[[State], State]
    training: Callable[[State], State]


def _unchanged(state: State) -> State:
    return state


def _manifest_1(manifest: State) -> State:
    from gambol.config.stored import with_format_1_defaults  # Slow to import, and `gambol.load` seldom needs it.

    return manifest | {"config": with_format_1_defaults(manifest["config"])}


def _world_1(world: State | None) -> State | None:
    """PettingZoo's roster numbered every agent that it had ever met."""
    if not world:
        return world
    if "inner" in world:
        return world | {"inner": _world_1(world["inner"])}
    if "shards" in world:
        return world | {"shards": [*map(_world_1, world["shards"])]}
    if "roster" not in world:
        return world
    numbers = {name: number for number, name in enumerate(world["roster"])}
    copies = [copy | {"origin": None, "guests": numbers} for copy in world["copies"]]
    return world | {"roster": {"listed": world["roster"], "behaviors": []}, "copies": copies}


def _training_1(training: State) -> State:
    behaviors = {name: each | {"counted": each["steps"]} for name, each in training["behaviors"].items()}
    return training | {"behaviors": behaviors, "world": _world_1(training["world"])}


def _renamed(state: State, **new_names: str) -> State:
    return {new_names.get(key, key): value for key, value in state.items()}


def _manifest_2(manifest: State) -> State:
    return {"last_good": manifest["step"], "sound": False} | manifest


def _learner_2(learner: State) -> State:
    """The on-policy and off-policy drivers came to keep what they share under the same keys."""
    learner = _renamed(learner, valuer="estimator", recall="agent_memory")
    if "rollout" in learner:
        optional = {"update_rng": None, "estimator": None, "gsde": None, "largest_reward": 0.0, "horizon": 1.0}
        return optional | _renamed(learner, noise="gsde")
    if "sums" not in learner:  # It has no driver.
        return learner
    *credits, largest_reward, horizon = learner.pop("sums")
    learner |= {"credits": credits, "largest_reward": largest_reward, "horizon": horizon, "own_optimizers": {}}
    if "optimizers" in learner:
        others = dict(learner["optimizers"])
        learner |= {"optimizer": others.pop("actor"), "optimizers": others} | learner.pop("noise")
    return {"update_rng": None, "gsde": None} | learner


def _behavior_2(behavior: State) -> State:
    optional: State = {"rating": None, "agent_memory": {}, "cloner": None, "health": None, "background": None}
    return optional | _renamed(behavior, recall="agent_memory") | {"learner": _learner_2(behavior["learner"])}


def _fixed_behavior_2(behavior: State) -> State:
    """Opponents and behaviours with a `player` came to have one form."""
    behavior = {"answer": None, "rng": None, "waiting": None} | _renamed(behavior, recall="agent_memory")
    if behavior["waiting"] and not len(behavior["waiting"]["ids"]):
        behavior["waiting"] = None
    return behavior


def _self_play_2(self_play: State) -> State:
    opponents = {}
    for name, state in self_play.get("rivals", {}).items():
        by_team = [[team, _fixed_behavior_2(each)] for team, each in state["opponents"]]
        opponents[name] = state | {"opponents": by_team}
    return _renamed(self_play, rivals="opponents") | {"opponents": opponents}


def _training_2(training: State) -> State:
    """Each hook came to have a key of its own."""
    return {
        **{key: training[key] for key in ("phase", "world", "curriculum")},
        "behaviors": {name: _behavior_2(each) for name, each in training["behaviors"].items()},
        "fixed_behaviors": {name: _fixed_behavior_2(each) for name, each in training.get("performers", {}).items()},
        "self_play": _self_play_2(training.get("self_play", {})),
        "evaluation": _renamed(training["judge"], judged_at="scored_at"),
        "metrics": {"summarized_at": training["reporter"]["summarized_at"]},
        "callbacks": training["reporter"]["callbacks"],
    }


def _changed(state: State, **changes: Callable[[Any], Any]) -> State:
    """With each function applied to the part under its key, where there is one."""
    return state | {key: change(state[key]) for key, change in changes.items() if state.get(key)}


def _each(change: Callable[[Any], Any]) -> Callable[[State], State]:
    return lambda parts: {key: change(part) for key, part in parts.items()}


def _policy_3(policy: State) -> State:
    return _changed(policy, actor=renamed_weights)


def _optimizer_3(optimizer: State, rename: Callable[[State], State] = renamed_weights) -> State:
    return _changed(optimizer, mean=rename, square=rename)


def _own_optimizers_3(optimizers: State) -> State:
    """Each is kept under the names of the weights that it trains."""
    return {"\n".join(new_names(names.splitlines())): _optimizer_3(each) for names, each in optimizers.items()}


def _own_3(own: State) -> State:
    return _changed(own, values=_each(renamed_attribute))


def _signal_3(signal: State) -> State:
    return _changed(
        signal,
        weights=renamed_signal_weights,
        optimizer=lambda optimizer: _optimizer_3(optimizer, renamed_signal_weights),
    )


def _learner_3(learner: State) -> State:
    return _changed(
        learner,
        networks=_each(renamed_weights),
        target=renamed_weights,
        targets=_each(renamed_weights),
        best_weights=renamed_weights,
        optimizer=_optimizer_3,
        optimizers=_each(_optimizer_3),
        own_optimizers=_own_optimizers_3,
        own=_own_3,
        signals=_each(_signal_3),
    )


def _behavior_3(behavior: State) -> State:
    return _changed(
        behavior,
        learner=_learner_3,
        cloner=lambda cloner: _changed(cloner, optimizer=_optimizer_3),
        background=lambda background: _changed(background, frozen=_policy_3),
    )


def _opponents_3(state: State) -> State:
    snapshots = [_changed(each, weights=_policy_3) for each in state["pool"]["snapshots"]]
    by_team = [[team, _changed(each, weights=_policy_3)] for team, each in state["opponents"]]
    return state | {"pool": state["pool"] | {"snapshots": snapshots}, "opponents": by_team}


def _training_3(training: State) -> State:
    """Weights came to be named by their roles."""
    return _changed(
        training,
        behaviors=_each(_behavior_3),
        self_play=lambda self_play: _changed(self_play, opponents=_each(_opponents_3)),
    )


# The first is from format 1.
MIGRATIONS = (
    Migration(_manifest_1, _unchanged, _training_1),
    Migration(_manifest_2, _unchanged, _training_2),
    Migration(_unchanged, _each(_policy_3), _training_3),
)
FORMAT = len(MIGRATIONS) + 1


def migrate(kind: str, state: State, written_in: int) -> State:
    """`kind` is `manifest`, or the name of a part."""
    for migration in MIGRATIONS[written_in - 1 :]:
        state = getattr(migration, kind, _unchanged)(state)
    return state
