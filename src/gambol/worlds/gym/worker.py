"""The program that each worker process runs."""

import multiprocessing
import os
import pickle
import signal
import threading
from multiprocessing.connection import Connection
from typing import Any

import gymnasium

from gambol.core.errors import GambolError, InputError
from gambol.core.spaces import Codec
from gambol.worlds.gym.buffers import Buffers
from gambol.worlds.gym.group import EnvGroup
from gambol.worlds.gym.maker import wrapper_names

WORKER_NAME = "gambol-worker"
UNGUARDED_EXIT = 78


def leave_if_worker() -> None:
    """A worker imports the user's script. If that reaches Gambol again, the script has no `__main__` guard."""
    if multiprocessing.current_process().name.startswith(WORKER_NAME):
        os._exit(UNGUARDED_EXIT)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def work(pipe: Connection, maker: bytes, first: int, count: int, total: int, keys: list[str], memory: Any) -> None:
    """Build environments, report their spaces, and answer commands. Without `memory`, only report."""
    # Signals often go to the whole process group, and the trainer needs us until it has saved.
    for name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    envs: list[Any] = []
    try:
        make = pickle.loads(maker)  # Sent by our own parent process, never read from a file.
        envs.extend(make() for _ in range(count))
        if not isinstance(envs[0], gymnasium.Env):
            raise InputError("Workers take a gymnasium.Env, and not a VectorEnv or PettingZoo's. Set env.workers to 0.")
        codec = Codec(envs[0].observation_space, envs[0].action_space)
        pipe.send((codec.spec, wrapper_names(envs[0])))
        if memory is not None:
            group = EnvGroup(envs, first, codec, keys, Buffers(codec, total, keys, memory))
            while command := pipe.recv():
                method, *arguments = command
                pipe.send(getattr(group, method)(*arguments))
    except GambolError as error:
        pipe.send(error)
    except (EOFError, ConnectionError):
        pass
    finally:
        for env in envs:
            env.close()
