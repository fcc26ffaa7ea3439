import json
from pathlib import Path

import pytest

from support.runs import SAMPLES, TESTS, needs_samples


@pytest.fixture
def check(cli):
    def run(text, *flags, code=0):
        Path("c.yaml").write_text(text)
        result = cli("check", "c.yaml", "--json", *flags, code=code)
        run.said = result.err
        return result.err if code else json.loads(result.out)

    return run


# Between them, every section that an ML-Agents file can have.
ARENA = """
behaviors:
  Goalie: &side
    trainer_type: poca
    hyperparameters: {batch_size: 64, buffer_size: 640, beta: 0.01, lambd: 0.9, learning_rate_schedule: constant}
    network_settings: {hidden_units: 8, num_layers: 1}
    reward_signals: {extrinsic: {gamma: 0.98, strength: 1.0}}
    max_steps: 4e5
    time_horizon: 200
    self_play: {save_steps: 900, team_change: 2700, swap_steps: 300, window: 4, initial_elo: 1000.0}
  Striker: *side
"""
CELLAR = """
default_settings: {summary_freq: 700, keep_checkpoints: 2}
behaviors:
  Porter:
    trainer_type: ppo
    network_settings:
      normalize: true
      vis_encode_type: resnet
      goal_conditioning_type: none
      memory: {sequence_length: 8, memory_size: 32}
    reward_signals:
      extrinsic: {gamma: 0.9}
      curiosity: {strength: 0.03, network_settings: {hidden_units: 48}}
      rnd: {strength: 0.02, learning_rate: 2e-4}
      gail: {demo_path: porter.demo, use_actions: true, use_vail: true}
    behavioral_cloning: {demo_path: porter.demo, steps: 3000, strength: 0.4}
  Rat:
    trainer_type: sac
    hyperparameters: {buffer_init_steps: 50, tau: 0.02, steps_per_update: 4.0, init_entcoef: 0.2}
    threaded: true
environment_parameters:
  friction: 0.7
  load: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[1, 2], [5, 6]]}}
  stairs:
    curriculum:
      - name: Flat
        completion_criteria: {measure: reward, behavior: Porter, threshold: 0.6, min_lesson_length: 20}
        value: 0.0
      - name: Steep
        value: {sampler_type: gaussian, sampler_parameters: {mean: 4, st_dev: 0.5}}
env_settings: {seed: 3, timeout_wait: 90}
engine_settings: {time_scale: 8}
checkpoint_settings: {run_id: cellar}
torch_settings: {device: cpu}
"""


@pytest.mark.parametrize("text", [ARENA, CELLAR], ids=["arena", "cellar"])
def test_a_whole_config_passes_check_and_its_resolved_form_reads_back(cli, check, text):
    resolved = check(text)
    assert check(cli("check", "c.yaml").out) == resolved


@needs_samples
def test_every_sample_config_passes_check_and_its_resolved_form_reads_back(cli, check):
    files = sorted(SAMPLES.glob("configs/**/*.yaml"))
    assert len(files) == 34
    for file in files:
        assert check(cli("check", file).out) == json.loads(cli("check", file, "--json").out), file


def test_defaults_carry_the_references_meanings(check):
    config = check("behaviors:\n  A:\n    trainer_type: ppo")
    behavior = config["behaviors"]["A"]
    assert (
        behavior["learner"].items()
        >= {
            "batch_size": 1024,
            "buffer_size": 10240,
            "epochs": 3,
            "time_horizon": 64,
            "max_gradient_norm": None,
            "learning_rate_end": 1e-10,
            "clip_range_end": 0.1,
            "entropy_weight": 0.005,
            "entropy_weight_end": 1e-5,
            "ratio": "separate",
            "entropy": "mean",
            "normalize_advantages": "buffer",
            "value_clip_range": None,
        }.items()
    )
    assert (
        behavior["network"].items()
        >= {"hidden": [128, 128], "activation": "swish", "action_range": 3, "normalize_limit": 5}.items()
    )
    assert (behavior["steps"], behavior["summary_every"], config["checkpoints"]) == (
        500_000,
        50_000,
        {"every": 500_000, "keep": 5, "history": 20},
    )


def test_default_settings_are_filled_out_before_they_are_inherited(check):
    behaviors = check("""
default_settings:
  trainer_type: ppo
  hyperparameters: {batch_size: 32.9}
  network_settings: {hidden_units: 16, num_layers: 0}
  max_steps: 1e3
  even_checkpoints: true
behaviors:
  A:
    hyperparameters: {learning_rate_schedule: constant}
    reward_signals: {rnd: {encoding_size: 64}}
  B: {trainer_type: sac, hyperparameters: {tau: 0.1}}
  C:
""")["behaviors"]
    learner, rewards = behaviors["A"]["learner"], behaviors["A"]["rewards"]
    assert (learner["batch_size"], learner["learning_rate_end"], learner["entropy_weight_end"]) == (32, None, 1e-5)
    assert rewards["extrinsic"] and (rewards["rnd"]["network"]["hidden"], rewards["rnd"]["learning_rate"]) == (
        [64, 64],
        1e-4,
    )
    assert (behaviors["B"]["learner"]["batch_size"], behaviors["B"]["learner"]["tau"]) == (128, 0.1)
    assert (behaviors["C"]["network"]["hidden"], behaviors["C"]["steps"]) == ([16], 1000)


def test_reward_signals_replace_the_default_without_default_settings(check):
    assert check("behaviors: {A: {reward_signals: {curiosity: }}}")["behaviors"]["A"]["rewards"]["extrinsic"] is None


def test_every_flag_lands_where_its_yaml_key_does_and_wins_over_it(check):
    sections = {
        "env_settings": {
            "base_port": 6000,
            "num_envs": 3,
            "num_areas": 4,
            "timeout_wait": 5,
            "seed": 6,
            "max_lifetime_restarts": -1,
            "restarts_rate_limit_n": 7,
            "restarts_rate_limit_period_s": 8,
        },
        "engine_settings": {
            "width": 9,
            "height": 10,
            "quality_level": 1,
            "time_scale": 2.5,
            "target_frame_rate": 11,
            "capture_frame_rate": 12,
            "no_graphics": True,
            "no_graphics_monitor": True,
        },
        "checkpoint_settings": {"run_id": "1.10", "results_dir": "out", "initialize_from": "old"},
    }
    flags = [
        f"--{key.replace('_', '-')}{'' if value is True else f'={value}'}"
        for section in sections.values()
        for key, value in section.items()
    ]
    flags += ["--env", "./Game", "--torch-device", "cpu", "--train", "--env-args", "--seed", "x"]
    sections["env_settings"] |= {"env_path": "./Game", "env_args": ["--seed", "x"]}
    from_yaml = check(json.dumps(sections | {"torch_settings": {"device": "cpu"}}))
    assert from_yaml == check("env_settings: {seed: 99, num_envs: 99}", *flags)
    assert "--train has no effect" in check.said
    assert (from_yaml["env"]["max_restarts"], from_yaml["unity"]["restart_burst"], from_yaml["run"]["id"]) == (
        None,
        7,
        "1.10",
    )


def test_our_own_settings_go_under_gambol(check):
    config = check("behaviors: {A: {max_steps: 5}}\ngambol:\n  env: arena/Ball\n  learner: {target_kl: 0.1}")
    assert (config["env"]["id"], config["behaviors"]["A"]["learner"]["target_kl"]) == ("arena/Ball", 0.1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("    hyperparameters:\n      bata: 1", ["line 5", "behaviors.A.hyperparameters.bata", "'beta'?"]),
        (
            "    hyperparameters:\n      lambd: 1.5",
            ["line 5", "behaviors.A.hyperparameters.lambd", "less than or equal to 1"],
        ),
        ("    hyperparameters: {learning_rate_schedule: linar}", ["line 4", "'linear'?"]),
        ("    max_step: 5", ["line 4", "'max_steps'?"]),
        ("    max_steps: lots", ["line 4", "whole number"]),
        ("    network_settings: {vis_encode_type: simpel}", ["vis_encode_type", "'simple'?"]),
        ("    network_settings: {memory: {memory_size: 7}}", ["memory_size must be even"]),
        ("    network_settings: 3", ["line 4", "must be a section"]),
        ("    reward_signals: {gail: {}}", ["demo_path is required"]),
        ("env_setings: {}", ["line 4", "'env_settings'?"]),
        (
            "environment_parameters:\n  x: {curriculum: [{name: a, value: 1}, {name: b, value: 2}]}",
            ["needs completion_criteria"],
        ),
        (
            "environment_parameters:\n  x: {sampler_type: uniform, sampler_parameters: {min_value: 2}}",
            ["line 5", "above the maximum"],
        ),
        (
            "environment_parameters:\n  x: {curriculum: [{name: a, value: 1, completion_criteria: {behavior: B}}, {name: b, value: 2}]}",
            ["'B'", "A"],
        ),
    ],
)
def test_mistakes_are_reported_in_the_files_own_terms(check, text, expected):
    message = check(f"behaviors:\n  A:\n    trainer_type: ppo\n{text}", code=2)
    assert all(part in message for part in expected), message


def test_keys_that_the_reference_ignores_draw_a_warning(check):
    check("behaviors:\n  A:\n    framework: pytorch\n    network_settings: {hiden_units: 9}\ntorch_settings: {x: 1}")
    assert (
        "line 4: behaviors.A.network_settings.hiden_units is unknown" in check.said and "'hidden_units'?" in check.said
    )
    assert "framework has no effect" in check.said and "torch_settings.x" in check.said


def test_a_self_play_config_trains_over_the_wire_resumes_and_exports(monkeypatch):
    monkeypatch.syspath_prepend(TESTS.parent / "benchmarks")
    from sample_configs import try_out

    Path("c.yaml").write_text(ARENA)
    updates = try_out(Path("c.yaml"), Path.cwd())
    assert updates.keys() == {"Goalie", "Striker"} and min(updates.values()) >= 2


@needs_samples
@pytest.mark.parametrize("name", ["official/poca/StrikersVsGoalie", "users/volleyball_selfplay"])
def test_self_play_samples_train_over_the_wire_resume_and_export(name, monkeypatch):
    monkeypatch.syspath_prepend(TESTS.parent / "benchmarks")
    from sample_configs import try_out

    assert min(try_out(SAMPLES / "configs" / f"{name}.yaml", Path.cwd()).values()) >= 2


def test_threaded_is_read(check):
    assert check("behaviors: {3DBall: {threaded: true}}")["behaviors"]["3DBall"]["threaded"]


def test_legacy_forms_read_like_the_current_one(check):
    current = check("""
behaviors:
  A:
    trainer_type: ppo
    hyperparameters: {batch_size: 8, beta: 0.1}
    network_settings: {hidden_units: 32, memory: {sequence_length: 4, memory_size: 16}}
    max_steps: 5000
environment_parameters:
  mass: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 2}}
  size:
    curriculum:
      - name: Lesson0
        value: 1
        completion_criteria: {behavior: A, measure: progress, threshold: 0.5, min_lesson_length: 1, signal_smoothing: false}
      - {name: Lesson1, value: 2}
""")
    Path("lessons.yaml").write_text("A: {measure: progress, thresholds: [0.5], parameters: {size: [1, 2]}}")
    Path("samplers.yaml").write_text(
        "resampling-interval: 5\nmass: {sampler-type: uniform, min_value: 1, max_value: 2}"
    )
    flat = """
default: {trainer: ppo, batch_size: 8, beta: 0.5, tau: 0.1, sequence_length: 4, memory_size: 16, use_recurrent: false}
A: {beta: 0.1, hidden_units: 32, use_recurrent: true, max_steps: 5.0e3}
"""
    oldest = check(flat, "--curriculum", "lessons.yaml", "--sampler", "samplers.yaml")
    assert (oldest["behaviors"], oldest["parameters"]) == (current["behaviors"], current["parameters"])
    assert (oldest["other_behaviors"], oldest["learner"]["entropy_weight"]) == ("defaults", 0.5)
    middle = check(f"behaviors: {{A: {{max_steps: 9}}}}\ncurriculum:\n  {Path('lessons.yaml').read_text()}")
    assert middle["parameters"]["size"] == current["parameters"]["size"]


def test_a_sac_file_can_be_given_again_on_resume(cli):
    Path("sac.yaml").write_text("behaviors: {3DBall: {trainer_type: sac, max_steps: 100}}")
    cli("train", "sac.yaml", "--env", "arena/Ball", "--stop-at", 0)
    assert "Resuming" in cli("train", "sac.yaml", "--resume", "--stop-at", 1).out
