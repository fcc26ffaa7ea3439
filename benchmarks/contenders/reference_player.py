"""A player made only of the real `mlagents_envs` classes, for its own Python: `reference_player.py PORT [full]`.

Four agents each see a sign, and are paid for matching it with a continuous action and a masked discrete one.
`full` adds a second team and a PNG camera. It prints the mean reward of its last 400 episodes, out of 2.
"""

import io
import sys
from typing import Any

import grpc
import numpy as np
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.communicator_objects.unity_to_external_pb2_grpc import UnityToExternalProtoStub
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfig, EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.outgoing_message import OutgoingMessage
from mlagents_envs.side_channel.side_channel import SideChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel
from PIL import Image

# Given two teams without self-play, the reference exports a policy that it never trained.
KEYS = ("Sign?team=0", "Sign?team=1") if "full" in sys.argv else ("Sign?team=0",)
rng = np.random.default_rng(0)


def expected_opening() -> bytes:
    """What the reference itself would send for the settings in mlagents_interop.py."""
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    engine.set_configuration(EngineConfig(84, 84, 5, 20.0, -1, 60))
    parameters.set_float_parameter("size", 2.5)
    parameters.set_uniform_sampler_parameters("mass", 1, 2, 8)
    parameters.set_gaussian_sampler_parameters("wind", 0, 3, 9)
    parameters.set_multirangeuniform_sampler_parameters("gap", [(0, 1), (4, 5)], 10)
    return bytes(SideChannelManager([engine, parameters]).generate_side_channel_messages())


def statistic() -> bytes:
    message, channel = OutgoingMessage(), StatsSideChannel()
    message.write_string("Game/Answer")
    message.write_float32(42)
    message.write_int32(0)
    SideChannel.queue_message_to_send(channel, message)
    return bytes(SideChannelManager([channel]).generate_side_channel_messages())


def add_record(records: Any, agent: int, sign: int, **more: Any) -> None:
    record = records.add(id=agent, action_mask=[False, True, False], **more)
    record.observations.add(shape=[1], dimension_properties=[1], name="sign").float_data.data.append(sign)
    if "full" not in sys.argv:
        return
    picture = io.BytesIO()
    Image.new("RGB", (3, 2), (127 + 100 * sign,) * 3).save(picture, "PNG")
    record.observations.add(
        shape=[3, 2, 3], compression_type=1, compressed_data=picture.getvalue(), dimension_properties=[1, 2, 2]
    )


def main() -> None:
    channel = grpc.insecure_channel(f"localhost:{sys.argv[1]}", [("grpc.enable_http_proxy", 0)])
    grpc.channel_ready_future(channel).result(60)
    stub = UnityToExternalProtoStub(channel)

    def exchange(message: Any) -> Any:
        message.header.status = 200
        reply = stub.Exchange(message)
        return reply.unity_input if reply.header.status == 200 else None

    hello = UnityMessageProto()
    hello.unity_output.rl_initialization_output.communication_version = "1.5.0"
    hello.unity_output.rl_initialization_output.package_version = "3.0.0"
    welcome = exchange(hello).rl_initialization_input
    assert (welcome.num_areas, welcome.communication_version) == (1, "1.5.0")
    assert len(welcome.capabilities.ListFields()) == 7
    opening = exchange(UnityMessageProto()).rl_input
    # The reference adds analytics of its own.
    assert opening.command == 1 and (opening.side_channel == expected_opening() or welcome.package_version == "1.1.0")

    message, earned = UnityMessageProto(), [0.0]
    for key in KEYS:
        actions = {"num_continuous_actions": 1, "num_discrete_actions": 1, "discrete_branch_sizes": [3]}
        message.unity_output.rl_initialization_output.brain_parameters.add(brain_name=key, action_spec=actions)
    while True:
        signs = rng.choice([-1, 1], (2, 4)).tolist()
        message.unity_output.rl_output.side_channel = statistic()
        for team, key in enumerate(KEYS):
            for seat, sign in enumerate(signs[team]):
                add_record(message.unity_output.rl_output.agentInfos[key].value, 4 * team + seat, sign)
        if (reply := exchange(message)) is None:
            break
        message = UnityMessageProto()
        for team, key in enumerate(KEYS):
            assert len(reply.rl_input.agent_actions[key].value) == 4
            for seat, action in enumerate(reply.rl_input.agent_actions[key].value):
                (push,), (pick,), sign = action.continuous_actions, action.discrete_actions, signs[team][seat]
                assert pick != 1 and -1 <= push <= 1
                earned.append((push + pick - 1) * sign)
                records = message.unity_output.rl_output.agentInfos[key].value
                add_record(records, 4 * team + seat, 0, done=True, reward=earned[-1])
    print(np.mean(earned[-400:]))


if __name__ == "__main__":
    main()
