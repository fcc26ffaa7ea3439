"""Where the score is heading."""

from collections.abc import Iterator

from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.history import History, has_risen

_STALLED_SHARE = 0.4
_FEWEST_PERIODS = 5


def _measure(case: Case) -> str:
    return "rating" if case.setup.self_play else "return"


def _is_rising(history: History) -> bool:
    """Clearly over its last two fifths, by something worthwhile in the last, and to a new height."""
    *earlier, recent = history.parts(5)
    least = history.worthwhile_gain
    is_highest = all(recent.score > part.score + least for part in earlier if part.episodes)
    return is_highest and any(has_risen(part, recent, least) for part in earlier[-2:])


def return_collapsed(case: Case) -> Iterator[Finding]:
    """Only once it has stopped, since a dip often heals."""
    history = case.evidence.this_task
    if not (case.is_over and case.learns_from_return) or len(history) < 2 * _FEWEST_PERIODS:
        return
    first, (*earlier, last) = history.opening(), history.parts(10)
    better = [part for part in earlier if has_risen(first, part, 2 * first.return_std)]
    best = max(better, key=lambda part: part.score, default=None)
    if best and has_risen(history.recent, best) and has_risen(last, best, 0.6 * (best.score - first.score)):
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
    if (
        not case.has_waited(0.5)
        or len(history) < _FEWEST_PERIODS
        or not history.has_stalled(steps)
        or _is_rising(history)
    ):
        return
    first, recent = history.opening(), history.between(1 - _STALLED_SHARE, 1)
    if case.began_trained or has_risen(first, recent):
        advice = (
            "If that is good enough, you can stop: --until-plateau does so by itself. If not, more steps will not "
            f"help. Give the agent what it needs to see, or try a larger {case.key('network.hidden')}."
        )
    else:
        advice = (
            "It has gained nothing since it began. Check that you can win from its observations alone, start with an "
            f"easier task, and check {case.key('learner.learning_rate')}."
        )
    yield case.finding(
        "plateau",
        f"The {_measure(case)} has not risen in the last {steps:,} steps. It is {recent.score:.4g}.",
        advice,
        score=recent.score,
        first_score=first.score,
        stalled_steps=steps,
    )


def still_improving(case: Case) -> Iterator[Finding]:
    history = case.evidence.this_task
    if not case.is_over or len(history) < _FEWEST_PERIODS or not _is_rising(history):
        return
    before, recent = history.between(0.6, 0.8), history.recent
    more = f"Raise {case.key('steps')}, and go on" if case.progress >= 1 else "Go on"
    yield case.finding(
        "still-improving",
        f"The {_measure(case)} was still rising, from {before.score:.4g} to {recent.score:.4g} in the last fifth of "
        "the run.",
        f"{more} with --resume.",
        earlier_score=before.score,
        score=recent.score,
    )
