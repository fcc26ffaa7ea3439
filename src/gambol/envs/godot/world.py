"""Any number of Godot games as one world, stepping together."""

import atexit
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from gambol.core.errors import WorldError
from gambol.core.samplers import Sampler
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, ActionSplitter, Rows, Steps, Tick
from gambol.core.types import Array
from gambol.core.world import News, Statistic
from gambol.envs.game_links import close_together, spend_restart
from gambol.envs.godot.link import GameLost, Link
from gambol.envs.godot.settings import GodotSettings
from gambol.envs.workers.restarts import RestartBudget
from gambol.protocols.godot.addon import AddonConversation

log = logging.getLogger(__name__)


class GodotWorld:
    """It listens from the start, and launches its games at the first reset.

    `while_waiting` is called ten times a second while a game is silent, and may raise to give up.
    """

    has_expert = True
    keys: Mapping[str, tuple[int, float]] = {}

    def __init__(self, settings: GodotSettings, while_waiting: Callable[[], None] = lambda: None) -> None:
        self.specs: dict[str, BehaviorSpec] = {}
        self._budget = RestartBudget(settings.max_restarts)
        self._seed = 0
        self._intermission = False
        self._statistics: list[Statistic] = []
        self._persons_actions: dict[int, Actions] = {}  # For this tick.
        self._links: list[Link] = []
        atexit.register(self.close)  # For scripts that end, or fail, without closing their environment.
        try:
            for number in settings.numbers:
                self._links.append(Link(number, settings, while_waiting))
        except BaseException:
            self.close()
            raise

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        for link in self._links:
            link.set_parameters(parameters)

    def news(self) -> News:
        news = News(self._statistics, self._intermission)
        self._statistics, self._intermission = [], False
        return news

    def reads_keyboard(self) -> bool:
        return all(isinstance(link.conversation, AddonConversation) for link in self._links)

    def expert(self, ids: Array) -> Actions:
        if not self._persons_actions:
            for link in self._links:
                self._persons_actions |= link.ask_person()
        rows = [self._persons_actions[agent] for agent in ids.tolist()]
        return Actions(*map(np.concatenate, zip(*rows, strict=True)))

    def reset(self, seed: int) -> Tick:
        self._seed = seed
        for link in self._links:
            link.reset(seed)
        return self._gather()

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        splitter = ActionSplitter(actions)
        for link in self._links:
            if link.tick is not None:
                counts = {name: len(steps.deciding) for name, steps in link.tick.items()}
                link.answer({name: splitter.take(name, count) for name, count in counts.items() if count})
        return self._gather()

    def _gather(self) -> Tick:
        self._persons_actions = {}
        parts: defaultdict[str, list[Steps]] = defaultdict(list)
        for link in self._links:
            for name, steps in self._receive(link):
                parts[name].append(steps)
        return {name: Steps.join(each) for name, each in parts.items()}

    def _receive(self, link: Link) -> list[tuple[str, Steps]]:
        """When the editor's game stops, it returns what was lost at once, so that the run can be saved."""
        lost: list[tuple[str, Steps]] = []
        while not (lost and link.is_editor):
            try:
                tick = link.receive()
            except GameLost as failure:
                lost += self._replace(link, failure)
            else:
                self._take_note(link)
                return [*lost, *tick.items()]
        return lost

    def _take_note(self, link: Link) -> None:
        conversation = link.conversation
        assert conversation
        for name, spec in conversation.specs.items():
            known = self.specs.setdefault(name, spec)
            if known is spec:
                continue
            if not known.fits(spec):
                raise WorldError(
                    f"Behavior {name!r} had {known}, but the game now has {spec.beside(known)}. For a game that has "
                    "changed, start a new run with --initialize-from."
                )
            conversation.specs[name] = known
        if isinstance(conversation, AddonConversation) and conversation.statistics:
            self._statistics += conversation.statistics
            conversation.statistics = []

    def _replace(self, link: Link, failure: GameLost) -> list[tuple[str, Steps]]:
        """Only this game's open episodes are lost."""
        lost = link.conversation.open_episodes() if link.conversation else {}
        link.abandon()
        if link.is_editor:
            log.warning(f"{failure} Press Play to go on.")
            self._intermission = True
        else:
            spend_restart(self._budget, link.number, link.name, failure)
        link.reset(self._seed)
        return [
            (name, Steps(Rows.empty(self.specs[name]), Rows.empty(self.specs[name]), ids)) for name, ids in lost.items()
        ]

    def close(self) -> None:
        atexit.unregister(self.close)
        links, self._links = self._links, []
        close_together(links)
