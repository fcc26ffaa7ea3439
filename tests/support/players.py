"""Scripted Unity players: in a thread, standing for the Editor, or as a program, standing for a build."""

import argparse
import contextlib
import itertools
import os
import shlex
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from support import proto

# Each test process has ports of its own. Those of two Wines have the same id, so that lane numbers them.
_CANDIDATES = itertools.count(12_000 + int(os.environ.get("TEST_PORT_BLOCK", os.getpid())) % 40 * 500)


def free_port(count=1):
    """The first of `count` free ports in a row, below the range that the system hands out."""
    while True:
        ports = list(itertools.islice(_CANDIDATES, count))
        with contextlib.suppress(OSError):
            for port in ports:
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            return ports[0]


class Dismissed(Exception):
    pass


class Player:
    def __init__(self, port, host="localhost", *, heeds_proxy=False):
        options = [
            ("grpc.enable_http_proxy", int(heeds_proxy)),
            ("grpc.initial_reconnect_backoff_ms", 50),
            ("grpc.max_reconnect_backoff_ms", 100),
        ]
        self.channel = grpc.insecure_channel(f"{host}:{port}", [*options, ("grpc.use_local_subchannel_pool", 1)])
        grpc.channel_ready_future(self.channel).result(60)
        self.call = self.channel.unary_unary("/communicator_objects.UnityToExternalProto/Exchange")

    def send(self, data):
        try:
            reply = proto.Reply(self.call(data, timeout=120))
        except grpc.RpcError as error:
            raise Dismissed from error
        if reply.status != 200:
            raise Dismissed
        return reply

    def connect(self, **versions):
        self.welcome = self.send(proto.hello(**versions)).welcome
        self.opening = self.send(proto.READY)
        return self

    def leave(self):
        with contextlib.suppress(Dismissed):
            self.send(proto.GOODBYE)

    def play(
        self,
        ticks=None,
        key="Count?team=0",
        agents=2,
        length=5,
        side=b"",
        each_tick=lambda tick, reply: None,
        actions=(1, [2]),
    ):
        """Agents observe their episode's age and earn 1 a step. Even ones terminate, and odd ones are cut short."""
        age = 0
        for tick in itertools.count() if ticks is None else range(ticks):
            ended = [proto.record(a, proto.sensor([age]), reward=1, done=True, cut=a % 2 == 1) for a in range(agents)]
            records = ended if age == length else []
            age %= length
            records += [proto.record(a, proto.sensor([age]), reward=age > 0) for a in range(agents)]
            reply = self.send(proto.step({key: records}, [proto.brain(key, *actions)] * (tick == 0), side))
            assert reply.resets or len(reply.actions[key]) == agents
            age = 0 if reply.resets else age + 1
            each_tick(tick, reply)


@contextlib.contextmanager
def editor(script, port=None):
    """Runs `script(port)` beside the block, and passes on its failure."""
    port = port or free_port()

    def run():
        with contextlib.suppress(Dismissed):
            script(port)

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(run)
        yield port
        future.result(60)


def make_build(path="Game"):
    """A program that runs `main` below."""
    file = Path(path + {"linux": ".x86_64", "win32": ".cmd"}.get(sys.platform, ""))
    file.parent.mkdir(parents=True, exist_ok=True)
    tests = str(Path(__file__).parents[1])
    if sys.platform == "win32":
        file.write_text(f'@set "PYTHONPATH={tests}"\n@"{sys.executable}" -m support.players %*\n')
    else:
        command = shlex.join([sys.executable, "-m", "support.players"])
        file.write_text(f'#!/bin/sh\nPYTHONPATH={shlex.quote(tests)} exec {command} "$@"\n')
    file.chmod(0o755)
    return path


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--mlagents-port", type=int)
    parser.add_argument("-logFile", type=Path)
    parser.add_argument("--fault")
    parser.add_argument("--actions", choices=["hybrid", "continuous", "discrete"], default="hybrid")
    parser.add_argument("--on-port", type=int, help="only this player has the fault, and only once")
    arguments, _ = parser.parse_known_args()
    port, fault = arguments.mlagents_port, arguments.fault
    arguments.logFile.write_text(f"Booting\n\x1b[2J{sys.argv[1:]}\nLast words of {port}\n")
    with Path("pids.txt").open("a") as pids:
        pids.write(f"{os.getpid()}\n")
    if arguments.on_port and (arguments.on_port != port or Path("struck").exists()):
        fault = None

    def strike(tick, reply):
        if fault == "slow":
            time.sleep(0.05)
        if tick == 22 and fault == "rubbish":
            player.send(bytes(range(256)))
        if tick == 22 and fault in ("crash", "hang"):
            Path("struck").touch()
            time.sleep(600) if fault == "hang" else os._exit(9)

    if fault in ("exits", "silent"):
        time.sleep(600) if fault == "silent" else sys.exit(7)
    with contextlib.suppress(Dismissed):
        player = Player(port, heeds_proxy=True).connect(protocol="0.15.0" if fault == "old" else "1.5.0")
        time.sleep(600 * (fault == "idle"))
        actions = (int(arguments.actions != "discrete"), [2] * (arguments.actions != "continuous"))
        player.play(each_tick=strike, actions=actions)


if __name__ == "__main__":
    main()
