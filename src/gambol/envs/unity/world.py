"""Any number of Unity players as one world, so that all their agents are acted for in one batch."""

import atexit
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from queue import Empty, SimpleQueue

import numpy as np

from gambol.core.errors import InputError, WorldError
from gambol.core.samplers import Sampler
from gambol.core.specs import BehaviorSpec
from gambol.core.steps import Actions, ActionSplitter, Rows, Steps, Tick
from gambol.core.world import News
from gambol.envs.game_links import close_together, spend_restart
from gambol.envs.unity.channel_router import ChannelRouter
from gambol.envs.unity.channels import SideChannel
from gambol.envs.unity.conversation import Incompatible
from gambol.envs.unity.link import Link, PlayerLost, Reconnected
from gambol.envs.unity.listeners import Call
from gambol.envs.unity.settings import UnitySettings
from gambol.envs.workers.restarts import RestartBudget
from gambol.protocols.unity.messages import Malformed, Misconfigured
from gambol.protocols.unity.side_channels import engine_frames, parameter_frames

log = logging.getLogger(__name__)

_CHECK_INTERVAL = 0.1


class UnityWorld:
    """Listens from the start, and launches builds at the first reset.

    `while_waiting` is called ten times a second while no player answers, and may raise to give up.
    """

    def __init__(
        self,
        settings: UnitySettings,
        channels: Sequence[SideChannel] = (),
        while_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        if settings.executable is None and settings.players > 1:
            raise InputError("The Editor is one player. Give a build with --env, or use --num-envs 1.")
        if settings.port + settings.players > 65_536:
            raise InputError(f"{settings.players} players from port {settings.port} pass 65535. Lower --base-port.")
        self.specs: dict[str, BehaviorSpec] = {}
        self._settings = settings
        self._while_waiting = while_waiting
        self._channel_router = ChannelRouter(channels)
        self._budget = RestartBudget(settings.max_restarts, settings.restart_burst, settings.restart_period)
        self._inbox: SimpleQueue[tuple[Link, Call]] = SimpleQueue()
        self._parameters = b""
        self._package = "unknown"
        self._seed = 0
        self._started = False
        self._intermission = False
        self._checked_at = 0.0
        self._reported: list[Link] = []
        self._arrived: dict[Link, list[tuple[str, Steps]]] = {}
        self._open: defaultdict[Link, defaultdict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        self._lost: defaultdict[str, list[int]] = defaultdict(list)
        self._links: list[Link] = []
        atexit.register(self.close)  # For scripts that end, or fail, without closing their environment.
        try:
            for worker in range(settings.players):
                self._links.append(Link(worker, settings, lambda link, call: self._inbox.put((link, call))))
        except BaseException:
            self.close()
            raise

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._parameters = parameter_frames(parameters.items())
        for link in self._links:
            if link.conversation:  # The others get them on connecting.
                link.outbox += self._parameters

    def news(self) -> News:
        intermission, self._intermission = self._intermission, False
        return News(self._channel_router.take_statistics(), intermission)

    def unity_package(self) -> str:
        return self._package

    def reset(self, seed: int) -> Tick:
        """A player takes its seed when it connects. Unity has no way to give it another."""
        self._seed = seed
        self._queue_outgoing()
        self._open.clear()
        self._arrived.clear()
        for link in self._links:
            link.must_reset = True
            if not self._started:
                link.start()
            elif link.held:
                link.answer(None)
        self._started = True
        return self._gather()

    def step(self, actions: Mapping[str, Actions]) -> Tick:
        self._queue_outgoing()
        splitter = ActionSplitter(actions)
        for link in self._reported:
            assert link.conversation is not None
            link.answer({key: splitter.take(name, count) for name, key, count in link.conversation.asking})
        return self._gather()

    def _queue_outgoing(self) -> None:
        if not self._links:
            raise InputError("This Unity environment has been closed. Make a new one.")
        if outgoing := self._channel_router.take_outgoing():
            for link in self._links:
                link.outbox += outgoing

    def _opening(self) -> bytes:
        keys = ("width", "height", "quality_level", "time_scale", "target_frame_rate", "capture_frame_rate")
        engine = engine_frames(**{key: getattr(self._settings, key) for key in keys})
        return engine + self._parameters + self._channel_router.greetings()

    def _gather(self) -> Tick:
        """Wait for every player or, in first-ready mode, take those that are there once any is."""
        needed = len(self._links) if self._settings.stepping == "lock_step" else 1
        while not self._inbox.empty() or not (len(self._arrived) >= needed or self._is_between_sessions()):
            try:
                self._receive(*self._inbox.get(timeout=_CHECK_INTERVAL))
            except Empty:
                self._while_waiting()
            if self._inbox.empty() and time.monotonic() - self._checked_at >= _CHECK_INTERVAL:
                self._check_players()
        self._reported = [link for link in self._links if link in self._arrived]
        parts: defaultdict[str, list[Steps]] = defaultdict(list)
        for link in self._reported:
            for name, steps in self._arrived.pop(link):
                parts[name].append(steps)
        tick = {name: Steps.join(each) for name, each in parts.items()}
        while self._lost:
            name, ids = self._lost.popitem()
            no_rows = Rows.empty(self.specs[name])
            steps = tick.get(name, Steps(no_rows, no_rows))
            tick[name] = steps._replace(lost=np.array(sorted(ids), np.int64))
        return tick

    def _is_between_sessions(self) -> bool:
        """Whether the Editor has just disconnected, so the training loop should get a chance to save."""
        return self._intermission and bool(self._lost)

    def _check_players(self) -> None:
        self._checked_at = time.monotonic()
        for link in self._links:
            try:
                link.check()
            except PlayerLost as failure:
                self._replace(link, failure)

    def _receive(self, link: Link, call: Call) -> None:
        try:
            message = link.receive(call, self._seed, self._opening)
            if message is None:
                return
            assert link.conversation is not None
            self._package = link.conversation.package
            self._channel_router.deliver(message.output.step.side_channel, link.worker)
            found = link.conversation.read(message)
        except PlayerLost as failure:
            self._replace(link, failure)
            if isinstance(failure, Reconnected):
                self._receive(link, call)
            return
        except Incompatible as error:
            raise WorldError(link.describe(str(error))) from None
        except Misconfigured as error:
            raise InputError(f"{error}.") from None
        except Malformed as error:
            advice = "Check the sensor or channel, and that nothing but the game uses this port."
            raise WorldError(link.describe(f"sent a malformed message: {error}. {advice}")) from None
        if link.must_reset:  # It was in mid-step when the reset came.
            link.answer(None)
            return
        for decoder, steps in found:
            spec = self.specs.setdefault(decoder.name, decoder.spec)
            if spec is not decoder.spec and not spec.fits(decoder.spec):
                raise WorldError(
                    f"Behavior {decoder.name!r} had {self.specs[decoder.name]}, but {link.name} now sends "
                    f"{decoder.spec} for {decoder.key!r}. Agents that differ need different behavior names."
                )
            agents = self._open[link][decoder.name]
            agents.difference_update(steps.ended.ids.tolist())
            agents.update(steps.deciding.ids.tolist())
        self._arrived[link] = [(decoder.name, steps) for decoder, steps in found]

    def _replace(self, link: Link, failure: PlayerLost) -> None:
        """Only this player's open episodes are lost. The others wait, or carry on."""
        link.abandon()
        for name, steps in self._arrived.pop(link, []):  # Never reported, so those episodes are still open.
            self._lost[name] += steps.ended.ids.tolist()
        for name, agents in self._open.pop(link, {}).items():
            self._lost[name] += agents
        if link.is_editor:
            hint = "" if isinstance(failure, Reconnected) else " Press Play to go on."
            log.warning(f"{failure}{hint}")
            self._intermission = True
        else:
            spend_restart(self._budget, link.worker, link.name, failure)
        link.start()

    def close(self) -> None:
        atexit.unregister(self.close)
        links, self._links = self._links, []
        close_together(links)
