"""How a kernel gets its arguments: each lies in a cell of int64 words, which it reads at every call."""

import ctypes
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from gambol.core.types import Array

Argument: TypeAlias = "Array | bool | int | float | np.float32 | np.random.Generator | Variable"

_GENERATOR_FIELDS = ("state_address", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")


class Variable:
    """An argument that can change after it has been recorded.

    Attributes:
        kind: its type, which stays that of its first value.
        cell: for a kernel that sets it. A number is its only entry.
    """

    def __init__(self, value: Any) -> None:
        self.kind = _kind_of(value)
        self.cell = _cell_of(value)
        self._owner = _owner_of(value)

    def set(self, value: Any) -> None:
        if not isinstance(value, np.ndarray):
            self.cell[0] = value
            return
        if _kind_of(value) != self.kind:
            raise TypeError(f"a kernel that takes {self.kind} was given {_kind_of(value)}")
        self.cell[:] = _cell_of(value)
        self._owner = _owner_of(value)


def _kind_of(value: Any) -> str:
    """Such as `float64`, or `float32_2C` for a contiguous matrix."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype}_{value.ndim}{'C' if value.flags.c_contiguous else 'A'}"
    if isinstance(value, np.random.Generator):
        return "generator"
    if isinstance(value, np.float32):
        return "float32"
    return "float64" if isinstance(value, float) else "int64"


def _cell_of(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return np.array([value.ctypes.data, *value.shape, *value.strides], np.int64)
    if isinstance(value, np.random.Generator):
        source = value.bit_generator.ctypes
        functions = (source.next_uint64, source.next_uint32, source.next_double)
        return np.array([source.state_address, *(ctypes.cast(each, ctypes.c_void_p).value for each in functions)])
    return np.array([value], _kind_of(value))


def _owner_of(value: Any) -> Any:
    """What must stay alive for its memory to. That is not the value itself, which `Scratch` watches."""
    while isinstance(value, np.ndarray) and value.base is not None:
        value = value.base
    return value


def _numba_type(kind: str) -> Any:
    if kind == "generator":
        return types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
    name, _, form = kind.partition("_")
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(form[0]), form[1]) if form else scalar


def _read_cell(context: Any, builder: Any, cell: Any, kind: Any) -> Any:
    def word(index: int) -> Any:
        return builder.load(cgutils.gep_inbounds(builder, cell, index))

    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        populate_array(
            array,
            data=builder.inttoptr(word(0), array.data.type),
            shape=[word(1 + axis) for axis in range(kind.ndim)],
            strides=[word(1 + kind.ndim + axis) for axis in range(kind.ndim)],
            itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
            meminfo=None,
        )
        return array._getvalue()
    if isinstance(kind, types.NumPyRandomGeneratorType):
        source = context.make_helper(builder, types.NumPyRandomBitGeneratorType("bit_generator"))
        for index, field in enumerate(_GENERATOR_FIELDS):
            setattr(source, field, word(index))
        source.state = source.state_address
        generator = context.make_helper(builder, kind)
        generator.bit_generator = source._getvalue()
        return generator._getvalue()
    return builder.load(builder.bitcast(cell, context.get_value_type(kind).as_pointer()))


@intrinsic(prefer_literal=True)
def unpack(_: Any, cells: Any, kinds: Any) -> Any:
    """A kernel's arguments, from a pointer to their cells' addresses, and their kinds with spaces between."""
    result = types.Tuple([_numba_type(kind) for kind in kinds.literal_value.split()])

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        arguments = []
        for index, kind in enumerate(result):
            address = builder.load(cgutils.gep_inbounds(builder, values[0], index))
            cell = builder.inttoptr(address, ir.IntType(64).as_pointer())
            arguments.append(_read_cell(context, builder, cell, kind))
        return context.make_tuple(builder, result, arguments)

    return result(cells, kinds), generate
