"""A tick, as a network with a memory sees it."""

from dataclasses import replace

from gambol.buffers.episodes import Tracked
from gambol.policy.agent_memory import AgentMemory


def as_seen(agent_memory: AgentMemory, tick: Tracked) -> Tracked:
    if not agent_memory.view.changes:
        return tick
    if ended := tick.ended:
        ended = ended._replace(
            rows=replace(ended.rows, observations=agent_memory.see(ended.rows.observations, ended.slots, ended.lengths))
        )
    deciding = replace(tick.deciding, observations=agent_memory.see(tick.deciding.observations, tick.slots, tick.ages))
    return tick._replace(ended=ended, deciding=deciding)
