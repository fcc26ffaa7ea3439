"""Rewards that teach something other than what was meant."""

import math
from collections.abc import Iterator

from gambol.diagnosis.episode_log import BONUS
from gambol.diagnosis.finding import Case, Finding
from gambol.diagnosis.history import History, Totals, has_risen

_FEWEST_EPISODES = 10
_SHORTER = 0.75  # Of the first episodes' length.
_MOSTLY = 0.8
_QUICK_DEATH = 40  # Steps.


def _learned_to_die(history: History) -> bool:
    """Episodes got shorter, that is where the return came from, and their ends look like failures."""
    first, recent, whole = history.opening(), history.recent, history.totals
    if min(first.episodes, recent.episodes) < _FEWEST_EPISODES or not has_risen(first, recent):
        return False
    saved = -first.step_reward * (first.mean_length - recent.mean_length)
    if recent.step_reward >= 0 or recent.mean_length > _SHORTER * first.mean_length:
        return False
    if saved < 0.5 * (recent.mean_return - first.mean_return):
        return False
    if recent.per_episode(recent.terminations - recent.paid_ends) < _MOSTLY:
        return False
    if recent.judged:
        return recent.success_rate <= min(first.success_rate + 0.05, 0.3)
    # An end that pays nothing may be the goal, as in a race. But a goal is neither punished nor met by chance.
    last_reward = recent.last_rewards / recent.terminations
    if last_reward < 1.5 * recent.step_reward or whole.paid_ends >= 3:
        return True
    is_earned = last_reward > 0.5 * recent.step_reward and recent.mean_length > _QUICK_DEATH
    return first.per_episode(first.terminations) >= _MOSTLY and not is_earned


def rewarded_for_dying(case: Case) -> Iterator[Finding]:
    history = case.evidence.this_task
    if not (case.has_waited() and case.learns_from_return and _learned_to_die(history)):
        return
    first, recent = history.opening(), history.recent
    last_reward = recent.last_rewards / recent.terminations
    cost = -first.step_reward * first.mean_length
    doubt = "" if recent.judged else " Unless that end is the goal, it is a mistake."
    cure = "" if recent.judged else " If it is the goal, pay something for reaching it, or report success."
    yield case.finding(
        "rewarded-for-dying",
        f"The agent has learned to end its episodes: they fell from {first.mean_length:,.0f} steps to "
        f"{recent.mean_length:,.0f}, since a step costs {-recent.step_reward:.3g} and the end pays {last_reward:.3g}."
        + doubt,
        f"Make failing cost more than living does (over {cost:.3g}), or shrink the penalty for each step.{cure}",
        step_reward=recent.step_reward,
        last_reward=last_reward,
        first_length=first.mean_length,
        recent_length=recent.mean_length,
    )


def _successes(totals: Totals, *, reported: bool) -> tuple[float, float]:
    """The rate and its standard error. Where the task does not say, an end with a bonus counts as one."""
    count, trials = (totals.successes, totals.judged) if reported else (totals.bonus_ends, totals.episodes)
    if trials < _FEWEST_EPISODES:
        return math.nan, math.nan
    likely = (count + 1) / (trials + 2)
    return count / trials, math.sqrt(likely * (1 - likely) / trials)


def reward_without_success(case: Case) -> Iterator[Finding]:
    history = case.evidence.this_task
    first, recent = history.opening(), history.between(0.7, 1)
    if not (case.has_waited() and case.learns_from_return) or _learned_to_die(history):
        return
    reported = bool(recent.judged)
    if not reported and case.evidence.rewards.largest < BONUS * abs(recent.step_reward):
        return  # What looked like a bonus at first was only a good step.
    rate, error = _successes(recent, reported=reported)
    if not (rate < 0.5 and has_risen(first, recent, first.return_std)):
        return
    earlier = [_successes(part, reported=reported) for part in (first, *history.parts(10)[:7])]
    has_fallen = any(old - rate > max(3 * math.hypot(error, other), 0.1) for old, other in earlier)
    has_gained = rate > earlier[0][0] + 0.05
    # Sound shaping raises the return before the first success too, so a flat rate has to last.
    if has_gained or not (has_fallen or (reported and case.has_waited(0.5))):
        return
    before = max((old for old, _ in earlier if not math.isnan(old)), default=rate) if has_fallen else earlier[0][0]
    what = "success rate" if reported else "share of episodes that end with a bonus"
    yield case.finding(
        "reward-without-success",
        f"The return rose from {first.mean_return:.4g} to {recent.mean_return:.4g}, while the {what} went from "
        f"{before:.0%} to {rate:.0%}.",
        "The agent may be farming a shaping reward. Pay for the change in distance rather than for being near, pay "
        "for each thing once, and make success worth more than all the shaping of an episode.",
        first_return=first.mean_return,
        recent_return=recent.mean_return,
        earlier_success=before,
        recent_success=rate,
    )


def success_pays_less(case: Case) -> Iterator[Finding]:
    late = case.evidence.this_task.between(0.5, 1)
    wins, losses = late.successful_episodes, late.episodes - late.successful_episodes
    if not (case.has_waited() and case.learns_from_return) or min(wins, losses) < 2 * _FEWEST_EPISODES:
        return
    won, lost = late.successful_returns / wins, (late.returns - late.successful_returns) / losses
    if lost - won > max(5 * late.return_std * math.sqrt(1 / wins + 1 / losses), 0.5 * late.return_std):
        yield case.finding(
            "success-pays-less",
            f"Episodes that succeed earn {won:.4g}, and those that fail earn {lost:.4g}.",
            "Check the sign of the reward for success. If success ends an episode that pays for each step, make it "
            "worth more than the steps that it gives up.",
            successful_return=won,
            failed_return=lost,
            successes=wins,
            failures=losses,
        )
