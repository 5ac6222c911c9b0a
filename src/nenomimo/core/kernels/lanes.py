"""Arithmetic on 16 neighbouring voxels at once, for use inside kernels.

A loop over classes inside a loop over voxels does not vectorise by itself, and turning the loops
inside out leaves rows too short to pay for their set-up. With this float32 vector type a kernel
reads as the formula for one voxel. LLVM maps it onto whatever registers the processor has.
Comparisons give 1.0 or 0.0 in each lane, and plain numbers are copied to all lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from nenomimo.core.kernels.jit import Array, inline

LANES = 16
Lanes = Any  # a value of the vector type, as annotated in kernels

_CACHE_LINE = 64
_I32 = ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
_ZEROS, _ONES = _FLOATS([0.0] * LANES), _FLOATS([1.0] * LANES)


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """Zeros that start on a cache line. A vector that straddles two is slow to read back."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments of a call, with numbers copied to all lanes."""
    out = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_ZEROS, number, _I32(0))
            value = builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))
        out.append(value)
    return out


def _define(function: Any, emit: Callable[..., Any], arity: int = 2) -> None:
    """Teach numba a function of which at least one argument is a vector."""
    one = lambda a: _lanes if a == _lanes else None  # noqa: E731
    two = lambda a, b: _lanes if _lanes in (a, b) else None  # noqa: E731
    type_callable(function)(lambda _: one if arity == 1 else two)
    pairs = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
    for kinds in pairs if arity == 2 else [(_LanesType,)]:
        lower_builtin(function, *kinds)(lambda c, b, s, v: emit(b, *_vectors(c, b, s, v)))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _choice(relation: str, pick: Callable[..., Any]) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), *pick(a, b))


def _llvm(name: str, builder: Any, value: Any, result: Any = _FLOATS) -> Any:
    signature = ir.FunctionType(result, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, [value])


for _name, _op in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_op))
    _define(getattr(operator, "i" + _name), _arithmetic(_op))
_define(operator.gt, _choice(">", lambda a, b: (_ONES, _ZEROS)))
_define(operator.lt, _choice("<", lambda a, b: (_ONES, _ZEROS)))
_define(max, _choice(">", lambda a, b: (a, b)))
_define(min, _choice("<", lambda a, b: (a, b)))
_define(abs, lambda builder, a: _llvm("fabs", builder, a), arity=1)


@intrinsic
def full(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return _lanes(number), lambda *call: _vectors(*call)[0]


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    """The square root of each lane."""
    return _lanes(_lanes), lambda _, builder, __, args: _llvm("sqrt", builder, args[0])


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where `condition` is above 0, and `no` in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        test, a, b = _vectors(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered(">", test, _ZEROS), a, b)

    return _lanes(condition, yes, no), emit


@intrinsic
def largest(_: Any, value: Any) -> Any:
    """The largest of the lanes."""
    reduce = "vector.reduce.fmax"
    return types.float32(_lanes), lambda _, b, __, args: _llvm(reduce, b, args[0], ir.FloatType())


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """A pointer to LANES elements of the array args[0], from the index or indices args[1]."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    single = isinstance(index_kind, types.Integer)
    given = [args[1]] if single else cgutils.unpack_tuple(builder, args[1])
    kinds = [index_kind] if single else index_kind
    indices = [context.cast(builder, v, k, types.intp) for v, k in zip(given, kinds, strict=True)]
    check = context.enable_boundscheck
    if check:
        last = [*indices[:-1], builder.add(indices[-1], indices[-1].type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices, boundscheck=check)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(pointer, vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Consecutive elements of a C-ordered float32 or unsigned array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, signature, args), align=1)
        return value if array.dtype == types.float32 else builder.uitofp(value, _FLOATS)

    return (_lanes(array, index), emit) if _suits(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write to consecutive elements of a C-ordered float32 or unsigned array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = args[2]
        if array.dtype != types.float32:
            narrow = ir.VectorType(context.get_data_type(array.dtype), LANES)
            lanes = builder.trunc(builder.fptosi(lanes, _INTEGERS), narrow)
        builder.store(lanes, _address(context, builder, signature, args), align=1)
        return context.get_dummy_value()

    return (types.none(array, index, _lanes), emit) if _suits(array) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for an element of a contiguous array, counted flat, ahead of its use.

    This is a hint to the cache, so an index past the end does no harm.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


def _suits(array: Any) -> bool:
    return array.layout == "C" and array.dtype in (types.float32, types.uint8, types.uint16)


@intrinsic
def _power_of_two(_: Any, whole: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        biased = builder.add(builder.fptosi(args[0], _INTEGERS), _INTEGERS([127] * LANES))
        return builder.bitcast(builder.shl(biased, _INTEGERS([23] * LANES)), _FLOATS)

    return _lanes(_lanes), emit


@intrinsic
def _rint(_: Any, value: Any) -> Any:
    return _lanes(_lanes), lambda _, builder, __, args: _llvm("rint", builder, args[0])


@inline
def exp(x: Lanes) -> Lanes:
    """e^x to 5 digits for x up to 0. Below -30 it is e^-30, so products avoid denormals."""
    x = max(x, -30.0)
    whole = _rint(x * 1.4426950408889634)
    r = x - whole * 0.6931471805599453
    return _power_of_two(whole) * (1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r / 120)))))
