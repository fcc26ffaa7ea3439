"""Mistakes in what the agent does."""

from collections.abc import Iterator

import numpy as np

from gambol.core.ranges import name_indices
from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.history import gain, has_risen

_ENOUGH_TRIALS, _FEWEST_TRIALS = 30_000, 2500  # While the run goes on, and once it has stopped.
_COLLAPSED = 0.08  # Of `randomness`.


def action_has_no_effect(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    effects, actions, history = evidence.effects, evidence.spec.actions, evidence.this_task
    is_tested = effects.tested >= (_FEWEST_TRIALS if case.is_over else _ENOUGH_TRIALS)
    is_inert = is_tested & effects.look_like_chance(actions)
    if not is_inert.any() or case.setup.lessons_remain:
        return
    opening = history.opening()
    if not effects.proven.any() and has_risen(opening, history.recent, opening.return_std):
        return  # Something matters, in a way that the test cannot see.
    continuous = np.flatnonzero(is_inert[: actions.continuous]).tolist()
    branches = np.flatnonzero(is_inert[actions.continuous :]).tolist()
    kinds = (("continuous action", continuous), ("discrete branch", branches))
    what = " and ".join(name_indices(noun, indices) for noun, indices in kinds if indices)
    trials = int(effects.tested[is_inert].min())
    cure = f"Check that {case.by_engine('`step`', unity='OnActionReceived', godot='set_action()')} uses {what}"
    yield case.finding(
        "action-has-no-effect",
        f"In {trials:,} steps of trying, {what} had no detectable effect on what is seen or earned.",
        f"{cure} (counting from 0), and that the agent observes what it changes. If it matters only at rare moments, "
        "have the agent decide only then.",
        continuous_actions=continuous,
        branches=branches,
        trials=trials,
        largest_score=float(effects.scores(actions)[is_inert].max()),
    )


def entropy_collapsed(case: Case) -> Iterator[Finding]:
    """A policy that has mastered its task stops exploring too, so this needs a sign that it has not."""
    history = case.evidence.this_task
    late, opening, recent = history.between(0.5, 1), history.opening(), history.recent
    if not (case.has_waited() and case.learns_from_return) or late.measured < 3:
        return
    randomness = late.randomness / late.measured
    if randomness > _COLLAPSED or has_risen(history.between(0.5, 0.8), recent, history.worthwhile_gain):
        return
    rise, error = gain(opening, recent)
    has_fallen = any(has_risen(recent, part, part.return_std) for part in (opening, *history.parts(10)))
    if case.began_trained:
        is_poor = rise < -3 * error and has_fallen
    else:
        is_poor = rise <= opening.return_std or (has_fallen and rise < history.worthwhile_gain * 12)
    if (is_poor and not recent.success_rate >= 0.8) or recent.success_rate < 0.5:
        yield case.finding(
            "entropy-collapsed",
            f"The policy has stopped exploring (its randomness is {randomness:.1%} of the full range), at a return of "
            f"{recent.mean_return:.4g}. It began at {opening.mean_return:.4g}.",
            f"Start a new run with a higher {case.key('learner.entropy_weight')}, such as 0.01, or a lower "
            f"{case.key('learner.learning_rate')}, such as 0.0003.",
            randomness=randomness,
            first_return=opening.mean_return,
            recent_return=recent.mean_return,
        )
