"""Operators that make tensors, or that move elements by shapes and numbers alone."""

import math
from collections.abc import Sequence
from typing import Any

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import (
    Operand,
    assuming,
    axis_of,
    cast,
    concatenate,
    counting,
    expand,
    flattened,
    move_axis,
    reshape,
    step,
    take,
    transpose,
    with_extent,
)
from tilewright.torch._aten.elementwise import rounded
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.table import Result, finds_size, translates
from tilewright.torch._aten.values import Value

# A slice's open end is a number at least this large.
OPEN_END = 2**31

translates("clone alias detach")(lambda _, x: x)
translates("_to_copy")(lambda result, x, _: cast(x, result.dtype))
translates("copy")(lambda result, _, source: stretched(result, cast(source, result.dtype)))
translates("permute")(lambda _, x, order: transpose(x, [axis_of(dim, x) for dim in order]))
translates("t")(lambda _, x: transpose(x, range(x.rank)[::-1]))


translates("view _unsafe_view unsqueeze")(lambda result, x, _: reshape(x, result.shape))


@translates("squeeze squeeze.dim squeeze.dims")
def squeezed(result: Result, x: Value, dims: int | Sequence[int] | None = None) -> Value:
    """The trace keeps an axis whose extent comes from the data, though PyTorch drops it if that is 1."""
    named = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    y = reshape(x, result.shape)
    for extent in filter(sizes.found_in, (x.shape[dim] for dim in named if x.rank > 0)):
        y = assuming(y, sizes.apart(extent, 1))
    return y


@translates("expand")
def stretched(result: Result, x: Value, *_: Any) -> Value:
    return expand(reshape(x, x.shape[max(x.rank - len(result.shape), 0) :]), result.shape)


def filled(result: Result, fill: Operand) -> Value:
    return stretched(result, rounded(fill, result.dtype))


# What was never written may hold anything, so it may as well hold zeros.
translates("zeros empty.memory_format")(lambda result, *_: filled(result, 0))
translates("zeros_like new_zeros zero empty_like new_empty")(lambda result, *_: filled(result, 0))
translates("ones ones_like new_ones")(lambda result, *_: filled(result, 1))
translates("full full_like fill.Scalar fill.Tensor")(lambda result, _, fill, *__: filled(result, fill))
translates("scalar_tensor")(lambda result, fill, _: filled(result, fill))
translates("new_full")(lambda result, _, __, fill, ___: filled(result, fill))


@translates("transpose.int")
def swapped(result: Result, x: Value, first: int, second: int) -> Value:
    swap = {axis_of(first, x): axis_of(second, x), axis_of(second, x): axis_of(first, x)}
    return transpose(x, [swap.get(axis, axis) for axis in range(x.rank)])


def from_the_front(index: Size, extent: Size) -> Size:
    return sizes.plain(index + extent * sizes.truth(-index))


def is_open_end(index: Size | None) -> bool:
    return index is None or (not sizes.is_open(index) and abs(index) >= OPEN_END)


def first_of(start: Size | None, end: Size | None, extent: Size, count: Size, stride: Size) -> Size:
    """Where a slice starts. One that starts past the end is empty, and then no network serves it."""
    if is_open_end(start):
        return 0
    if is_open_end(end) and stride == 1:
        return sizes.plain(extent - count)
    return start if sizes.is_never_negative(start) else sizes.greater(from_the_front(start, extent), 0)


def length_of(start: Size | None, end: Size | None, extent: Size, stride: int) -> Size:
    def bounded(index: Size) -> Size:
        if is_open_end(index):
            return extent if index > 0 else 0
        return sizes.lesser(sizes.greater(from_the_front(index, extent), 0), extent)

    span = (extent if end is None else bounded(end)) - bounded(start or 0)
    return sizes.quotient(sizes.greater(span, 0) + stride - 1, stride)


@finds_size("slice.Tensor")
def sliced(result: Result | None, x: Value, dim: int, start: Any, end: Any, stride: Size) -> Value:
    axis = axis_of(dim, x)
    if sizes.is_open(stride):
        raise Unsupported("its step is known only at run time")
    count = result.shape[axis] if result else length_of(start, end, x.shape[axis], stride)
    return take(x, axis, first_of(start, end, x.shape[axis], count, stride), count, stride)


@translates("select.int")
def selected(result: Result, x: Value, dim: int, index: Size) -> Value:
    axis = axis_of(dim, x)
    return reshape(take(x, axis, from_the_front(index, x.shape[axis]), 1), result.shape)


@translates("narrow_copy")
def narrowed(result: Result, x: Value, dim: int, start: Size, count: Size) -> Value:
    return take(x, axis_of(dim, x), from_the_front(start, x.shape[axis_of(dim, x)]), count)


@translates("split_with_sizes")
def split(result: Result, x: Value, counts: Sequence[Size], dim: int) -> list[Value]:
    return [take(x, axis_of(dim, x), sum(counts[:index]), count) for index, count in enumerate(counts)]


@translates("split.Tensor unsafe_split.Tensor")
def split_evenly(result: Result, x: Value, count: Size, dim: int) -> list[Value]:
    whole = [count] * (result.results - 1)
    return split(result, x, [*whole, x.shape[axis_of(dim, x)] - sum(whole)], dim)


@translates("unbind.int")
def unbound(result: Result, x: Value, dim: int) -> list[Value]:
    return [selected(result, x, dim, index) for index in range(result.results)]


@translates("cat")
def joined(result: Result, parts: Sequence[Value], dim: int) -> Value:
    return concatenate([cast(part, result.dtype) for part in parts], dim % len(result.shape))


@translates("stack")
def stacked(result: Result, parts: Sequence[Value], dim: int) -> Value:
    shape = with_extent(result.shape, dim % len(result.shape), 1)
    return joined(result, [reshape(part, shape) for part in parts], dim)


@translates("repeat")
def repeated(result: Result, x: Value, copies: Sequence[Size]) -> Value:
    x = reshape(x, (1,) * (len(copies) - x.rank) + x.shape)
    for axis, count in enumerate(copies):
        shape, extent = x.shape, x.shape[axis]
        if count != 1:
            x = expand(
                reshape(x, with_extent(shape, axis, 1, extent)), with_extent(shape, axis, count, extent)
            )
            x = reshape(x, with_extent(shape, axis, count * extent))
    return x


@translates("flip")
def flipped(result: Result, x: Value, dims: Sequence[int]) -> Value:
    for axis in (axis_of(dim, x) for dim in dims if x.rank > 0):
        x = take(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


@translates("rot90")
def turned(result: Result, x: Value, times: int, dims: Sequence[int]) -> Value:
    for _ in range(times % 4):
        x = swapped(result, flipped(result, x, dims[1:]), *dims)
    return x


@translates("roll")
def rolled(result: Result, x: Value, shifts: Sequence[Size], dims: Sequence[int]) -> Value:
    if not dims:
        return reshape(rolled(result, flattened(x), shifts, [0]), x.shape)
    for shift, axis in zip(shifts, (axis_of(dim, x) for dim in dims), strict=True):
        extent = x.shape[axis]
        cut = sizes.remainder(-shift, extent)
        x = concatenate([take(x, axis, cut, extent - cut), take(x, axis, 0, cut)], axis)
    return x


@translates("pixel_shuffle")
def pixel_shuffle(result: Result, x: Value, side: int) -> Value:
    channels, height, width = result.shape[-3], *x.shape[-2:]
    parts = reshape(x, (math.prod(x.shape[:-3]), channels, side, side, height, width))
    return reshape(transpose(parts, (0, 1, 4, 2, 5, 3)), result.shape)


@translates("pixel_unshuffle")
def pixel_unshuffle(result: Result, x: Value, side: int) -> Value:
    channels, height, width = x.shape[-3], *result.shape[-2:]
    parts = reshape(x, (math.prod(x.shape[:-3]), channels, height, side, width, side))
    return reshape(transpose(parts, (0, 1, 3, 5, 2, 4)), result.shape)


@translates("channel_shuffle")
def channel_shuffle(result: Result, x: Value, groups: int) -> Value:
    parts = reshape(x, with_extent(x.shape, 1, groups, sizes.quotient(x.shape[1], groups)))
    return reshape(move_axis(parts, 1, 2), x.shape)


@translates("slice_scatter")
def overwritten(result: Result, x: Value, part: Value, dim: int, start: Any, end: Any, stride: Size) -> Value:
    """Assignments to a part of a tensor become this."""
    axis, part = axis_of(dim, x), cast(part, x.dtype)
    if 0 in part.shape:
        return x
    count = part.shape[axis]
    first = first_of(start, end, x.shape[axis], count, stride)
    if stride != 1 and count != 1:
        # Each element but the last is followed by a run of the old ones.
        runs = take(x, axis, first, (count - 1) * stride)
        runs = take(reshape(runs, with_extent(x.shape, axis, count - 1, stride)), axis + 1, 1, stride - 1)
        heads = reshape(take(part, axis, 0, count - 1), with_extent(x.shape, axis, count - 1, 1))
        woven = reshape(
            concatenate([heads, runs], axis + 1), with_extent(x.shape, axis, (count - 1) * stride)
        )
        part = concatenate([woven, take(part, axis, count - 1, 1)], axis)
    return spliced(x, axis, first, part)


def spliced(x: Value, axis: int, first: Size, part: Value) -> Value:
    end = first + part.shape[axis]
    return concatenate([take(x, axis, 0, first), part, take(x, axis, end, x.shape[axis] - end)], axis)


@translates("select_scatter")
def overwritten_at(result: Result, x: Value, part: Value, dim: int, index: Size) -> Value:
    part = reshape(part, with_extent(x.shape, axis_of(dim, x), 1))
    first = from_the_front(index, x.shape[axis_of(dim, x)])
    return spliced(x, axis_of(dim, x), first, cast(part, x.dtype))


def as_triangle(name: str, comparison: str) -> None:
    @translates(name)
    def triangle(result: Result, x: Value, diagonal: Size) -> Value:
        rows, columns = x.shape[-2:]
        on_diagonal = step("add", reshape(counting(rows), (rows, 1)), diagonal)
        return step("where", step(comparison, counting(columns), on_diagonal), x, 0)


as_triangle("tril", "le")
as_triangle("triu", "ge")
