"""One definition gives the same numbers in torch, NumPy and ONNX."""

import numpy as np
import pytest
import torch

from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.exporters.model import export_policy
from gambol.exporters.onnx_builder import BATCH, GraphBuilder
from gambol.exporters.onnx_ops import Node, OnnxOps
from gambol.layers.numpy_ops import NumpyOps
from gambol.layers.q_network import init_q_network, q_network
from gambol.networks.ensemble import Ensemble
from gambol.networks.network import Network, TorchInitializer
from gambol.networks.weights import weights_of
from gambol.policy.onnx_model import open_session
from gambol.policy.policy import Policy

VECTOR, GOAL = SensorSpec("vector", (3,)), SensorSpec("goal", (2,), goal=True)
CAMERA = SensorSpec("camera", (2, 22, 20), "image")
FOES, COINS = SensorSpec("foes", (3, 2), "entities"), SensorSpec("coins", (2, 4), "entities")
HYBRID, CHOICES = ActionSpec.unit(2, (3,)), ActionSpec.unit(0, (2, 3))


def shake(network, rng):
    """Biases start at zero and heads near it, which would hide a mistake."""
    for parameter in network.parameters():
        parameter.data += torch.tensor(rng.normal(0, 0.05, parameter.shape))


@pytest.mark.parametrize(
    ("sensors", "actions", "settings"),
    [
        *(([VECTOR], HYBRID, {"activation": kind}) for kind in ("tanh", "relu", "swish", "elu", "gelu")),
        *(([CAMERA, VECTOR], HYBRID, {"image_encoder": name}) for name in ("simple", "resnet", "match3", "flatten")),
        ([VECTOR], HYBRID, {"layer_norm": True}),
        ([FOES], HYBRID, {}),
        ([FOES, VECTOR, SensorSpec("empty", (0,)), COINS], HYBRID, {}),
        ([VECTOR, GOAL], HYBRID, {"goal_conditioning": "hyper", "memory": {"size": 6}}),
        ([VECTOR], HYBRID, {"sigma": "state", "log_std_bounds": (-0.01, 0.01), "mean_limit": 0.01}),
        ([VECTOR], HYBRID, {"sigma": "gsde", "gsde_expln": True}),
        ([VECTOR], HYBRID, {"sigma": "gsde", "gsde_full": False}),
        ([VECTOR], CHOICES, {"dueling": True, "quantiles": 3}),
    ],
)
def test_an_actor_is_the_same_in_each_target(sensors, actions, settings):
    rng = np.random.default_rng(0)
    policy = Policy("p", BehaviorSpec(tuple(sensors), actions), NetworkConfig(hidden=(5, 4), **settings))
    shake(policy.actor, rng)
    observations = []
    for sensor in policy.view.spec.sensors:
        shape = (4, *sensor.shape)
        values = rng.integers(256, size=shape) if sensor.kind == "image" else rng.standard_normal(shape)
        if sensor.kind == "entities":
            values[0] = values[1, 0] = 0  # Absent.
        observations.append(values.astype(sensor.dtype))
    outputs = Policy.from_state("p", policy.state()).outputs(observations)
    with torch.no_grad():
        heads = policy.actor(policy.inputs(observations))
        _, memory = policy.actor.features_and_memory(policy.inputs(observations))
    pairs = [(outputs.mean, heads.mean), (outputs.logits, heads.logits)]
    pairs += [(outputs.log_std, heads.log_std)] if actions.continuous else []
    pairs += [] if memory is None else [(outputs.memory, memory)]
    for ours, theirs in pairs:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.detach().numpy().dtype)
        np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-3, atol=1e-4)
    export_policy(policy)  # It raises unless the file acts as the policy does.


@pytest.mark.parametrize("form", ["layer_norm", "residual"])
def test_layers_that_no_actor_has_yet_need_no_more_code_to_act_and_export(form):
    rng, network = np.random.default_rng(0), Network()
    config = NetworkConfig(hidden=(4, 4), critic_form=form)
    init_q_network(TorchInitializer(network, rng), "q", 3, 2, config)
    shake(network, rng)
    x, weights = rng.standard_normal((5, 3), np.float32), weights_of(network)
    expected = q_network(network.ops(), torch.tensor(x), "q", config).detach()
    np.testing.assert_allclose(q_network(NumpyOps(weights), x, "q", config), expected, atol=1e-5)
    graph = GraphBuilder()
    result = q_network(OnnxOps(graph, weights, None), Node(graph.input("x", [3]), (3,)), "q", config)
    graph.output("y", result.name, [BATCH, *result.shape])
    (exported,) = open_session(graph.model({}).SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(exported, expected, atol=1e-5)


@pytest.mark.parametrize(
    "option", [{"memory": {"size": 8}}, {"image_encoder": "simple"}, {"entity_encoder": "attention"}]
)
def test_no_option_renames_an_actors_weights(option):
    spec = BehaviorSpec((CAMERA, FOES), HYBRID)
    plain = {"hidden": (4, 4), "image_encoder": "flatten", "entity_encoder": "flatten"}
    without, with_it = (Policy("p", spec, NetworkConfig(**each)).weights() for each in (plain, plain | option))
    assert "hidden.1.weight" in without and without.keys() < with_it.keys()


@pytest.mark.parametrize(
    "option",
    [{"memory": {"size": 8}}, {"critic_dropout": 0.1}, {"critic_form": "layer_norm"}, {"critic_form": "batch_renorm"}],
)
def test_no_option_renames_a_critics_weights(option):
    without, with_it = (
        weights_of(Ensemble([VECTOR], HYBRID, 1, NetworkConfig(**each), np.random.default_rng(0)))
        for each in ({}, option)
    )
    assert "q0.hidden.1.weight" in without and without.keys() <= with_it.keys()
