from typing import Literal, get_args, get_origin

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.exporters.model import export_policy
from gambol.exporters.unity_rules import unity_problems
from gambol.policy.onnx_model import open_session
from gambol.policy.policy import Policy

from support.graphs import VARIANTS, policy_of
from support.runs import SAMPLES, needs_samples

HYBRID = BehaviorSpec((SensorSpec("a", (3,)), SensorSpec("b", (1, 2, 2), "grid")), ActionSpec.unit(2, (2, 3)))


def exported(spec, normalize=True):
    network = NetworkConfig(activation="swish", action_range=3, normalize=normalize)
    return onnx.load_from_string(export_policy(Policy("B", spec, network)))


def interface(model):
    def described(value):
        tensor = value.type.tensor_type
        return value.name, tensor.elem_type, ["B" if axis.dim_param else axis.dim_value for axis in tensor.shape.dim]

    return [list(map(described, values)) for values in (model.graph.input, model.graph.output)], model.opset_import[
        0
    ].version


def operators(model):
    return {node.op_type for node in model.graph.node}


@needs_samples
@pytest.mark.parametrize(("name", "size", "actions"), [("3DBall", 8, (2, ())), ("Basic", 20, (0, (3,)))])
def test_exports_match_unitys_own_models(name, size, actions):
    spec = BehaviorSpec((SensorSpec("v", (size,)),), ActionSpec.unit(*actions))
    ours, theirs = exported(spec), onnx.load(SAMPLES / "models" / f"{name}.onnx")
    assert interface(ours) == interface(theirs)
    assert unity_problems(ours, spec) == unity_problems(theirs, spec) == []
    proven = set().union(*(operators(onnx.load(file)) for file in SAMPLES.glob("models/*.onnx")))
    assert operators(exported(HYBRID)) <= proven


def test_the_interface_is_the_one_that_unitys_loader_looks_for():
    sensors = (SensorSpec("a", (3,)), SensorSpec("b", (4, 2), "entities"), SensorSpec("c", (3, 5, 6), "image"))
    policy = Policy("B", BehaviorSpec(sensors, ActionSpec.unit(2, (2, 3))), NetworkConfig(memory={"size": 8}))
    (inputs, outputs), opset = interface(onnx.load_from_string(export_policy(policy)))
    real, whole = TensorProto.FLOAT, TensorProto.INT64
    assert opset == 9
    assert inputs == [
        ("obs_0", real, ["B", 3]),
        ("obs_1", real, ["B", 4, 2]),
        ("obs_2", real, ["B", 3, 5, 6]),
        ("action_masks", real, ["B", 5]),
        ("recurrent_in", real, ["B", 1, 8]),
    ]
    assert outputs == [
        ("version_number", real, [1]),
        ("memory_size", real, [1]),
        ("continuous_actions", real, ["B", 2]),
        ("continuous_action_output_shape", real, [1]),
        ("deterministic_continuous_actions", real, ["B", 2]),
        ("discrete_actions", whole, ["B", 2]),
        ("discrete_action_output_shape", real, [1, 2]),
        ("deterministic_discrete_actions", whole, ["B", 2]),
        ("recurrent_out", real, ["B", 1, 8]),
    ]


@pytest.mark.parametrize("name", VARIANTS)
def test_every_form_of_network_suits_every_package(name):
    policy = policy_of(name)
    assert unity_problems(onnx.load_from_string(export_policy(policy)), policy.without_critic_only().spec) == []


def test_the_variants_have_every_choice_that_shapes_a_graph():
    networks = [network for _, network in VARIANTS.values()]
    for key, field in NetworkConfig.model_fields.items():
        if get_origin(field.annotation) is Literal and key not in ("init", "critic_form"):  # No critic is exported.
            assert {getattr(network, key) for network in networks} == set(get_args(field.annotation)), key


def test_unitys_trial_run_on_all_zeros_succeeds():
    session = open_session(exported(HYBRID).SerializeToString())
    zeros = {each.name: np.zeros([1, *each.shape[1:]], np.float32) for each in session.get_inputs()}
    assert all(np.isfinite(output).all() for output in session.run(None, zeros))


def named(values, name):
    return next(value for value in values if value.name == name)


def set_constant(model, name, values):
    source = named(model.graph.node, name).input[0]
    named(model.graph.initializer, source).CopyFrom(numpy_helper.from_array(np.float32(values), source))


def first(model, kind):
    return next(node for node in model.graph.node if node.op_type == kind)


HARMS = {
    "version_number": lambda m: set_constant(m, "version_number", [2]),
    "memory_size is not": lambda m: setattr(named(m.graph.node, "memory_size"), "op_type", "Abs"),
    "lacks recurrent_in": lambda m: set_constant(m, "memory_size", [8]),
    "no action output": lambda m: m.graph.output.__delitem__(slice(2, None)),
    "discrete_action_output_shape": lambda m: m.graph.output.remove(
        named(m.graph.output, "discrete_action_output_shape")
    ),
    "Deterministic Inference": lambda m: m.graph.output.remove(named(m.graph.output, "deterministic_discrete_actions")),
    "no action_masks": lambda m: m.graph.input.remove(named(m.graph.input, "action_masks")),
    "cannot fill the input extra": lambda m: m.graph.input.add(name="extra"),
    "prev_action": lambda m: m.graph.input.append(onnx.helper.make_tensor_value_info("prev_action", 1, ["B", 9])),
    "wrong type": lambda m: setattr(
        named(m.graph.output, "discrete_actions").type.tensor_type, "elem_type", TensorProto.FLOAT
    ),
    "taken for an action": lambda m: m.graph.output.add(name="raw_continuous_actions"),
    "free batch axis": lambda m: setattr(m.graph.input[0].type.tensor_type.shape.dim[0], "dim_value", 1),
    "the sensors are": lambda m: setattr(m.graph.input[1].type.tensor_type.shape.dim[3], "dim_value", 9),
    "continuous actions are": lambda m: set_constant(m, "continuous_action_output_shape", [3]),
    "discrete actions are": lambda m: set_constant(m, "discrete_action_output_shape", [[3, 2]]),
    "opset 9": lambda m: setattr(m.opset_import[0], "version", 17),
    "operator GRU": lambda m: setattr(first(m, "Sigmoid"), "op_type", "GRU"),
    "Softmax has no axis": lambda m: first(m, "Softmax").ClearField("attribute"),
    "Gemm": lambda m: setattr(named(first(m, "Gemm").attribute, "alpha"), "f", 2.0),
    "are one value (Sentis)": lambda m: named(m.graph.node, "discrete_actions").input.__setitem__(
        0, named(m.graph.node, "deterministic_discrete_actions").input[0]
    ),
    "not inside the file": lambda m: setattr(m.graph.initializer[0], "data_location", TensorProto.EXTERNAL),
}


@pytest.mark.parametrize("expected", HARMS)
def test_each_rule_catches_its_fault(expected):
    model = exported(HYBRID)
    HARMS[expected](model)
    assert expected in "\n".join(unity_problems(model, HYBRID))
