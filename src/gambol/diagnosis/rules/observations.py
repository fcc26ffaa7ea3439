"""Mistakes in what the agent sees."""

import re
from collections.abc import Iterator

import numpy as np

from gambol.core.ranges import as_ranges, name_indices
from gambol.core.spaces import Codec
from gambol.core.types import Array
from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.history import has_risen

LARGE = 200.0  # For a value that is not normalised.
_OFTEN_LARGE = 50.0  # For its root mean square.
_FEWEST_EPISODES = 5  # A goal changes only between them.
_RARELY = 0.02  # Of the steps.
_NEIGHBOURS = 8  # On each side.
_ALIKE = 0.15  # Of `slot_distances`.
_RAYS = re.compile(r"(?<![A-Za-z])(ray|RAY)|Ray|(?i:lidar)")
_CLEARLY_CLOSER = 0.6  # Of the distance, in `shifted_observation`.
_LEAST_GAP = 1.5  # Between two such distances, for them to differ.


def constant_observation(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    slots, episodes = evidence.slots, evidence.history.totals.ended
    if not case.has_waited() or not slots.count or (episodes < _FEWEST_EPISODES and evidence.oldest <= 2000):
        return
    codec = Codec.of(evidence.spec)
    for index, sensor in enumerate(evidence.spec.sensors):
        columns, name = evidence.columns_of(index), case.sensor_name(index)
        departures, first = slots.departures[columns], slots.first[columns]
        if not sensor.size or index in codec.mask_sensors:
            continue
        if not departures.any() and not (case.setup.lessons_remain and slots.departures.any()):
            constant, what = np.arange(len(first)), f"Sensor {name!r}"
        elif sensor.kind == "vector" and not (codec.sensors[index].one_hot or _RAYS.search(name)):
            constant = _unexplained(departures / slots.count, first)
            if not _has_failed_to_learn(case):
                constant = constant[~_are_heights(constant, slots.mean[columns], slots.std[columns])]
            what = f"{name_indices('Slot', constant.tolist())} of sensor {name!r}"
            if not len(constant) or case.setup.lessons_remain:
                continue
        else:
            continue
        values = np.unique(first[constant])
        staying = f", staying at {values[0]:g}" if len(values) == 1 else ""
        where = case.by_engine(
            "Check that `step` and `reset` fill it in afresh.",
            unity=_unity_cure(name, sensor.kind),
            godot="Check that get_obs() reads the live value, and a ray sensor's collision mask and length.",
        )
        yield case.finding(
            "constant-observation",
            f"{what} never changed in {slots.count:,} steps{staying}.",
            f"{what} can tell the agent nothing. {where} If it is meant to be constant, remove it.",
            sensor=name,
            slots=constant.tolist() if sensor.kind == "vector" else None,
            values=first[constant].tolist() if sensor.kind == "vector" else None,
            sampled_steps=slots.count,
        )


def _unity_cure(name: str, kind: str) -> str:
    if kind == "image":
        return "Check the sensor's camera, and that the game does not run with --no-graphics."
    if _RAYS.search(name):
        return "Check its Detectable Tags, Ray Length and Ray Layer Mask, and that the targets have colliders."
    return "Check that CollectObservations reads the live value, and that Space Size is what it adds."


def _unexplained(shares: Array, first: Array) -> Array:
    """The slots that never changed, from [F] shares of the steps on which each had left its [F] first value.

    Beside slots that rest at the same value and change rarely, such as contacts, one may only be rarer still.
    """
    is_rare = (shares > 0) & (shares < _RARELY)
    constant = np.flatnonzero(shares == 0)
    unexplained = []
    for block in np.split(constant, np.flatnonzero(np.diff(constant) > 1) + 1) if len(constant) else []:
        near = slice(max(block[0] - _NEIGHBOURS, 0), block[-1] + _NEIGHBOURS + 1)
        resting = first[near][is_rare[near]]
        unexplained += block[~np.isin(first[block], resting)].tolist()
    return np.array(unexplained, np.int64)


def _are_heights(constant: Array, mean: Array, std: Array) -> Array:
    """[C] bool: each of these slots goes with two that vary alike, as a height does on level ground.

    It lies between them where y is up, and after them where z is. A 0 there is likelier to be a slot left unfilled.
    """

    def vary_alike(one: Array, other: Array) -> Array:
        is_inside = (one >= 0) & (other < len(mean))
        one, other = one * is_inside, other * is_inside
        distances = slot_distances(mean[one], std[one], mean[other], std[other]).diagonal()
        flags: Array = is_inside & (np.minimum(std[one], std[other]) > 0) & (distances < _ALIKE)
        return flags

    heights: Array = vary_alike(constant - 1, constant + 1) | (
        vary_alike(constant - 2, constant - 1) & (mean[constant] != 0)
    )
    return heights


def _has_failed_to_learn(case: Case) -> bool:
    history = case.evidence.history
    return case.has_waited(0.5) and not case.began_trained and not has_risen(history.opening(), history.recent)


def unscaled_observation(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    slots = evidence.slots
    is_large = (slots.largest >= LARGE) & (np.hypot(slots.mean, slots.std) >= _OFTEN_LARGE)
    for index, sensor in enumerate(evidence.spec.sensors):
        columns, name = evidence.columns_of(index), case.sensor_name(index)
        is_vector = sensor.kind == "vector"
        if sensor.kind == "image" or (is_vector and case.setup.normalizes) or not is_large[columns].any():
            continue
        large = np.flatnonzero(is_large[columns]).tolist()
        largest = float(slots.largest[columns].max())
        what = f"{name_indices('slot', large)} of sensor {name!r}" if is_vector else f"sensor {name!r}"
        cure = f"Divide {what} by its range in the game"
        cure += case.by_engine(
            ".",
            unity=", and observe localPosition rather than position.",
            godot=", and observe position rather than global_position.",
        )
        if is_vector:
            cure += f" Or set {case.key('network.normalize')} to true."
        yield case.finding(
            "unscaled-observation",
            f"Values in {what} reach {largest:,.0f}, and a network needs them near 1.",
            f"{cure} Then start a new run.",
            sensor=name,
            slots=large if is_vector else None,
            largest=largest,
        )


def slot_distances(mean: Array, std: Array, other_mean: Array, other_std: Array) -> Array:
    """[F, G] how unlike each of F slots is to each of G, by their means and spreads."""
    floor = 1e-3 * np.maximum(np.abs(mean)[:, None], np.abs(other_mean)) + 1e-6
    spread, other_spread = std[:, None] + floor, other_std + floor
    apart = np.abs(mean[:, None] - other_mean) / np.hypot(spread, other_spread)
    distances: Array = np.minimum(apart + np.abs(np.log(spread / other_spread)), 3)
    return distances


def closest_alignment(distances: Array) -> tuple[Array, float]:
    """For [F, G] with F <= G: the [F] rising columns whose distances have the least sum, and that sum."""
    count, spare = len(distances), distances.shape[1] - len(distances)
    costs = np.zeros((count + 1, spare + 1))  # By the slots placed, and the columns passed over.
    for slot in range(count):
        costs[slot + 1] = np.minimum.accumulate(costs[slot]) + distances[slot, slot : slot + spare + 1]
    columns, passed = np.zeros(count, np.int64), spare
    for slot in reversed(range(count)):
        passed = int(costs[slot + 1, : passed + 1].argmin())
        columns[slot] = slot + passed
    return columns, float(costs[count].min())


def shifted_observation(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    for index, carried in evidence.carried.items():
        columns, name = evidence.columns_of(int(index)), case.sensor_name(int(index))
        mean, std = (values[columns][-carried["width"] :] for values in (evidence.slots.mean, evidence.slots.std))
        distances = slot_distances(carried["mean"], carried["std"], mean, std)
        assumed = float(distances[np.arange(len(distances)), carried["places"]].sum())
        places, best = closest_alignment(distances)
        moved = np.count_nonzero(places != carried["places"])
        if best > _CLEARLY_CLOSER * assumed or assumed - best < max(_LEAST_GAP, 0.3 * moved):
            continue
        at_end = float(distances.trace())  # New slots are usually there, so that wins a near tie.
        if at_end - best < min(_LEAST_GAP, assumed - at_end):
            places, best = np.arange(len(distances)), at_end
        taken, likely = (sorted(set(range(len(mean))) - set(each.tolist())) for each in (carried["places"], places))
        yield case.finding(
            "shifted-observation",
            f"In sensor {name!r}, {name_indices('slot', taken)} counted as new, but the statistics of the run that it "
            f"started from point to {name_indices('slot', likely)}. The old weights may be reading the wrong slots.",
            "That is a guess, so check it against the game's code. If it is right, start again with "
            f"`transfer.new_slots` set to {{{name!r}: [{', '.join(as_ranges(likely))}]}}.",
            sensor=name,
            assumed_new_slots=taken,
            likely_new_slots=likely,
            assumed_distance=assumed,
            likely_distance=best,
        )
