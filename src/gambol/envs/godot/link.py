"""One game: its port, its process unless it is the editor's, and the state of its protocol."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping

from gambol.core.errors import InputError, WorldError
from gambol.core.samplers import Sampler
from gambol.core.steps import Actions, Tick
from gambol.envs.game_links import SEED_STRIDE
from gambol.envs.godot.connection import Connection
from gambol.envs.godot.game_log import GameLog
from gambol.envs.godot.settings import GodotSettings
from gambol.envs.programs import TIMEOUT, Process
from gambol.protocols.godot.addon import AddonConversation
from gambol.protocols.godot.messages import Conversation, Malformed, framed, from_json, greeting
from gambol.protocols.godot.plug_in import PlugInConversation

log = logging.getLogger(__name__)

_TIME_TO_QUIT, _LOG_INTERVAL = 5.0, 1.0  # Seconds.
_NEEDS = "Check that its first scene has a GambolAgent, or the plug-in's Sync node in Training mode"


class GameLost(WorldError):
    """A game that had been working has crashed, hung or quit, so starting it again may help."""


class Link:
    """The connection to one game.

    Attributes:
        conversation: None until the game has connected.
        tick: its last steps, which it waits to have answered.
    """

    def __init__(self, number: int, settings: GodotSettings, while_waiting: Callable[[], None]) -> None:
        self.number, self._settings, self._while_waiting = number, settings, while_waiting
        self._connection = Connection(settings.port_of(number), self._while_silent)
        self.is_editor = settings.game is None
        self.name = "The game in the Godot editor" if self.is_editor else f"Game {number}"
        self.conversation: Conversation | None = None
        self.tick: Tick | None = None
        self._parameters: Mapping[str, Sampler] = {}
        self._process: Process | None = None
        self._log: GameLog | None = None
        self._log_due = 0.0
        self._starts = self._seed = 0
        self._has_worked = False
        self._deadline = math.inf

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._parameters = parameters
        if isinstance(self.conversation, AddonConversation):
            self.conversation.set_parameters(parameters)

    def reset(self, seed: int) -> None:
        """Start the game, or have it begin afresh."""
        restarts = 0 if self.conversation else self._starts
        self._seed = (seed + self.number + SEED_STRIDE * restarts) % 2**31
        if self.conversation and self.tick is not None:
            self._send(self.conversation.reset(self._seed))
            return
        self.abandon()
        port, game = self._connection.port, self._settings.game
        if game is None:
            log.info(f"Listening on port {port}. Start training by pressing Play in the Godot editor.")
        else:
            file = self._settings.logs / f"Game-{self.number}.log"
            if self._starts:
                with contextlib.suppress(OSError):
                    file.replace(file.with_suffix(f".failed-{self._starts}.log"))
            self._process = Process(game.program, self._settings.command_line(port, self._seed), file)
            self._process.end_with_us()
            self._log = GameLog(file)
        self._starts += 1

    def answer(self, actions: Mapping[str, Actions]) -> None:
        assert self.conversation
        self._has_worked = True
        self._send(self.conversation.answer(actions))

    def _send(self, message: bytes) -> None:
        self.tick = None
        self._expect_message()
        with contextlib.suppress(ConnectionError, GameLost):  # Receiving will find that too.
            self._connection.send(framed(message))

    def receive(self) -> Tick:
        with self._explaining():
            conversation = self.conversation or self._meet()
            self._expect_message()
            while isinstance(reply := conversation.read(self._connection.receive()), bytes):
                self._send(reply)
        self.tick = reply
        if time.monotonic() > self._log_due:
            self._look_for_mistakes()
        return reply

    def _look_for_mistakes(self) -> None:
        """The other games are the same, so only the first speaks."""
        self._log_due = time.monotonic() + _LOG_INTERVAL
        if self._log and self._log.find_first_error() and not self.number:
            log.warning(
                f"A script in the game has failed: {self._log.first_error}. Any others are in {self._log.file}."
            )
        if isinstance(self.conversation, AddonConversation) and not self.number:
            for name in self.conversation.take_unread_parameters():
                log.warning(f"The game has not asked for the parameter {name!r}. Check its name in get_parameter().")

    def ask_person(self) -> dict[int, Actions]:
        """What each deciding agent's `get_human_action` gives, by id."""
        if not isinstance(self.conversation, AddonConversation):
            raise InputError("The plug-in has no scripted player that a trainer can ask. Use random, or a run.")
        tick = self.tick
        with self._explaining():
            self._send(self.conversation.question)
            actions = self.conversation.read_persons_actions(self._connection.receive())
        self.tick = tick
        return actions

    def _meet(self) -> Conversation:
        settings = self._settings
        self._deadline = time.monotonic() + (settings.timeout or (math.inf if self.is_editor else TIMEOUT))
        self._connection.accept()
        self._expect_message()
        self._connection.send(greeting(settings.for_addon(self._seed)))
        info = from_json(self._connection.receive())
        conversation: Conversation
        if info.get("type") == "gambol":
            conversation, kind = AddonConversation(info, self.number), "Gambol's add-on"
            self._warn_of_unused(
                kind, {"godot.time_limit": settings.godot.time_limit, "env.info_keys": settings.info_keys}
            )
        else:
            conversation = PlugInConversation(info, self.number, settings.godot.time_limit, settings.info_keys)
            kind = "the Godot RL Agents plug-in"
            self._review_plug_in()
        log.info(f"{self.name} connected, with {kind}.")
        self.conversation = conversation
        self.set_parameters(self._parameters)
        self._send(conversation.reset(self._seed))
        return conversation

    def _review_plug_in(self) -> None:
        if self._parameters:
            raise InputError(
                f"The config has environment parameters ({', '.join(self._parameters)}), which the Godot RL Agents "
                "plug-in cannot take. Remove them, or use Gambol's add-on."
            )
        if self.is_editor:
            stated = {f"godot.{key}": getattr(self._settings.godot, key) for key in ("speed_up", "action_repeat")}
            self._warn_of_unused("the plug-in in the editor, which goes by its Sync node", stated)

    def _warn_of_unused(self, kind: str, settings: Mapping[str, object]) -> None:
        unused = [key for key, value in settings.items() if value]
        if unused and not self.number and self._starts == 1:
            log.warning(f"These settings do not apply to {kind}: {', '.join(unused)}.")

    def _expect_message(self) -> None:
        self._deadline = time.monotonic() + (self._settings.timeout or TIMEOUT)

    def _while_silent(self) -> None:
        self._while_waiting()
        self._look_for_mistakes()
        if self._process and self._process.exit_code is not None and not self._connection.is_connected:
            cure = "If it cannot open a window, add --no-graphics."
            raise self._failure(f"exited before it connected. {cure}")
        if time.monotonic() < self._deadline:
            return
        seconds = self._settings.timeout or TIMEOUT
        if not self._connection.is_connected:
            cure = (
                "Press Play after starting the trainer"
                if self.is_editor
                else "If it is slow to load, raise --timeout-wait"
            )
            raise WorldError(self.describe(f"did not connect within {seconds:g} s. {_NEEDS}. {cure}."))
        if not self.is_editor:
            cure = (
                "If it is only slow"
                if self._has_worked
                else "Check that an agent asks for decisions. If it is only slow"
            )
            raise self._failure(f"hung: it sent no message in {seconds:g} s. {cure}, raise --timeout-wait.")
        self._deadline = math.inf
        log.warning(f"{self.name} has sent nothing for {seconds:g} s. It may be paused in the debugger; waiting on.")

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ConnectionError:
            if self._process:
                self._process.stop(1.0)
            raise self._failure("has stopped." if self.is_editor else "crashed or quit.") from None
        except Malformed as error:
            raise WorldError(self.describe(f"sent a malformed message: {error}.")) from None

    def _failure(self, what: str) -> WorldError:
        return (GameLost if self._has_worked or self.is_editor else WorldError)(self.describe(what))

    def describe(self, what: str) -> str:
        if self._log:
            self._log.find_first_error()
            if self._log.first_error:
                what += f" Its first script error was: {self._log.first_error}."
        report = self._process.report() if self._process else ""
        return f"{self.name} {what} {report}".strip()

    def dismiss(self) -> None:
        self._look_for_mistakes()
        self._connection.hang_up(framed(self.conversation.farewell) if self.conversation else b"")

    def abandon(self, patience: float = 0) -> None:
        """Stop the game, but keep the port for the next."""
        process, self._process, self.conversation, self.tick = self._process, None, None, None
        self._connection.hang_up()
        if process:
            process.stop(patience)

    def close(self) -> None:
        with contextlib.closing(self._connection):
            self.abandon(_TIME_TO_QUIT if self.tick is not None else 0)
