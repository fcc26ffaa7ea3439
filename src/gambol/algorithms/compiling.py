"""Handing a learner's losses to `torch.compile`."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx

log = logging.getLogger(__name__)


class Compiler:
    """For one behaviour. Once it has failed, what is left runs as it is written."""

    def __init__(self, behavior: str, device: torch.device) -> None:
        self._behavior = behavior
        self._options = {"triton.cudagraphs": device.type == "cuda"}
        self._announced = self._failed = False

    def compile_methods(self, learner: object, losses: Sequence[str], uncompiled: Sequence[str]) -> None:
        """`uncompiled` are the methods that those call to draw noise or keep metrics, which no graph can hold."""
        for name in uncompiled:
            setattr(learner, name, torch.compiler.disable(getattr(learner, name)))  # type: ignore[no-untyped-call]
        for name in losses:
            setattr(learner, name, torch.compile(getattr(learner, name), backend=self._compile_graph))

    def _compile_graph(self, graph: fx.GraphModule, example: list[Tensor]) -> Callable[..., Any]:
        from torch._inductor.compile_fx import compile_fx

        if not self._announced:
            self._announced = True
            log.info(f"Compiling the update of {self._behavior}. The first time, this can take a minute or two.")
        if not self._failed:
            try:
                with warnings.catch_warnings(action="ignore"):
                    compiled: Any = compile_fx(graph, example, config_patches=self._options)
                return compiled  # type: ignore[no-any-return]
            except Exception as error:  # It raises many kinds.
                self._give_up(error)
        return graph.forward

    def _give_up(self, error: Exception) -> None:
        self._failed = True
        cause = next(filter(None, str(error).splitlines()), type(error).__name__)[:200]
        log.debug("Compiling failed.", exc_info=True)
        log.warning(
            f"The update of {self._behavior} cannot be compiled ({cause}), so it runs as usual. Compiling needs a C++ "
            "compiler on the PATH (on Windows, Visual Studio's cl.exe) or, for a GPU, Triton."
        )
