import numpy as np
import pytest

from gambol.buffers.episodes import Turn
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Rows

from support.learners import build

SENSORS = SensorSpec("x", (3,)), SensorSpec("camera", (1, 2, 2), "image"), SensorSpec("y", (2,))
HYBRID = ActionSpec((-2.0, 0.0), (3.0, 0.5), (2, 3))
CASES = [
    ("ppo", HYBRID, {}),
    ("ppo", HYBRID, {"network.memory": {"size": 6}, "network.squash": True, "network.sigma": "state"}),
    ("sac", HYBRID, {"learner.warmup_steps": 0}),
    ("qrdqn", ActionSpec.unit(0, (2, 3)), {"learner.warmup_steps": 0, "learner.epsilon": 0.5, "network.dueling": True}),
]


@pytest.mark.parametrize("sampling", [True, False])
@pytest.mark.parametrize(("algo", "actions", "settings"), CASES)
def test_kernels_act_as_the_policy_does_while_agents_and_masks_come_and_go(algo, actions, settings, sampling):
    common = {"network.hidden": [7], "network.normalize": True, "network.image_encoder": "flatten"}
    results = {"kernels": [], "torch": []}
    for backend, decisions in results.items():
        policy, learner = build(algo, BehaviorSpec(SENSORS, actions), common | settings | {"backend": backend})
        data, rng = np.random.default_rng(0), np.random.default_rng(1) if sampling else None
        for count, masked in [(1, False), (5, True), (3, False), (9, True), (1100, True), (2, False)]:
            seen = [data.uniform(0, 255, (count, *each.shape)).astype(each.dtype) for each in SENSORS]
            if policy.config.memory:
                seen.append(data.standard_normal((count, 6), np.float32))
            mask = (data.random((count, 5)) < 0.5) | [False, True, False, False, True] if masked else None
            agents = np.arange(count)
            policy.update_normalizers(seen)
            turn = Turn(Rows(agents, tuple(seen), np.zeros(count, np.float32), mask=mask), agents * 0, agents)
            decision = learner.explore(policy, turn, 0.0, rng)
            decisions.append(
                [
                    *decision.actions,
                    *map(decision.record.get, sorted(decision.record)),
                    np.array(decision.memory, float),
                ]
            )
    for own, stated in zip(*results.values(), strict=True):
        for value, expected in zip(own, stated, strict=True):
            np.testing.assert_allclose(value, np.broadcast_to(expected, value.shape), atol=1e-5)
