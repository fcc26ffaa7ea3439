"""The flat files of ML-Agents 0.16 and earlier, and oddities that `mlagents-learn` reads."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def check(cli):
    def run(text, code=0):
        Path("c.yaml").write_text(text)
        out, err = cli("check", "c.yaml", "--json", code=code)
        return out and json.loads(out)["behaviors"].get("Rover"), err

    return run


def test_a_behaviors_section_takes_the_place_of_the_defaults(check):
    rover, _ = check("""
default:
  trainer: ppo
  reward_signals: {extrinsic: {gamma: 0.9}}
  self_play: {window: 3, swap_steps: 7}
Rover:
  reward_signals: {gail: {demo_path: a.demo}}
  self_play: {window: 5}
""")
    assert [name for name, signal in rover["rewards"].items() if signal] == ["gail"]
    assert (rover["self_play"]["window"], rover["self_play"]["swap_steps"]) == (5, 2000)


def test_the_old_curiosity_keys_become_a_signal(check):
    rover, err = check("""
default: {trainer: ppo, gamma: 0.9, use_curiosity: false, curiosity_strength: 0.02, curiosity_enc_size: 128}
Rover: {use_curiosity: true, curiosity_enc_size: 64}
""")
    curiosity = rover["rewards"]["curiosity"]
    assert (curiosity["gamma"], curiosity["strength"], curiosity["network"]["hidden"]) == (0.9, 0.02, [64, 64])
    assert rover["rewards"]["extrinsic"]["gamma"] == 0.9 and "no effect" not in err


def test_pretraining_becomes_cloning(check):
    rover, err = check("Rover: {trainer: ppo, pretraining: {demo_path: a.demo, strength: 0.5, steps: 100}}")
    assert (rover["cloning"]["strength"], rover["cloning"]["steps"]) == (0.5, 100) and "no effect" not in err


def test_sacs_old_pace_is_carried_over(check):
    rover, err = check("Rover: {trainer: sac, train_interval: 10, num_update: 4}")
    assert rover["learner"]["steps_per_update"] == 2.5 and "no effect" not in err


def test_a_behavior_may_name_another(check):
    assert check("Scout: {trainer: ppo, batch_size: 48}\nRover: Scout")[0]["learner"]["batch_size"] == 48
    assert "circle" in check("default: {trainer: ppo}\nScout: Rover\nRover: Scout", code=2)[1]


def test_a_dropped_trainer_is_told_what_takes_its_place(check):
    assert "--algo bc" in check("Rover: {trainer: online_bc, brain_to_imitate: Player}", code=2)[1]


def test_a_key_given_twice_draws_a_warning_and_the_last_counts(check):
    rover, err = check("behaviors:\n  Rover:\n    max_steps: 10\n    time_horizon: 8\n    max_steps: 20\n")
    assert rover["steps"] == 20 and "line 5: duplicate key 'max_steps', first given on line 3" in err


def test_a_number_that_stands_for_never_trains(cli):
    huge = "{max_steps: 1e20, checkpoint_interval: 1.0e+30, summary_freq: 100000000000000000000000}"
    Path("c.yaml").write_text(f"behaviors: {{3DBall: {huge}}}")
    assert "was to stop" in cli("train", "c.yaml", "--env=arena/Ball", "--num-envs=2", "--stop-at=20").out
    cli("train", "--resume", "--stop-at=40")
