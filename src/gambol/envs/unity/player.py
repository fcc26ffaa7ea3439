"""Playing a world as a Unity player would: as the client of a trainer."""

import contextlib
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import grpc
import numpy as np

from gambol.core.errors import InputError, WorldError
from gambol.core.specs import ActionSpec, BehaviorSpec
from gambol.core.steps import Actions, Tick
from gambol.core.teams import interleave, share_of, teams_in, teams_of
from gambol.core.world import Parameterized, World
from gambol.protocols.unity import messages
from gambol.protocols.unity.messages import Message
from gambol.protocols.unity.records import describe_brain, write_records
from gambol.protocols.unity.side_channels import PARAMETERS, read_frames, read_parameter

log = logging.getLogger(__name__)

_PACKAGE_VERSION = "4.1.0"  # One whose layouts are what they declare.
_OPTIONS = [
    ("grpc.max_send_message_length", messages.MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]


class _Dismissed(Exception):
    """The trainer has ended the session."""


def play_for_trainer(
    open_world: Callable[[int], World], port: int, *, patience: float, rename: str | None = None
) -> int:
    """Play until the trainer leaves, and return the number of decisions made.

    Args:
        open_world: makes the world, given the trainer's `num_areas`.
        patience: seconds to wait for a trainer to listen. Unity itself tries only once.
        rename: the name to send for the world's one behaviour.
    """
    with grpc.insecure_channel(f"localhost:{port}", _OPTIONS) as channel:
        try:
            grpc.channel_ready_future(channel).result(patience)
        except grpc.FutureTimeoutError:
            raise WorldError(
                f"No trainer listened on port {port} within {patience:g} s. Start `gambol train`."
            ) from None
        player = _Player(channel.unary_unary(f"/{messages.SERVICE}/{messages.METHOD}"), rename)
        with contextlib.suppress(_Dismissed), player.saying_goodbye():
            player.play(open_world)
        return player.decisions


class _Player:
    def __init__(self, call: Any, rename: str | None) -> None:
        self._call = call
        self._rename = rename
        self._introduced: set[str] = set()
        self.decisions = 0

    @contextlib.contextmanager
    def saying_goodbye(self) -> Iterator[None]:
        """On Ctrl-C, tell the trainer that the player is quitting, as Unity does on leaving Play mode."""
        try:
            yield
        except KeyboardInterrupt:
            with contextlib.suppress(grpc.RpcError):
                self._call(messages.GOODBYE, timeout=5)
            raise

    def _exchange(self, message: Any) -> Any:
        message.header.status = messages.CONTINUE
        try:
            reply = messages.parse(Message, self._call(message.SerializeToString()))
        except grpc.RpcError:
            raise _Dismissed from None
        if reply.header.status != messages.CONTINUE or reply.input.step.command == messages.QUIT:
            raise _Dismissed
        return reply.input

    def play(self, open_world: Callable[[int], World]) -> None:
        introduction = {
            "name": "AcademySingleton",
            "protocol_version": messages.PROTOCOL_VERSION,
            "package_version": _PACKAGE_VERSION,
            "capabilities": messages.ALL_CAPABILITIES,
        }
        welcome = self._exchange(Message(output={"introduction": introduction})).welcome
        log.info(f"Connected to a trainer of version {welcome.package_version}, with seed {welcome.seed}.")
        seeds = np.random.default_rng(welcome.seed % 2**32)
        with contextlib.closing(open_world(welcome.num_areas)) as world:
            order = self._exchange(Message()).step
            tick = None
            while True:
                _apply_parameters(world, order.side_channel)
                if tick is None or order.command == messages.RESET:
                    tick = world.reset(int(seeds.integers(2**31)))
                else:
                    tick = world.step(self._actions(order, tick, world.specs))
                order = self._exchange(self._report(tick, world.specs)).step

    def _key(self, name: str, team: int) -> str:
        return f"{self._rename or name}?team={team}"

    def _report(self, tick: Tick, specs: Mapping[str, BehaviorSpec]) -> Any:
        message = Message()
        message.output.step.SetInParent()
        for name, steps in tick.items():
            teams = teams_in(steps)
            for team in teams:
                key = self._key(name, team)
                own = steps if len(teams) == 1 else share_of(steps, team)
                if key not in self._introduced:
                    self._introduced.add(key)
                    message.output.introduction.brains.add(**describe_brain(key, specs[name].actions))
                records = message.output.step.behaviors.add(key=key).value.records
                write_records(records, specs[name], own.ended, done=True)
                write_records(records, specs[name], own.deciding, done=False)
        return message

    def _actions(self, order: Any, tick: Tick, specs: Mapping[str, BehaviorSpec]) -> dict[str, Actions]:
        sent = {entry.key: entry.value.actions for entry in order.behaviors}
        actions: dict[str, Actions] = {}
        for name, steps in tick.items():
            teams = teams_of(steps.deciding)
            answers = {}
            for team, count in Counter(teams.tolist()).items():
                messages_for_team = sent.get(self._key(name, team), [])
                answers[team] = _read_actions(messages_for_team, count, name, specs[name].actions)
            if answers:
                actions[name] = interleave(teams, answers)
            self.decisions += len(teams)
        return actions


def _read_actions(sent: Any, count: int, name: str, spec: ActionSpec) -> Actions:
    actions = Actions.zeros(spec, count)
    if given := sent[:count]:  # As in Unity, a key that is left out means zeros.
        if len(given) < count:
            raise WorldError(f"The trainer sent {len(given)} actions for the {count} agents of {name!r}.")
        actions.continuous.reshape(-1)[:] = np.frombuffer(b"".join([action.continuous for action in given]), "<f4")
        if spec.branches:
            actions.discrete[:] = [action.discrete[:] for action in given]
    return actions


def _apply_parameters(world: World, side_channel: bytes) -> None:
    for channel, message in read_frames(side_channel):
        if channel == PARAMETERS and isinstance(world, Parameterized):
            try:
                world.set_parameters(dict([read_parameter(message)]))
            except InputError as error:  # A game, too, carries on past a parameter that it does not read.
                log.warning(str(error))
