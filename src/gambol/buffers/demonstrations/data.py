"""Recorded episodes in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from gambol.core.errors import InputError
from gambol.core.spaces import Codec, reinterpret
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, Rows, Steps
from gambol.core.types import Array, State

MAX_BYTES = 4 << 30  # Of one file, and of its observations once decoded.


@dataclass(frozen=True, eq=False)
class Demonstrations:
    """Recorded episodes of one behaviour, as `gambol.read_demonstrations` returns them.

    There are E episodes with T steps in all, laid end to end. An episode has one more observation than it has steps,
    so there are T + E observations. `len()` gives E. No method changes the object: each returns a new one.

    Example:
        >>> demos = gambol.read_demonstrations("expert.demo")
        >>> gambol.write_demonstrations(demos.filter(min_return=4), "good.npz")

    Attributes:
        name: the behaviour's name.
        label: the file or dataset that they came from, for messages.
        spec: the behaviour's sensors and actions.
        observations: one [T + E, *shape] array for each sensor.
        masks: [T + E, choices] bool, True where a choice is allowed.
        actions: `continuous` [T, n] float32 and `discrete` [T, branches] int64. The action of step t was chosen from
            observation `rows[t]`.
        rewards: [T] the reward for each step's action.
        lengths: [E] the number of steps in each episode.
        terminated: [E] bool, True where the task ended the episode.
        finished: [E] bool, True where the task or a time limit ended it. The others were under way when the
            recording stopped.
        declared: whether the source stated the actions' bounds and branches. Plain arrays do not.
        records: the number of records in the `.demo` files that were read, or 0 for other sources.
        action_records: [T] the record that holds each action, if these are the whole of one `.demo` file.
    """

    name: str
    label: str
    spec: BehaviorSpec
    observations: tuple[Array, ...]
    masks: Array
    actions: Actions
    rewards: Array
    lengths: Array
    terminated: Array
    finished: Array
    declared: bool = True
    records: int = 0
    action_records: Array | None = None

    def __len__(self) -> int:
        """The number of episodes."""
        return len(self.lengths)

    def __repr__(self) -> str:
        return f"<Demonstrations: {len(self)} episodes, {len(self.rewards):,} steps; {self.spec}>"

    @cached_property
    def episodes(self) -> Array:
        """[T] the episode that each step belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def rows(self) -> Array:
        """[T] the index in `observations` and `masks` that each action was chosen from. It led to the next index."""
        rows: Array = np.arange(len(self.rewards)) + self.episodes
        return rows

    @cached_property
    def last(self) -> Array:
        """[T] bool, True where a step is the last of its episode."""
        return np.append(np.diff(self.episodes) > 0, True)[: len(self.rewards)]

    @property
    def returns(self) -> Array:
        """[E] the undiscounted sum of each episode's rewards."""
        return np.bincount(self.episodes, self.rewards, len(self))

    def select(self, episodes: Array | Sequence[int] | int | slice) -> "Demonstrations":
        """Pick episodes by their position.

        Args:
            episodes: an index, a sequence of indexes, a slice, or an [E] array of bools.

        Returns:
            Those episodes, each once, in the order in which they were recorded.

        Raises:
            IndexError: an index is out of range.
        """
        kept = np.zeros(len(self), bool)
        if isinstance(episodes, slice):
            kept[episodes] = True
        elif np.size(episodes):
            kept[np.asarray(episodes)] = True
        return self._part(kept, np.repeat(kept, self.lengths + 1), kept[self.episodes])

    def _part(self, kept: Array | slice, rows: Array | slice, steps: Array | slice) -> "Demonstrations":
        return replace(
            self,
            observations=tuple(each[rows] for each in self.observations),
            masks=self.masks[rows],
            actions=Actions(*(each[steps] for each in self.actions)),
            rewards=self.rewards[steps],
            action_records=None,
            lengths=self.lengths[kept],
            terminated=self.terminated[kept],
            finished=self.finished[kept],
        )

    def filter(
        self, keep: Callable[["Demonstrations"], bool] | None = None, *, min_return: float = -np.inf
    ) -> "Demonstrations":
        """Pick episodes by what happened in them.

        Args:
            keep: is given each episode that has `min_return`, as `Demonstrations` of length 1, and returns whether
                to keep it. None keeps them all.
            min_return: the lowest return that is kept.

        Returns:
            The episodes that pass both tests. There may be none.
        """
        good = np.flatnonzero(self.returns >= min_return).tolist()
        bounds = [0, *np.cumsum(self.lengths)]

        def alone(episode: int) -> "Demonstrations":
            start, stop = bounds[episode : episode + 2]
            rows = slice(start + episode, stop + episode + 1)
            return self._part(slice(episode, episode + 1), rows, slice(start, stop))

        return self.select([each for each in good if keep is None or keep(alone(each))])

    def merge(self, *others: "Demonstrations") -> "Demonstrations":
        """Join recordings of the same sensors and actions.

        Args:
            *others: the recordings to append. All are converted to the pixel type and action bounds of the first
                one that is `declared`.

        Returns:
            These episodes followed by those of `others`, under this one's name.

        Raises:
            InputError: their sensors or actions differ, or only some state the bounds of their continuous actions.
        """
        given = [self, *others]
        model = next((each for each in given if each.declared), self)
        plain = [each for each in given if not each.declared]
        spec = model.spec
        if model.declared and plain and spec.actions.continuous:
            raise InputError(
                f"{plain[0].label} does not say what its actions' bounds are, so they cannot be put on the scale of "
                f"{model.label}. Use them apart."
            )
        if not model.declared:  # Each shows only the choices that it took.
            branches = tuple(map(max, zip_longest(*(each.spec.actions.branches for each in plain), fillvalue=1)))
            spec = replace(spec, actions=replace(spec.actions, branches=branches))
        parts = [each.fitted(spec, model.label) for each in given]
        names = ("masks", "rewards", "lengths", "terminated", "finished")
        columns: State = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(
            self,
            spec=spec,
            declared=model.declared,
            action_records=None,
            observations=tuple(map(np.concatenate, zip(*(part.observations for part in parts), strict=True))),
            actions=Actions(*map(np.concatenate, zip(*(part.actions for part in parts), strict=True))),
            **columns,
        )

    def arrays(self) -> dict[str, Array]:
        """The steps as transitions, in the layout of an `.npz` recording.

        Returns:
            Arrays with a row for each of the T steps, by name:

            - `obs_<i>`, `next_obs_<i>`: [T, *shape] what sensor i saw before and after the action.
            - `continuous_actions`, `discrete_actions`: [T, n] and [T, branches].
            - `masks`: [T, choices] bool, True where a choice was allowed.
            - `rewards`: [T].
            - `terminated`: [T] bool, True where the task ended the episode.
            - `truncated`: [T] bool, True at the last step of any other episode.
        """
        ends = self.last & self.terminated[self.episodes]
        return {
            **{f"obs_{index}": each[self.rows] for index, each in enumerate(self.observations)},
            **{f"next_obs_{index}": each[self.rows + 1] for index, each in enumerate(self.observations)},
            "continuous_actions": self.actions.continuous,
            "discrete_actions": self.actions.discrete,
            "masks": self.masks[self.rows],
            "rewards": self.rewards,
            "terminated": ends,
            "truncated": self.last & ~ends,
        }

    # What follows serves Gambol's own packages, and is not part of the public interface.

    def fitted(self, spec: BehaviorSpec, whose: str) -> "Demonstrations":
        """Convert to another behaviour's pixel type, picture layout and action bounds.

        Args:
            spec: the behaviour to convert to.
            whose: what to call that behaviour in messages.

        Returns:
            The same episodes, with `spec` as theirs.

        Raises:
            InputError: the sensors or actions differ in any other way.
        """
        mine, theirs = self.spec, spec
        if len(mine.sensors) != len(theirs.sensors):
            raise InputError(f"{self.label} has {mine}, but {whose} has {theirs}. Record it again in the same scene.")
        convert = reinterpret(mine, theirs)
        for index, (own, other) in enumerate(zip(mine.sensors, theirs.sensors, strict=True)):
            if own.shape != other.shape and not convert:
                raise InputError(
                    f"In {self.label}, sensor {index} ({own.name or other.name!r}) has the shape {list(own.shape)}, "
                    f"but in {whose} it has {list(other.shape)}. Record it again with the same sensors."
                )
        known = np.array_equal(mine.actions.branches, theirs.actions.branches)
        if not self.declared and len(mine.actions.branches) == len(theirs.actions.branches):
            # Plain arrays show only the choices that were taken.
            known = all(np.less_equal(mine.actions.branches, theirs.actions.branches))
        if mine.actions.continuous != theirs.actions.continuous or not known:
            cure = "Record it again."
            if not self.declared and bool(mine.actions.branches) != bool(theirs.actions.branches):
                cure = "Save choices with an integer type, and continuous actions with a float type."
            raise InputError(f"{self.label} has {mine.actions} actions, but {whose} has {theirs.actions}. {cure}")
        low, high = np.array([mine.actions.low, mine.actions.high])
        new_low, new_high = np.array([theirs.actions.low, theirs.actions.high])
        with np.errstate(all="ignore"):
            moved = new_low + (self.actions.continuous - low) * (new_high - new_low) / (high - low)
        same = (low == new_low) & (high == new_high)
        continuous = np.where(np.isfinite(moved) & ~same, moved, self.actions.continuous).astype(np.float32)
        masks = self.masks
        if masks.shape[1] != theirs.actions.choices:
            masks = np.ones((len(masks), theirs.actions.choices), bool)
        observations = convert(self.observations) if convert else self.observations
        observations = tuple(
            _as_type(each, sensor.dtype) for each, sensor in zip(observations, theirs.sensors, strict=True)
        )
        if theirs.spaces:
            observed = Codec.of(theirs).final_mask(observations)
            if observed is not None:
                masks = masks & observed
        return replace(
            self,
            spec=spec,
            observations=observations,
            masks=masks,
            actions=self.actions._replace(continuous=continuous),
        )

    def play(self) -> Iterator[tuple[Steps, Actions]]:
        """Replay all episodes in parallel, as a world would give them. An agent's id is its episode's index.

        Yields:
            Each tick's steps, and the actions of its deciding rows.
        """
        first_step = np.cumsum(self.lengths) - self.lengths

        def at(ids: Array, age: int) -> Rows:
            rows = first_step[ids] + ids + age
            earned = self.rewards[first_step[ids] + age - 1]
            if age == 0:
                earned = np.zeros_like(earned)
            observations = tuple(each[rows] for each in self.observations)
            return Rows(ids, observations, earned, ~self.terminated[ids], self.masks[rows])

        for age in range(int(self.lengths.max()) + 1):
            going = np.flatnonzero(self.lengths > age)
            steps = Steps(at(np.flatnonzero(self.lengths == age), age), at(going, age))
            yield steps, Actions(*(each[first_step[going] + age] for each in self.actions))


def _as_type(values: Array, dtype: np.dtype) -> Array:
    if values.dtype == dtype:
        return values
    if dtype == np.uint8:
        return (values * 255).round().clip(0, 255).astype(dtype)
    return values / np.float32(255)


def stray_choice(data: Demonstrations) -> str | None:
    """A message about the first discrete action that is out of range, if any. A Unity Heuristic can produce one."""
    discrete = data.actions.discrete
    outside = np.argwhere((discrete < 0) | (discrete >= np.array(data.spec.actions.branches)))
    if not len(outside):
        return None
    step, branch = outside[0].tolist()
    place = f"step {step}" if data.action_records is None else f"record {data.action_records[step]}"
    return (
        f"{data.label} holds a choice that is outside its {data.spec.actions}: {discrete[step, branch]} in branch "
        f"{branch} of {place}, counting from 0 ({len(outside):,} in all). It cannot be learned from. Record it again."
    )


def checked(data: Demonstrations, *, allow_stray_choices: bool = False) -> Demonstrations:
    """Refuse what could not be learned from."""
    if not len(data.rewards):
        raise InputError(f"{data.label} is empty: it holds no whole step. Record it again, for longer.")
    if not all(np.isfinite(each).all() for each in (*data.observations, data.actions.continuous, data.rewards)):
        raise InputError(f"{data.label} holds NaN or infinity. Fix the environment, and record it again.")
    if allow_stray_choices:
        return data
    if problem := stray_choice(data):
        raise InputError(problem)
    return data


def require_small(label: str, size: int, what: str) -> None:
    if size > MAX_BYTES:
        amount = f"{size / 2**30:,.1f} GiB" if size < 2**80 else "more than any disk holds"
        raise InputError(f"{label}: {what} {amount}, over the limit of {MAX_BYTES >> 30} GiB. Use a smaller one.")
