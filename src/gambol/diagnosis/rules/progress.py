"""Where the score is heading."""

from collections.abc import Iterator

from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.history import History, Totals, has_risen

_STALLED_SHARE = 0.4
_FEWEST_PERIODS = 5
_TRIFLING = 0.01  # Of the return.
_NEARLY_ALWAYS = 0.95
_MOSTLY_LOST = 0.6  # Of the gain.


def _measure(case: Case) -> str:
    return "rating" if case.setup.self_play else "return"


def _is_rising(history: History) -> bool:
    """It has clearly gained, did so over its later part too, is at its height, and has not clearly slowed to a halt."""
    *earlier, recent = history.parts(5)
    (whole, whole_error), (late, late_error), (last, last_error) = map(history.slope, (0.0, 0.4, 0.7))
    # As a rate, at which each fifth of the run would gain something worthwhile.
    least = 5 * max(history.worthwhile_gain, _TRIFLING * abs(recent.mean_return) * (not recent.rated))
    has_gained = whole > 2.5 * whole_error or late > 3 * late_error
    is_highest = not any(recent.score < part.score - part.score_error for part in earlier)
    return has_gained and is_highest and late > max(1.65 * late_error, least) and not last + last_error < least


def _lost_peak(history: History) -> Totals | None:
    """The best tenth of the run, if the last has lost most of what that had gained."""
    if len(history) < 2 * _FEWEST_PERIODS:
        return None
    first, (*earlier, last) = history.opening(), history.parts(10)
    better = [part for part in earlier if has_risen(first, part, 0.5 * first.return_std)]
    best = max(better, key=lambda part: part.score, default=None)
    if best and has_risen(history.recent, best) and has_risen(last, best, _MOSTLY_LOST * (best.score - first.score)):
        return best
    return None


def return_collapsed(case: Case) -> Iterator[Finding]:
    """Only once it has stopped, since a dip often heals."""
    history = case.evidence.this_task
    if case.is_over and case.learns_from_return and (best := _lost_peak(history)):
        last = history.between(0.9, 1)
        yield case.finding(
            "return-collapsed",
            f"The return reached {best.score:.4g}, and then fell to {last.score:.4g}.",
            f"Ship the model in the run's `best` folder. Lower {case.key('learner.learning_rate')}, and check that "
            "nothing in the game builds up over time, such as objects that a reset leaves behind.",
            best_return=best.score,
            recent_return=last.score,
        )


def plateau(case: Case) -> Iterator[Finding]:
    history = case.evidence.this_task
    steps = round(_STALLED_SHARE * history.totals.steps)
    if not case.has_waited(0.5) or len(history) < _FEWEST_PERIODS or not history.has_stalled(steps):
        return
    rewards = case.evidence.rewards
    goes_by_length = rewards.lowest_return == rewards.highest_return != 0 and history.has_changed_length
    if goes_by_length or _is_rising(history) or (case.learns_from_return and _lost_peak(history)):
        return
    first, recent = history.opening(), history.between(1 - _STALLED_SHARE, 1)
    if recent.success_rate >= _NEARLY_ALWAYS:
        advice = (
            f"It succeeds in {recent.success_rate:.0%} of episodes, so you can stop. --until-plateau does so by itself."
        )
    elif case.began_trained or has_risen(first, recent):
        advice = (
            "If that is good enough, you can stop: --until-plateau does so by itself. If not, and it stays flat, "
            f"give the agent what it needs to see, or try a larger {case.key('network.hidden')}."
        )
    else:
        advice = (
            f"It has not clearly gained since its first {first.episodes:,.0f} episodes. If that is no better than "
            "random play (`gambol eval RUN --random`), check that you can win from its observations alone, start with "
            f"an easier task, and check {case.key('learner.learning_rate')}."
        )
    yield case.finding(
        "plateau",
        f"The {_measure(case)} has not clearly risen in the last {steps:,} steps. It is {recent.score:.4g}.",
        advice,
        score=recent.score,
        first_score=first.score,
        stalled_steps=steps,
    )


def still_improving(case: Case) -> Iterator[Finding]:
    history = case.evidence.this_task
    if not case.is_over or len(history) < _FEWEST_PERIODS or not _is_rising(history):
        return
    before, recent = history.between(0.3, 0.6), history.recent
    more = f"Raise {case.key('steps')}, and go on" if case.progress >= 1 else "Go on"
    yield case.finding(
        "still-improving",
        f"The {_measure(case)} was still rising, from {before.score:.4g} to {recent.score:.4g} in the second half of "
        "the run.",
        f"{more} with --resume.",
        earlier_score=before.score,
        score=recent.score,
    )
