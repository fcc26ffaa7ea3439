import pytest

import gambol
from gambol.storage.run_folder import RunFolder
from gambol.training.hooks.stopping import CompletionHook

from support.runs import QUICK, assert_same_run


@pytest.mark.parametrize("counting", [{}, {"count_steps_every": 9}])
def test_hooks_that_sit_idle_miss_nothing(counting, monkeypatch):
    periods = {"summary_every": 70, "checkpoints.every": 110, "evaluation.every": 130, "evaluation.episodes": 1}
    options = {"env": "CartPole-v1", "num_envs": 3, "steps": 301, "seed": 1, "settings": QUICK | periods | counting}
    idle = gambol.train(run_id="idle", **options).path
    monkeypatch.setattr(CompletionHook, "idle_steps", lambda *_: 0)  # Every hook is then called after every tick.
    busy = gambol.train(run_id="busy", **options).path
    assert_same_run(idle, busy)
    assert RunFolder(idle).checkpoints.steps() == RunFolder(busy).checkpoints.steps()
