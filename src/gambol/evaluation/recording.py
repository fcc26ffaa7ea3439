"""Recording players' episodes."""

import contextlib
from collections.abc import Mapping

from gambol.buffers.demonstrations.data import Demonstrations
from gambol.buffers.demonstrations.recorder import Recorder
from gambol.buffers.episodes import EpisodeTracker
from gambol.core.checks import check_steps
from gambol.core.errors import InputError, WorldError, suggest
from gambol.core.seeds import derive_seed
from gambol.core.steps import Actions
from gambol.core.world import World
from gambol.evaluation.players import Player
from gambol.evaluation.scores import LONGEST_EPISODE, player_for


def record(
    world: World, players: Mapping[str, Player], behavior: str | None, episodes: int, seed: int
) -> Demonstrations:
    """Ctrl-C, or a person leaving the keyboard, ends it early and keeps what there is."""
    if behavior is None and len(players) > 1:
        raise InputError(f"There are the behaviors {list(players)}. Choose the one to record with --behavior.")
    if behavior not in (None, *players):
        raise InputError(f"There is no behavior {behavior!r}. {suggest(behavior or '', players)}")
    subject = players[behavior] if behavior else next(iter(players.values()))
    recorder = Recorder(subject.name, subject.spec, episodes)
    trackers: dict[str, EpisodeTracker] = {}
    with contextlib.suppress(KeyboardInterrupt):
        tick = world.reset(derive_seed(seed, "recording"))
        while recorder.ended < episodes:
            actions: dict[str, Actions] = {}
            for name, steps in tick.items():
                player = player_for(name, world, players)
                check_steps(name, player.spec, steps)
                tracked = trackers.setdefault(name, EpisodeTracker()).observe(steps)
                if tracked.ages.max(initial=0) >= LONGEST_EPISODE:
                    raise WorldError(
                        f"An episode of {name!r} has not ended after {LONGEST_EPISODE:,} steps. Give it a time limit."
                    )
                try:
                    actions |= {name: player.act(tracked.turn)} if len(tracked.deciding) else {}
                finally:
                    if player is subject:
                        recorder.add(tracked, actions.get(name))
            tick = world.step(actions)
    return recorder.finish()
