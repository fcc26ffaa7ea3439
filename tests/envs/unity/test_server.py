"""The server by itself, on each of its listeners."""

import socket
import threading
from queue import SimpleQueue

import grpc
import pytest
from grpc._cython import cygrpc

from gambol.envs.unity import listeners, server
from gambol.envs.unity.server import PortError, Server, listening_hosts
from gambol.protocols.unity.messages import GOODBYE

from support.players import Player, free_port


@pytest.fixture(params=[listeners.QueueListener, listeners.HandlerListener])
def listener(request, monkeypatch):
    monkeypatch.setattr(server, "make_listener", request.param)
    monkeypatch.setattr(listeners, "_OPTIONS", (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 1000)))


@pytest.fixture
def served(listener):
    """The server, its calls and a player. Closing must free the port and end the threads."""
    before = set(threading.enumerate())
    port, calls = free_port(), SimpleQueue()
    opened = Server(port, None, calls.put)
    threads = set(threading.enumerate()) - before
    yield opened, calls, Player(port)
    opened.close()
    assert listening_hosts(port)
    for thread in threads:
        thread.join(10)
        assert not thread.is_alive()


def test_only_the_first_answer_counts_and_a_dismissal_answers_every_call(served):
    opened, calls, player = served
    first = player.call.future(b"")
    call = calls.get(timeout=10)
    call.answer(b"one")
    call.answer(b"two")
    assert (call.data, first.result(10)) == (b"", b"one")
    second = player.call.future(b"held")
    held = calls.get(timeout=10)
    opened.dismiss()
    held.answer(b"too late")
    assert (held.data, second.result(10), player.call(b"later", timeout=10)) == (b"held", GOODBYE, GOODBYE)
    assert calls.empty()


def test_refused_and_abandoned_calls_leave_the_server_working(served):
    _, calls, player = served
    unknown = player.channel.unary_unary("/other.Service/Exchange").future(b"")
    assert unknown.exception(10).code() == grpc.StatusCode.UNIMPLEMENTED
    assert player.call.future(bytes(1001)).exception(10).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    abandoned = player.call.future(b"abandoned")
    stale = calls.get(timeout=10)
    abandoned.cancel()
    reply = player.call.future(b"next")
    call = calls.get(timeout=10)
    stale.answer(b"for nobody")
    call.answer(call.data)
    assert reply.result(10) == b"next"


def test_a_port_taken_after_the_trial_bind_is_named(listener, monkeypatch):
    monkeypatch.setattr(server, "listening_hosts", lambda *_: ["127.0.0.1"])
    with socket.create_server(("127.0.0.1", port := free_port())), pytest.raises(PortError, match="taken just now"):
        Server(port, None, print)


def test_the_public_server_stands_in_only_if_the_binding_has_changed(monkeypatch):
    assert isinstance(listeners.make_listener(print), listeners.QueueListener)
    monkeypatch.delattr(cygrpc, "SendMessageOperation")
    assert isinstance(listeners.make_listener(print), listeners.HandlerListener)
