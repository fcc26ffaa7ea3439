"""Handing the arithmetic of an update to torch's compiler.

Given the update as it is written, `torch.compile` spends longer on checking each weight than the update takes. So the
update is first recorded as a graph whose inputs are the few flat buffers that the weights lie in.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, fx

from gambol.networks.optimizer import Optimizer

log = logging.getLogger(__name__)

_TRACING = threading.Lock()  # It patches torch for the whole process, and each threaded behaviour has a thread.
_Step: TypeAlias = Callable[..., list[Tensor]]


def _span(tensor: Tensor) -> range:
    return range(tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes, tensor.element_size())


def _lift(graph: fx.GraphModule, flat: Sequence[Tensor], gradient: Tensor) -> tuple[fx.GraphModule, list[Tensor]]:
    """The graph with the tensors that it held as inputs after its own, and those tensors.

    Parts of a `flat` buffer are read from that. Parts of the `gradient` become tensors of their own, which are joined
    when the whole is first needed: writing them into one buffer compiles into something very slow.
    """
    nodes, inputs, parts = graph.graph, dict[Any, tuple[Tensor, fx.Node]](), dict[int, tuple[fx.Node, int]]()
    first = nodes.find_nodes(op="placeholder")[0]
    last, joined = nodes.find_nodes(op="placeholder")[-1], None
    for node in [each for each in nodes.nodes if each.op == "get_attr"]:
        if not (held := getattr(graph, str(node.target))).numel():
            setattr(graph, name := f"empty_{node.name}", held.new_zeros(held.shape))  # Sharing nothing.
            node.target = name
            continue
        whole = next((each for each in (*flat, gradient) if held.data_ptr() in _span(each)), held)
        start, key = _span(whole).index(held.data_ptr()), (whole.data_ptr(), whole.shape)
        if whole is not gradient and key not in inputs:
            with nodes.inserting_after(last):
                last = nodes.placeholder(f"held{len(inputs)}")
            inputs[key] = whole.detach(), last
        with nodes.inserting_before(node):
            if whole is held and whole is not gradient:
                found = inputs[key][1]
            elif whole is not gradient:
                found = nodes.call_method("narrow", (inputs[key][1], 0, start, held.numel()))
                found = nodes.call_method("view", (found, tuple(held.shape)))
            elif held is not gradient:
                parts.setdefault(start, (nodes.call_method("new_zeros", (first, tuple(held.shape))), held.numel()))
                found = parts[start][0]
            else:
                found = joined = joined or _join(nodes, parts, len(gradient))
        node.replace_all_uses_with(found)
        nodes.erase_node(node)
    for node in nodes.nodes:
        node.meta.clear()  # What was recorded no longer describes it.
    nodes.set_codegen(fx.graph.CodeGen())
    return fx.GraphModule(graph, nodes), [each for each, _ in inputs.values()]


def _join(nodes: fx.Graph, parts: dict[int, tuple[fx.Node, int]], total: int) -> fx.Node:
    pieces, end = [], 0
    for start, (part, size) in sorted(parts.items()):
        pieces += [nodes.call_method("new_zeros", (part, start - end))] if start > end else []
        pieces.append(nodes.call_method("flatten", (part,)))
        end = start + size
    return nodes.call_function(torch.cat, ([*pieces, nodes.call_method("new_zeros", (pieces[0], total - end))],))


def _compile(function: _Step, example: list[Tensor], optimizer: Optimizer) -> _Step:
    """Nothing is run, so a failure leaves every weight as it was."""
    from torch import _inductor
    from torch.fx.experimental.proxy_tensor import make_fx

    with torch.inference_mode(False), torch.no_grad():
        example = [each.clone() for each in example]
        graph = make_fx(lambda *tensors: function(*tensors), tracing_mode="fake", _allow_non_fake_inputs=True)(*example)
        graph, held = _lift(graph, optimizer.buffers, optimizer.gradient)
        if not example[0].is_cuda:  # Straight to the compiler behind `torch.compile`, whose checks cost half again.
            compiled: Any = _inductor.compile(graph, [*example, *held], {"cpp_wrapper": True, "size_asserts": False})
            return lambda *tensors: compiled(*tensors, *held)
    for each in held:
        torch._dynamo.mark_static_address(each)
    compiled = torch.compile(graph.forward, fullgraph=True, dynamic=False, mode="reduce-overhead")
    return lambda *tensors: [each.clone() for each in compiled(*tensors, *held)]  # Its next results overwrite these.


class Compiler:
    """For one behaviour. Once it has failed, functions run as they are written."""

    def __init__(self, behavior: str) -> None:
        self._behavior, self.active, self._announced = behavior, True, False

    def step(self, function: _Step, optimizer: Optimizer, *, possible: bool) -> _Step | None:
        """`function` takes a tuple of floats, then tensors, then named options.

        It fills in the optimiser's gradient and moves it. It must change nothing but tensors, and decide nothing by
        their values. `possible` says that it needs no autograd.
        """
        if not possible:
            if self.active:
                log.warning(
                    f"{self._behavior} is not compiled, since only plain hidden layers can be. It runs as usual."
                )
            self.active = False
            return None
        steps: dict[tuple[Any, ...], _Step] = {}

        def call(scalars: tuple[float, ...], *tensors: Tensor, **options: Any) -> list[Tensor]:
            if self.active:
                inputs = [tensors[0].new_tensor(scalars), *tensors]
                try:
                    if (key := (tensors[0].shape, *options.values())) in steps:
                        return steps[key](*inputs)
                    self._announce()
                    with _TRACING, warnings.catch_warnings(action="ignore"):
                        steps[key] = _compile(
                            lambda first, *rest: function(first.unbind(), *rest, **options), inputs, optimizer
                        )
                        return steps[key](*inputs)
                except Exception as error:  # It raises many kinds.
                    self._give_up(error)
            return function(scalars, *tensors, **options)

        return call

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            log.info(f"Compiling the update of {self._behavior}. The first time, this can take a minute or two.")

    def _give_up(self, error: Exception) -> None:
        self.active = False
        cause = next(filter(None, str(error).splitlines()), type(error).__name__)[:200]
        log.debug("Compiling failed.", exc_info=True)
        log.warning(
            f"The update of {self._behavior} cannot be compiled ({cause}), so it runs as usual. Compiling needs a C++ "
            "compiler on the PATH (on Windows, Visual Studio's cl.exe) or, for a GPU, Triton."
        )
