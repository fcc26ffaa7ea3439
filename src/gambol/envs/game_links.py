"""What the worlds of Unity and Godot both do with their links, each of which leads to one running game."""

import contextlib
import logging
from collections.abc import Iterable
from typing import Protocol

from gambol.core.errors import WorldError
from gambol.envs.workers.restarts import RestartBudget

log = logging.getLogger(__name__)

SEED_STRIDE = 100_003  # Added to a game's seed at each restart, so that it does not replay its first episodes.


class GameLink(Protocol):
    def dismiss(self) -> None:
        """Tell the game to quit."""

    def close(self) -> None:
        """Wait for it to, and release its port."""


def close_together(links: Iterable[GameLink]) -> None:
    """All are told to quit before any is waited for, so that they quit in parallel."""
    with contextlib.ExitStack() as closing:
        for link in links:
            link.dismiss()
            closing.callback(link.close)


def spend_restart(budget: RestartBudget, number: int, name: str, failure: WorldError) -> None:
    """Say that the game which failed is to be started again, or raise if the budget does not allow that."""
    refusal = budget.spend(number)
    if refusal:
        raise WorldError(f"{failure}\n{name} is not restarted. {refusal}")
    log.warning(f"{failure}\nRestarting it; only its open episodes are lost. Its log is kept as *.failed-*.")
