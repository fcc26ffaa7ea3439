"""Reading a pickle as data. Nothing that it names is imported, created or called."""

import math
import pickletools
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gambol.core.types import Array

_MOST_OPERATIONS = 2_000_000
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_CONTAINERS = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_SET": list}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_IGNORED = ("PROTO", "FRAME", "READONLY_BUFFER")
_LITERAL = re.compile(r"(SHORT_)?(BIN)?(INT|LONG|FLOAT|STRING|UNICODE|BYTES|BYTEARRAY)\d?")


class PickleError(ValueError):
    """It is damaged, or does not hold what was looked for."""


@dataclass(eq=False, repr=False)
class Inert:
    """What stands in for a class, a function or an object: its dotted name, and what it would have been given."""

    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Pickle:
    """Sets become lists, and a dict keeps only the keys that are text or numbers.

    Attributes:
        value: plain values and `Inert`s.
        literals: every text and number in it, in order.
    """

    def __init__(self, data: bytes) -> None:
        self.literals: list[Any] = []
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        try:
            with warnings.catch_warnings(action="ignore"):  # Of odd escapes in damaged text.
                for count, (operation, argument, _) in enumerate(pickletools.genops(data)):
                    if count > _MOST_OPERATIONS:
                        raise ValueError(f"it has more than the limit of {_MOST_OPERATIONS:,} parts")
                    self._apply(operation.name, argument)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
            raise PickleError(f"it is not a whole pickle ({error!s:.80})") from None

    def _since_mark(self) -> list[Any]:
        return self._last(len(self._stack) - self._marks.pop())

    def _last(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _apply(self, name: str, argument: Any) -> None:
        stack = self._stack
        match name:
            case "STOP":
                self.value = stack.pop()
            case "MARK":
                self._marks.append(len(stack))
            case "POP":
                stack.pop()
            case "POP_MARK":
                self._since_mark()
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "PUT" | "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "SETITEM" | "SETITEMS":
                self._set_items(self._last(2) if name == "SETITEM" else self._since_mark())
            case "APPEND" | "APPENDS" | "ADDITEMS":
                values = self._last(1) if name == "APPEND" else self._since_mark()
                if not isinstance(stack[-1], Inert):
                    stack[-1].extend(values)
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case _ if name not in _IGNORED:
                stack.append(self._new_value(name, argument))

    def _set_items(self, flat: list[Any]) -> None:
        target = self._stack[-1]
        items = target.items if isinstance(target, Inert) else target
        pairs = zip(flat[::2], flat[1::2], strict=True)
        items.update({key: value for key, value in pairs if isinstance(key, str | int)})

    def _new_value(self, name: str, argument: Any) -> Any:
        if _LITERAL.fullmatch(name):
            self.literals.append(argument)
            return argument
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        if name in _CONTAINERS:
            return _CONTAINERS[name]()
        match name:
            case "GET" | "BINGET" | "LONG_BINGET":
                return self._memo[argument]
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._last(_TUPLES[name]))
            case "TUPLE":
                return tuple(self._since_mark())
            case "LIST" | "FROZENSET":
                return self._since_mark()
            case "GLOBAL":
                return Inert(argument.replace(" ", "."))
            case "STACK_GLOBAL":
                return Inert(".".join(self._last(2)))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                called, arguments, *_ = self._last(3 if name == "NEWOBJ_EX" else 2)
                if not isinstance(arguments, tuple):
                    raise TypeError("a call's arguments are not a tuple")
                return Inert(called.name, arguments)
        raise ValueError(f"it uses the operation {name}")


def fields_of(value: Any) -> dict[Any, Any]:
    """An object's attributes, or a mapping's items."""
    found = value
    if isinstance(value, Inert):
        found = value.items if value.state is None else value.state
    if not isinstance(found, dict):
        raise PickleError("an object in it has no attributes")
    return found


def array_of(value: Any) -> Array:
    """A NumPy array or scalar of numbers, built from its bytes, or else a plain number."""
    match value:
        case bool() | float():
            return np.array(value)
        case int() if abs(value) < 2**63:
            return np.array(value)
        case Inert(short_name="scalar", arguments=(dtype, data)):
            return _from_bytes(data, dtype, (), is_fortran=False)
        case Inert(short_name="_reconstruct", state=(_, shape, dtype, bool() as is_fortran, data)):
            return _from_bytes(data, dtype, shape, is_fortran=is_fortran)
        case Inert(short_name="_frombuffer", arguments=(data, dtype, shape, "C" | "F" as order, *_)):
            return _from_bytes(data, dtype, shape, is_fortran=order == "F")
        case Inert(short_name="_frombuffer", arguments=(data, dtype, shape, "K", tuple() as axes)):  # It is transposed.
            values = _from_bytes(data, dtype, shape, is_fortran=False)
            if all(type(axis) is int for axis in axes) and sorted(axes) == list(range(values.ndim)):
                return values.transpose(axes)
    raise PickleError("something in it is not the array of numbers that it should be")


def number_of(value: Any) -> float:
    values = array_of(value)
    if values.size != 1:
        raise PickleError("something in it is not the one number that it should be")
    return float(values.item())


def dtype_of(value: Any) -> np.dtype[Any]:
    match value:
        case Inert(short_name="dtype", arguments=(str() as code, *_), state=(_, "<" | ">" | "|" as order, *_)):
            if re.fullmatch(r"b1|[iu][1248]|f[248]", code):
                kind: np.dtype[Any] = np.dtype(order + code)
                return kind
    raise PickleError("an array in it does not hold plain numbers")


def _from_bytes(data: Any, dtype: Any, shape: Any, *, is_fortran: bool) -> Array:
    match data:
        case Inert(name="_codecs.encode", arguments=(str() as text, "latin1")):  # How protocol 2 holds bytes.
            data = text.encode("latin1", "replace")
    kind = dtype_of(dtype)
    is_shape = isinstance(shape, tuple) and len(shape) < 16 and all(type(n) is int and 0 <= n < 2**31 for n in shape)
    if not (is_shape and isinstance(data, bytes | bytearray) and 0 < len(data) == math.prod(shape) * kind.itemsize):
        raise PickleError("an array in it does not have the size that it states")
    return np.frombuffer(data, kind).reshape(shape, order="F" if is_fortran else "C").astype(kind.newbyteorder("="))
