"""How kernels are compiled, and the machine instructions that numba does not find by itself.

numba's cache notices a change only to the file that defines a kernel. After editing a kernel or
an intrinsic that another file calls, delete `__pycache__` here.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from qmodels_plugins.compiling import compiler

RANGE_LANES = 32

# With no reference counts, compiled code can allocate nothing: callers pass in its scratch arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

#: For a function that only kernels call. It needs no wrapper, and inlining saves passing tuples.
inner = register_jitable(forceinline=True, **_OPTIONS)
kernel = compiler(**_OPTIONS)


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, index: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


@intrinsic
def add_four(_: Any, totals: Any, index: Any, values: Any) -> Any:
    """totals.flat[index : index + 4] += values, for float32, in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _vector_at(context, builder, totals, arguments[0], arguments[1], 4)
        addend = ir.Constant(ir.VectorType(ir.FloatType(), 4), None)
        for lane in range(4):
            value = builder.extract_value(arguments[2], lane)
            addend = builder.insert_element(addend, value, ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(target, align=4), addend), target, align=4)

    return numba.void(totals, numba.intp, numba.types.UniTuple(numba.float32, 4)), generate


@intrinsic
def measure_lanes(_: Any, codes: Any, rows: Any, first: Any, low: Any, high: Any) -> Any:
    """low[lanes], high[lanes] = the min and max of codes[rows, lanes], for uint16 codes.

    `lanes` is the RANGE_LANES columns from `first`. It may run past the end of a row.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, row_list, column, *outputs = arguments
        width = builder.extract_value(context.make_array(codes)(context, builder, table).shape, 1)
        listed = context.make_array(rows)(context, builder, row_list)
        vector = ir.VectorType(ir.IntType(16), RANGE_LANES)
        ends = [cgutils.alloca_once_value(builder, vector([end] * RANGE_LANES)) for end in (-1, 0)]
        with cgutils.for_range(builder, listed.nitems) as loop:
            row = builder.zext(builder.load(builder.gep(listed.data, [loop.index])), width.type)
            index = builder.add(builder.mul(row, width), column)
            source = _vector_at(context, builder, codes, table, index, RANGE_LANES)
            new = builder.load(source, align=2)
            for end, comparison in zip(ends, "<>", strict=True):
                old = builder.load(end)
                is_further = builder.icmp_unsigned(comparison, new, old)
                builder.store(builder.select(is_further, new, old), end)
        for end, output in zip(ends, outputs, strict=True):
            target = _vector_at(context, builder, low, output, column, RANGE_LANES)
            builder.store(builder.load(end), target, align=2)

    return numba.void(codes, rows, numba.intp, low, high), generate


@intrinsic
def lowest_set_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit of a uint64 that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return numba.intp(numba.uint64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array.flat[index] into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _vector_at(context, builder, array, arguments[0], arguments[1], 1)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = word(0), word(3), word(1)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [pointer, for_reading, keep_close, as_data])

    return numba.void(array, numba.intp), generate
