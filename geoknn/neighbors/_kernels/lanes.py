"""Eight float64 values that numba computes on at once, with the ordinary operators.

The search handles eight neighbouring places together, one in each lane. Left to itself LLVM
vectorises few of those loops; this type makes them vector code on any processor. Numbers mix
freely with lanes, and comparisons give a mask for `where`, `any_of`, ``&`` and ``|``.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import lower_builtin, models, register_model, type_callable

from .compiling import inlined

LANES = 8  # float64 values in one cache line

Lanes: TypeAlias = Any

# Numba passes an intrinsic its first argument itself, which type checkers cannot know.
intrinsic: Any = extending.intrinsic
leading_zeros: Any = numbers.leading_zeros
signed: Any = np.int64

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)


class _Vector(types.Type):
    pass


_lanes, _mask = _Vector("lanes"), _Vector("mask")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _lanes else _BITS)


def _operation(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Teach numba `function` on vectors, spreading plain numbers over all the lanes."""

    def typed(*kinds: Any) -> Any:
        known = all(isinstance(kind, _Vector | types.Number) for kind in kinds)
        return result if known and any(isinstance(kind, _Vector) for kind in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair) for pair in pairs))

    typers: Any = {
        1: lambda a: typed(a),
        2: lambda a, b: typed(a, b),
        3: lambda a, b, c: typed(a, b, c),
    }
    type_callable(function)(lambda _: typers[arity])
    lower_builtin(function, _Vector, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, _Vector)(lower)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _defined(arity: int, result: Any, emit: Callable[..., Any]) -> Any:
    def compiled_only() -> None:
        raise TypeError("Lanes exist only inside compiled kernels.")

    _operation(compiled_only, arity, result, emit)
    return compiled_only


def _llvm(name: str, *promises: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [value.type for value in values])
        declared = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(declared, values, fastmath=promises)

    return emit


# One instruction each, given the promise. A compare and select becomes a slow masked store.
_minimum, _maximum = _llvm("minnum", "nnan", "nsz"), _llvm("maxnum", "nnan", "nsz")


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _any_bit(builder: Any, mask: Any) -> Any:
    byte = ir.IntType(LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, byte), byte(0))


def _least(builder: Any, lanes: Any) -> Any:
    for step in (4, 2, 1):
        partners = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
        lanes = _minimum(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
    return builder.extract_element(lanes, ir.IntType(32)(0))


def _two_to(builder: Any, whole: Any) -> Any:
    # Adding 2**52 leaves the biased exponent in the low bits, ready to be shifted into place.
    biased = builder.bitcast(builder.fadd(whole, _DOUBLES([2.0**52 + 1023] * LANES)), _INTEGERS)
    return builder.bitcast(builder.shl(biased, _INTEGERS([52] * LANES)), _DOUBLES)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operation(getattr(operator, _name), 2, _lanes, _arithmetic(_instruction))
    _operation(getattr(operator, f"i{_name}"), 2, _lanes, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operation(getattr(operator, _name), 2, _mask, _compare(_sign))
_operation(operator.and_, 2, _mask, ir.IRBuilder.and_)
_operation(operator.or_, 2, _mask, ir.IRBuilder.or_)
_operation(operator.neg, 1, _lanes, ir.IRBuilder.fneg)
_operation(abs, 1, _lanes, _llvm("fabs"))

sqrt = _defined(1, _lanes, _llvm("sqrt"))
floor = _defined(1, _lanes, _llvm("floor"))
raised = _defined(2, _lanes, _llvm("pow"))
minimum = _defined(2, _lanes, _minimum)
maximum = _defined(2, _lanes, _maximum)
where = _defined(3, _lanes, ir.IRBuilder.select)
any_of = _defined(1, types.boolean, _any_bit)
least = _defined(1, types.float64, _least)
two_to = _defined(1, _lanes, _two_to)


def new_lanes(rows: int) -> np.ndarray:
    """An empty (rows, LANES) array whose rows each fill one cache line."""
    memory = np.empty((rows + 1) * LANES)
    skip = -memory.__array_interface__["data"][0] // 8 % LANES
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.mul(row, row.type(LANES))
    if context.enable_boundscheck:  # numba checks only the indexing that it does itself
        last = builder.add(first, row.type(LANES - 1))
        cgutils.do_boundscheck(context, builder, last, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), _DOUBLES.as_pointer())


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], number)

    return _lanes(number), lower


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous float64 array of shape (rows, LANES)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _lanes(array, row), lower


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Write a row of a contiguous float64 array of shape (rows, LANES)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(array, row, _lanes), lower


@intrinsic
def prefetch(_: Any, array: Any) -> Any:
    """Start fetching an array's first element from memory."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = context.make_array(array)(context, builder, values[0]).data
        options = [ir.IntType(32)(option) for option in (0, 3, 1)]  # to read, soon, as data
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(option.type for option in options)])
        declared = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(declared, [start, *options])

    return types.void(array), lower


@inlined
def greatest(lanes: Lanes) -> float:
    """The largest of the eight."""
    return -least(-lanes)


@inlined
def series(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """The polynomial with these coefficients, constant term first."""
    total = splat(coefficients[-1])
    for term in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[term]
    return total


_LN2 = 0.6931471805599453
_EXP = tuple(1 / math.factorial(n) for n in range(12))


@inlined
def decay(x: Lanes) -> Lanes:
    """exp(-x) for x >= 0, to 14 digits."""
    x = minimum(x, 700.0)
    halvings = floor(x * (1 / _LN2) + 0.5)
    return series(halvings * _LN2 - x, _EXP) * two_to(-halvings)
