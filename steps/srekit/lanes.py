"""`Lanes` are 64 floats that a Numba kernel works on at once, in whatever vector registers the CPU has.

Numba does not vectorise our loops by itself. Lanes have +, −, ×, / and max, with other lanes or with a number on the
right. `>` gives an integer with a bit for each lane. No index is checked, so a kernel's caller must check the shapes.

Numba's cache does not notice a change to this file, so touch kernels.py after one.
"""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from srekit.arrays import LANES

VECTOR = ir.VectorType(ir.FloatType(), LANES)
BITS = ir.IntType(LANES)
FUSED = ["contract"]  # a product and a sum may become one instruction


class Lanes(types.Type):
    pass


lanes = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a function of these types as it is defined, or take it from Numba's cache."""

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        compiler = njit(nogil=True, error_model="numpy")(function)
        with suppress(RuntimeError):  # no folder can be written
            compiler.enable_caching()
        compiler.compile(arguments)
        compiler.disable_compile()
        return compiler

    return compiled


def _broadcast(context: Any, builder: Any, number: Any, kind: Any) -> Any:
    first = builder.insert_element(VECTOR(None), context.cast(builder, number, kind, types.float32), BITS(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), VECTOR.as_pointer())


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """Return lanes that all hold the number."""
    return lanes(number), lambda context, builder, _, values: _broadcast(context, builder, values[0], number)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the floats from a flat index of a contiguous array on."""
    return lanes(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, values: builder.ctpop(*values)


def above(values: Any, least: Any) -> Any:
    """In a kernel, return the lanes with 0 in place of those that do not pass the least."""


def _define(operation: Callable[..., Any], result: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """`emit` is given LLVM's builder and two vectors."""
    type_callable(operation)(lambda _: lambda left, right: result if left == lanes else None)

    @lower_builtin(operation, Lanes, types.Any)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = values
        kind = signature.args[1]
        return emit(builder, left, right if kind == lanes else _broadcast(context, builder, right, kind))


for _add in (operator.add, operator.iadd):
    _define(_add, lanes, lambda builder, *pair: builder.fadd(*pair, flags=FUSED))
_define(operator.sub, lanes, lambda builder, *pair: builder.fsub(*pair, flags=FUSED))
_define(operator.mul, lanes, lambda builder, *pair: builder.fmul(*pair, flags=FUSED))
_define(operator.truediv, lanes, lambda builder, *pair: builder.fdiv(*pair))
_define(operator.gt, types.int64, lambda builder, *pair: builder.bitcast(builder.fcmp_ordered(">", *pair), BITS))
_define(max, lanes, lambda builder, *pair: builder.select(builder.fcmp_ordered(">", *pair), *pair))
_define(above, lanes, lambda builder, *pair: builder.select(builder.fcmp_ordered(">", *pair), pair[0], VECTOR(None)))
