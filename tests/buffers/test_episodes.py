import numpy as np
import pytest

from gambol.buffers.episodes import EpisodeTracker
from gambol.core.steps import NO_IDS, Rows, Steps


def rows(ids, rng):
    reward, group_reward = rng.random((2, len(ids)), np.float32)
    return Rows(ids, (), reward, np.zeros(len(ids), bool), group=ids // 2, group_reward=group_reward)


@pytest.mark.parametrize("first_to_join", [[0, 1, 2, 3, 4], [3, 1]])
def test_starting_again_on_the_same_tick_is_the_same_as_on_the_next(first_to_join):
    rng, everyone = np.random.default_rng(0), np.arange(5)
    together, apart, nobody = EpisodeTracker(), EpisodeTracker(), rows(NO_IDS, rng)
    first = Steps(nobody, rows(np.array(first_to_join), rng))
    together.observe(first), apart.observe(first)
    seen, expected = [], []
    for _ in range(60):
        ended, deciding = rows(rng.permutation(5)[: rng.integers(4)], rng), rows(everyone, rng)
        tick = together.observe(Steps(ended, deciding))
        episodes, later = apart.observe(Steps(ended, nobody)).ended, apart.observe(Steps(nobody, deciding))
        seen.append([tick.ended and tick.ended[1:], tick.ages, tick.slots, together.state()])
        expected.append([episodes and episodes[1:], later.ages.copy(), later.slots.copy(), apart.state()])
    np.testing.assert_equal(seen, expected)  # Only now, since a later tick must not change an earlier one's arrays.
