"""After a change that leaves the old information in place, the actor and the critic give what they gave."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces

from gambol.config.network import NetworkConfig
from gambol.config.transfer import TransferConfig
from gambol.core.errors import InputError
from gambol.core.spaces import Codec
from gambol.core.specs import ActionSpec, BehaviorSpec, SensorSpec
from gambol.importers.surgery.axes import Axis, carried
from gambol.importers.surgery.operation import Surgery
from gambol.importers.surgery.rays import denser_fan, more_tags
from gambol.networks.critic import Critic
from gambol.networks.ensemble import Ensemble
from gambol.networks.group_critic import GroupCritic, MemberSets
from gambol.networks.weights import load_weights, weights_of
from gambol.policy.agent_memory import AgentMemory
from gambol.policy.new_slots import NewSlots
from gambol.policy.normalizer import Moments
from gambol.policy.policy import Policy
from gambol.storage.loading import LoadedWeights

ROWS = 16
VECTOR, RAYS = SensorSpec("VectorSensor_size3", (3,)), SensorSpec("Rays", (9,))
GOAL, CAMERA = SensorSpec("Goal", (2,), goal=True), SensorSpec("Camera", (3, 20, 20), "image")
FOES = SensorSpec("Foes", (4, 3), "entities")
LONGER = SensorSpec("VectorSensor_size5", (5,))
HYBRID = ActionSpec.unit(2, (3, 2))


def trained(sensors, actions=HYBRID, **network):
    """A policy whose weights and statistics are all far from their first values."""
    policy = fresh(sensors, actions, **network)
    rng = np.random.default_rng(0)
    policy.restore(policy.state() | {"actor": shaken(policy.weights(), rng)})
    policy.update_normalizers([3 + 2 * each for each in observations(policy.view.sensors, rng)])
    return policy


def fresh(sensors, actions=HYBRID, **network):
    config = NetworkConfig(**{"hidden": (8, 8), "normalize": True, **network})
    return Policy("Agent", BehaviorSpec(tuple(sensors), actions), config, seed=len(sensors))


def shaken(weights, rng):
    def shake(name, each):
        spread = 0.5 / np.sqrt(np.prod(each.shape[1:]) or 1)
        return each if name.endswith(("steps", "variance")) else each + rng.normal(0, spread, each.shape).astype("f")

    return {name: shake(name, each) for name, each in weights.items()}


def observations(sensors, rng):
    draw = {"image": lambda shape: rng.integers(256, size=shape)}
    return [draw.get(each.kind, rng.standard_normal)((ROWS, *each.shape)).astype(each.dtype) for each in sensors]


def operate(old, new, critics=None, unnamed=False, **transfer):
    spec, settings = old.spec, old.config.model_dump(mode="json")
    if unnamed:
        spec = replace(spec, sensors=tuple(replace(each, name="", goal=False) for each in spec.sensors))
    networks = {"actor": old.weights(), "critic": weights_of(critics[0]) if critics else {}}
    offer = LoadedWeights("old", networks, old.state()["normalizers"], settings, 0, spec=spec)
    surgery = Surgery(offer, new, TransferConfig(**transfer))
    actor, critic = surgery.networks(new.weights(), weights_of(critics[1]) if critics else {})
    new.restore({"actor": actor.weights, "normalizers": surgery.normalizers(new.state()["normalizers"])})
    if critics:
        load_weights(critics[1], critic.weights)
    return surgery


def first_view(policy, given):
    return AgentMemory(policy.view).see(given, np.arange(ROWS), np.zeros(ROWS))


def views(old, new, places):
    """What each sees of one step. `places` says where each old sensor went: its index, and any slots."""
    rng = np.random.default_rng(1)
    before, after = observations(old.spec.sensors, rng), observations(new.spec.sensors, rng)
    for values, place in zip(before, places, strict=True):
        index, slots = place if isinstance(place, tuple) else (place, slice(values.shape[-1]))
        after[index][..., slots] = values
    return first_view(old, before), first_view(new, after)


STACKED = [SensorSpec(f"StackingSensor_size{k}_VectorSensor_size{n}", (k * n,)) for k, n in ((2, 2), (3, 3))]
CHANGES = {
    "longer vector": ([VECTOR], [LONGER], [0], {}, {}),
    "slots in the middle": ([VECTOR], [LONGER], [(0, [1, 2, 4])], {}, {}, {"new_slots": {"VectorSensor": "0, 3"}}),
    "sensor added in front": ([VECTOR], [RAYS, VECTOR], [1], {}, {}),
    "reordered": ([VECTOR, RAYS], [RAYS, LONGER], [1, 0], {}, {}),
    "stacked by Unity": (STACKED[:1], STACKED[1:], [(0, [3, 4, 6, 7])], {}, {}),
    "stacked by us": ([VECTOR], [LONGER], [0], {"stack": 2}, {"stack": 3, "previous_action": True}),
    "camera added": ([VECTOR], [CAMERA, VECTOR], [1], {}, {}),
    "camera moved, and wider": ([CAMERA, VECTOR], [RAYS, CAMERA, LONGER], [1, 2], {}, {"hidden": (12, 10)}),
    "entities added": ([VECTOR], [FOES, VECTOR], [1], {}, {}),
    "entities wider": ([FOES, VECTOR], [LONGER, replace(FOES, shape=(4, 5))], [1, 0], {}, {}),
    "wider": ([VECTOR], [VECTOR], [0], {}, {"hidden": (20, 12)}),
    "wider with norms": ([VECTOR], [LONGER], [0], {"layer_norm": True}, {"hidden": (16, 24)}),
    "linear": ([VECTOR], [RAYS, LONGER], [1], {"hidden": ()}, {}),
    "goals": ([GOAL, VECTOR], [LONGER, replace(GOAL, shape=(3,))], [1, 0], {"goal_conditioning": "hyper"}, {"hidden": (12, 16)}),
    "goals, one layer": ([GOAL, VECTOR], [GOAL, LONGER], [0, 1], {"goal_conditioning": "hyper", "hidden": (8,)}, {}),
    "more memory": ([VECTOR], [LONGER], [0], {"memory": {"size": 8}}, {"memory": {"size": 12}, "hidden": (8, 9)}),
    "shared critic": ([VECTOR], [LONGER], [0], {"shared_critic": True}, {"hidden": (8, 11)}),
}  # fmt: skip


def pair(name, actions=HYBRID, new_actions=HYBRID, **network):
    before, after, places, old_network, changed, *transfer = CHANGES[name]
    old = trained(before, actions, **old_network | network)
    new = fresh(after, new_actions, **old_network | changed | network)
    return old, new, places, dict(*transfer)


def critics_of(old, new, make):
    critics = [make(policy, np.random.default_rng(seed)) for seed, policy in enumerate((old, new))]
    load_weights(critics[0], shaken(weights_of(critics[0]), np.random.default_rng(5)))
    return critics


def state_values(policy, rng):
    return Critic(policy.view.sensors, policy.actor.features, 1, policy.config, rng)


def value_of(policy, critic, seen):
    inputs = policy.inputs(seen, np.ones(ROWS, bool))
    with torch.no_grad():
        return critic.forward(policy.actor.features_of(inputs) if critic.shared else inputs).numpy()


@pytest.mark.parametrize("name", CHANGES)
def test_the_actor_and_the_critic_give_what_they_gave(name):
    old, new, places, transfer = pair(name)
    critics = critics_of(old, new, state_values)
    operate(old, new, critics, **transfer)
    before, after = views(old, new, places)
    for part in ("mean", "log_std", "logits"):
        np.testing.assert_allclose(getattr(new.outputs(after), part), getattr(old.outputs(before), part), atol=2e-4)
    np.testing.assert_allclose(value_of(new, critics[1], after), value_of(old, critics[0], before), atol=2e-4)


@pytest.mark.parametrize("name", ["longer vector", "sensor added in front", "reordered", "camera added"])
def test_sensors_without_names_are_matched_by_shape(name):
    old, new, places, _ = pair(name)
    operate(old, new, unnamed=True)
    before, after = views(old, new, places)
    np.testing.assert_allclose(new.outputs(after).logits, old.outputs(before).logits, atol=2e-4)


@pytest.mark.parametrize("form", ["plain", "layer_norm", "batch_norm", "residual"])
@pytest.mark.parametrize("name", ["reordered", "camera moved, and wider"])
def test_action_values_survive_new_inputs_and_actions(name, form):
    widths = {"critic_form": form, "critic_hidden": (8, 8), "critics": 2, "quantiles": 3}
    old, new, places, _ = pair(name, new_actions=ActionSpec.unit(3, (4, 2, 2)), **widths)
    critics = critics_of(
        old, new, lambda each, rng: Ensemble(each.view.sensors, each.spec.actions, 1, each.config, rng)
    )
    operate(old, new, critics)
    acted = torch.rand(ROWS, 3, generator=torch.Generator().manual_seed(0))
    was, now = (
        critic.forward(critic.join(policy.inputs(seen), acted[:, :count])).detach().numpy()
        for policy, critic, seen, count in zip((old, new), critics, views(old, new, places), (2, 3), strict=True)
    )
    np.testing.assert_allclose(now[:, :, :, [0, 1, 2, 4, 5]], was, atol=2e-4)
    np.testing.assert_allclose(now[:, :, :, 3], was[:, :, :, :3].mean(3) - 0.01, atol=2e-4)


def test_a_group_critic_survives_new_inputs_and_actions():
    old, new, places, _ = pair("reordered", new_actions=ActionSpec.unit(2, (3, 2, 2)))
    critics = critics_of(
        old, new, lambda each, rng: GroupCritic(each.view.sensors, each.spec.actions, 1, each.config, rng)
    )
    operate(old, new, critics)
    acted = torch.rand(ROWS, 9, generator=torch.Generator().manual_seed(0))
    entries = torch.arange(2 * ROWS).view(2, ROWS).T.contiguous()
    was, now = (
        critic.forward(MemberSets(policy.inputs(seen), acted[:, :count], entries, torch.ones(ROWS, 2))).detach()
        for policy, critic, seen, count in zip((old, new), critics, views(old, new, places), (7, 9), strict=True)
    )
    np.testing.assert_allclose(now, was, atol=2e-4)


@pytest.mark.parametrize("network", [{}, {"sigma": "state"}, {"sigma": "gsde"}])
def test_new_actions_start_idle_and_leave_the_old_ones_alone(network):
    old, new = trained([VECTOR], **network), fresh([VECTOR], ActionSpec.unit(3, (2, 5, 2)), **network)
    operate(old, new, new_actions=[1], new_branches=[0])
    before, after = (
        policy.decide(seen, None, None) for policy, seen in zip((old, new), views(old, new, [0]), strict=True)
    )
    np.testing.assert_allclose(after.actions.continuous, np.insert(before.actions.continuous, 1, 0, axis=1), atol=1e-5)
    np.testing.assert_array_equal(after.actions.discrete, np.insert(before.actions.discrete, 0, 0, axis=1))
    np.testing.assert_allclose(after.record["log_std"][:, [0, 2]], before.record["log_std"], atol=1e-5)
    np.testing.assert_allclose(after.record["logits"][:, 5], before.record["logits"][:, :3].mean(1) - 0.01, atol=1e-5)


def test_a_dueling_quantile_network_gets_another_choice():
    network = {"sigma": "none", "dueling": True, "quantiles": 4}
    old, new = (
        trained([VECTOR], ActionSpec.unit(0, (3,)), **network),
        fresh([LONGER], ActionSpec.unit(0, (4,)), **network),
    )
    operate(old, new)
    was, now = (policy.outputs(seen).logits for policy, seen in zip((old, new), views(old, new, [0]), strict=True))
    np.testing.assert_allclose(now[:, :3], was, atol=0.01)
    np.testing.assert_array_equal(now.argmax(1), was.argmax(1))


def test_named_actions_in_another_order_do_not_fit_unless_their_kinds_differ():
    parts = {"go": spaces.Box(-1, 1, (1,)), "turn": spaces.Box(-1, 1, (1,)), "fire": spaces.Discrete(2)}
    one, same, other = (
        Codec(parts["go"], spaces.Dict([(key, parts[key]) for key in order.split()])).spec
        for order in ("go turn fire", "fire go turn", "turn go fire")
    )
    assert (one.fits(same), one.fits(other), other.beside(one)) == (True, False, "its actions in another order")


def test_named_actions_are_matched_by_name():
    def policy(make, **actions):
        spec = Codec(spaces.Box(-1, 1, (3,)), spaces.Dict(actions)).spec
        made = make(spec.sensors, spec.actions)
        made.spec = spec
        return made

    old, new = policy(trained, steer=spaces.Box(-1, 1)), policy(fresh, aim=spaces.Box(-1, 1), steer=spaces.Box(-1, 1))
    operate(old, new)
    assert new.act(np.ones(3)) == {"aim": 0, "steer": pytest.approx(old.act(np.ones(3))["steer"])}


@pytest.mark.parametrize("shared_critic", [False, True])
def test_new_memory_passes_the_old_outputs_through_step_after_step(shared_critic):
    network = {"hidden": (32, 32), "shared_critic": shared_critic}
    old, new = trained([VECTOR], **network), fresh([VECTOR], memory={"size": 64}, **network)
    critics = critics_of(old, new, state_values)
    operate(old, new, critics)
    rng, memory = np.random.default_rng(0), np.zeros((ROWS, 64), np.float32)
    for _ in range(20):
        seen = observations([VECTOR], rng)
        was, now = old.outputs(seen), new.outputs([*seen, memory])
        memory = now.memory
        assert np.abs(now.logits - was.logits).max() < 0.04 * np.abs(was.logits).max()
    values = value_of(old, critics[0], seen)
    assert np.abs(value_of(new, critics[1], [*seen, 0 * memory]) - values).max() < 0.05 * np.abs(values).max()
    assert np.abs(memory[:, 16:32]).mean() > 0.01  # Half of the units are free, and alive.


def test_a_removed_sensor_counts_as_being_at_its_mean():
    old, new = trained([RAYS, VECTOR]), fresh([VECTOR])
    operate(old, new)
    (seen,) = observations([VECTOR], np.random.default_rng(0))
    usual = np.tile(old.normalizers[0].shift, (ROWS, 1))
    np.testing.assert_allclose(new.outputs([seen]).logits, old.outputs([usual, seen]).logits, atol=1e-5)


def test_a_sensor_with_another_name_is_new_unless_it_is_said_to_be_renamed():
    old, new = trained([RAYS, VECTOR]), fresh([replace(RAYS, name="Eyes"), LONGER])
    assert list(operate(old, new).matches) == [1]
    assert list(operate(old, new, sensors={"Eyes": "Rays"}).matches) == [0, 1]


@pytest.mark.parametrize(
    ("transfer", "message"),
    [
        ({"new_slots": {"VectorSensor": [0]}}, "had 3 slots and has 5, but transfer.new_slots names 1"),
        ({"new_slots": {"obs_0": [0, 5]}}, "names slot 5 of 'VectorSensor_size5', whose slots are 0 to 4"),
        ({"sensors": {"VectorSensor": "Eyes"}}, "there was no sensor 'Eyes'"),
        ({"new_actions": [0]}, "there were 2 and now are 2"),
    ],
)
def test_a_setting_that_does_not_add_up_is_refused(transfer, message):
    with pytest.raises(InputError, match=message):
        operate(trained([VECTOR]), fresh([LONGER]), **transfer)


def test_arrays_and_rays_by_hand():
    grown = carried(np.array([[1, 2], [3, 4]]), np.full((3, 3), 9), columns=Axis.grown(2, 3, added=[1]))
    assert grown.tolist() == [[1, 0, 2], [3, 0, 4], [9, 9, 9]]
    assert denser_fan(3, 5, 3) == (3, 4, 5, 6, 7, 8)  # The old outer rays are the new outer rays.
    assert more_tags(2, 3, 4) == (1, 5)


def test_a_new_slot_is_measured_by_itself_however_long_the_old_run_was():
    moments = Moments(2)
    moments.restore({"count": 10**6, "mean": np.array([5.0, 0]), "squares": np.array([4e6, 1e6])})
    NewSlots({0: moments}, {0: np.array([1])}).update([np.array([[0, 900], [0, 1100]], np.float32)])
    assert (moments.shift.tolist(), moments.spread.tolist()) == ([5, 1000], [2, 100])
