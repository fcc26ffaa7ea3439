"""Encoders and memory: that they learn, that they ship, and what combines with what."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import gambol
from gambol.buffers.episodes import EpisodeTracker
from gambol.buffers.replay import Replay
from gambol.buffers.sequences import deal, sequence_starts
from gambol.config.network import NetworkConfig
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.core.steps import Actions
from gambol.exporters.model import export_policy
from gambol.exporters.unity_rules import unity_problems
from gambol.layers.attention import entity_attention, init_entity_attention
from gambol.layers.hyper import hyper_layer, init_hyper_layer
from gambol.networks.network import Network, TorchInitializer
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.onnx_model import open_session
from gambol.policy.policy import Policy
from gambol.storage.run_folder import find_checkpoint

from support.crowd import SPEC, Crowd
from support.envs import Cue, Scene
from support.learners import build
from support.runs import LEARNERS, QUICK, SAMPLES, TESTS, needs_samples

MEMORY = {"network.memory": {"size": 16, "sequence_length": 4}}
LISTS = {"network.entity_sensors": ["foes", "coins"]}
GOAL = {"network.goal_sensors": ["order"], "network.goal_conditioning": "hyper"}
HISTORY = {"network.stack": 3, "network.previous_action": True}
OWN = {"network.encoder": "support.encoders:Mixer"}
FAST = {
    "ppo": {"learner.buffer_size": 128, "learner.batch_size": 64, "learner.epochs": 3, "learner.learning_rate": 0.003},
    "sac": {"learner.batch_size": 32, "learner.steps_per_update": 8, "learner.learning_rate": 0.003, "learner.tau": 0.2}
    | {"learner.initial_temperature": 0.02},
    "dqn": {
        "learner.batch_size": 32,
        "learner.steps_per_update": 8,
        "learner.learning_rate": 0.003,
        "learner.target_every": 5,
    },
}


@pytest.mark.parametrize(
    ("algo", "task", "settings"),
    [
        *((algo, {"form": "picture"}, {}) for algo in FAST),
        *((algo, {"delay": 2}, MEMORY) for algo in FAST),
        ("ppo", {"form": "entity"}, {"network.entity_sensors": ["shown"], "learner.learning_rate": 0.0005}),
        ("ppo", {"goal": True}, {"network.goal_sensors": ["goal"], "network.goal_conditioning": "hyper"}),
        ("ppo", {"delay": 2}, MEMORY | {"network.shared_critic": True}),
        ("dqn", {"delay": 2}, {"network.stack": 3}),
        ("ppo", {}, OWN),
    ],
)
def test_each_part_learns_what_it_is_for(algo, task, settings):
    env, steps = partial(Cue, **task), 1000 * (1 + task.get("delay", 0))
    run = gambol.train(
        env=env, algo=algo, steps=steps, num_envs=16, seed=0, settings=FAST[algo] | {"network.hidden": [16]} | settings
    )
    assert gambol.evaluate(gambol.load(run, trust=True), env, episodes=40).mean_return == 1  # Guessing earns a half.


@pytest.mark.parametrize(
    "settings",
    [
        *({"network.image_encoder": name} for name in ("simple", "resnet", "match3", "fully_connected", "flatten")),
        {"env.kwargs.side": 36, "network.image_encoder": "nature_cnn"},
        LISTS | GOAL | MEMORY | HISTORY | {"network.normalize": True},
        {"network.goal_sensors": ["top"], "network.goal_conditioning": "hyper"},
        OWN | MEMORY,
        OWN | HISTORY | {"network.encoder_kwargs.recent": True},
    ],
    ids=lambda settings: "+".join(f"{key[8:]}={value}"[:28] for key, value in settings.items()),
)
def test_the_file_alone_acts_as_the_policy_does_over_whole_episodes(settings):
    run = gambol.train(
        {}, env="support.envs:Scene", steps=64, seed=0, settings=QUICK | {"learner.epochs": 1} | settings
    )
    policy, env = gambol.load(run, trust=True), Scene(settings.get("env.kwargs.side", 20))
    for parameter in policy.actor.head.parameters():
        parameter.data.normal_(std=0.3, generator=torch.Generator().manual_seed(0))
    data = export_policy(policy)
    session, problems = open_session(data), unity_problems(onnx.load_from_string(data), policy.spec)
    assert bool(problems) == ("network.encoder_kwargs.recent" in settings)
    names, size = [each.name for each in session.get_outputs()], session.get_inputs()[-1].shape[-1]
    for episode in range(3):
        (seen, info), done, outputs = (
            env.reset(seed=episode),
            False,
            {"recurrent_out": np.zeros((1, 1, size), np.float32)},
        )
        policy.reset()
        while not done:
            vectors = [seen[name].ravel() for name in ("speed", "foes", "coins")]
            inputs = [*vectors, seen["front"].transpose(2, 0, 1) / 255, seen["top"] / 255, np.eye(3)[seen["order"]]]
            feed = {f"obs_{i}": np.float32([each]) for i, each in enumerate(inputs)} | {
                "action_masks": np.float32([info["action_mask"]])
            }
            feed |= {"recurrent_in": outputs["recurrent_out"]} if "recurrent_out" in names else {}
            outputs = dict(zip(names, session.run(None, feed), strict=True))
            action = policy.act(seen, mask=info["action_mask"])
            np.testing.assert_allclose(outputs["deterministic_continuous_actions"][0], action[0], atol=1e-4)
            assert outputs["deterministic_discrete_actions"][0].tolist() == action[1].tolist()
            seen, _, terminated, truncated, info = env.step(action)
            done = terminated or truncated


@needs_samples
@pytest.mark.parametrize(
    ("name", "sensors", "actions", "network"),
    [
        ("Sorter", [((20, 23), "entities"), ((10,), "vector"), ((8,), "vector")], (0, (3, 3, 3)), {}),
        ("Visual3DBall", [((12, 84, 84), "image")], (2, ()), {"image_encoder": "simple"}),
        ("hybrid_recurrent", [((8,), "vector")], (2, (2, 3)), {"memory": {"size": 128}}),
    ],
)
def test_exports_have_the_interface_of_unitys_own(name, sensors, actions, network):
    spec = BehaviorSpec(tuple(SensorSpec("s", *each) for each in sensors), ActionSpec.unit(*actions))
    ours = onnx.load_from_string(export_policy(Policy("p", spec, NetworkConfig(**network))))
    theirs = onnx.load(SAMPLES / "models" / f"{name}.onnx")

    def interface(values):  # Less the batch axis, which they name in several ways.
        return {
            v.name: (v.type.tensor_type.elem_type, [d.dim_value for d in v.type.tensor_type.shape.dim[1:]])
            for v in values
        }

    assert (
        interface(ours.graph.input) == interface(theirs.graph.input)
        and ours.opset_import[0].version == theirs.opset_import[0].version
    )
    assert interface(ours.graph.output).items() >= interface(theirs.graph.output).items()


def table():
    text = (TESTS.parent / "docs" / "networks.md").read_text("utf-8").partition("## What combines")[2]
    head, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if line.startswith("|")
    )
    options = {
        "Image encoders": {"network.image_encoder": "simple"},
        "Attention": LISTS | {"network.entity_encoder": "attention"},
        "Goal conditioning": GOAL,
        "Your own encoder": OWN,
        "Memory": MEMORY,
        "Stacking": {"network.stack": 2},
        "Previous action": {"network.previous_action": True},
        "Action repeat": {"env.action_repeat": 2},
        "Curricula": {"parameters.level": 1, "env.id": "support.envs:Tunable"},
        "Hybrid actions": {"env.kwargs.discrete": False},
        "Masks": {"env.id": "support.envs:Masked"},
        "gSDE": {"network.sigma": "gsde", "env.id": "Pendulum-v1"},
        "n-step returns": {"learner.n_steps": 3},
        "Curiosity, RND and GAIL": {"rewards.rnd.network.hidden": [4], "env.id": "support.envs:Tunable"},
        "Cloning beside it": {"cloning.demo_path": "a.npz", "env.id": "support.envs:Tunable"},
        "Hindsight": {"learner.hindsight": True, "env.id": "arena/BitFlip"},
        "Hindsight with memory, stacking or action repeat": {
            "learner.hindsight": True,
            "env.id": "arena/BitFlip",
            "network.stack": 2,
        },
        "n-step returns with memory or those signals": MEMORY | {"learner.n_steps": 3},
    }
    assert [row[0] for row in rows] == list(options)
    for option, *cells in rows:
        for column, cell in zip(head[1:], cells, strict=True):
            for algo in re.findall(r"`(\w+)`", column):
                yield pytest.param(algo, options[option], cell == "yes", id=f"{option}-{algo}")


@pytest.mark.parametrize(("algo", "option", "combines"), list(table()))
def test_the_table_in_the_docs_is_true(algo, option, combines):
    settings = {
        key: value
        for key, value in LEARNERS[algo].items()
        if key.startswith(("algo", "learner.b", "learner.w", "learner.steps", "learner.d"))
    }
    settings |= {"network.hidden": [4], "steps": 70} | ({"network.critic_hidden": [4]} if algo == "crossq" else {})
    task = option.get("env.id", "support.envs:Scene")
    if algo in ("tqc", "td3", "ddpg") and option.keys().isdisjoint({"env.kwargs.discrete", "network.sigma"}):
        task = "support.envs:Reach" if "learner.hindsight" in option else task
        settings["env.wrappers"] = [] if task.endswith(("Reach", "Masked")) else ["support.envs:Continuous"]
    elif task.endswith("Scene"):
        settings["env.kwargs.discrete"] = "dqn" in algo
    if algo == "ars":
        settings |= {"learner.directions": 1, "steps": 200}
    np.savez("a.npz", observations=[[0.0]], actions=[[0.5] if settings.get("env.wrappers") else [1]])
    train = partial(gambol.train, {}, seed=0, run_id="r", settings=settings | option | {"env.id": task})
    if combines:
        run = train()
        assert find_checkpoint(run.path).manifest["behaviors"].popitem()[1]["updates"] and run.models
    else:
        with pytest.raises(gambol.InputError):
            train()
        assert not Path("results/r").exists()


def test_a_policy_keeps_each_agents_memory_until_it_is_reset():
    policy = Policy("p", SPEC, NetworkConfig(memory={"size": 8}, stack=2, previous_action=True, init="uniform"))
    first, second, third = (policy.act([1, 2])[0][0] for _ in range(3))
    assert len({first, second, third}) == 3 and policy.act([1, 2], agent="other")[0][0] == first
    policy.reset(0)
    assert policy.distribution([1, 2]).mean[0] == pytest.approx(first)
    np.testing.assert_allclose(policy.act([[1, 2]] * 2, agent=["other", 0])[0][:, 0], [second, first], atol=1e-6)
    policy.reset()
    policy.act([[1, 2]] * 3)
    policy.reset(np.array([False, True, False]))
    np.testing.assert_allclose(policy.act([[1, 2]] * 3)[0][:, 0], [second, first, second], atol=1e-6)
    for done, expected in ((False, third), (True, first)):
        policy.reset(done)
        assert policy.act([1, 2])[0][0] == pytest.approx(expected, abs=1e-6)
    with pytest.raises(gambol.InputError, match="2 different names"):
        policy.act([[1, 2]] * 2, agent=["a", "a"])


def test_loading_imports_an_encoder_only_when_trusted():
    run = gambol.train({}, env="CartPole-v1", steps=1, settings=OWN)
    with pytest.raises(gambol.InputError, match="trust=True"):
        gambol.load(run)


def crowd_turns(policy, ticks):
    """Agents that come, go and skip ticks, as a network with this view sees them."""
    world, tracker, agent_memory = Crowd(), EpisodeTracker(), AgentMemory(policy.view)
    tick = world.reset(1)
    for _ in range(ticks):
        actions = {}
        if "a" in tick:
            seen = agent_memory.see_tick(tracker.observe(tick["a"]))
            decisions = []
            yield seen, decisions
            if decisions:
                agent_memory.remember(seen.slots, seen.deciding.observations, decisions[0].actions, decisions[0].memory)
                actions["a"] = decisions[0].actions
        tick = world.step(actions)


@pytest.mark.parametrize("horizon", [None, 5])
def test_padded_sequences_give_what_each_agent_computed_step_by_step(horizon):
    network = {"memory": {"size": 8, "sequence_length": 3}, "normalize": True, "init": "uniform"}
    learner = {"buffer_size": 40, "batch_size": 8, "learning_rate": 0, "time_horizon": horizon}
    policy, ppo = build("ppo", SPEC, {"network": network, "learner": learner}, name="a")
    policy.update_normalizers([np.float32([[0, 0], [500, 5e6]])])
    rng, states, values, updates = np.random.default_rng(0), {}, {}, 0
    with torch.no_grad():
        for tick, decisions in crowd_turns(policy, 120):
            ppo.observe(tick)
            for row, (slot, age) in enumerate(zip(tick.slots, tick.ages, strict=True)):
                features = ppo.critic.before_memory(
                    policy.inputs([each[row : row + 1] for each in tick.deciding.observations])
                )
                output, states[slot] = ppo.critic.ops().lstm(
                    features, states[slot] if age else torch.zeros(1, 8), "lstm"
                )
                values[tick.deciding.observations[0][row, 0]] = float(ppo.critic.head_of(output))
            if ppo._rollout.ready >= 40:
                with ppo._rollout.taking() as batch:
                    data = ppo._samples(batch, batch.reward[:, None])
                    expected = torch.tensor([values[serial] for serial in batch.observations[0][batch.source][:, 0]])
                    torch.testing.assert_close(data.values[:, 0], expected)
                    for minibatch in ppo._minibatches.of(data, batch):
                        log_probs = ppo.distribution(minibatch.inputs, minibatch.mask).log_probs(minibatch.actions)
                        torch.testing.assert_close(log_probs, minibatch.old_log_probs)
                        torch.testing.assert_close(ppo.values(minibatch), minibatch.old_values)
                updates += 1
            decisions += [ppo.act(tick.turn, 0, rng)] if len(tick.deciding) else []
    assert updates > 3


def test_a_replay_stores_one_frame_of_each_stack_and_gives_back_whole_ones():
    policy = Policy("a", SPEC, NetworkConfig(stack=3))
    replay, stacks = Replay(policy.view.spec, 1000, policy.view.frames), {}
    for tick, decisions in crowd_turns(policy, 60):
        replay.observe(tick)
        for rows in (tick.deciding, *([tick.ended.rows] if tick.ended else [])):
            stacks |= {row[4]: row.tolist() for row in rows.observations[0]}
        decisions += [policy.decide(tick.deciding.observations, None, None)] if len(tick.deciding) else []
    rows, first = replay.sequences(replay.draw(np.random.default_rng(0), 300), 4)
    drawn = replay.gather(rows[:, None])
    assert replay.column("observation0", rows).shape[1] == 2
    assert all(stacks[row[4]] == row.tolist() for row in (*drawn.observations[0], *drawn.next_observations[0]))
    assert (first == (replay.column("age", rows) % 4 == 1)).all()
    assert (drawn.observations[0][1:] == drawn.next_observations[0][:-1])[~first[1:]].all()


def test_stacks_are_oldest_first_and_start_at_zero():
    agent_memory = AgentMemory(Policy("a", SPEC, NetworkConfig(stack=2, previous_action=True)).view)
    slot, seen = np.array([0]), []
    for age, value in ((0, 1), (1, 2), (0, 3)):
        seen.append(agent_memory.see([np.full((1, 2), value, np.float32)], slot, np.array([age])))
        agent_memory.remember(slot, seen[-1], Actions(np.float32([[0.5]]), np.array([[1]])), None)
    assert [np.concatenate(each, axis=1)[0].tolist() for each in seen] == [
        [0, 0, 1, 1, 0, 0, 0],
        [1, 1, 2, 2, 0.5, 0, 1],
        [0, 0, 3, 3, 0, 0, 0],
    ]


def test_sequences_are_dealt_whole_and_once():
    first = sequence_starts(np.array([0, 0, 0, 0, 1, 1, 0, 1], bool), 3)
    assert first.nonzero()[0].tolist() == [0, 3, 5, 6]
    parts = list(deal(first, 4, np.random.default_rng(0)))
    assert sorted(np.concatenate(parts)) == list(range(8)) and len(parts) == 2
    assert all(first[part[0]] and (np.diff(part) == 1)[~first[part[1:]]].all() for part in parts)


def test_attention_ignores_order_and_absent_rows():
    network, own, rows = Network(), torch.randn(1, 2), torch.randn(1, 4, 3)
    init_entity_attention(TorchInitializer(network, np.random.default_rng(0)), "attention", 2, [3])
    block = partial(entity_attention, network.ops(), name="attention")
    padded = torch.cat([torch.zeros(1, 2, 3), rows.flip(1)], 1)
    torch.testing.assert_close(block(own, [rows]), block(own, [padded]), atol=1e-5, rtol=0)
    assert not block(own, [rows * 0]).any() and not torch.allclose(block(own, [rows]), block(own, [rows[:, :3]]))


def test_a_hypernetworks_shortcut_for_repeated_goals_changes_nothing():
    network, x, goal = Network(), torch.randn(9, 3), torch.eye(2)[torch.arange(9) % 2]
    init_hyper_layer(TorchInitializer(network, np.random.default_rng(0)), "hyper", 3, 4, 2)
    layer = partial(hyper_layer, network.ops(), name="hyper", activation="tanh")
    torch.testing.assert_close(layer(x, goal), layer(x, goal.clone().requires_grad_()))
