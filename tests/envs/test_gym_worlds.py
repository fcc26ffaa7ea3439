from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList

from gambol.core.errors import InputError, WorldError
from gambol.core.samplers import Sampler
from gambol.core.steps import Actions
from gambol.envs.gymnasium.checker import random_actions
from gambol.envs.gymnasium.maker import EnvMaker
from gambol.envs.gymnasium.opening import open_gym_world
from gambol.envs.gymnasium.settings import GymSettings
from gambol.envs.workers import socket_link as line
from gambol.envs.workers.process import Processes
from gambol.envs.workers.worker_pool import WorkerSettings

from support.envs import Counter, Everything, Faulty, Masked, Steady
from support.homemade import Plain


def opened(factory, workers=0, timeout=60, max_restarts=10, **options):
    worker_settings = WorkerSettings(Processes(), workers, timeout, max_restarts) if workers else None
    return closing(
        open_gym_world(
            "b",
            EnvMaker("test", factory),
            GymSettings(info_keys=options.pop("info_keys", ())),
            worker_settings=worker_settings,
            **options,
        )
    )


def play(world, ticks):
    rng, history = np.random.default_rng(0), [world.reset(3)["b"]]
    for _ in range(ticks):
        rows = history[-1].deciding
        history.append(world.step({"b": random_actions(world.specs["b"].actions, rows, rng)} if len(rows) else {})["b"])
    return history


def story(history, agent):
    """One Counter's rows as (time, reward, info, how it ended)."""
    return [
        (rows.observations[0][row, 1], rows.reward[row], rows.extras["time"][row] if rows.reward[row] else None, ending)
        for steps in history
        for rows in steps[:2]
        for row in np.flatnonzero(rows.ids == agent)
        for ending in [None if rows is steps.deciding else "terminated" if rows.terminated[row] else "truncated"]
    ]


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_every_autoreset_mode_tells_the_same_story(mode):
    makers = [partial(Counter, 2), partial(Counter, 3)]
    each = iter(makers)
    factory = partial(SyncVectorEnv, makers, copy=False, autoreset_mode=mode) if mode else lambda: next(each)()
    with opened(factory, copies=2, info_keys=["time"]) as world:
        history = play(world, 12)
    start, one, two = (0, 0, None, None), (1, 1, 1, None), (2, 2, 2, None)
    assert story(history, 0)[:9] == [start, one, (2, 2, 2, "truncated")] * 3
    assert story(history, 1)[:12] == [start, one, two, (3, 3, 3, "terminated")] * 3


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("env", [partial(Masked, "method"), partial(Masked, "info"), Everything])
def test_a_vector_envs_masks_are_followed_through_resets(mode, env):
    # The environments themselves fail on a forbidden action.
    with opened(partial(SyncVectorEnv, [env] * 3, autoreset_mode=mode)) as world:
        history = play(world, 60)
    assert sum(len(steps.ended) for steps in history) > 3
    assert all((~steps.deciding.mask).sum(axis=1).tolist() == [1] * len(steps.deciding) for steps in history)


@pytest.mark.parametrize("mode", ["async", "vector_entry_point"])
def test_gymnasiums_other_vector_envs_work(mode):
    with opened(partial(gymnasium.make_vec, "CartPole-v1", 2, mode)) as world:
        ends = [row for steps in play(world, 100) for row in steps.ended.observations[0]]
    assert len(ends) > 2 and all(abs(angle) > 0.2 for _, _, angle, _ in ends)


def test_workers_give_the_same_bits_as_one_process_and_leave_nothing_behind():
    def record(workers):
        with opened(lambda: Everything(), copies=5, workers=workers) as world:
            processes = [child for child in psutil.Process().children() if "spawn_main" in " ".join(child.cmdline())]
            assert len(processes) == workers
            assert not any(
                "libtorch" in each.path for child in processes for each in getattr(child, "memory_maps", list)()
            )
            history = play(world, 50)
        assert not any(child.is_running() for child in processes)
        return [[rows.to_state() for rows in steps[:2]] for steps in history]

    np.testing.assert_equal(record(2), record(0))


def test_every_episode_of_every_copy_has_its_own_seed():
    with opened(partial(Counter, 1), copies=3) as world:
        tags = [tag for steps in play(world, 5) for tag in steps.deciding.observations[0][:, 0]]
    assert len(set(tags)) == 18


@pytest.mark.parametrize(
    ("fault", "expected"),
    [("raise", ["the simulator fell over", "envs.py", "in step"]), ("die", ["exit code 3"]), ("hang", ["hung"])],
)
def test_a_failed_worker_is_replaced_and_only_its_episodes_are_lost(fault, expected, tmp_path, caplog):
    with opened(partial(Faulty, fault, 3, tmp_path / "once"), copies=4, workers=2, timeout=3) as world:
        history = play(world, 10)
    (lost,) = [steps.lost.tolist() for steps in history if len(steps.lost)]
    assert lost in ([0, 1], [2, 3]) and all(part in caplog.text for part in expected)
    assert history[7].ended.ids.tolist() == sorted({0, 1, 2, 3} - set(lost))
    assert history[10].ended.ids.tolist() == lost


def test_a_worker_that_dies_between_two_steps_loses_its_episodes_at_the_next():
    with opened(partial(gymnasium.make, "CartPole-v1"), workers=2, copies=2) as world:
        world.reset(0)
        world._runner._worker_pool.workers[1]._process.kill()
        world.set_parameters({"gravity": Sampler("constant", (5.0,))})
        push = {"b": Actions.zeros(world.specs["b"].actions, 2)}
        assert [world.step(push)["b"].lost.tolist() for _ in range(2)] == [[1], []]


def test_restarts_stop_at_the_budget():
    world = opened(partial(Faulty, "raise", 2), workers=1, max_restarts=1)
    with world as running, pytest.raises(WorldError, match=r"(?s)fell over.*all 1 of its restarts"):
        play(running, 10)


@pytest.mark.parametrize(
    ("factory", "options", "message"),
    [
        (lambda: 3, {}, "must return a gymnasium.Env"),
        (lambda env=Steady(): env, {"copies": 2}, "makes a new one"),  # noqa: B008 (sharing it is the mistake)
        (partial(Steady, colour=1), {"workers": 1}, "colour"),
        (Steady, {"copies": 1, "workers": 2}, "2 workers for 1"),
        (partial(SyncVectorEnv, [Steady]), {"copies": 2}, "1 copies of its own"),
        (lambda: DictInfoToList(SyncVectorEnv([Steady])), {}, "remove the DictInfoToList"),
    ],
)
def test_what_cannot_be_opened_is_explained(factory, options, message):
    with pytest.raises(InputError, match=message):
        opened(factory, **options)


def test_copies_that_share_seeds_start_alike():
    world = open_gym_world("p", EnvMaker("counter", Counter), GymSettings(shared_seeds=2), copies=4)
    first, second, third, fourth = world.reset(0)["p"].deciding.observations[0][:, 0]
    assert first == second != third == fourth


@pytest.mark.parametrize("token", [b"a" * 32, b"b" * 32])
def test_a_direct_line_opens_only_to_its_token(token):
    listener = line.listen("127.0.0.1")
    address = listener.getsockname()
    with ThreadPoolExecutor(1) as thread:
        answering = thread.submit(line.accept, listener, b"a" * 32)
        ours, theirs = line.dial(address, token), answering.result()
    assert bool(ours) == bool(theirs) == (token == b"a" * 32)
    if ours:
        with ours, theirs:
            ours.send_bytes(b"step")
            assert theirs.recv_bytes() == b"step"


def showing(observation):
    """Its space is two float32 values."""
    return type("Showing", (Plain,), {"look": lambda _: observation})


@pytest.mark.parametrize(
    "observation",
    [[1, 2], np.array([1, 2], np.int32), np.array([1, 2], ">f4"), np.float32([[1, 2]]), np.float32([1, 9, 2])[::2]],
)
def test_an_observation_of_another_type_or_layout_is_converted(observation):
    with opened(showing(observation)) as world:
        assert play(world, 1)[-1].deciding.observations[0].tolist() == [[1, 2]]


@pytest.mark.parametrize("observation", [np.float32([1]), np.float32([1, 2, 3]), b"12345678"])
def test_an_observation_that_does_not_fit_is_refused(observation):
    with opened(showing(observation)) as world, pytest.raises(WorldError, match="Environment 0: observation"):
        play(world, 1)


def test_a_wrapper_around_gymnasiums_own_task_gets_seeded_global_generators():
    def noisy():
        return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda _: np.random.rand())

    def rewards():
        with opened(noisy) as world:
            return [steps.deciding.reward for steps in play(world, 60)]

    np.testing.assert_equal(rewards(), rewards())
