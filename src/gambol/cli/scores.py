"""Printing what `gambol eval` found."""

import math

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gambol.cli.printing import print_data
from gambol.core.types import State
from gambol.evaluation.matches import Match, Record
from gambol.evaluation.sampling import advice
from gambol.evaluation.scores import Evaluation
from gambol.evaluation.setup import EvaluationSetup
from gambol.evaluation.tournament import Tournament


def print_scores(
    results: dict[str, Evaluation],
    sampled: dict[str, Evaluation],
    setup: EvaluationSetup,
    contest: tuple[str, Match] | None,
    *,
    as_json: bool,
) -> None:
    """`sampled` has those that do far better so. `contest` is the opponent's name and the match, if there was one."""
    if as_json:
        data: State = {"checkpoint": setup.step, "behaviors": {name: each.to_data() for name, each in results.items()}}
        for name in results.keys() & sampled.keys():
            data["behaviors"][name]["sampled"] = sampled[name].to_data()
        if contest:
            opponent, match = contest
            seats = {str(team): record.to_data() for team, record in match.seats.items()}
            data["match"] = {"against": opponent, **match.record.to_data(), "seats": seats}
        print_data(data, as_json=True)
        return
    if setup.random:
        who = "acting at random"
    elif setup.step is None:
        who = "as exported" if setup.policies else "as scripted"
    else:
        who = f"at step {setup.step:,}"
    for name, result in results.items():
        group = "" if result.mean_group_return is None else f", group return {result.mean_group_return:.2f}"
        success = "" if result.success_rate is None else f", success {result.success_rate:.0%}"
        print(
            f"{name} {who}: mean return {result.mean_return:.2f}, std {result.std_return:.2f}{group}, "
            f"length {result.mean_length:.1f}{success}, over {result.episodes} episodes."
        )
        if name in sampled:
            print(advice(name, result, sampled[name]))
    if contest:
        opponent, match = contest
        print(f"Against {opponent}: {_told(match.record)}")
        for team, record in match.seats.items():
            print(f"  As team {team}: {_told(record)}")


def _told(record: Record) -> str:
    wins, draws, losses = record
    return f"won {wins} ({wins / record.games:.0%}), drew {draws} and lost {losses} of {record.games} games."


def _shaded(score: float) -> Text:
    if math.isnan(score):
        return Text("-")
    pale = round(255 - 280 * abs(score - 0.5))
    colour = f"rgb({pale},{pale},255)" if score >= 0.5 else f"rgb(255,{pale},{pale})"
    return Text(f"{score:.0%}", f"black on {colour}")


def print_league(league: Tournament, *, as_json: bool) -> None:
    if as_json:
        print_data({"league": league.to_data()}, as_json=True)
        return
    numbers = [str(number + 1) for number in range(len(league.steps))]
    table = Table("", "Step", "Elo", *numbers, box=box.SIMPLE_HEAD, padding=0)
    for column in table.columns:
        column.justify = "right"
    for number, (step, rating, scores) in enumerate(zip(league.steps, league.ratings, league.scores, strict=True), 1):
        table.add_row(f"{number}", f" {step:,}", f" {rating:+.0f} ", *map(_shaded, scores))
    Console(highlight=False).print(table)
    print(f"Each row's score against each column, over {league.games} games. A draw counts as a half.")
