"""A tick, as a network with a memory sees it."""

from dataclasses import replace

from gambol.buffers.episodes import Tracked
from gambol.policy.agent_memory import Recall


def as_seen(recall: Recall, tick: Tracked) -> Tracked:
    if not recall.view.changes:
        return tick
    if ended := tick.ended:
        ended = ended._replace(
            rows=replace(ended.rows, observations=recall.see(ended.rows.observations, ended.slots, ended.lengths))
        )
    deciding = replace(tick.deciding, observations=recall.see(tick.deciding.observations, tick.slots, tick.ages))
    return tick._replace(ended=ended, deciding=deciding)
