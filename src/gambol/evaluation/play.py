"""The loop that plays without learning. Scores, matches, recordings, video and `--inference` all iterate over it."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from gambol.buffers.episodes import Tracked
from gambol.core.errors import InputError
from gambol.core.steps import Steps
from gambol.core.world import World
from gambol.evaluation.fixed_behavior import FixedBehavior, actions_of
from gambol.policy.players import Player, PolicyPlayer

LONGEST_EPISODE = 200_000


class Played(NamedTuple):
    """One behaviour's part of a tick: the world's steps, and the same with their episodes tracked."""

    steps: Steps
    tracked: Tracked
    behavior: FixedBehavior


def play(
    world: World, players: Mapping[str, Player] | Callable[[str], Player], seed: int
) -> Iterator[dict[str, Played]]:
    """Reset the world, and yield each tick before it is answered, for as long as the caller goes on.

    `players` may be a function, which is called with a behaviour's name when that first appears.
    """
    behaviors: dict[str, FixedBehavior] = {}
    tick = world.reset(seed)
    while True:
        played = {}
        for name, steps in tick.items():
            if name not in behaviors:
                player = players(name) if callable(players) else player_for(name, world, players)
                behaviors[name] = FixedBehavior(name, player)
            played[name] = Played(steps, behaviors[name].observe(steps), behaviors[name])
        yield played
        tick = world.step(actions_of(behaviors))


def player_for(name: str, world: World, players: Mapping[str, Player]) -> Player:
    """The behaviour's player. If there is only one of each, their names need not match."""
    if name not in players and not len(players) == len(world.specs) == 1:
        raise InputError(f"The environment has a behavior {name!r}, but there are policies only for {list(players)}.")
    policy = players.get(name) or next(iter(players.values()))
    if isinstance(policy, PolicyPlayer):
        policy.meet(world.specs[name])
    if not policy.spec.fits(world.specs[name]):
        given = world.specs[name].beside(policy.spec)
        raise InputError(
            f"Policy {policy.name!r} has {policy.spec}, but the environment has {given}. "
            "Use the environment, arguments and wrappers that it was trained with, or fit it with --initialize-from."
        )
    return policy
