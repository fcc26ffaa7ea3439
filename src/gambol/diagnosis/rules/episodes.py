"""Mistakes in how episodes end."""

from collections.abc import Iterator

from gambol.diagnosis.finding import Case, Finding

# Steps of one episode: with no end of any kind yet, the same once the run has stopped, and with no time limit seen.
_LONG, _LONG_IF_STOPPED, _VERY_LONG = 2000, 1000, 5000
_SHORTEST_WHOLE_RUN = 10_000


def episodes_never_end(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    totals, oldest = evidence.history.totals, evidence.oldest
    if totals.ended:
        is_endless = oldest > _VERY_LONG and totals.terminations == totals.episodes
        summary = f"An episode has gone on for {oldest:,} steps, and none has ever met a time limit."
    else:
        is_whole_run = case.is_over and case.progress >= 1 and evidence.steps >= _SHORTEST_WHOLE_RUN
        is_endless = is_whole_run or oldest > (_LONG_IF_STOPPED if case.is_over else _LONG)
        summary = f"No episode has ended, though an agent has played {oldest:,} steps."
    if is_endless and oldest:
        cure = case.by_engine(
            "Return `terminated` when the agent wins or loses, and give the task a time limit, as with the TimeLimit "
            "wrapper.",
            unity="Set Max Step on the Agent, and call EndEpisode() when it wins or loses.",
            godot="Give the agent a time limit, and call end_episode() when it wins or loses (with the plug-in, set "
            "`done` in both cases).",
        )
        if oldest < _LONG_IF_STOPPED:  # A crowd shares the budget.
            cure = f"If episodes are only longer than that, raise `steps`. If not: {cure}"
        yield case.finding(
            "episodes-never-end",
            summary,
            f"{cure} Otherwise an agent that is stuck stays stuck, and there is no return to judge it by.",
            oldest_episode=oldest,
            episodes=totals.ended,
        )


def one_step_episodes(case: Case) -> Iterator[Finding]:
    totals = case.evidence.history.totals
    share = totals.per_episode(totals.single_steps)
    if totals.episodes >= 500 and share >= 0.9:
        cure = case.by_engine(
            "Check the conditions for `terminated` and `truncated`, and that `reset` undoes them.",
            unity="Check the condition for EndEpisode(), that OnEpisodeBegin undoes it, and that Max Step is well "
            "above the Decision Period.",
            godot="Check the condition for ending an episode, and that starting the next one undoes it.",
        )
        yield case.finding(
            "one-step-episodes",
            f"{share:.0%} of {totals.episodes:,.0f} episodes ended on their first step.",
            f"{cure} If the task is a single choice, this is as it should be.",
            share=share,
            episodes=totals.episodes,
        )
