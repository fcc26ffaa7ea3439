"""Mistakes in whether, how much and when the agent is paid."""

import math
from collections.abc import Iterator

from gambol.diagnosis.evidence import Evidence
from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.history import has_risen

_HUGE, _HUGE_ON_AVERAGE = 500.0, 50.0
_PATIENCE = 1 / 3  # Of the budget. A sound task may take long to pay for the first time.
_FAINT = 0.01  # What is left of a reward, seen from as far back as it comes.
_FEWEST_EVENTS = 5


def no_reward(case: Case) -> Iterator[Finding]:
    evidence, setup = case.evidence, case.setup
    rewards, episodes = evidence.rewards, evidence.history.totals.episodes
    lowest, highest = rewards.lowest_return, rewards.highest_return
    if not setup.strength:
        return
    is_unpaid = not rewards.largest and not (episodes and (lowest or highest)) and bool(rewards.count or episodes)
    is_even = episodes >= 10 and highest - lowest <= 1e-5 * abs(highest) and not case.began_trained
    if is_unpaid and case.has_waited(_PATIENCE if setup.has_help or setup.self_play else 0):
        summary = f"Nothing was paid in {evidence.steps:,} steps."
    elif is_even and not is_unpaid and not evidence.history.has_changed_length and case.has_waited(_PATIENCE):
        summary = f"Every one of {episodes:,.0f} episodes earned {highest:.4g}, so nothing tells good play from bad."
    else:
        return
    cure = case.by_engine(
        "Check that the code that pays the reward", unity="Check that the call to AddReward or SetReward"
    )
    more = "" if setup.has_help else f", or add {case.key('rewards.curiosity')}"
    yield case.finding(
        "no-reward",
        summary,
        f"{cure} is reached, by playing yourself. If the goal is too far to find by chance, start the agent nearer, "
        f"pay for progress{more}.",
        episodes=episodes,
        episode_return=highest if episodes else 0.0,
    )


def huge_reward(case: Case) -> Iterator[Finding]:
    rewards, strength = case.evidence.rewards, abs(case.setup.strength)
    largest, mean = rewards.largest * strength, rewards.mean_size * strength
    if case.setup.values_are_raw and (largest >= _HUGE or mean >= _HUGE_ON_AVERAGE):
        divisor = 10.0 ** round(math.log10(rewards.largest))
        other = f"set {case.key('rewards.extrinsic.strength')} to {1 / divisor:g}"
        if not case.setup.mlagents_file:
            other = "set `rewards.extrinsic.normalize` to true"
        yield case.finding(
            "huge-reward",
            f"Rewards reach {largest:,.0f}, and their mean size is {mean:,.4g}. A critic learns values near 1 best.",
            f"Divide them by {divisor:,.0f} in the game, or {other}. Then start a new run.",
            largest_reward=largest,
            mean_size=mean,
        )


def reward_delay(evidence: Evidence) -> float | None:
    """The steps that pass before anything but the usual reward comes.

    An agent that has learned to be paid sooner has shown that it sees far enough. One that only ends sooner has not.
    """
    history, rewards = evidence.history, evidence.rewards
    parts = [part for part in (history.opening(), *history.parts(4), history.totals) if part.eventful >= _FEWEST_EVENTS]
    if not parts or not rewards.count:
        return None
    kept = [part for part in parts if not has_risen(part, parts[0])]
    whole = history.totals
    events = max(rewards.unusual / rewards.count * whole.lengths / whole.eventful, 1)  # In each episode that has any.
    return min(part.eventful_lengths / part.eventful for part in kept) / events


def short_horizon(case: Case) -> Iterator[Finding]:
    gamma = case.setup.gamma
    delay = reward_delay(case.evidence)
    if delay is None or delay < 3 or not case.setup.strength or not case.has_waited(_PATIENCE * case.setup.has_help):
        return
    weight = gamma ** (delay - 1)
    if weight < _FAINT:
        enough = 1 - float(f"{1 / delay:.1g}")
        shorter = case.by_engine(
            "raise `env.action_repeat`", unity="raise the Decision Period", godot="raise `godot.action_repeat`"
        )
        yield case.finding(
            "short-horizon",
            f"The reward comes after about {delay:,.0f} steps, but a gamma of {gamma:g} looks only "
            f"{1 / (1 - gamma):,.0f} ahead.",
            f"Raise {case.key('rewards.extrinsic.gamma')} to {enough:g}, pay for progress on the way, or {shorter}.",
            delay=delay,
            gamma=gamma,
            weight=weight,
        )
