"""The ceiling for any trainer: a server that answers each call at once, from its gRPC handler."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from gambol.core.steps import Actions
from gambol.envs.unity.conversation import Conversation
from gambol.protocols.unity.messages import CONTINUE, METHOD, SERVICE, Message
from gambol.protocols.unity.records import write_actions

agents = int(sys.argv[1])
step = Message(header={"status": CONTINUE})
write_actions(step.input.step, "3DBall?team=0", Actions(np.full((agents, 2), 1e-3), np.zeros((agents, 0), int)))
answers = itertools.chain([Conversation.welcome(0, 1)], itertools.repeat(step.SerializeToString()))
methods = {METHOD: grpc.unary_unary_rpc_method_handler(lambda request, context: next(answers))}
server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(SERVICE, methods)])
server.add_insecure_port("localhost:5004")
server.start()
server.wait_for_termination()
