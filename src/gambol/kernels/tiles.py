"""The innermost loops of the matrix products, written as LLVM vectors so that a tile of sums stays in registers."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gambol.kernels.cpu import LANES, REGISTERS

# The sides of a whole tile, such that its sums and their operands fit in the registers.
LONG = 4
SHORT = 3 if REGISTERS == 16 else 4

_FLOAT, _INT, _WORD = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _Writer:
    """Writes the instructions for one intrinsic. Matrices are float32, and indices are LLVM values."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def array(self, kind: Any, value: Any) -> Callable[..., Any]:
        """A function from indices to the address of an entry."""
        context, builder = self.context, self.builder
        array = context.make_array(kind)(context, builder, value)
        return lambda *indices: cgutils.get_item_pointer(context, builder, kind, array, indices)

    def plus(self, index: Any, offset: int) -> Any:
        return self.builder.add(index, _WORD(offset))

    def load(self, address: Any, kind: Any = _VECTOR) -> Any:
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(list(lanes)))

    def broadcast(self, scalar: Any) -> Any:
        vector = self.builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _INT(0))
        return self.shuffle(vector, vector, [0] * LANES)

    def accumulator(self, start: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, start)

    def add_product(self, accumulator: Any, a: Any, b: Any) -> None:
        builder = self.builder
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
        builder.store(builder.call(multiply_add, [a, b, builder.load(accumulator)]), accumulator)

    def totals(self, vectors: Sequence[Any]) -> Any:
        """The sums of up to four vectors, as the lanes of one. Shuffles within four lanes are the cheap ones."""

        def fold(first: Any, second: Any, *picks: Sequence[int]) -> Any:
            halves = ([group + lane for group in range(0, LANES, 4) for lane in pick] for pick in picks)
            return self.builder.fadd(*(self.shuffle(first, second, lanes) for lanes in halves))

        a, b, c, d = [*vectors, *[_VECTOR(None)] * (4 - len(vectors))]
        interleaved = ((0, LANES, 1, LANES + 1), (2, LANES + 2, 3, LANES + 3))
        paired = ((0, 1, LANES, LANES + 1), (2, 3, LANES + 2, LANES + 3))
        sums = fold(fold(a, b, *interleaved), fold(c, d, *interleaved), *paired)
        while (count := sums.type.count) > 4:
            halves = (range(count // 2), range(count // 2, count))
            sums = self.builder.fadd(*(self.shuffle(sums, sums, lanes) for lanes in halves))
        return self.shuffle(sums, sums, range(len(vectors)))


@intrinsic(prefer_literal=True)
def product_tile(
    _: Any, height: Any, width: Any, a: Any, b: Any, bias: Any, floor: Any, out: Any, row: Any, column: Any
) -> Any:
    """`out = max(a @ b + bias, floor)` for `height` rows and `width` vectors of columns. Those two are constants.

    A matrix in place of `floor` holds a ReLU's outputs, and makes `out` zero wherever they are.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        writer = _Writer(context, builder)
        a_at, b_at, bias_at, out_at = (writer.array(signature.args[index], values[index]) for index in (2, 3, 4, 6))
        rows = [writer.plus(values[7], index) for index in range(height.literal_value)]
        columns = [writer.plus(values[8], index * LANES) for index in range(width.literal_value)]
        sums = [[writer.accumulator(writer.broadcast(builder.load(bias_at(row)))) for _ in columns] for row in rows]
        depth = builder.extract_value(context.make_array(b)(context, builder, values[3]).shape, 0)
        with cgutils.for_range(builder, depth) as loop:
            operands = [writer.load(b_at(loop.index, column)) for column in columns]
            for row, accumulators in zip(rows, sums, strict=True):
                factor = writer.broadcast(builder.load(a_at(row, loop.index)))
                for accumulator, operand in zip(accumulators, operands, strict=True):
                    writer.add_product(accumulator, factor, operand)
        for row, accumulators in zip(rows, sums, strict=True):
            for column, accumulator in zip(columns, accumulators, strict=True):
                total = builder.load(accumulator)
                # An ordered comparison is False for NaN, which so stays NaN.
                if isinstance(floor, types.Array):
                    least = _VECTOR(None)
                    cut = builder.fcmp_ordered("<=", writer.load(writer.array(floor, values[5])(row, column)), least)
                else:
                    least = writer.broadcast(values[5])
                    cut = builder.fcmp_ordered("<", total, least)
                writer.store(builder.select(cut, least, total), out_at(row, column))

    return types.void(height, width, a, b, bias, floor, out, types.int64, types.int64), generate


@intrinsic(prefer_literal=True)
def dot_tile(
    _: Any, height: Any, width: Any, a: Any, b: Any, out: Any, row: Any, column: Any, start: Any, stop: Any
) -> Any:
    """`out += a[:, start:stop] @ b[:, start:stop].T` for `height` rows and `width` columns. Those two are constants.

    With a `start` of 0 it overwrites `out`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        writer = _Writer(context, builder)
        a_at, b_at, out_at = (writer.array(signature.args[index], values[index]) for index in (2, 3, 4))
        rows = [writer.plus(values[5], index) for index in range(height.literal_value)]
        columns = [writer.plus(values[6], index) for index in range(width.literal_value)]
        start, stop = values[7:]
        sums = [[writer.accumulator(_VECTOR(None)) for _ in columns] for _ in rows]

        def accumulate(load: Callable[[Any], Any], place: Any) -> None:
            factors = [load(a_at(row, place)) for row in rows]
            for index, column in enumerate(columns):
                operand = load(b_at(column, place))
                for accumulators, factor in zip(sums, factors, strict=True):
                    writer.add_product(accumulators[index], factor, operand)

        whole = builder.and_(stop, _WORD(-LANES))
        with cgutils.for_range_slice(builder, start, whole, _WORD(LANES)) as (place, _):
            accumulate(writer.load, place)
        with builder.if_then(builder.icmp_signed("<", whole, stop)):
            left = writer.broadcast(builder.trunc(builder.sub(stop, whole), _INT))
            wanted = builder.icmp_signed("<", left.type(list(range(LANES))), left)
            accumulate(lambda address: builder.select(wanted, writer.load(address), _VECTOR(None)), whole)
        adds = builder.icmp_signed(">", start, _WORD(0))
        for row, accumulators in zip(rows, sums, strict=True):
            totals = writer.totals([builder.load(each) for each in accumulators])
            address = out_at(row, columns[0])
            before = builder.select(adds, writer.load(address, totals.type), totals.type(None))
            writer.store(builder.fadd(before, totals), address)

    return types.void(height, width, a, b, out, *[types.int64] * 4), generate
