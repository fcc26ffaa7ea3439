"""Each parser with valid samples for it. A parser takes a sample's messages or files, as bytes."""

import base64
import io
import json
import shutil
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from gambol.buffers.demonstrations import reading
from gambol.config.resolve import Request, read_config
from gambol.core.spaces import Codec
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.envs.unity.channel_router import ChannelRouter
from gambol.envs.unity.channels import FloatPropertiesChannel
from gambol.envs.unity.conversation import Conversation
from gambol.importers.sb3.model import Sb3Model
from gambol.importers.sb3.pickles import Inert, Pickle
from gambol.importers.sb3.statistics import read_statistics
from gambol.protocols.godot.addon import AddonConversation
from gambol.protocols.godot.messages import framed, from_json
from gambol.protocols.godot.plug_in import PlugInConversation
from gambol.protocols.unity import side_channels
from gambol.protocols.unity.messages import Message, parse

from support import mutators, proto
from support.mutators import Code, Encoded, as_dict_call, as_json, as_struct, as_yaml, as_zip

KEY = "Ball?team=1"
BRAIN = proto.brain(KEY, 2, [3])
PIXELS = np.arange(24, dtype=np.uint8).reshape(3, 2, 4)


def joined(*parts):
    return Encoded(b"".join, list(parts))


def saved(name, data):
    path = Path(name)
    path.unlink(missing_ok=True)  # Some file systems wait for the disk when a file is overwritten.
    path.write_bytes(data)
    return path


def idle(spec, steps):
    """Actions for the deciding rows, after checking that the rows are what the spec says."""
    for rows in (steps.ended, steps.deciding):
        assert [each.shape for each in rows.observations] == [(len(rows), *each.shape) for each in spec.sensors]
    return Actions.zeros(spec.actions, len(steps.deciding))


def read_unity(hello, *messages):
    conversation = Conversation(parse(Message, hello), 1, "auto")
    for message in messages:
        found = conversation.read(parse(Message, message))
        conversation.reply({decoder.key: idle(decoder.spec, steps) for decoder, steps in found}, b"")


def unity_step(records, brains=()):
    output = {1: {2: [{1: KEY, 2: {1: records}}]}, 2: {5: list(brains)}}
    return Encoded(proto.message, {1: {1: 200}, 2: output})


def unity_handshakes():
    introduction = {1: "Academy", 2: "1.5.0", 5: [BRAIN, {3: [2], 6: 1, 7: "Old"}], 7: "3.0.0-exp.1", 8: {1: True}}
    step = proto.step({KEY: [proto.record(0, proto.sensor(PIXELS))]})
    return [[Encoded(proto.message, {1: {1: 200}, 2: {2: introduction}}), step]]


def unity_steps():
    sensors = proto.sensor([1, 2]), proto.sensor(PIXELS[0], goal=True), proto.sensor(PIXELS, properties=[1, 2, 2])
    deciding = proto.record(0, *sensors, reward=1, forbidden=[True, False, False], group=1, group_reward=0.5)
    ended = proto.record(1, *sensors, done=True, cut=True)
    steps = [unity_step([deciding, ended], [BRAIN]), unity_step([deciding])]
    return [[proto.hello(package=package), *steps] for package in ("2.0.1", "4.1.0")]


def png():
    header = Encoded(as_struct(">IIBBBBB"), [4, 2, 8, 2, 0, 0, 0])
    rows = b"".join(b"\0" + row.tobytes() for row in PIXELS.transpose(1, 2, 0))
    chunks = [b"IHDR", header], [b"IDAT", Encoded(zlib.compress, rows)], [b"IEND"]
    return joined(b"\x89PNG\r\n\x1a\n", *(Encoded(mutators.as_png_chunk, each) for each in chunks))


def unity_pictures():
    cameras = [
        proto.sensor(shape=[3, 2, 4], compressed=png()),
        proto.sensor(shape=[2, 4, 1], compressed=png(), properties=[2, 2, 1]),
        proto.sensor(shape=[2, 2, 4], compressed=joined(png(), png()), mapping=[0, 0, 0, 1, -1, -1]),
    ]
    return [[proto.hello(), unity_step([proto.record(0, camera)], [BRAIN])] for camera in cameras]


def read_side_channels(data):
    ChannelRouter([FloatPropertiesChannel()]).deliver(data, 0)
    for channel, payload in side_channels.read_frames(data):
        if channel == side_channels.PARAMETERS:
            side_channels.read_parameter(payload)


def unity_side_channels():
    def frame(channel, layout, *values):
        payload = Encoded(as_struct(f"<i5s{layout}"), [5, b"Score", *values])
        return joined(channel.bytes_le, Encoded(framed, payload))  # Both engines put the length first, in 4 bytes.

    frames = [
        frame(side_channels.STATISTICS, "fi", 1.0, 0),
        frame(side_channels.FLOAT_PROPERTIES, "f", 2.0),
        frame(side_channels.PARAMETERS, "iiiiff", 1, 7, 2, 2, 0.0, 1.0),
    ]
    return [[joined(*frames)]]


SEES = {
    "obs": {"size": [2], "space": "box"},
    "eye_2d": {"size": [2, 4, 3], "space": "image"},
    "action_mask": {"size": 3, "space": "box"},
}
DOES = {"turn": {"size": 3, "action_type": "discrete"}, "move": {"size": 2, "action_type": "continuous"}}


def answer_godot(conversation, message):
    tick = conversation.read(message)
    if not isinstance(tick, bytes):
        conversation.answer({name: idle(conversation.specs[name], steps) for name, steps in tick.items()})
    conversation.open_episodes()


def read_plug_in(info, *messages):
    conversation = PlugInConversation(from_json(info), 1, 5, ["coins"])
    for message in (b'{"type": "reset"}', *messages):
        answer_godot(conversation, message)


def plug_in_messages():
    sees = SEES | {"gear": {"size": 3, "space": "discrete"}}
    seen = {"obs": [0.5, 1.0], "eye_2d": PIXELS.tobytes().hex(), "action_mask": [1, 0, 1], "gear": 2}
    step = {"type": "step", "obs": [seen, seen], "reward": [1.0, 0], "done": [False, False]}
    end = step | {"done": [True, False], "info": [{"truncated": True, "is_success": 1, "coins": 2.0}, {}]}
    older = {"n_agents": 2, "observation_space": sees, "action_space": DOES}
    newer = older | {"observation_space": [sees] * 2, "action_space": [DOES] * 2, "agent_policy_names": ["a", "b"]}
    return [[Encoded(as_json, each) for each in (info, step, end)] for info in (older, newer)]


def read_addon(info, first, second, persons):
    conversation = AddonConversation(from_json(info), 1)
    answer_godot(conversation, first)
    answer_godot(conversation, second)
    conversation.read_persons_actions(persons)


def addon_messages():
    def notes(**contents):
        return Encoded(framed, Encoded(as_json, contents))

    # An id, a team, a group, its reward, the agent's, cut short, success, the vectors, and the mask.
    floats = Encoded(as_struct("<15f"), [4.0, 1.0, 2.0, 0.5, -1.0, 1.0, 0.0, 8.0, 9.0, *[1.0] * 6])
    row = joined(floats, PIXELS.tobytes())
    declared = notes(behaviors=[{"name": "A", "observation_space": SEES, "action_space": DOES}])
    reported = notes(statistics=[["Score", 1.0, "mean"]], parameters_read=["gravity"], error="")
    first = joined(declared, Encoded(as_struct("<III"), [0, 0, 1]), row)
    second = joined(reported, Encoded(as_struct("<III"), [0, 1, 1]), row, row)
    persons = joined(framed(b""), Encoded(as_struct("<3f"), [0.5, -1.0, 2.0]))
    return [[Encoded(as_json, {"type": "gambol", "protocol": 1}), first, second, persons]]


def read_recording(name, data):
    recording = reading.read(str(saved(name, data)))
    steps = len(recording.rewards)
    assert recording.lengths.sum() == steps and len(recording.masks) == steps + len(recording)
    assert {len(each) for each in recording.arrays().values()} == {steps}
    assert recording.finished.dtype == bool and isinstance(recording.name, str) and repr(recording)
    assert recording.actions.continuous.shape[1] == recording.spec.actions.continuous
    assert recording.actions.discrete.shape[1] == len(recording.spec.actions.branches)
    recording.fitted(recording.spec, "itself")


def demo_files():
    def with_length(fields):
        data = proto.message(fields)
        return proto.varint(len(data)) + data

    def record(done):
        sensors = proto.sensor([1, 2]), proto.sensor(shape=[3, 2, 4], compressed=proto.png(PIXELS))
        agent = proto.record(0, *sensors, reward=1, done=done, forbidden=[False, True, False])
        return Encoded(with_length, {1: agent, 2: {6: [0.5, -1.0], 7: [2]}})

    def file(steps):
        header = Encoded(lambda fields: with_length(fields).ljust(33, b"\0"), {1: 1, 2: "Ball", 3: steps})
        return joined(header, Encoded(with_length, BRAIN), joined(record(False), record(True), record(False)))

    return [[file(3)], [file(0)]]  # An interrupted recording says that it has no steps.


def npz_files():
    def with_header(array):
        header = np.lib.format.header_data_from_array_1_0(array)
        return joined(Encoded(mutators.as_npy_header, header), array.tobytes())

    def as_saved(array):
        return Encoded(mutators.as_npy, array)

    def members(arrays, encode=as_saved):
        return {f"{name}.npy": encode(array) for name, array in arrays.items()}

    def described(spec):
        about = Encoded(as_json, {"name": "Ball", "spec": spec.to_state(), "declared": True})
        return {"gambol.npy": Encoded(lambda text: mutators.as_npy(np.array(text.decode())), about)}

    ends = np.array([False, True, False])
    plain = {"observations": np.ones((3, 2), np.float32), "actions": np.arange(3), "dones": ends}
    fuller = plain | {"next_obs": np.ones((3, 2)), "rewards": np.ones(3), "episode_starts": ~ends}
    sensors = SensorSpec("speed", (2,)), SensorSpec("eye", (3, 2, 4), "image")
    spec = Codec.of(BehaviorSpec(sensors, ActionSpec.unit(1, (3,)))).spec
    ours = {"obs_0": plain["observations"], "obs_1": np.stack([PIXELS] * 3), "continuous_actions": np.zeros((3, 1))}
    ours |= {"discrete_actions": plain["actions"], "masks": np.ones((3, 3), bool), "finished": np.array([True])}
    return [
        [Encoded(as_zip, members(fuller))],
        [Encoded(partial(as_zip, compression=zipfile.ZIP_DEFLATED), members(plain, with_header))],
        [Encoded(as_zip, members(ours) | described(spec))],
        [Encoded(as_zip, members(ours) | described(replace(spec, spaces=None)))],
    ]


def read_zoo_file(data):
    Request(read_config(saved("zoo.yml", data)), []).resolve([])


def zoo_file(algo, **entry):
    return Encoded(as_yaml, {"Pendulum-v1": {"model_class": algo, "n_timesteps": 1e5, **entry}})


def zoo_strings():
    widths = Encoded(as_dict_call, {"pi": [8], "vf": (4, 4)})
    policy = {"net_arch": widths, "activation_fn": Code("nn.ReLU"), "log_std_init": -2.5, "ortho_init": False}
    policy |= {"optimizer_class": Code("RMSpropTFLike"), "optimizer_kwargs": Encoded(as_dict_call, {"eps": 1e-5})}
    strings = [
        ("ppo", "policy_kwargs", Encoded(as_dict_call, policy)),
        ("ppo", "normalize", Encoded(mutators.as_python, {"norm_obs": True, "norm_reward": False, "clip_obs": 5.0})),
        ("ppo", "env_kwargs", Encoded(as_dict_call, {"g": 9.8, "size": [2, None]})),
        ("sac", "replay_buffer_kwargs", Encoded(as_dict_call, {"goal_selection_strategy": "final"})),
    ]

    def in_entry(algo, key, text):
        return zoo_file(algo, **{key: text}).written

    # The entry around a string is a part of its encoding, so that the changes fall on the string.
    return [[Encoded(partial(in_entry, algo, key), string)] for algo, key, string in strings]


def zoo_entries():
    wrappers = [{"stable_baselines3.common.atari_wrappers.AtariWrapper": {"noop_max": 3}}, "gym.wrappers.ClipAction"]
    lstm = {"lstm_hidden_size": 8, "enable_critic_lstm": True, "net_arch": [{"pi": [8]}]}
    cnn = {"features_extractor_kwargs": {"features_dim": 8}, "n_quantiles": 5, "optimizer_class": "AdamW"}
    files = [
        zoo_file("ppo", policy="MlpLstmPolicy", n_envs=2, n_steps=32, clip_range="lin_0.2", policy_kwargs=lstm),
        zoo_file("a2c", env_wrapper=wrappers, frame_stack=4, use_rms_prop=False, normalize=True),
        zoo_file("trpo", n_steps=64, batch_size=32, normalize_advantage=False, normalize={"norm_obs": True}),
        zoo_file("tqc", ent_coef="auto_0.1", use_sde=True, sde_sample_freq=4, policy_kwargs={"clip_mean": 2.0}),
        zoo_file("td3", train_freq=[1, "episode"], gradient_steps=-1, noise_type="lin_normal", noise_std=0.1),
        zoo_file("qrdqn", policy="CnnPolicy", train_freq=4, target_update_interval=10, policy_kwargs=cnn),
        zoo_file("ars", policy="LinearPolicy", n_delta=4, n_top=1, delta_std="lin_0.1", zero_policy=True),
    ]
    return [[file] for file in files]


# Most of a pickle's bulk, where a change would show nothing.
UNREAD = {"_np_random", "bounded_below", "bounded_above", "low_repr", "high_repr", "observation_space", "obs_spaces"}
WEIGHTS = ("policy.pth", "pytorch_variables.pth", "critic.optimizer.pth")


def as_tree(value):
    """What our reader finds in a pickle, as a sample that can be written again."""
    if isinstance(value, Inert):
        parts = [value.name, value.arguments, value.state, value.items]
        return Encoded(mutators.as_pickled_object, as_tree(parts))
    if isinstance(value, dict):
        return {key: as_tree(each) for key, each in value.items() if key not in UNREAD}
    if isinstance(value, list | tuple):
        return type(value)(map(as_tree, value))
    return bytes(value) if isinstance(value, bytearray) else value


def pickle_sample(data):
    return Encoded(mutators.as_pickle, as_tree(Pickle(data).value))


def read_sb3_statistics(data):
    for running in read_statistics(saved("statistics.bin", data)).observations.values():
        running.as_moments()


def sb3_statistics():
    """As Python pickled them, which only their bytes can be changed in, and as trees."""
    vector, by_key = (Path("sb3", name).read_bytes() for name in ("vector.pkl", "by_key.pkl"))
    return [[vector], [pickle_sample(vector)], [pickle_sample(by_key)]]


@lru_cache(maxsize=32)
def load_weights(data, **options):
    """Most variants leave the weights as they were, and loading them is half of the time."""
    import torch  # Only one parser needs it.

    return torch.serialization.load(io.BytesIO(data), **options)


def read_sb3_archive(data, *zoo_files):
    shutil.rmtree("model", ignore_errors=True)
    if zoo_files:
        Path("model").mkdir()
        saved("model/config.yml", zoo_files[0])
        saved("model/args.yml", zoo_files[1])
    with mock.patch("torch.load", lambda file, **options: load_weights(file.getvalue(), **options)):
        model = Sb3Model(saved("model.zip", data))
    Request([model.layer, model.surroundings(with_wrappers=True)], []).resolve([])


def sb3_archives():
    import torch

    def convert(value, kind, function):
        if isinstance(value, dict):
            return {key: convert(each, kind, function) for key, each in value.items()}
        return function(value) if isinstance(value, kind) else value

    def as_weights(value):
        torch.save(convert(value, np.ndarray, torch.tensor), file := io.BytesIO())
        return file.getvalue()

    def weights(data):
        return Encoded(as_weights, convert(load_weights(data), torch.Tensor, lambda tensor: tensor.detach().numpy()))

    def entry(value):
        if not isinstance(value, dict) or ":serialized:" not in value:
            return value
        if "class 'dict'" in value[":type:"]:  # Its items are beside the pickle, as JSON.
            return value
        pickled = pickle_sample(base64.b64decode(value[":serialized:"]))
        text = Encoded(lambda data: base64.b64encode(data).decode(), pickled)
        return {":serialized:": text, "__module__": value.get("__module__")}

    def sample(path):
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data")) | {"start_time": 0}
            members = {name: weights(archive.read(name)) for name in archive.namelist() if name in WEIGHTS}
        return [Encoded(as_zip, members | {"data": Encoded(as_json, {key: entry(data[key]) for key in data})})]

    def as_the_zoo_saves(pairs):
        return b"!!python/object/apply:collections.OrderedDict\n- " + as_yaml(pairs)

    samples = [sample(path) for path in sorted(Path("sb3").glob("*.zip"))]
    wrappers = [{"rl_zoo3.wrappers.HistoryWrapper": {"horizon": 2}}]
    config = [["env_wrapper", wrappers], ["frame_stack", 2], ["learning_rate", "lin_0.1"], ["normalize", False]]
    arguments = [["env", "CartPole-v1"], ["env_kwargs", {"g": 5.0}]]
    in_zoo = [samples[0][0].written, Encoded(as_the_zoo_saves, config), Encoded(as_the_zoo_saves, arguments)]
    return [*samples, in_zoo]


class Parser(NamedTuple):
    read: Callable
    samples: Callable


PARSERS = {
    "unity-handshake": Parser(read_unity, unity_handshakes),
    "unity-steps": Parser(read_unity, unity_steps),
    "unity-pictures": Parser(read_unity, unity_pictures),
    "unity-side-channels": Parser(read_side_channels, unity_side_channels),
    "godot-plug-in": Parser(read_plug_in, plug_in_messages),
    "godot-add-on": Parser(read_addon, addon_messages),
    "demo": Parser(partial(read_recording, "a.demo"), demo_files),
    "npz": Parser(partial(read_recording, "a.npz"), npz_files),
    "zoo-strings": Parser(read_zoo_file, zoo_strings),
    "zoo-entries": Parser(read_zoo_file, zoo_entries),
    "sb3-statistics": Parser(read_sb3_statistics, sb3_statistics),
    "sb3-archive": Parser(read_sb3_archive, sb3_archives),
}
