"""Sixteen numbers as one value in a Numba kernel. LLVM maps them onto any processor's vectors.

Numba's own vectoriser does little for loops as short as ours, over 32 channels or 16 points.
Each of the sixteen is called a lane. Arrays must be contiguous, and are addressed by flat offset.
A comparison gives a mask: an int that has one bit for each lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from .runtime import kernel

WIDTH = 16
_READ_AHEAD = 2048  # In values. The processor's own prefetching stops at the end of each page.
_INT32 = ir.IntType(32)
_MASK = ir.VectorType(ir.IntType(1), WIDTH)


class Lanes(types.Type):
    """Numba's type for a vector of ``WIDTH`` numbers."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(
            manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), WIDTH)
        )


@intrinsic
def load(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """Reads ``count`` values from ``offset`` on. The other lanes are 0, and read no memory."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        result = cgutils.alloca_once(builder, kind)
        with builder.if_else(_fills_all(builder, args[2]), likely=True) as (whole, part):
            with whole:
                builder.store(
                    builder.load(_address(context, builder, signature, args), align=1), result
                )
            with part:
                where = [
                    _address(context, builder, signature, args),
                    _INT32(1),
                    _first(builder, args[2]),
                ]
                builder.store(
                    _llvm(builder, "masked.load", kind, [*where, kind(None)], ".p0"), result
                )
        return builder.load(result)

    return Lanes(array.dtype)(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    """Writes the first ``count`` lanes, from ``offset`` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        with builder.if_else(_fills_all(builder, args[2]), likely=True) as (whole, part):
            with whole:
                builder.store(args[3], _address(context, builder, signature, args), align=1)
            with part:
                where = [
                    _address(context, builder, signature, args),
                    _INT32(1),
                    _first(builder, args[2]),
                ]
                _llvm(builder, "masked.store", ir.VoidType(), [args[3], *where], ".p0")

    return types.void(array, types.intp, types.intp, Lanes(array.dtype)), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Starts to load the value at ``offset`` into the cache. It may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(
            function, [address, _INT32(0), _INT32(2), _INT32(1)]
        )  # Data, to read, into L2.

    return types.void(array, types.intp), emit


@kernel(inline="always")
def stream(array: Any, offset: int, count: int) -> Any:
    """A ``load`` for a pass over a large array, which also prefetches what the pass reads later."""
    prefetch(array, offset + _READ_AHEAD)
    return load(array, offset, count)


@intrinsic
def splat(typing: Any, like: Any, value: Any) -> Any:
    """Puts ``value`` in every lane, in the type of the array ``like``."""
    signature = Lanes(like.dtype)(like, like.dtype)
    return signature, lambda _, builder, __, args: _splat(builder, args[1])


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Computes a · b + c, rounded once where the processor can. ``a * b + c`` rounds twice."""
    return a(a, a, a), lambda _, builder, __, args: _llvm(builder, "fmuladd", args[0].type, args)


@intrinsic
def exp(typing: Any, lanes: Any) -> Any:
    """Computes eˣ for x ≤ 0. In float32 it is within two roundings, and 0 below e⁻⁸⁷."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (x,), kind = args, args[0].type
        if lanes.dtype.bitwidth == 64:
            return _llvm(builder, "exp", kind, args)

        def times_plus(a: Any, b: Any, c: Any) -> Any:
            terms = [
                kind([term] * WIDTH) if isinstance(term, float) else term for term in (a, b, c)
            ]
            return _llvm(builder, "fmuladd", kind, terms)

        # eˣ = 2ⁿ eʳ. Adding 1.5 · 2²³ rounds to n, and leaves a float's exponent in the low bits.
        rounder = 1.5 * 2**23 + 127
        rounded = times_plus(x, 1 / math.log(2), rounder)
        n = builder.fsub(rounded, kind([rounder] * WIDTH))
        r = times_plus(n, 355 / 512 - math.log(2), times_plus(n, -355 / 512, x))
        series: Any = 1 / math.factorial(7)
        for power in reversed(range(7)):
            series = times_plus(series, r, 1 / math.factorial(power))
        integers = ir.VectorType(_INT32, WIDTH)
        two_to_n = builder.shl(builder.bitcast(rounded, integers), integers([23] * WIDTH))
        is_tiny = builder.fcmp_ordered("<", x, kind([-87.0] * WIDTH))
        result = builder.fmul(series, builder.bitcast(two_to_n, kind))
        return builder.select(is_tiny, kind(None), result)

    return lanes(lanes), emit


@intrinsic
def select(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Takes the lanes of ``chosen`` where ``mask`` is set, and of ``otherwise`` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.trunc(args[0], ir.IntType(WIDTH)), _MASK)
        return builder.select(bits, args[1], args[2])

    return chosen(types.intp, chosen, chosen), emit


@intrinsic
def count_lanes(typing: Any, mask: Any) -> Any:
    """Counts the lanes that are set in ``mask``."""
    return types.intp(types.intp), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def first_lane(typing: Any, mask: Any) -> Any:
    """Finds the lowest lane that is set in ``mask``."""
    signature = types.intp(types.intp)
    return signature, lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)


def _compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    is_integer = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if is_integer else builder.fcmp_ordered)(symbol, a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, ">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, "<", a, b), a, b)


def _lanewise(combine: Callable, result: Any = None) -> Any:
    def define(typing: Any, a: Any, b: Any) -> Any:
        return (result or a)(a, a), lambda _, builder, __, args: combine(builder, *args)

    return intrinsic(define)


def _across_lanes(combine: Callable) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = args[0]
        for half in (8, 4, 2, 1):
            partners = ir.VectorType(_INT32, WIDTH)([lane ^ half for lane in range(WIDTH)])
            lanes = combine(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, _INT32(0))

    return intrinsic(lambda typing, lanes: (lanes.dtype(lanes), emit))


def _comparison(symbol: str) -> Any:
    def combine(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(_compare(builder, symbol, a, b), ir.IntType(WIDTH))
        return builder.zext(bits, cgutils.intp_t)

    return _lanewise(combine, types.intp)


def _define_operator(symbol: Callable, function: Any) -> None:
    overload(symbol)(lambda a, b: (lambda a, b: function(a, b)) if isinstance(a, Lanes) else None)


maximum, minimum = _lanewise(_larger), _lanewise(_smaller)
largest, smallest = _across_lanes(_larger), _across_lanes(_smaller)
total = _across_lanes(ir.IRBuilder.fadd)
_define_operator(operator.add, _lanewise(ir.IRBuilder.fadd))
_define_operator(operator.sub, _lanewise(ir.IRBuilder.fsub))
_define_operator(operator.mul, _lanewise(ir.IRBuilder.fmul))
_define_operator(operator.truediv, _lanewise(ir.IRBuilder.fdiv))
_define_operator(operator.lt, _comparison("<"))
_define_operator(operator.le, _comparison("<="))
_define_operator(operator.eq, _comparison("=="))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = signature.args[0]
    assert array.layout == "C"
    start = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
    return builder.bitcast(start, context.get_value_type(Lanes(array.dtype)).as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    lanes = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT32(0))
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(_INT32, WIDTH)(None))


def _fills_all(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(">=", count, count.type(WIDTH))


def _first(builder: Any, count: Any) -> Any:
    lane = ir.VectorType(_INT32, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", lane, _splat(builder, builder.trunc(count, _INT32)))


def _llvm(builder: Any, name: str, result: Any, args: Any, suffix: str = "") -> Any:
    lanes = next(kind for kind in (result, args[0].type) if isinstance(kind, ir.VectorType))
    signature = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{WIDTH}{lanes.element.intrinsic_name}{suffix}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)
