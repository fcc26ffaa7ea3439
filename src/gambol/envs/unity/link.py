"""The connection to one player: its port, its process if it is a build, and the state of the protocol."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from gambol.core.errors import WorldError
from gambol.core.steps import Actions
from gambol.envs.game_links import SEED_STRIDE
from gambol.envs.programs import TIMEOUT, Process
from gambol.envs.unity.build import build_arguments, start_build
from gambol.envs.unity.conversation import Conversation, is_handshake
from gambol.envs.unity.listeners import Call
from gambol.envs.unity.server import Server
from gambol.envs.unity.settings import UnitySettings
from gambol.protocols.unity.messages import CONTINUE, GOODBYE, Message, parse

log = logging.getLogger(__name__)

_TIME_TO_QUIT = 10.0


class PlayerLost(WorldError):
    """A player that had been working has crashed, hung or quit, so restarting it may help."""


class Link:
    """The connection to one player.

    Attributes:
        held: the player's call that is waiting for our actions.
        outbox: side-channel data to send with the next answer.
        must_reset: the player has yet to be told to reset.
        connections: how many handshakes there have been on this port.
    """

    def __init__(self, worker: int, settings: UnitySettings, on_call: Callable[["Link", Call], None]) -> None:
        self.worker = worker
        self._settings = settings
        self.port = settings.port + worker
        self.is_editor = settings.executable is None
        self.name = "The Unity Editor" if self.is_editor else f"Player {worker} (port {self.port})"
        self.conversation: Conversation | None = None
        self.held: Call | None = None
        self.outbox = b""
        self.must_reset = False
        self.connections = 0
        self._has_worked = False
        self._process: Process | None = None
        self._deadline = math.inf
        self._server = Server(self.port, settings.address, lambda call: on_call(self, call))

    def start(self) -> None:
        """Launch the build, or begin to wait for the Editor."""
        settings = self._settings
        self.conversation = None
        if settings.executable is None:
            log.info(f"Listening on port {self.port}. Start training by pressing the Play button in the Unity Editor.")
            self._deadline = time.monotonic() + (settings.timeout or math.inf)
            return
        number = settings.first_worker + self.worker
        label = f"Player-{number}"
        headless = settings.no_graphics or (settings.no_graphics_monitor and number != 0)
        log_file = settings.logs / f"{label}.log"
        console = settings.logs / f"{label}.console.txt"
        arguments = build_arguments(self.port, log_file, graphics=not headless, extra=settings.args)
        if self.connections:
            for old in (log_file, console):
                with contextlib.suppress(OSError):  # It holds the stack trace of the player that failed.
                    old.replace(old.with_name(old.name.replace(label, f"{label}.failed-{self.connections}")))
        self._process = start_build(settings.executable, arguments, console)
        self._expect_call()

    def _expect_call(self) -> None:
        self._deadline = time.monotonic() + (self._settings.timeout or TIMEOUT)

    def receive(self, call: Call, seed: int, opening: Callable[[], bytes]) -> Any:
        """Deal with a call. If it carries a step, hold it and return its message."""
        message = parse(Message, call.data)
        if message.header.status != CONTINUE:
            call.answer(GOODBYE)
            if self.conversation:
                how = "left Play mode" if self.is_editor else "quit by itself"
                raise self._departure(how, patience=2.0)
        elif is_handshake(message) and self.conversation is None:
            self.conversation = Conversation(message, self.worker, self._settings.float_order)
            log.info(f"{self.name} connected, with package {self.conversation.package}.")
            own_seed = seed + self.worker + SEED_STRIDE * self.connections
            call.answer(Conversation.welcome(own_seed, self._settings.num_areas))
            self.connections += 1
            self.must_reset = True
            self._expect_call()
        elif is_handshake(message) and self.is_editor:
            raise Reconnected(f"{self.name} connected afresh.")
        elif is_handshake(message) or self.conversation is None or self.held:
            call.answer(GOODBYE)  # A second player on this port, or a late call from one that was replaced.
        else:
            self.held = call
            self._deadline = math.inf
            if message.output.HasField("step"):
                return message
            self.outbox = opening() + self.outbox
            self.answer(None if self.must_reset else {})
        return None

    def answer(self, actions: Mapping[str, Actions] | None) -> None:
        """Release the held call, with actions by key or, given None, an order to reset."""
        assert self.conversation is not None and self.held is not None
        self.held.answer(self.conversation.reply(actions, self.outbox))
        self._has_worked |= self.conversation.has_decided
        self.held = None
        self.outbox = b""
        if actions is None:
            self.must_reset = False
        self._expect_call()

    def check(self) -> None:
        """Raise if the player that we are waiting for has died or is overdue."""
        seconds = self._settings.timeout or TIMEOUT
        exited = self._process is not None and self._process.exit_code is not None
        if self.held or not (exited or time.monotonic() > self._deadline):
            return
        if self.conversation is None:
            if self.is_editor:
                what = "did not come back" if self.connections else "never connected"
                raise WorldError(
                    f"{self.name} {what} within {seconds:g} s. "
                    f"Press Play after starting the trainer, and check that Unity's ML-Agents port is {self.port}. "
                    "Without --timeout-wait, Gambol waits as long as it takes."
                )
            why = ": it exited first" if exited else f" within {seconds:g} s"
            raise self._failure(
                f"never connected{why}. Check that the build's first scene has an Agent; on a machine with no display "
                "add --no-graphics; if it is slow to load, raise --timeout-wait."
            )
        if exited:
            raise self._departure("crashed", patience=0)
        advice = "Check that an active agent has Behavior Type Default and a Decision Requester."
        if self.is_editor:
            self._deadline = math.inf
            hint = "" if self.conversation.has_decided else f" {advice}"
            log.warning(f"{self.name} has asked for no decisions in {seconds:g} s. It may be paused; waiting on.{hint}")
        elif not self.conversation.has_decided:
            raise self._failure(f"connected, but asked for no decisions in {seconds:g} s. {advice}")
        else:
            raise self._failure(f"hung: it sent nothing for {seconds:g} s. If it is only slow, raise --timeout-wait.")

    def _departure(self, how: str, patience: float) -> WorldError:
        if self._process:
            self._process.stop(patience)
        return self._failure(f"{how}.")

    def _failure(self, what: str) -> WorldError:
        if self._has_worked or self.is_editor:
            return PlayerLost(self.describe(what))
        return WorldError(self.describe(what))

    def describe(self, what: str) -> str:
        report = self._process.report() if self._process else ""
        return f"{self.name} {what} {report}".strip()

    def abandon(self) -> None:
        """Stop the player, but keep the port open for its replacement."""
        if self.held:
            self.held.answer(GOODBYE)
        self.conversation = self.held = None
        if self._process:
            self._process.stop(0)
            self._process = None

    def dismiss(self) -> None:
        self._server.dismiss()

    def close(self) -> None:
        try:
            if self._process:  # Only one that was told to quit is worth waiting for.
                patience = _TIME_TO_QUIT if self.held else 0.5
                self._process.stop(patience)
        finally:
            self._process = None
            self._server.close()


class Reconnected(PlayerLost):
    """The Editor sent a new handshake without ending its last session."""
