"""Reading, writing and recording demonstrations."""

import io
import json
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import gambol
from gambol.buffers.demonstrations.demo_file import read_demo, write_demo
from gambol.envs.arenas import make_arena
from gambol.evaluation.recording import record
from gambol.policy.players import RandomPlayer
from gambol.protocols.unity.messages import DemoHeader

from support import proto
from support.crowd import SPEC, Crowd
from support.runs import QUICK, SAMPLES, needs_samples


def recorded(world, episodes=3):
    world.reset(0)
    players = {name: RandomPlayer(name, spec, np.random.default_rng(0)) for name, spec in world.specs.items()}
    return record(world, players, None, episodes, 0)


GRID = recorded(make_arena("arena/GridWorld", 3, {"pixels": 5}))
DEMO = write_demo(GRID)


def with_header(steps, data=DEMO):
    header = DemoHeader(version=1, name="x", steps=steps).SerializeToString()
    return bytes([len(header)]) + header.ljust(32, b"\0") + data[33:]


@needs_samples
@pytest.mark.parametrize(
    ("name", "records", "finished", "shapes"),
    [
        ("MoveToTargetDemo", 1501, 110, [[4]]),
        ("testhybridvis", 25, 0, [[3, 84, 84], [1]]),
        ("ExpertPyramid", 1751, 9, [[56], [56], [56], [4]]),
        ("3DBall", 2144, 21, [[8]]),
        ("ExpertBasic", 73, 10, [[20]]),
        ("testdcvis", 38, 0, [[3, 84, 84], [0]]),
    ],
)
def test_unitys_own_recordings_load(name, records, finished, shapes, cli):
    report = json.loads(cli("inspect", SAMPLES / "demos" / f"{name}.demo", "--json").out)
    assert (report["records"], report["finished_episodes"]) == (records, finished)
    assert [each["shape"] for each in report["observations"]] == shapes


@needs_samples
def test_each_action_is_paired_with_the_observation_that_it_answered():
    # The agent is pushed along its action, so the two agree better than with the action before.
    moving = gambol.read_demonstrations(SAMPLES / "demos" / "MoveToTargetDemo.demo")
    arrays, inside = moving.arrays(), ~np.roll(moving.last, 1) & ~moving.last
    moved, actions = (arrays["next_obs_0"] - arrays["obs_0"])[inside, :2].ravel(), arrays["continuous_actions"]
    own, earlier = (abs(np.corrcoef(moved, each[inside].ravel())[0, 1]) for each in (actions, np.roll(actions, 1, 0)))
    assert own > earlier and own > 0.5
    # In the oldest form, choice 1 steps left and choice 2 right.
    arrays = gambol.read_demonstrations(SAMPLES / "demos" / "ExpertBasic.demo").arrays()
    steps, going = arrays["next_obs_0"].argmax(1) - arrays["obs_0"].argmax(1), ~arrays["terminated"]
    assert (steps == np.array([0, -1, 1])[arrays["discrete_actions"][:, 0]])[going].all()


def test_recording_keeps_the_true_steps_of_agents_that_come_and_go():
    world = Crowd(losses=False)
    arrays = recorded(world, 25).arrays()
    columns = (
        arrays["obs_0"][:, 0],
        arrays["continuous_actions"][:, 0],
        arrays["rewards"],
        arrays["next_obs_0"][:, 0],
        arrays["terminated"],
    )
    assert set(zip(*(each.tolist() for each in columns), strict=True)) < set(world.truth["a"])
    assert (arrays["terminated"] | arrays["truncated"]).sum() == 25 and world.specs["a"] == SPEC


@pytest.mark.parametrize("suffix", ["demo", "npz"])
@pytest.mark.parametrize("arena", ["GridWorld", "FoodCollector"])
def test_what_is_written_reads_back_the_same(arena, suffix):
    written = recorded(make_arena(f"arena/{arena}", 2))
    read = gambol.read_demonstrations(gambol.write_demonstrations(written, f"deep/a.{suffix}"))
    assert (read.name, read.spec) == (arena, written.spec)
    np.testing.assert_equal(read.arrays(), written.arrays())


def test_filtering_merging_and_folders():
    best = GRID.filter(min_return=GRID.returns.max())
    assert best.returns.tolist() == [GRID.returns.max()] and not len(GRID.filter(lambda each: each.lengths[0] > 99))
    both = GRID.select(slice(1)).merge(GRID.select([1, 2]))
    np.testing.assert_equal(both.arrays(), GRID.arrays())
    for name, part in (("all/a.demo", GRID.select([0])), ("all/b.npz", GRID.select([1, 2]))):
        gambol.write_demonstrations(part, name)
    Path("all/._a.demo").write_bytes(b"\0\5\26\7")  # As macOS leaves on a USB stick.
    np.testing.assert_equal(gambol.read_demonstrations("all").arrays(), GRID.arrays())


def test_an_interrupted_recording_gives_back_its_whole_records(caplog):
    recovered = read_demo(BytesIO(with_header(0)[:-9]), "cut")
    assert recovered.records == len(GRID.masks) - 1 and "recovered" in caplog.text and not recovered.finished[-1]
    np.testing.assert_equal(recovered.actions.discrete, GRID.actions.discrete[:-1])


def declaring(shape):
    header, archive = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("observations.npy", header.getvalue())
        file.writestr("actions.npy", header.getvalue())
    return archive.getvalue()


def archive(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.demo", b"", "is empty"),
        ("a.demo", with_header(0)[: 34 + DEMO[33]], "holds no records"),
        ("a.demo", DEMO[:20], "cut off in its header"),
        ("a.demo", DEMO[:-9], f"cut off after {len(GRID.masks) - 1} of its {len(GRID.masks)} records"),
        ("a.demo", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.demo", b"fileFormatVersion: 2", "not a Unity recording"),
        ("a.demo", with_header(2**31 - 1), "over the limit of 10,000,000"),
        ("a.demo", DEMO[: 34 + DEMO[33]] + b"\xff\xff\xff\xff\x07", "over the limit of 256 MiB"),
        ("a.npz", b"hello", "not a NumPy archive"),
        ("a.npz", archive(x=[1])[:-9], "cut off"),
        ("a.npz", declaring((2**40, 4)), "over the limit of 4 GiB"),
        ("a.npz", declaring((10**400,)), "over the limit of 4 GiB"),
        ("a.npz", declaring((2**28,)), "cut off"),
        ("a.npz", archive(obs=[[1.0]], actions=[1], dones=["False"]), "`dones` is of the type <U5"),
        ("a.npz", archive(obs=[[1.0]], discrete_actions=[0.5]), "not all whole numbers"),
        ("a.npz", archive(obs=[[1.0, 2.0]], next_obs=[[1.0]], actions=[1]), "differ in shape"),
        ("a.npz", archive(x=[1]), "needs `observations` and `actions`"),
        ("a.npz", archive(obs=[[1.0]], actions=[1, 2]), "lengths differ"),
        ("a.npz", archive(obs=np.array([{}]), actions=[1]), "plain arrays"),
        ("a.npz", archive(obs=[[np.nan]], actions=[1]), "NaN"),
    ],
    ids=range(20),
)
def test_a_bad_file_says_what_it_is(name, data, message, cli):
    Path(name).write_bytes(data)
    assert message in cli("inspect", name, code=2).err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"low": [-1], "high": [1]}, "differ from the actions"),
        ({"branches": ["five"]}, "which describes them, is damaged"),
        ({"branches": [2**28]}, "limit is 16,777,216"),
        ({"spaces": {"observation": {"type": "Box", "shape": [2**40]}}}, "differ from the spaces"),
        ({"spaces": {"kinds": []}}, "differ from the spaces"),
    ],
)
def test_a_description_must_fit_its_arrays(change, message):
    spec = GRID.spec.to_state()
    (spec if "spaces" in change else spec["actions"]).update(change)
    np.savez("a.npz", **GRID.arrays(), gambol=json.dumps({"name": "Grid", "spec": spec, "declared": True}))
    with pytest.raises(gambol.InputError, match=message):
        gambol.read_demonstrations("a.npz")


def test_arrays_that_are_not_used_are_named_and_never_loaded(caplog):
    ends = {"terminals": [True, False], "terminated": [False, False]}
    np.savez("a.npz", obs=[[1.0], [2.0]], actions=[0, 1], infos=np.array([{}, {}]), **ends)
    assert gambol.read_demonstrations("a.npz").lengths.tolist() == [1, 1]
    assert "['infos', 'terminated'] are not used" in caplog.text


def test_dones_that_may_include_time_outs_draw_a_warning(caplog):
    np.savez("a.npz", obs=[[1.0], [2.0]], actions=[0, 1], dones=[1, 1], timeouts=[0, 1])
    assert gambol.read_demonstrations("a.npz").terminated.tolist() == [True, True]
    assert "1 step(s) are marked both in `dones` and as time-outs" in caplog.text


def test_choices_that_were_saved_as_floats_are_told_so():
    np.savez("a.npz", obs=np.zeros((2, 4)), actions=[0.0, 1.0])
    with pytest.raises(gambol.InputError, match="Save choices with an integer type"):
        gambol.train(env="CartPole-v1", algo="bc", demos="a.npz", steps=1)


def test_a_shape_is_checked_before_room_is_made_for_it(monkeypatch):
    file = as_unity_records(proto.brain("Own", 1), *[(proto.record(0, proto.sensor([1], [2**24])), {6: [0.0]})] * 60)
    monkeypatch.setattr("gambol.buffers.demonstrations.demo_file._Table", None)
    with pytest.raises(gambol.InputError, match="needs 16777216"):
        gambol.read_demonstrations(file)


def test_a_mismatch_names_the_file_the_sensor_and_both_shapes():
    gambol.write_demonstrations(GRID, "small.demo")
    with pytest.raises(gambol.InputError, match=r"small.demo, sensor 0 \('CameraSensor'\).*\[3, 5, 5\].*\[3, 20, 20\]"):
        gambol.train(env="arena/GridWorld", settings={"cloning.demo_path": "small.demo"})
    assert not list(Path("results").glob("[!.]*"))


@pytest.mark.parametrize("source", ["plain.npz", "minari:swing-v0", "r.demo"])
def test_other_sources_are_cloned_in_the_tasks_own_units(source, monkeypatch):
    """The expert always pushes with 1.5, where the bounds are -2 and 2."""
    import minari
    from minari.data_collector import EpisodeBuffer

    seen, pushes = (
        np.random.default_rng(0).uniform(-1, 1, (61, 3)).astype(np.float32),
        np.full((60, 1), 1.5, np.float32),
    )
    np.savez("plain.npz", observations=seen[:-1], actions=pushes, terminals=np.arange(60) % 20 == 19)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path.cwd() / "datasets"))
    ends = {"terminations": [False] * 60, "truncations": [False] * 59 + [True]}
    episode = EpisodeBuffer(observations=seen, actions=pushes, rewards=[0.0] * 60, infos={}, **ends)
    with pytest.warns(UserWarning, match="is set to None"):
        minari.create_dataset_from_buffers("swing-v0", [episode], gymnasium.make("Pendulum-v1"))
    gambol.write_demonstrations(gambol.read_demonstrations("datasets/swing-v0"), "r.demo")
    run = gambol.train(
        env="Pendulum-v1",
        algo="bc",
        demos=source,
        steps=30_000,
        seed=0,
        settings={"network.hidden": [], "learner.learning_rate": 0.01},
    )
    assert gambol.load(run).act([0, 0, 0]) == pytest.approx(1.5, abs=0.15)


def test_record_takes_a_run_and_never_overwrites(cli):
    run = gambol.train(env="CartPole-v1", steps=1, run_id="r", settings=QUICK)
    cli("record", run.path, "--episodes", 4, "--out", "a.npz")
    data, policy = gambol.read_demonstrations("a.npz").arrays(), gambol.load(run)
    assert (policy.act(data["obs_0"]) == data["discrete_actions"][:, 0]).all()
    assert (data["terminated"] | data["truncated"]).sum() == 4
    assert "--force" in cli("record", run.path, "--out", "a.npz", code=2).err


def test_a_person_records_in_a_window_until_escape(cli, monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    presses = [
        (pygame.KEYDOWN, pygame.K_UP),
        None,
        (pygame.KEYUP, pygame.K_UP),
        (pygame.KEYDOWN, pygame.K_LEFT),
        (pygame.KEYDOWN, pygame.K_ESCAPE),
    ]
    flip = pygame.display.flip

    def flip_and_press():
        flip()
        if press := presses.pop(0):
            pygame.event.post(pygame.event.Event(press[0], key=press[1]))

    monkeypatch.setattr(pygame.display, "flip", flip_and_press)
    cli("record", "arena/Hallway", "--keyboard", "--out", "me.demo")
    assert gambol.read_demonstrations("me.demo").actions.discrete[:, 0].tolist() == [1, 1, 0, 4]


def test_plain_arrays_merge_with_each_other_and_are_never_given_a_scale(cli):
    Path("both").mkdir()
    for name, actions in (("both/a", [0, 1]), ("both/b", [2, 0]), ("force", [1.5, 1.5])):
        np.savez(name, observations=np.zeros((2, 3)), actions=actions)
    assert gambol.read_demonstrations("both").spec.actions.branches == (3,)
    cli("record", "arena/Ball", "--episodes", 1, "--out", "ball.demo")
    plain = gambol.read_demonstrations("force.npz")
    with pytest.raises(gambol.InputError, match="does not say what their bounds are"):
        gambol.write_demonstrations(plain, "force.demo")
    with pytest.raises(gambol.InputError, match=r"cannot be put on the scale of ball\.demo"):
        plain.merge(gambol.read_demonstrations("ball.demo"))


def as_unity_records(brain, *records):
    """A file laid out by field number, with no help from our writer. Each record is (agent, action)."""

    def framed(fields):
        return proto.varint(len(data := proto.message(fields))) + data

    header = framed({1: 1, 2: "Own", 3: len(records)}).ljust(33, b"\0")
    Path("own.demo").write_bytes(header + framed(brain) + b"".join(framed({1: a, 2: b}) for a, b in records))
    return "own.demo"


@pytest.mark.parametrize(
    ("brain", "field", "kind", "key"),
    [
        (proto.brain("Own?team=0", 1), 6, float, "continuous_actions"),
        (proto.brain("Own?team=0", 0, [3]), 7, int, "discrete_actions"),
        ({3: [1], 6: 1, 7: "Own"}, 1, float, "continuous_actions"),  # The oldest form has one list, of floats.
        ({3: [3], 7: "Own"}, 1, float, "discrete_actions"),
    ],
)
def test_a_record_holds_the_action_that_answered_the_one_before(brain, field, kind, key, cli):
    steps = [(10, 0, False), (11, 1, False), (12, 0, True), (20, 0, False), (21, 1, False)]
    records = [
        (proto.record(0, proto.sensor([seen]), reward=seen, done=done), {field: [kind(action)]})
        for seen, action, done in steps
    ]
    file = as_unity_records(brain, *records)
    arrays = gambol.read_demonstrations(file).arrays()
    found = [arrays[name].ravel().tolist() for name in ("obs_0", key, "next_obs_0", "terminated")]
    assert found == [[10, 11, 20], [1, 0, 1], [11, 12, 21], [False, True, False]]
    report = json.loads(cli("inspect", file, "--json").out)
    assert (report["records"], report["finished_episodes"]) == (5, 1)


def test_a_recording_with_a_png_an_empty_sensor_and_no_finished_episode_is_cloned(cli):
    picture = proto.sensor(shape=[5, 6, 3], compressed=proto.png(np.arange(90).reshape(3, 5, 6)))
    record = proto.record(0, picture, proto.sensor([], name="empty")), {6: [0.5], 7: [1]}
    file = as_unity_records(proto.brain("Own?team=0", 1, [2]), *[record] * 4)
    report = json.loads(cli("inspect", file, "--json").out)
    assert [each["shape"] for each in report["observations"]] == [[3, 5, 6], [0]]
    assert gambol.train(algo="bc", demos=file, steps=1, settings={"network.hidden": [4]}).models


@needs_samples
def test_a_recording_with_an_empty_sensor_is_cloned():
    assert gambol.train(algo="bc", demos=SAMPLES / "demos" / "testdcvis.demo", steps=1).models


def test_inspect_describes_a_recording_with_a_choice_out_of_range_and_says_where(cli):
    chosen = GRID.actions.discrete.copy()
    chosen[0, 0] = 9  # Record 1 holds the answer to record 0.
    Path("odd.demo").write_bytes(write_demo(replace(GRID, actions=GRID.actions._replace(discrete=chosen))))
    report = json.loads(cli("inspect", "odd.demo", "--json").out)
    assert report["episodes"] == 3 and "9 in branch 0 of record 1" in report["warnings"][0]
    assert "record 1" in cli("train", "--algo=bc", "--demos=odd.demo", code=2).err


@pytest.mark.parametrize("observations", [{1: np.float32([0.5, 1]).tobytes()}, {13: [proto.sensor([0.5, 1])]}])
def test_a_recording_from_an_old_package_is_told_so(observations, cli):
    def framed(fields):
        return proto.varint(len(data := proto.message(fields))) + data

    brain, agent = {1: 2, 2: 1, 3: [3], 7: "Old"}, observations | {4: np.float32([1]).tobytes(), 7: 0.1, 10: 4}
    Path("old.demo").write_bytes(framed({1: 1, 2: "x", 3: 2}).ljust(33, b"\0") + framed(brain) + 2 * framed(agent))
    assert "0.11 or earlier" in cli("inspect", "old.demo", code=2).err
