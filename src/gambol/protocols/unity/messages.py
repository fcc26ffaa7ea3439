"""The messages of ML-Agents' protocol, version 1.5.0: only the fields that we use.

They live in a private descriptor pool, so a process can import `mlagents_envs` too. Three are declared in
a plainer form that is the same on the wire: enums as integers, maps as lists of entries (which keeps their
order), and packed floats as bytes (which NumPy reads without a loop).

The schema is a table and not generated code, which imports only under a protobuf as new as its protoc: that of protoc
35 fails under 4.25, which we support. In protobuf's text format, the same 22 messages take over 500 lines.
"""

import re
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from gambol.core.errors import WorldError

SERVICE = "communicator_objects.UnityToExternalProto"
METHOD = "Exchange"
PROTOCOL_VERSION = "1.5.0"
CONTINUE, CLOSE = 200, 400
STEP, RESET, QUIT = 0, 1, 2

MAX_MESSAGE_BYTES = 256 << 20

# Each field is "number type name", and [] marks a repeated one.
_DEFINITIONS = {
    "Message": "1 Header header, 2 Output output, 3 Input input",
    "Header": "1 int32 status",
    "Output": "1 StepOutput step, 2 Introduction introduction",
    "Input": "1 StepInput step, 2 Welcome welcome",
    "Introduction": "1 string name, 2 string protocol_version, 5 Brain[] brains, 7 string package_version, "
    "8 Capabilities capabilities",
    "Welcome": "1 int32 seed, 2 string protocol_version, 3 string package_version, 4 Capabilities capabilities, "
    "5 int32 num_areas",
    "Capabilities": "1 bool base, 2 bool concatenated_png, 3 bool channel_mapping, 4 bool hybrid_actions, "
    "5 bool analytics, 6 bool variable_length, 7 bool groups",
    "StepOutput": "2 RecordsEntry[] behaviors, 3 bytes side_channel",
    "RecordsEntry": "1 string key, 2 Records value",
    "Records": "1 Record[] records",
    "Record": "7 float reward, 8 bool done, 9 bool interrupted, 10 int32 id, 11 bool[] forbidden, "
    "13 Observation[] observations, 14 int32 group, 15 float group_reward",
    "Observation": "1 int32[] shape, 2 int32 compression, 3 bytes png, 4 bytes floats, 5 int32[] channel_mapping, "
    "6 int32[] axis_properties, 7 int32 type, 8 string name",
    "Floats": "1 float[] values",
    "StepInput": "1 ActionsEntry[] behaviors, 4 int32 command, 5 bytes side_channel",
    "ActionsEntry": "1 string key, 2 ActionList value",
    "ActionList": "1 Action[] actions",
    "Action": "6 bytes continuous, 7 int32[] discrete",
    "Brain": "3 int32[] old_action_sizes, 6 int32 old_is_continuous, 7 string key, 8 bool is_training, "
    "9 ActionLayout actions",
    "DemoHeader": "1 int32 version, 2 string name, 3 int32 steps, 4 int32 episodes, 5 float mean_reward",
    "DemoRecord": "1 Record agent, 2 DemoAction action",
    "DemoAction": "1 float[] old, 6 float[] continuous, 7 int32[] discrete",
    "ActionLayout": "1 int32 continuous, 2 int32 branch_count, 3 int32[] branches",
}


class Malformed(WorldError):
    """Bytes that break the protocol, or pass one of its limits."""


class Misconfigured(Malformed):
    """A well-formed message from a scene that is set up wrongly. Its text says how to fix the scene."""


def _build_pool() -> descriptor_pool.DescriptorPool:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="gambol/wire.proto", package="gambol.wire", syntax="proto3")
    for message_name, fields in _DEFINITIONS.items():
        message = file.message_type.add(name=message_name)
        for definition in fields.split(","):
            number, declared, name = definition.split()
            kind = declared.removesuffix("[]")
            field = message.field.add(name=name, number=int(number))
            field.label = kinds.LABEL_REPEATED if declared.endswith("[]") else kinds.LABEL_OPTIONAL
            if kind in _DEFINITIONS:
                field.type = kinds.TYPE_MESSAGE
                field.type_name = f".gambol.wire.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _build_pool()


def _class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"gambol.wire.{name}"))


Message = _class("Message")
Record = _class("Record")
ActionList = _class("ActionList")
Floats = _class("Floats")
DemoHeader = _class("DemoHeader")
DemoRecord = _class("DemoRecord")
Brain = _class("Brain")
ALL_CAPABILITIES = {field.name: True for field in _POOL.FindMessageTypeByName("gambol.wire.Capabilities").fields}
GOODBYE: bytes = Message(header={"status": CLOSE}).SerializeToString()


def parse(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise Malformed(f"{len(data):,} bytes are not a message of the protocol ({error})") from None


def version_numbers(text: str) -> tuple[int, ...]:
    """(3, 0, 0) for `3.0.0-exp.1`, and () for what is not a version."""
    match = re.match(r"(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?", text, re.ASCII)
    if not match:
        return ()
    return tuple(int(part or 0) for part in match.groups())
