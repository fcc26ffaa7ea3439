"""The script, run in the real engine, and the ONNX file, run as the plug-in's runner would."""

import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import gambol
from gambol.config.network import NetworkConfig
from gambol.core.spaces import Codec
from gambol.exporters.describe import metadata_of
from gambol.exporters.formats import FORMATS
from gambol.policy.onnx_model import open_session
from gambol.policy.policy import Policy

from support.godot import needs_godot, run_godot
from support.runs import QUICK

ODD = '"]\nOS.crash("x") # \\ é 😀 %s {0}'
SEES = [("obs", spaces.Box(-9, 9, (5,))), (ODD, spaces.Box(-9, 9, (2,)))]
HYBRID = [("turn", spaces.Discrete(3)), (ODD, spaces.Box(-1, 1, (2,))), ("fire", spaces.Discrete(2))]
CHOICES = [HYBRID[0], HYBRID[2]]
MASKED = [*SEES, ("action_mask", spaces.Box(0, 1, (5,)))]
NETWORKS = {
    **{kind: (SEES, HYBRID, {"activation": kind}) for kind in ("tanh", "relu", "swish", "elu", "gelu")},
    "everything": (SEES, HYBRID, {"stack": 3, "memory": {"size": 10}, "previous_action": True, "layer_norm": True}),
    "squashed": (SEES, [("a", spaces.Box(2, 5, (3,)))], {"squash": True, "sigma": "state", "mean_limit": 0.5}),
    "gsde": (SEES, HYBRID[1:2], {"sigma": "gsde"}),
    "values": (MASKED, CHOICES, {"sigma": "none", "dueling": True, "quantiles": 3}),
    "goal": (SEES, HYBRID, {"goal_sensors": [ODD]}),
    "linear": (
        [("cell", spaces.Discrete(4, start=2))],
        [("a", spaces.MultiDiscrete([3, 2], start=[1, 0]))],
        {"hidden": []},
    ),
}
RUNNER = """extends SceneTree
func _init():
	var results = {}
	var cases = JSON.parse_string(FileAccess.get_file_as_string("cases.json"))
	for name in cases:
		var brain = load(name + ".gd").new()
		brain.deterministic = name != "sampled"
		results[name] = []
		for obs in cases[name]:
			if results[name].size() % 10 == 0:
				brain.reset()
			results[name].append(brain.act(obs))
	FileAccess.open("results.json", FileAccess.WRITE).store_string(JSON.stringify(results, "", false, true))
	quit()
"""


def policy_of(sees, does, settings):
    """With weights and statistics that are far from where they start."""
    config = NetworkConfig.model_validate({"hidden": [7, 6], "normalize": True, "normalize_limit": 2, **settings})
    policy = Policy(ODD, Codec(spaces.Dict(sees), spaces.Dict(does)).spec, config)
    rng, state = np.random.default_rng(0), policy.state()
    state["actor"] = {name: rng.normal(0, 0.4, each.shape).astype("f") for name, each in state["actor"].items()}
    policy.restore(state)
    policy.update_normalizers([rng.normal(1, 3, (50, *sensor.shape)) for sensor in policy.view.sensors])
    return policy


def observations(policy, count):
    rng = np.random.default_rng(1)
    policy.observation_space.seed(1)
    for _ in range(count):
        seen = {key: value.tolist() for key, value in policy.observation_space.sample().items()}
        if policy.spec.actions.choices:
            seen["action_mask"] = [*rng.permutation([1, 1, 0]).tolist(), 1, int(rng.integers(2))]
        yield seen


def in_godot(policies, cases):
    for name, policy in policies.items():
        Path(f"{name}.gd").write_bytes(FORMATS["gdscript"].export(policy))
    Path("cases.json").write_text(json.dumps(cases))
    Path("run.gd").write_text(RUNNER)
    run_godot("--script", "run.gd")
    return json.loads(Path("results.json").read_text("utf-8"))


@needs_godot
def test_the_script_acts_as_the_policy_does():
    policies = {name: policy_of(*each) for name, each in NETWORKS.items()}
    cases = {
        name: list(observations(policy, 1000 if name == "everything" else 50)) for name, policy in policies.items()
    }
    for name, results in in_godot(policies, cases).items():
        assert len(results) == len(cases[name])
        for index, (seen, given) in enumerate(zip(cases[name], results, strict=True)):
            if index % 10 == 0:
                policies[name].reset()
            expected = policies[name].act(seen)
            assert list(given) == list(expected)
            for key, value in expected.items():
                assert np.shape(given[key]) == np.shape(value)
                np.testing.assert_allclose(given[key], value, atol=1e-4, err_msg=name)


@needs_godot
def test_it_samples_as_the_policy_does_with_a_mask_by_name_and_refuses_other_observations():
    policy = policy_of(SEES, HYBRID, {"action_range": 30})
    seen = next(observations(policy, 1)) | {"action_mask": {"turn": [True, False, True]}}
    *results, refused = in_godot({"sampled": policy}, {"sampled": [seen] * 3000 + [{"obs": [1]}]})["sampled"]
    expected = policy.distribution(seen | {"action_mask": [1, 0, 1, 1, 1]})
    shares = np.bincount([int(each["turn"]) for each in results]) / 3000
    np.testing.assert_allclose(shares, expected.probabilities[0], atol=0.04)
    np.testing.assert_allclose(np.std([each[ODD] for each in results], axis=0), expected.std, rtol=0.1)
    assert (shares[1], refused) == (0, {})


@pytest.mark.parametrize("name", ["gelu", "gsde", "values", "goal"])
def test_the_plug_ins_onnx_file_has_each_action_where_its_runner_looks(name):
    policy = policy_of(*NETWORKS[name])
    session = open_session(FORMATS["godot-onnx"].export(policy))
    assert [each.name for each in session.get_outputs()] == ["output", "state_outs"]
    for seen in observations(policy, 20):
        seen = {key: seen[key] for key in policy.observation_space}
        feed = {key: np.float32([values]) for key, values in seen.items()} | {"state_ins": np.float32([1])}
        output, start = session.run(None, feed)[0][0], 0
        for key, expected in policy.act(seen).items():
            space = policy.action_space[key]
            if isinstance(space, spaces.Discrete):
                assert output[start : start + space.n].argmax() == expected
                start += space.n
            else:
                np.testing.assert_allclose(output[start : start + len(expected)], expected, atol=1e-5)
                start += len(expected) * (2 if policy.spec.actions.branches else 1)
        assert start == len(output) == session.get_outputs()[0].shape[1]


@pytest.mark.parametrize(
    ("form", "sees", "settings", "named"),
    [
        ("gdscript", [("eye", spaces.Box(0, 255, (40, 40, 3), np.uint8))], {}, "the picture 'eye'"),
        ("gdscript", [("foes", spaces.Box(0, 1, (4, 2)))], {"entity_sensors": ["foes"]}, "attention"),
        ("godot-onnx", SEES, {"memory": {"size": 4}}, "network.memory"),
        ("godot-onnx", SEES, {"stack": 2}, "network.stack"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_by_name(form, sees, settings, named):
    policy = Policy("A", Codec(spaces.Dict(sees), spaces.Dict(HYBRID)).spec, NetworkConfig.model_validate(settings))
    with pytest.raises(gambol.InputError, match=named):
        FORMATS[form].export(policy)


def test_the_command_and_export_to_write_each_format(cli):
    settings = QUICK | {"export_to": "game", "export_format": "gdscript"}
    run = gambol.train(env="CartPole-v1", steps=200, run_id="pole", settings=settings, quiet=True)
    cli("export", run.path, "--checkpoint", "best", "--out", "brain.gd")
    assert Path("brain.gd").read_bytes() == Path("game/CartPole-v1.gd").read_bytes()
    assert metadata_of(Path("brain.gd").read_bytes())["run"] == "pole"
    assert "CartPole-v1.godot.onnx" in cli("export", run.path, "--format", "godot-onnx").out
    assert "-tier1.gd" in cli("export", run.path, "--format", "gdscript", "--tiers", 1, "--episodes", 1).out
    assert "ends in .gd" in cli("export", run.path, "--format", "gdscript", "--out", "b.onnx", code=2).err
