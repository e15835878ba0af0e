"""Makes the network file's views and elementwise operations. On constants, most are worked out at once."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec

import numpy as np

from .folding import ON_NUMBERS, Unfoldable, folded_cast, folded_step
from .sizes import Shape, Size, Symbol, differ, product, shape_text, simplest, total
from .values import (
    TYPES,
    Constant,
    Number,
    Operation,
    Unsupported,
    Value,
    arrays_of,
    constant,
    empty,
    require_float,
)

TRUTHS = ("eq", "lt", "le", "gt", "ge", "and", "or", "xor", "not", "is_nan", "is_inf")
SELECTIONS = ("where", "min", "max", "clamp")
ON_INTEGERS = (
    *("add", "sub", "mul", "div", "pow", "mod", "fmod", "neg", "abs", "sign", "relu"),
    *("bit_and", "bit_or", "bit_xor"),
)

Settings = ParamSpec("Settings")


class Step(Operation):
    """An elementwise function, whose arguments broadcast."""


def shared(
    make: Callable[Concatenate[Value, Settings], Value],
) -> Callable[Concatenate[Value, Settings], Value]:
    """Makes each form of a constant once, so that a weight that many nodes read is stored once."""

    @functools.wraps(make)
    def once(x: Value, /, *settings: Settings.args, **named: Settings.kwargs) -> Value:
        if not isinstance(x, Constant):
            return make(x, *settings, **named)
        given = *settings, *named.values()
        key = make, *named, *(tuple(one) if isinstance(one, Iterable) else one for one in given)
        result = x.forms.get(key) or make(x, *settings, **named)
        if isinstance(result, Constant) and result is not x:
            x.forms[key] = result
        return result

    return once


def broadcast_shapes(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result: list[Size] = []
    for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        wide = [size for size in sizes if size != 1] or [1]
        if any(differ(a, b) for a in wide for b in wide):
            raise Unsupported(f"the shapes {' and '.join(map(shape_text, shapes))} do not broadcast")
        result.append(simplest(wide))
    return tuple(result)


def fits_f32(value: Value) -> bool:
    return value.dtype.name not in ("int32", "int64")


def operation(op: str, arguments: Sequence[Value], shape: Sequence[Size], dtype: Any, /, **keys: Any) -> Value:
    """Makes an operation, unless its result is surely empty."""
    return empty(tuple(shape), dtype) if 0 in shape else Operation(op, arguments, shape, dtype, **keys)


def apply(function: str, *given: Value | float) -> Value:
    """Applies one elementwise step. A plain number takes the type of integers, and is otherwise an f32."""
    data = [one for one in given[function == "where" :] if isinstance(one, Value)]
    typed = next((one for one in data if not isinstance(one, Constant)), data[0] if data else Number(0))
    is_whole = typed.dtype.kind in "iu"
    arguments = [
        one if isinstance(one, Value) else constant(one, typed.dtype) if is_whole else Number(one)
        for one in given
    ]
    dtype = np.bool_ if function in TRUTHS else typed.dtype
    shape = broadcast_shapes(*(one.shape for one in arguments))
    if function in ON_NUMBERS and (arrays := arrays_of(arguments)):
        wide = [array.astype(np.float32) if array.dtype == np.float16 else array for array in arrays]
        with suppress(Unfoldable):
            return constant(folded_step(function, wide, typed.dtype), dtype)
    if function not in (*TRUTHS, *SELECTIONS, *(ON_INTEGERS if is_whole else ())):
        require_float(typed)
    if is_whole and any(one.dtype != typed.dtype for one in data):
        raise Unsupported(f"it mixes {' and '.join(dict.fromkeys(one.dtype.name for one in data))}")
    return empty(shape, dtype) if 0 in shape else Step(function, arguments, shape, dtype)


@shared
def cast(x: Value, to: Any) -> Value:
    """Changes the type. An integer keeps its low bits, and a float must fit the integer that it becomes."""
    dtype = np.dtype(to)
    if dtype == x.dtype:
        return x
    if isinstance(x, Constant):
        return constant(folded_cast(x.array, dtype), dtype)
    if dtype == np.bool_:
        return apply("not", apply("eq", cast(x, np.float32), 0))
    return operation("cast", [x], x.shape, dtype, dtype=TYPES.get(dtype.name))


def moved(op: str, arguments: Sequence[Value], result: Sequence[Size], **keys: Any) -> Value:
    """Makes an operation that only moves elements."""
    return operation(op, arguments, result, arguments[0].dtype, **keys)


@shared
def reshape(x: Value, shape: Sequence[Size]) -> Value:
    if tuple(shape) == x.shape:
        return x
    if differ(product(shape), product(x.shape)):
        raise Unsupported(f"{shape_text(x.shape)} cannot be reshaped to {shape_text(shape)}")
    if isinstance(x, Constant) and not any(isinstance(size, Symbol) for size in shape):
        return constant(x.array.reshape(shape), x.dtype)
    return moved("reshape", [x], shape, shape=shape_text(shape))


@shared
def transpose(x: Value, order: Sequence[int]) -> Value:
    if sorted(order) != list(range(x.rank)):
        raise Unsupported(f"{list(order)} is no order of {x.rank} axes")
    if list(order) == sorted(order):
        return x
    if isinstance(x, Constant):
        return constant(x.array.transpose(order), x.dtype)
    return moved("transpose", [x], [x.shape[axis] for axis in order], order=order)


@shared
def expand(x: Value, to: Sequence[Size]) -> Value:
    shape = broadcast_shapes(x.shape, tuple(to))
    if shape == x.shape:
        return x
    if isinstance(x, Constant) and all(isinstance(size, int) for size in shape):
        view: Any = shape
        return constant(np.broadcast_to(x.array, view), x.dtype)
    return moved("expand", [x], shape, shape=shape_text(shape))


@shared
def take(x: Value, axis: int, start: Size, count: Size, step: int = 1) -> Value:
    """Takes `count` elements along an axis."""
    shape: Any = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    if shape == x.shape and step == 1:
        return x
    if isinstance(x, Constant) and isinstance(start, int) and isinstance(count, int):
        return constant(np.take(x.array, start + step * np.arange(count), axis), x.dtype)
    return moved("slice", [x], shape, axis=axis, start=start, count=count, step=step)


@shared
def gather(x: Value, axis: int, indices: Any) -> Value:
    """Picks elements along an axis. `indices` is a flat array, with none negative."""
    if isinstance(x, Constant):
        return constant(np.take(x.array, indices, axis), x.dtype)
    steps = set(np.diff(indices).tolist()) or {1}
    if len(steps) == 1 and steps != {0}:
        return take(x, axis, int(indices[0]) if len(indices) else 0, len(indices), steps.pop())
    shape = (*x.shape[:axis], len(indices), *x.shape[axis + 1 :])
    return moved("gather", [x, constant(indices, np.int32)], shape, axis=axis)


def counting(count: Size) -> Value:
    """Makes the i64 numbers from 0 on."""
    if isinstance(count, int):
        return constant(np.arange(count, dtype=np.int64))
    return Operation("range", [constant([0, 1], np.int64)], [count], np.int64, count=count)


def counting_along(shape: Sequence[Size], axis: int) -> Value:
    """Makes each element's position along an axis, as a tensor that broadcasts to the shape."""
    return reshape(counting(shape[axis]), [size if i == axis else 1 for i, size in enumerate(shape)])


def around(shape: Sequence[Size], first: int, end: int | None = None) -> Shape:
    """Joins the axes before one axis, or before several, and those after. Sequential ops take that form."""
    end = first + 1 if end is None else end
    return product(shape[:first]), *shape[first:end], product(shape[end:])


def as_size(size: Size) -> Value:
    return constant(np.array(size, object), np.int64)


def concatenate(given: Sequence[Value], axis: int) -> Value:
    parts = [part for part in given if 0 not in part.shape] or given
    if len(parts) == 1:
        return parts[0]
    if arrays := arrays_of(parts):
        return constant(np.concatenate(arrays, axis), parts[0].dtype)
    shape = list(parts[0].shape)
    shape[axis] = total(part.shape[axis] for part in parts)
    for part in parts:
        pairs = enumerate(zip(part.shape, shape, strict=False))
        if part.rank != len(shape) or any(differ(a, b) for i, (a, b) in pairs if i != axis):
            raise Unsupported(f"{shape_text(parts[0].shape)} and {shape_text(part.shape)} cannot be joined")
    shape = [size if i == axis else simplest(part.shape[i] for part in parts) for i, size in enumerate(shape)]
    return moved("concat", parts, shape, axis=axis)
