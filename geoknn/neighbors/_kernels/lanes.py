"""Eight floats that numba computes on at once, with the ordinary operators.

The search handles eight neighbouring places together, one in each lane. Left to itself LLVM
vectorises few of those loops; this type makes them vector code on any processor. Lanes are float64,
or float32 if loaded from such an array. Numbers mix freely with lanes and take their precision, and
comparisons give a mask for `where`, `any_of`, ``&`` and ``|``.
"""

import math
import operator
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import lower_builtin, models, register_model, type_callable

from .compiling import inlined

LANES = 8  # float64 values in one cache line

type Lanes = Any

# Numba passes an intrinsic its first argument itself, which type checkers cannot know.
intrinsic: Any = extending.intrinsic
leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros
signed: Any = np.int64

_INTEGERS = ir.VectorType(ir.IntType(64), LANES)


class _Vector(types.Type):
    def __init__(self, element: types.Type) -> None:
        super().__init__(f"lanes of {element}")
        self.element = element


_doubles, _mask = _Vector(types.float64), _Vector(types.boolean)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _lanes_among(*kinds: Any) -> _Vector | None:
    """The type of the lanes among an operation's arguments, unless they mix precisions."""
    found = {kind for kind in kinds if isinstance(kind, _Vector) and kind != _mask}
    return None if len(found) > 1 else next(iter(found), _doubles)


def _operation(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Teach numba `function` on vectors. `result` gives its type from that of the lanes."""

    def typed(*kinds: Any) -> Any:
        known = all(isinstance(kind, _Vector | types.Number) for kind in kinds)
        lanes = known and any(isinstance(kind, _Vector) for kind in kinds) and _lanes_among(*kinds)
        return result(lanes) if lanes else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _lanes_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

    typers: Any = {
        1: lambda a: typed(a),
        2: lambda a, b: typed(a, b),
        3: lambda a, b, c: typed(a, b, c),
    }
    type_callable(function)(lambda _: typers[arity])
    lower_builtin(function, _Vector, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, _Vector)(lower)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, lanes: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, lanes.element)
    empty = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _same(lanes: _Vector) -> _Vector:
    return lanes


def _defined(arity: int, result: Any, emit: Callable[..., Any]) -> Any:
    def compiled_only() -> None:
        raise TypeError("Lanes exist only inside compiled kernels.")

    _operation(compiled_only, arity, result, emit)
    return compiled_only


def _llvm(name: str, *promises: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        vector = values[0].type
        kind = ir.FunctionType(vector, [vector] * len(values))
        full_name = f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}"
        declared = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(declared, values, fastmath=promises)

    return emit


# One instruction each, given the promise. A compare and select becomes a slow masked store.
_minimum, _maximum = _llvm("minnum", "nnan", "nsz"), _llvm("maxnum", "nnan", "nsz")


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _compare(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


def _any_bit(builder: Any, mask: Any) -> Any:
    return builder.icmp_unsigned("!=", _bits(builder, mask), ir.IntType(64)(0))


def _least(builder: Any, lanes: Any) -> Any:
    for step in (4, 2, 1):
        partners = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
        lanes = _minimum(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
    return builder.extract_element(lanes, ir.IntType(32)(0))


def _two_to(builder: Any, whole: Any) -> Any:
    # Adding 2**52 leaves the biased exponent in the low bits, ready to be shifted into place.
    biased = builder.bitcast(builder.fadd(whole, whole.type([2.0**52 + 1023] * LANES)), _INTEGERS)
    return builder.bitcast(builder.shl(biased, _INTEGERS([52] * LANES)), whole.type)


def _widened(builder: Any, lanes: Any) -> Any:
    return builder.fpext(lanes, ir.VectorType(ir.DoubleType(), LANES))


def _for_non_negative(sign: str, for_any: Callable[..., Any]) -> Callable[..., Any]:
    """Such float32 are in the order of their bits, and integers are quicker to compare."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        if a.type.element != ir.FloatType():
            return for_any(builder, a, b)
        x, y = (builder.bitcast(each, ir.VectorType(ir.IntType(32), LANES)) for each in (a, b))
        return builder.bitcast(builder.select(builder.icmp_signed(sign, x, y), x, y), a.type)

    return emit


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operation(getattr(operator, _name), 2, _same, _arithmetic(_instruction))
    _operation(getattr(operator, f"i{_name}"), 2, _same, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operation(getattr(operator, _name), 2, lambda _: _mask, _compare(_sign))
_operation(operator.and_, 2, lambda _: _mask, ir.IRBuilder.and_)
_operation(operator.or_, 2, lambda _: _mask, ir.IRBuilder.or_)
_operation(operator.neg, 1, _same, ir.IRBuilder.fneg)
_operation(abs, 1, _same, _llvm("fabs"))

sqrt = _defined(1, _same, _llvm("sqrt"))
floor = _defined(1, _same, _llvm("floor"))
raised = _defined(2, _same, _llvm("pow"))
minimum = _defined(2, _same, _minimum)
maximum = _defined(2, _same, _maximum)
shorter = _defined(2, _same, _for_non_negative("<", _minimum))
longer = _defined(2, _same, _for_non_negative(">", _maximum))
where = _defined(3, _same, ir.IRBuilder.select)
any_of = _defined(1, lambda _: types.boolean, _any_bit)
bits_of = _defined(1, lambda _: types.int64, _bits)
least = _defined(1, lambda lanes: lanes.element, _least)
two_to = _defined(1, _same, _two_to)
widened = _defined(1, lambda _: _doubles, _widened)
zeros_like = _defined(1, _same, lambda _, lanes: lanes.type(None))


def new_lanes(rows: int, dtype: Any = np.float64) -> np.ndarray:
    """An empty (rows, LANES) array, no row of which straddles two cache lines."""
    memory = np.empty((rows + 1) * LANES, dtype)
    skip = -memory.__array_interface__["data"][0] // memory.itemsize % LANES
    return memory[skip : skip + rows * LANES].reshape(rows, LANES)


def several_lanes(*rows: int, dtype: Any = np.float64) -> list[np.ndarray]:
    """`new_lanes` for each of these sizes, but quicker."""
    memory = new_lanes(sum(rows), dtype)
    return [memory[start:stop] for start, stop in pairwise(accumulate(rows, initial=0))]


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    first = builder.mul(row, row.type(LANES))
    if context.enable_boundscheck:  # numba checks only the indexing that it does itself
        last = builder.add(first, row.type(LANES - 1))
        cgutils.do_boundscheck(context, builder, last, array.nitems)
    vector = context.get_value_type(_Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [first]), vector.as_pointer())


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane, as float64."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], number, _doubles)

    return _doubles(number), lower


@intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array of shape (rows, LANES)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _Vector(array.dtype)(array, row), lower


@intrinsic
def store(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Write a row of a contiguous array of shape (rows, LANES), rounded to its precision."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rounded = builder.fptrunc(values[2], context.get_value_type(_Vector(array.dtype)))
        builder.store(rounded, _address(context, builder, signature, values), align=4)

    return types.void(array, row, lanes), lower


@intrinsic
def load_column(_: Any, table: Any, column: Any) -> Any:
    """The first eight values of a table's column. If they are fewer, the last is repeated."""

    def cell(table: Any, column: int, lane: int) -> float:
        return table[np.uint32(min(lane, len(table) - 1)), np.uint32(column)]

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = context.get_value_type(_doubles)(ir.Undefined)
        one = types.float64(*signature.args, types.intp)
        for lane in range(LANES):
            at = context.get_constant(types.intp, lane)
            value = context.compile_internal(builder, cell, one, [*values, at])
            lanes = builder.insert_element(lanes, value, at)
        return lanes

    return _doubles(table, column), lower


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
_EXP_EVEN = tuple(1 / math.factorial(n) for n in range(0, 12, 2))
_EXP_ODD = tuple(1 / math.factorial(n) for n in range(1, 12, 2))


@inlined
def decay(x: Lanes) -> Lanes:
    """exp(-x) for x >= 0, to 14 digits."""
    x = minimum(x, 700.0)
    halvings = floor(x * (1 / _LN2) + 0.5)
    rest = halvings * _LN2 - x
    rest2 = rest * rest  # even and odd terms apart, so that neither waits for the other
    return (series(rest2, _EXP_EVEN) + rest * series(rest2, _EXP_ODD)) * two_to(-halvings)
