"""A GPU's rules without a GPU. Tensors stay in main memory, and each one's storage records where it is meant to be.

It refuses what a real device would: mixing devices, NumPy views, and float64 on MPS. It also counts the times that
the host would wait for the device. Backward passes are not checked, since they follow the forward ones.
"""

import contextlib
import threading
import traceback
from pathlib import Path

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "__format__", "equal", "allclose"}
_SIZED_BY_VALUES = {"nonzero", "masked_select", "unique", "bincount"}
_MAKERS = {"tensor", "as_tensor", "new_tensor"}
_NEVER_MIX = {"_has_compatible_shallow_copy_type", "__set__", "expand_as", "view_as", "reshape_as", "backward"}


def _tensors(values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


class PretendGpu(TorchFunctionMode):
    """`waits` lists the line that made each."""

    def __init__(self, kind):
        super().__init__()
        self.device, self.waits = torch.device(kind, 0), []

    @staticmethod
    def _holds(tensor):
        return getattr(tensor.untyped_storage(), "is_on_gpu", False)

    def _put(self, values):
        for tensor in _tensors(values):
            if self.device.type == "mps" and tensor.dtype == torch.float64:
                raise TypeError("MPS has no float64")
            tensor.untyped_storage().is_on_gpu = True
        return values

    def _wait(self):
        frame = next(each for each in traceback.extract_stack(limit=6)[::-1] if each.filename != __file__)
        self.waits.append(f"{Path(frame.filename).name}:{frame.lineno}")

    def _is_meant(self, device):
        kind = torch.device(device).type
        assert kind in ("cpu", "meta", self.device.type), f"there is no {kind} here"
        return kind == self.device.type

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("device", "_parse_to") or name in _NEVER_MIX:
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda"):
            return self._move(args[0], *([name] if name != "to" else []), *args[1:], **kwargs)
        tensors = _tensors((args, kwargs))
        there = [each for each in tensors if self._holds(each)]
        if kwargs.get("device") is not None:
            return self._make(function, args, kwargs, from_gpu=bool(there))
        if not there:
            return function(*args, **kwargs)
        if name in ("numpy", "__array__"):
            if not kwargs.get("force"):
                raise TypeError(f"can't convert {self.device} device type tensor to numpy")
            return self._move(args[0], "cpu").numpy(force=True)
        if name in _READS | _SIZED_BY_VALUES or (name == "where" and len(args) == 1):
            self._wait()
        self._check_mixing(name, args, kwargs, [each for each in tensors if not self._holds(each)])
        result = function(*args, **kwargs)
        return result if name == "copy_" else self._put(result)

    def _attribute(self, function, tensor):
        value = function(tensor)
        if not self._holds(tensor):
            return value
        kind = self.device.type
        answers = {"device": self.device, "is_cpu": False, "is_cuda": kind == "cuda", "is_mps": kind == "mps"}
        return answers.get(getattr(function.__self__, "__name__", ""), self._put(value))

    def _make(self, function, args, kwargs, *, from_gpu):
        if not self._is_meant(kwargs["device"]):
            return function(*args, **kwargs)
        made = function(*args, **kwargs | {"device": "cpu"})
        if function.__name__ in _MAKERS and not from_gpu:
            return self._move(made, self.device)
        return self._put(made)

    def _move(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (self.device if self._holds(args[0]) else "cpu", args[0].dtype, *args[1:])
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = self._holds(tensor) if device is None else self._is_meant(device)
        crosses = to_gpu != self._holds(tensor)
        if crosses and tensor.numel() and not (non_blocking and to_gpu):
            self._wait()
        assert not (crosses and non_blocking and self.device.type == "mps"), "MPS may read the source after it is freed"
        moved = tensor.to(dtype or tensor.dtype, copy=copy or crosses, memory_format=layout or torch.preserve_format)
        return self._put(moved) if to_gpu else moved

    def _check_mixing(self, name, args, kwargs, on_host):
        if name == "copy_":
            if on_host and args[0].numel() and not kwargs.get("non_blocking"):
                self._wait()
            return
        if name in ("__getitem__", "__setitem__") and self._holds(args[0]):
            indexes = [each for each in tree_leaves(args[1]) if hasattr(each, "dtype") and each.ndim]
            is_mask = [each.dtype == torch.bool for each in indexes]
            if any(is_mask) or not all(isinstance(each, Tensor) and self._holds(each) for each in indexes):
                self._wait()
            on_host = [each for each in _tensors(args[2:]) if indexes and not self._holds(each)]
        elif name == "__setitem__":
            on_host = [args[0]] if _tensors(args[1]) else []
        takes_scalars = name not in ("stack", "cat") and not (
            name.endswith("_") and not self._holds(args[0]) and name[0] != "_"
        )
        if name != "grad" and any(each.ndim or not takes_scalars for each in on_host):
            raise RuntimeError(f"{name} expected all tensors on one device, but found {self.device} and cpu")


class HostGenerator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)


@contextlib.contextmanager
def pretend_gpu(kind, *, free_bytes=1 << 30):
    """`kind` is cuda or mps."""
    gpu, run = PretendGpu(kind), threading.Thread.run

    def run_with_it(thread):  # A mode belongs to one thread.
        with gpu:
            run(thread)

    with pytest.MonkeyPatch.context() as patch, gpu:
        patch.setattr(threading.Thread, "run", run_with_it)
        patch.setattr(torch, "Generator", HostGenerator)
        if kind == "mps":
            patch.setattr(torch.backends.mps, "is_available", lambda: True)
        else:
            patch.setattr(torch.cuda, "is_available", lambda: True)
            patch.setattr(torch.cuda, "_lazy_init", lambda: None)
            patch.setattr(torch.cuda, "device_count", lambda: 1)
            patch.setattr(torch.cuda, "get_arch_list", list)
            patch.setattr(torch.cuda, "mem_get_info", lambda device=None: (free_bytes, free_bytes))
        yield gpu
