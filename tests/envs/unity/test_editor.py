"""Training over the wire, with a scripted player in the Editor's place."""

import contextlib
import json
import socket
import struct
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gambol
from gambol.storage.run_folder import find_checkpoint
from gambol.unity import FloatPropertiesChannel, OutgoingMessage, RawBytesChannel, SideChannel

from support import proto
from support.players import Player, editor, free_port
from support.proto import brain, record, sensor
from support.runs import UNDER_WINE, metrics, wait_for

CONFIG = """
behaviors:
  Count:
    trainer_type: ppo
    hyperparameters: {batch_size: 16, buffer_size: 32}
    network_settings: {hidden_units: 8}
    max_steps: 200
    summary_freq: 50
"""
ENGINE, PARAMETERS = "e951342c-4f7e-11ea-b238-784f4387d1f7", "534c891e-810f-11ea-a9d0-822485860400"
RUN = Path("results/ppo")


@pytest.fixture
def train(cli):
    def run(script, *flags, config=CONFIG, code=0):
        Path("c.yaml").write_text(config)
        with editor(script) as port:
            return cli("train", "c.yaml", "--editor-port", port, *flags, code=code)

    return run


def plays(port):
    Player(port).connect().play()


def constant(name, value):
    return proto.frame(PARAMETERS, proto.text(name) + struct.pack("<if", 0, value))


def test_a_run_has_ml_agents_handshake_folder_tags_and_console_lines(train):
    def script(port):
        player = Player(port).connect()
        assert (player.welcome[1], player.welcome[2], player.welcome[5]) == ([11], [b"1.5.0"], [3])
        assert proto.fields(player.welcome[4][0]) == {number: [1] for number in range(1, 8)}
        engine = [("iii", 0, 640, 84), ("ii", 1, 5), ("if", 2, 7.5), ("ii", 3, -1), ("ii", 4, 60)]
        sampler = proto.frame(PARAMETERS, proto.text("mass") + struct.pack("<iiiff", 1, 12, 0, 1, 2))
        expected = b"".join(proto.frame(ENGINE, struct.pack(*each)) for each in engine) + constant("size", 3) + sampler
        assert player.opening.resets and player.opening.side == expected
        kinds = [proto.statistic(f"Game/{kind}", value, kind) for kind in range(4) for value in (1, 3)]
        player.play(side=b"".join(kinds))

    parameters = "environment_parameters:\n  size: 3\n  mass: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2}}"
    flags = ("--seed=11", "--num-areas", 3, "--width", 640, "--time-scale", 7.5, "--run=ppo")
    output = train(script, *flags, config=CONFIG + parameters).out
    assert "pressing the Play button" in output
    assert "Mean Reward: 5.000. Std of Reward: 0.000. Training." in output
    events = EventAccumulator(str(RUN / "Count")).Reload()
    assert set(events.Tags()["scalars"]) >= {
        *("Environment/Cumulative Reward", "Environment/Episode Length", "Environment/Lesson Number/size"),
        *("Policy/Entropy", "Policy/Learning Rate", "Policy/Extrinsic Reward", "Policy/Extrinsic Value Estimate"),
        *("Policy/Epsilon", "Policy/Beta", "Losses/Policy Loss", "Losses/Value Loss"),
    }
    # A summary spans 25 ticks, each of which reports 1 and then 3.
    assert [events.Scalars(f"Game/{kind}")[1].value for kind in range(4)] == [2, 3, 100, 2]
    assert events.Histograms("Game/3_hist")[-1].histogram_value.num == 50
    status = json.loads((RUN / "run_logs/training_status.json").read_text())
    assert status["Count"]["final_checkpoint"].items() >= {"steps": 200, "file_path": str(RUN / "Count.onnx")}.items()
    assert status["size"] == {"lesson_num": 0} and (RUN / "Count/Count-200.onnx").is_file()
    gauges = json.loads((RUN / "run_logs/timers.json").read_text())["gauges"]
    assert gauges["Count.Environment.CumulativeReward.mean"] == {"value": 5, "min": 5, "max": 5, "count": 4}


def test_actions_reach_the_right_agents_across_teams_late_behaviors_and_on_demand_decisions(train):
    def script(port):
        player, rng, introduced = Player(port).connect(), np.random.default_rng(0), set()
        for tick in range(10_000):
            keys = ["A?team=0", "A?team=1", *["Late?team=0"] * (tick > 9)]
            # Each agent may take only the choice that it is named after, so a mix-up shows.
            asking = {key: [3 * i + n for n in range(3) if rng.random() < 0.5] for i, key in enumerate(keys)}
            records = {
                key: [record(100 + tick, sensor([0]), done=True)] * (tick % 7 == 0)  # An episode of no steps.
                + [record(a, sensor([0]), done=True, reward=1) for a in agents if tick % 5 == 0]
                + [record(a, sensor([a]), forbidden=[n != a for n in range(9)]) for a in agents]
                for key, agents in asking.items()
            }
            new = [key for key in keys if records[key] and key not in introduced]
            introduced.update(new)
            reply = player.send(proto.step(records, [brain(key, 0, [9]) for key in new]))
            assert reply.has_step and not reply.resets
            assert reply.actions == {key: [([], [a]) for a in agents] for key, agents in asking.items() if agents}

    config = CONFIG.replace("behaviors:\n  Count:", "default_settings:")
    assert "several teams" in train(script, config=config).out
    assert {row["Environment/Cumulative Reward"] for row in metrics(RUN) if "Environment/Episodes" in row} == {1}
    assert {path.name for path in RUN.glob("*.onnx")} == {"A.onnx", "Late.onnx"}


def test_leaving_play_mode_saves_a_pause_never_times_out_and_play_goes_on(train):
    def script(port):
        first = Player(port).connect()
        first.play(23, each_tick=lambda tick, _: time.sleep(3 * (tick == 10)))
        first.leave()
        wait_for((RUN / "Count/Count-46.onnx").exists)
        Player(port).connect().play(13)  # This one vanishes, as when the Editor crashes.
        plays(port)

    output = train(script, "--timeout-wait", 2).out
    assert "may be paused" in output and "left Play mode" in output and "Saved and exported at step 72" in output
    assert {row["Environment/Cumulative Reward"] for row in metrics(RUN)} == {5}
    assert find_checkpoint(RUN).step == 200 + 2 * 3 + 2 * 3  # The segments that were open at each break do not count.


def test_lessons_advance_reset_and_survive_a_resume(train):
    config = f"""{CONFIG}environment_parameters:
  size:
    curriculum:
      - {{name: A, value: 1, completion_criteria: {{behavior: Count, threshold: 4.9, min_lesson_length: 4, signal_smoothing: false}}}}
      - {{name: B, value: 2, completion_criteria: {{behavior: Count, measure: progress, threshold: 0.3, require_reset: true}}}}
      - {{name: C, value: 3}}
"""
    heard = []

    def script(port):
        player = Player(port).connect()
        heard.append(player.opening.side[-len(constant("size", 0)) :])
        player.play(each_tick=lambda tick, reply: reply.side and heard.append((tick, reply.resets, reply.side)))

    train(script, "--stop-at", 100, config=config)
    train(script, "--resume", config=config)
    # Four episodes have ended by tick 10, and those that end on tick 35 are the first to bring the count past 30% of 200.
    assert heard == [
        constant("size", 1),
        (10, False, constant("size", 2)),
        (35, True, constant("size", 3)),
        constant("size", 3),
    ]
    assert [row["Environment/Lesson Number/size"] for row in metrics(RUN)] == [1, 2, 2, 2]


def test_side_channels_from_python(caplog):
    ids = [f"0000000{n}-1111-2222-3333-444444444444" for n in range(3)]

    class Doubler(SideChannel):
        def on_message(self, message, worker):
            self.send(OutgoingMessage().write_int32(2 * message.read_int32()))

    def named(name, value):
        return proto.frame("60ccf7d0-4f7e-11ea-b238-784f4387d1f7", proto.text(name) + struct.pack("<f", value))

    def script(port):
        player = Player(port).connect()
        assert named("wind", 4) in player.opening.side and proto.frame(ids[1], b"ping") in player.opening.side

        def check(tick, reply):
            assert reply.side == proto.frame(ids[0], struct.pack("<i", 42))

        sent = [proto.frame(ids[0], struct.pack("<i", 21)), proto.frame(ids[1], b"pong"), proto.frame(ids[2], b"?")]
        player.play(side=b"".join(sent) + named("score", 9), each_tick=check)

    raw, properties = RawBytesChannel(ids[1]), FloatPropertiesChannel()
    raw.send(b"ping")
    properties.set("wind", 4)
    with editor(script) as port:
        gambol.train(steps=6, settings={"unity.editor_port": port}, side_channels=[Doubler(ids[0]), raw, properties])
    assert (raw.receive(), properties.get("score"), caplog.text.count(ids[2])) == ([b"pong"] * 4, 9, 1)


@pytest.mark.skipif(UNDER_WINE, reason="Wine 8 cuts a large overlapped send short, and gRPC then aborts")
def test_messages_above_four_mebibytes_pass_and_cameras_train_when_flattened(train):
    def script(port):
        player = Player(port).connect()
        picture = sensor(shape=[3, 4, 4], compressed=proto.png(np.ones((3, 4, 4))), properties=[1, 2, 2])
        records = [record(agent, sensor(np.zeros(30_000)), picture) for agent in range(40)]
        data = proto.step({"Count?team=0": records}, [brain("Count?team=0", 1)])
        assert len(data) > 4 << 20
        while True:
            player.send(data)

    assert "the simple encoder needs at least 20" in train(script, code=2).err
    train(script, "--set", "network.image_encoder=flatten", "--steps", 80)
    observation = {"obs_0": np.zeros(30_000), "obs_1": np.ones((3, 4, 4), np.uint8)}
    assert gambol.load(RUN).act(observation).shape == (1,)


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        (b"\xff\xff\xff", "not a message of the protocol"),
        (proto.step({"Count?team=0": [record(0, sensor([1, 2], [1]))]}), "has 2 values"),
        (proto.step({}, side=b"short"), "side-channel data ends"),
        (proto.step({"Count?team=0": [record(1, sensor([np.nan]))]}), "'eye' of agent 1 is NaN"),
        (proto.step({"Count?team=0": [record(1, sensor([0]), forbidden=[True, True])]}), "all 2 actions"),
        (
            proto.step({"Count?team=1": [record(5, sensor([0, 0]))]}, [brain("Count?team=1", 1, [2])]),
            "different behavior names",
        ),
        (
            proto.step({"Cam": [record(5, sensor(shape=[3, 2, 2], compressed=b"rubbish"))]}, [brain("Cam", 1)]),
            "not a PNG",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_gets_a_clear_error_and_a_saved_run(train, bad, expected):
    def script(port):
        player = Player(port).connect()
        player.play(30)
        player.send(bad)

    assert expected in train(script, code=1).err
    assert find_checkpoint(RUN).step == 60 and (RUN / "Count/Count-60.onnx").is_file()
    train(plays, "--resume")


def test_a_name_that_matches_nothing_shows_both_and_leaves_the_run_id_free(train):
    error = train(lambda port: Player(port).connect().play(key="Counter?team=0"), code=2).err
    assert "'Counter'" in error and "['Count']" in error
    train(plays)


def test_a_busy_port_is_named_and_the_run_is_untouched(train, cli):
    train(plays, "--stop-at", 50)
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert f"Port {port} is busy" in cli("train", "--resume", "--editor-port", port, code=1).err
        assert json.loads(cli("doctor", "--port", port, "--json", code=1).out)["ports"] == {str(port): "busy"}
    assert (
        "never connected within 0.3 s"
        in cli("train", "--resume", "--editor-port", port, "--timeout-wait", 0.3, code=1).err
    )
    assert find_checkpoint(RUN).step == 50
    assert "No problems" in cli("doctor", "--port", port).out


def test_it_listens_on_loopback_only(train):
    def script(port):
        Player(port, "127.0.0.1")
        process = psutil if UNDER_WINE else psutil.Process()  # Wine may not know whose a socket is.
        connections = getattr(process, "net_connections", None) or process.connections  # Its name before psutil 6.
        hosts = {each.laddr.ip for each in connections() if each.status == "LISTEN" and each.laddr.port == port}
        assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1", *ipv6}
        Player(port, "[::1]" if ipv6 else "localhost").connect().play()

    ipv6 = []
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        ipv6 = ["::1"]
    train(script)


def test_inference_acts_without_changing_the_run(train):
    train(plays)
    before = {path: path.read_bytes() for path in RUN.rglob("*") if path.is_file()}
    actions = []

    def script(port):
        Player(port).connect().play(each_tick=lambda _, reply: actions.append(reply.actions["Count?team=0"][0]))

    output = train(script, "--resume", "--inference", "--deterministic", "--stop-at", 400).out
    assert "Mean Reward: 5.000. Std of Reward: 0.000. Not Training." in output
    push, pick = gambol.load(RUN).act([3])
    assert actions[3] == actions[98] == (pytest.approx(push.tolist(), abs=1e-6), [pick])
    assert before == {path: path.read_bytes() for path in RUN.rglob("*") if path.is_file()}


def test_a_resume_against_the_wrong_scene_leaves_the_saved_config_alone(train):
    train(plays, "--stop-at", 20)
    before = (RUN / "configuration.yaml").read_text()
    train(lambda port: Player(port).connect().play(key="Other?team=0"), "--resume", "--steps", 999, code=2)
    assert (RUN / "configuration.yaml").read_text() == before


def test_a_resume_that_the_game_refuses_leaves_the_record_as_it_was(train):
    def changed(port):
        Player(port).connect().send(
            proto.step({"Count?team=0": [record(0, sensor([0, 0]))]}, [brain("Count?team=0", 1, [2])])
        )

    train(plays)
    before = (RUN / "run_logs" / "record.json").read_text()
    assert "cannot change" in train(changed, "--resume", code=2).err
    assert (RUN / "run_logs" / "record.json").read_text() == before and json.loads(before)["status"] == "finished"


@pytest.mark.parametrize("trainer", ["ppo", "sac"])
def test_steps_count_when_their_segment_closes_so_max_steps_buys_as_much_as_in_ml_agents(trainer, train):
    ticks = []

    def script(port):
        Player(port).connect().play(agents=3, length=1000, each_tick=lambda tick, reply: ticks.append(tick))

    config = CONFIG.replace("ppo", trainer).replace("200", "100\n    time_horizon: 25")
    train(script, config=config)
    # Three segments close at tick 25, which makes 75 steps, and three more at tick 50.
    assert len(ticks) == 50 and find_checkpoint(RUN).step == 3 * 50


def test_a_branch_of_size_zero_is_named_in_unitys_terms(train):
    error = train(lambda port: Player(port).connect().play(actions=(1, [3, 0])), code=2).err
    assert "branch of size 0" in error and "Behavior Parameters" in error and "port" not in error
