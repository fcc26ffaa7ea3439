"""The ceiling for any trainer: a server that learns nothing, and answers each call at once from gRPC's thread.

It serves any scene on the Editor's port, or on the one given: `instant_server.py [PORT]`. It reads only how many
agents ask, and gives random actions, as a new policy does. Masks are not read, since an arena ignores a masked choice.
"""

import functools
import itertools
import sys
import threading
from collections.abc import Iterator

import numpy as np

from gambol.core.specs import ActionSpec
from gambol.core.steps import Actions
from gambol.envs.unity.conversation import Conversation, is_handshake
from gambol.envs.unity.listeners import Call
from gambol.envs.unity.server import Server
from gambol.protocols.unity.messages import CONTINUE, Message
from gambol.protocols.unity.records import read_action_spec, write_actions

VARIANTS = 61  # Answers that are made once, and then take turns.

rng = np.random.default_rng(0)
specs: dict[str, ActionSpec] = {}


def random_answer(asking: tuple[tuple[str, int], ...]) -> bytes:
    message = Message(header={"status": CONTINUE}, input={"step": {}})
    for key, agents in asking:
        spec = specs[key]
        continuous = rng.uniform(-1, 1, (agents, spec.continuous))
        discrete = rng.integers(0, np.array(spec.branches, np.int64), (agents, len(spec.branches)))
        write_actions(message.input.step, key, Actions(continuous, discrete))
    return message.SerializeToString()


@functools.cache
def answers(asking: tuple[tuple[str, int], ...]) -> Iterator[bytes]:
    return itertools.cycle(random_answer(asking) for _ in range(VARIANTS))


def answer(call: Call) -> None:
    message = Message.FromString(call.data)
    if is_handshake(message):
        call.answer(Conversation.welcome(0, 1))
        return
    for brain in message.output.introduction.brains:
        specs[brain.key] = read_action_spec(brain)
    # Records that end an episode need no action, but a player ignores a surplus, and counting them apart takes time.
    asking = tuple((entry.key, len(entry.value.records)) for entry in message.output.step.behaviors)
    call.answer(next(answers(asking)))


if __name__ == "__main__":
    Server(int(sys.argv[1]) if sys.argv[1:] else 5004, None, answer)
    threading.Event().wait()
