"""Recording players' episodes."""

import contextlib
from collections.abc import Mapping

from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.demonstrations.recorder import Recorder
from gambol.core.errors import InputError, WorldError, suggest
from gambol.core.seeds import derive_seed
from gambol.core.world import World
from gambol.evaluation.play import LONGEST_EPISODE, Played, play
from gambol.policy.players import Player


def record(
    world: World, players: Mapping[str, Player], behavior: str | None, episodes: int, seed: int
) -> Demonstrations:
    """Ctrl-C, or closing the keyboard player's window, ends it early and keeps what was recorded."""
    if behavior is None and len(players) > 1:
        raise InputError(f"There are the behaviors {list(players)}. Choose the one to record with --behavior.")
    if behavior not in (None, *players):
        raise InputError(f"There is no behavior {behavior!r}. {suggest(behavior or '', players)}")
    subject = players[behavior] if behavior else next(iter(players.values()))
    recorder = Recorder(subject.name, subject.spec, episodes)
    with contextlib.suppress(KeyboardInterrupt):
        for tick in play(world, players, derive_seed(seed, "recording")):
            for name, played in tick.items():
                if played.tracked.ages.max(initial=0) >= LONGEST_EPISODE:
                    raise WorldError(
                        f"An episode of {name!r} has not ended after {LONGEST_EPISODE:,} steps. Give it a time limit."
                    )
                if played.behavior.player is subject:
                    _add(recorder, played)
            if recorder.ended >= episodes:
                break
    return recorder.finish()


def _add(recorder: Recorder, played: Played) -> None:
    actions = None
    try:
        actions = played.behavior.decide()
    finally:  # Keep the step even if a keyboard player quits instead of acting.
        recorder.add(played.tracked, actions)
