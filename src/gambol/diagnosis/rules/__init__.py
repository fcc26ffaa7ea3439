"""The rules. Each is a function from a case to its findings, and `docs/not-learning.md` has a section for each code."""

from gambol.diagnosis.finding import FEWEST_STEPS, Case, Finding
from gambol.diagnosis.rules import actions, episodes, incentives, observations, progress, rewards

# Causes come before their symptoms.
RULES = (
    observations.shifted_observation,
    rewards.no_reward,
    episodes.episodes_never_end,
    episodes.one_step_episodes,
    observations.constant_observation,
    observations.unscaled_observation,
    actions.action_has_no_effect,
    rewards.huge_reward,
    rewards.short_horizon,
    incentives.rewarded_for_dying,
    incentives.reward_without_success,
    incentives.success_pays_less,
    actions.entropy_collapsed,
    progress.return_collapsed,
    progress.plateau,
    progress.still_improving,
)


def findings_of(case: Case) -> list[Finding]:
    if case.evidence.steps < FEWEST_STEPS:
        return []
    return [finding for rule in RULES for finding in rule(case) if finding.code not in case.setup.ignored]
