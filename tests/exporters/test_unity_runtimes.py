"""A user's own encoder in each of Unity's runtimes, and refusing one before training."""

from pathlib import Path

import onnx
import pytest

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.exporters.model import export_policy
from gambol.exporters.unity_runtimes import RUNTIMES, graph_problems, runtime_of
from gambol.policy.policy import Policy

from support.players import Player, editor
from support.runs import QUICK, flags

SPEC = BehaviorSpec((SensorSpec("eye", (4, 5, 5), "grid"),), ActionSpec.unit(1))


def exported(layer):
    network = NetworkConfig(hidden=(), encoder="support.encoders:OneLayer", encoder_kwargs={"layer": layer})
    return onnx.load_from_string(export_policy(Policy("B", SPEC, network)))


@pytest.mark.parametrize(
    ("layer", "failing", "cause"),
    [
        ("depthwise", 0, ""),
        ("mean", 0, ""),
        ("gelu", 1, "operator Erf"),
        ("log softmax", 1, "axis of LogSoftmax"),
        ("grouped", 2, "has groups"),
        ("group norm", 2, "GroupNorm"),
        ("mean from the end", 2, "ReduceMean"),
        ("channels last", 2, "Transpose"),
        ("cumsum", 2, "opset 17"),
        ("gru", 4, "operator GRU"),
    ],
)
def test_a_layer_fails_in_the_oldest_runtimes_only(layer, failing, cause):
    model = exported(layer)
    problems = ["; ".join(graph_problems(model, runtime)) for runtime in RUNTIMES]
    assert all(cause in each for each in problems[:failing]) and not any(problems[failing:])


@pytest.mark.parametrize("layer", ["conv", "view"])
def test_an_encoder_is_flattened_by_a_reshape_with_a_constant_target(layer):
    graph = exported(layer).graph
    stored = {tensor.name for tensor in graph.initializer}
    assert not {"Flatten", "Shape"} & {node.op_type for node in graph.node}
    assert {node.input[1] in stored for node in graph.node if node.op_type == "Reshape"} == {True}


def test_needing_a_newer_opset_does_not_spread_to_other_encoders_of_the_class():
    assert [exported(layer).opset_import[0].version for layer in ("cumsum", "conv")] == [17, 9]


def test_each_package_has_its_runtime():
    packages = ["1.0.8", "2.0.1", "2.3.0-exp.3", "3.0.0-exp.1", "4.0.0", "unknown"]
    assert [RUNTIMES.index(runtime_of(package)) for package in packages] == [0, 0, 1, 2, 3, 3]


def test_training_is_refused_at_the_first_decision_if_the_games_package_could_not_run_the_model(cli):
    answered = []

    def train(package, *more, code=0):
        def script(port):
            Player(port).connect(package=package).play(each_tick=lambda tick, _: answered.append(tick))

        own = {"network.encoder": "support.encoders:Mixer", "network.encoder_kwargs.recent": True, "steps": 4}
        own |= {"network.image_encoder": "auto", "network.goal_conditioning": "none"}  # In place of ML-Agents'.
        with editor(script) as port:
            return cli("train", "--env=editor", "--editor-port", port, *flags(QUICK | own), *more, code=code)

    said = " ".join(train("2.0.1", "--run-id=r", "--set=env.action_repeat=2", code=2).err.split())
    assert "package 2.0.1" in said and "operator Einsum" in said and "move the game to package 3.0 or later" in said
    assert not answered and not list(Path("results").rglob("*.onnx"))
    train("3.0.0", "--run-id=r")
    train("2.0.1", "--run-id=other", "--set=unity.check_model=false")
