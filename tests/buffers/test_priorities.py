"""Prioritised replay."""

import numpy as np
import pytest
import torch

from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.priorities import Priorities, SumTree
from gambol.buffers.replay import Replay
from gambol.core.steps import Actions, Rows, Steps

from support.learners import build, spec_of, train_on_noise


def filler(replay):
    """One agent in one long episode, so that row i ends transition i."""
    tracker, spec = EpisodeTracker(), spec_of(1)

    def fill(count):
        for _ in range(count):
            rows = Rows(np.zeros(1, np.int64), (np.zeros((1, 4), np.float32),), np.zeros(1, np.float32))
            replay.observe(tick := tracker.observe(Steps(Rows.empty(spec), rows)))
            replay.record(tick.slots, Actions.zeros(spec.actions, 1))

    return fill


@pytest.mark.parametrize("size", [1, 16, 17, 5000])
def test_the_tree_finds_what_a_running_sum_would(size):
    rng, tree = np.random.default_rng(size), SumTree(size)
    values = rng.integers(0, 4, size) + (np.arange(size) == 0)
    tree.set(np.arange(size), values)
    targets = np.append(rng.random(200) * values.sum(), values.sum())
    expected = np.minimum(values.cumsum().searchsorted(targets, "right"), values.nonzero()[0][-1])
    np.testing.assert_equal(tree.find(targets), expected)


def test_draws_follow_the_errors_and_the_weights_undo_that():
    replay, rng = Replay(spec_of(1), 100), np.random.default_rng(0)
    priorities, fill = Priorities(replay, alpha=0.5), filler(replay)
    assert not len(priorities.draw(rng, 5))
    fill(4)
    assert set(priorities.draw(rng, 30)) == {1, 2, 3}
    priorities.update(np.array([1, 2, 3]), np.array([1.0, -4, 25]))  # Their roots are 1, 2 and 5.
    fill(1)  # A new one has the highest, 5.
    np.testing.assert_allclose(np.bincount(priorities.draw(rng, 1300)), [0, 100, 200, 500, 500], atol=1)
    np.testing.assert_allclose(priorities.weights(np.array([1, 2, 3]), 1.0), [1, 1 / 2, 1 / 5], rtol=1e-5)
    np.testing.assert_allclose(priorities.weights(np.array([2, 3]), 0.5), [1, 0.4**0.5], rtol=1e-5)


def test_rows_that_the_replay_drops_are_never_drawn_even_after_it_shrinks():
    replay, rng = Replay(spec_of(1), 12), np.random.default_rng(0)
    priorities, fill = Priorities(replay, alpha=1), filler(replay)
    for count in rng.integers(2, 30, 40):
        fill(count)
        drawn = priorities.draw(rng, 400)
        assert set(drawn) == set(replay.serials())
        priorities.update(drawn, 1 + drawn % 3)
    smaller = Replay(spec_of(1), 5)
    smaller.restore(replay.state())
    restored = Priorities(smaller, alpha=1)
    restored.restore(priorities.state())
    assert set(restored.draw(rng, 400)) == set(smaller.serials())


def test_the_loss_is_weighted_and_reports_each_transitions_error():
    settings = {"network.hidden": [4], "learner.batch_size": 5, "learner.warmup_steps": 12, "backend": "torch"}
    policy, learner = build("dqn", spec_of(0, (2,)), settings | {"learner.prioritized": True})
    train_on_noise(policy, learner, 5)
    (batch,) = learner._minibatches.of(1, learner.draw)
    losses = []
    for row in range(5):
        batch.weights = 5 * torch.eye(5)[row]
        losses.append(learner.loss(batch).detach())
    errors = learner._errors
    torch.testing.assert_close(
        torch.stack(losses), torch.nn.functional.huber_loss(errors, 0 * errors, reduction="none")
    )
