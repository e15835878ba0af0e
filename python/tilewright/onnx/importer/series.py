"""Ranges and running sums, and the masks that are made by comparing positions."""

import math
from typing import Any

import numpy as np

from . import reals
from .build import (
    apply,
    around,
    as_size,
    cast,
    concatenate,
    counting,
    counting_along,
    operation,
    reshape,
    take,
)
from .folding import is_integral, whole
from .node import Node, axis_of, imports
from .precision import as_result, for_computing
from .sizes import Size, follows_data, greater, most
from .values import Constant, Unsupported, Value, arrays_of, constant, is_fixed

LONGEST_LIST = 64
FINEST_UNIT = 2**36


def count_of_sizes(node: Node, start: Any, limit: Any, delta: Any) -> Size:
    numbers: list[Any] = [whole(one, node[0].dtype) for one in (start, limit, delta)]
    if any(one is None for one in numbers):
        count = reals.ceiling((reals.real(limit) - reals.real(start)) / reals.real(delta))
        return greater(count, 0) if follows_data(count) else count
    start, limit, delta = numbers
    length, step = (start - limit, -delta) if most(delta) < 0 else (limit - start, delta)
    node.assumptions.append(step)
    length = greater(length, 0) if follows_data(length) or most(length) <= 0 else length
    size: Size = (length + step - 1) // step
    return size


def in_whole_units(start: Value, limit: Value, delta: Value) -> tuple[Value, Value, Value]:
    """Turns a range of floats into one of integers that is as long. Counting in f32 could be off by one."""
    numbers = [one.item() for one in arrays_of([start, delta]) or ()]
    if not numbers or any(map(reals.is_symbolic, numbers)):
        raise Unsupported(
            f"its type is {limit.dtype.name}, and its start or its step is known only at run time"
        )
    if (scale := max(float(one).as_integer_ratio()[1] for one in numbers)) > FINEST_UNIT:
        raise Unsupported("its limit is known only at run time, and its start or its step is too small")
    first, step = (int(one * scale) for one in numbers)
    last = apply("ceil" if step > 0 else "floor", apply("mul", for_computing(limit), scale))
    return as_size(first), cast(last, np.int64), as_size(step)


def count_of_data(node: Node, start: Value, limit: Value, delta: Value) -> Size:
    if not is_integral(limit.dtype):
        start, limit, delta = in_whole_units(start, limit, delta)
    elif [one.item() for one in arrays_of([start, delta]) or ()] == [0, 1]:
        return node.findings.size_of(limit)
    start, limit, delta = (cast(one, np.int64) for one in (start, limit, delta))
    length, step = apply("mul", apply("sub", limit, start), apply("sign", delta)), apply("abs", delta)
    count = apply("div", apply("add", apply("max", length, 0), apply("sub", step, 1)), step)
    # A step of zero is an error, and a negative size gets a status.
    return node.findings.find(apply("where", apply("eq", step, 0), -1, count))


def counted(start: Any, limit: Any, delta: Any) -> Any:
    """As in ONNX Runtime, each element is the one before it plus `delta`, rounded."""
    count = max(math.ceil((float(limit.item()) - start.item()) / delta.item()), 0)
    if count > 2**28:
        raise Unsupported(f"it makes a constant of {count} elements, which is too large")
    steps = np.full(count, delta.item(), delta.dtype)
    steps[:1] = start.item()
    return np.cumsum(steps, dtype=delta.dtype)


@imports("Range")
def ranged(node: Node) -> Value:
    dtype = node[0].dtype
    if all(map(is_fixed, node.given())):
        return constant(counted(*arrays_of(node.given()) or ()), dtype)
    given = [node.findings.known(one) if is_integral(dtype) else one for one in (node[0], node[1], node[2])]
    if arrays := arrays_of(given):
        count = count_of_sizes(node, *(one.item() for one in arrays))
    else:
        count = count_of_data(node, *given)
    start, _, delta = (reshape(for_computing(cast(one, dtype)), (1,)) for one in given)
    if isinstance(count, int) and count <= LONGEST_LIST and is_integral(dtype):
        return apply("add", apply("mul", cast(counting(count), dtype), delta), start)
    series = operation("range", [concatenate([start, delta], 0)], [count], start.dtype, count=count)
    return as_result(series, dtype)


def running_sum(node: Node, x: Any, axis: int) -> Any:
    along = np.moveaxis(x, axis_of(axis, x.ndim), 0)
    order = slice(None, None, -1 if node.get("reverse") else 1)
    terms = (
        np.concatenate([np.zeros_like(along[:1]), along[order][:-1]])
        if node.get("exclusive")
        else along[order]
    )
    return np.moveaxis(np.cumsum(terms, 0, x.dtype)[order], 0, axis)


@imports("CumSum")
def accumulated(node: Node) -> Value:
    x = node[0]
    (given,) = node.numbers(1, "axis", "axes")
    if isinstance(x, Constant) and (is_integral(x.dtype) or not x.holds_sizes):
        return constant(running_sum(node, x.array, given), x.dtype)
    lines = reshape(for_computing(x), around(x.shape, axis_of(given, x.rank)))
    keys = {key: True for key in ("exclusive", "reverse") if node.get(key)}
    return as_result(
        reshape(operation("cumsum", [lines], lines.shape, lines.dtype, **keys), x.shape), x.dtype
    )


def diagonals(x: Value) -> Value:
    """Gives each element of a matrix the number of its diagonal, which rises to the right."""
    if x.rank < 2:
        raise Unsupported("its input is no matrix")
    return apply("sub", counting_along(x.shape[-2:], 1), counting_along(x.shape[-2:], 0))


@imports("Trilu")
def triangle(node: Node) -> Value:
    x, border = node[0], reshape(node.optional(1) or as_size(0), ())
    return apply("where", apply("ge" if node.get("upper", 1) else "le", diagonals(x), border), x, 0)


@imports("EyeLike")
def eye(node: Node) -> Value:
    x = node[0]
    return cast(apply("eq", diagonals(x), node.get("k", 0)), node.dtype("dtype", x.dtype))


@imports("OneHot")
def one_hot(node: Node) -> Value:
    """An index that is out of range turns nothing on."""
    indices, values = cast(node[0], np.int64), reshape(node[2], (2,))
    depth = node.findings.size_of(cast(node[1], np.int64))
    node.assumptions.append(depth)
    axis = axis_of(node.get("axis", -1), indices.rank + 1)
    indices = apply("where", apply("lt", indices, 0), apply("add", indices, as_size(depth)), indices)
    before, after = indices.shape[:axis], indices.shape[axis:]
    is_on = apply(
        "eq", reshape(indices, (*before, 1, *after)), counting_along((*before, depth, *after), axis)
    )
    return apply("where", is_on, take(values, 0, 1, 1), take(values, 0, 0, 1))
