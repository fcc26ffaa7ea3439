"""A game that speaks the Godot RL Agents protocol, and can be told to go wrong. It needs only the standard library.

Two agents are paid for matching a number. `--fault=KIND` strikes at step 40, once in each folder if `--once` is given.
"""

import json
import os
import random
import socket
import sys
import time
from pathlib import Path

AGENTS, LENGTH, FAULT_AT = 2, 5, 40
ENV_INFO = {
    "type": "env_info",
    "n_agents": AGENTS,
    "observation_space": {"obs": {"size": [2], "space": "box"}},
    "action_space": {"say": {"size": 1, "action_type": "continuous"}},
}


def play(port, fault="", steps=None):
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as stream:

        def receive():
            return json.loads(stream.read(int.from_bytes(stream.read(4), "little")) or '{"type": "close"}')

        def send(message):
            data = json.dumps(message).encode()
            link.sendall(len(data).to_bytes(4, "little") + data)

        receive(), receive()
        send(ENV_INFO)
        step, targets = 0, [0.0] * AGENTS
        while (message := receive())["type"] != "close" and step != steps:
            step += 1
            if step == FAULT_AT and fault:
                strike(fault, link)
            said = [action["say"][0] for action in message.get("action", [])]
            rewards = [-abs(each - target) for each, target in zip(said, targets, strict=False)]
            targets = [random.uniform(-1, 1) for _ in targets]
            kind = "step" if said else "reset"
            seen = [{"obs": [target, step % LENGTH]} for target in targets]
            send({"type": kind, "obs": seen, "reward": rewards, "done": [step % LENGTH == 0] * AGENTS})


def strike(fault, link):
    Path("struck").touch()
    if fault == "crash":
        print("The last words.", flush=True)
        os._exit(3)
    link.sendall({"rubbish": b"\x05\x00\x00\x00hello", "oversized": b"\xff\xff\xff\x7f{", "hang": b""}[fault])
    time.sleep(600)


def main():
    options = dict(each.lstrip("-").partition("=")[::2] for each in sys.argv[1:])
    with Path("started.jsonl").open("a") as file:
        print(json.dumps({"pid": os.getpid(), "arguments": sys.argv[1:]}), file=file)
    fault = "" if "once" in options and Path("struck").exists() else options.get("fault", "")
    if fault == "absent":
        time.sleep(600)
    if fault != "quit":
        play(int(options["port"]), fault)


if __name__ == "__main__":
    main()
