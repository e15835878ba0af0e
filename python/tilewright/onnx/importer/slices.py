"""Slice, whose ends may be numbers, sizes or data."""

import numpy as np

from .build import apply, as_size, cast, reshape, take
from .node import Node, axis_of, imports
from .sizes import Size, Symbol, follows_data, greater, is_negative, lesser, most
from .values import Constant, Operation, Value

# Exporters write an open end of a slice as a number at least this large.
OPEN_END = 2**31 - 1
# ONNX Runtime reads these as an open end in either direction.
LARGEST = (2**31 - 1, 2**63 - 1)


def from_the_front(node: Node, index: Size, extent: Size) -> Size:
    """A negative index counts from the end. The form of a symbol says whether it is usually negative."""
    if follows_data(index):
        return index + extent * lesser(greater(-index, 0), 1)
    return index + extent if node.is_positive(-index, usually=is_negative(index)) else index


def slice_end(node: Node, index: Size, extent: Size) -> Size:
    """Returns where a slice starts or ends, which may be past either end of the axis."""
    if isinstance(index, int) and abs(index) >= OPEN_END and isinstance(extent, Symbol):
        return extent if index > 0 else -1
    return from_the_front(node, index, extent)


def span_of_sizes(node: Node, start: Size, end: Size, step: int, extent: Size) -> tuple[Size, Size]:
    """Returns the first position and the count.

    An end that lies past the other end of the axis leaves no element, so each is clamped on one side.
    """
    start = greater(slice_end(node, start, extent), 0)
    if step > 0:
        length = lesser(slice_end(node, end, extent), extent) - start
    else:
        start = lesser(start, extent - 1)
        length = start - (-1 if end in LARGEST else greater(slice_end(node, end, extent), -1))
    length = greater(length, 0) if follows_data(length) else length
    count = (length + abs(step) - 1) // abs(step)
    return start, 0 if most(count) <= 0 or extent == 0 else count


def span_of_data(node: Node, start: Value, end: Value, step: int, extent: Size) -> tuple[Size, Size]:
    """Works out the same in the call, and finds the results."""

    def clamped(index: Value, low: int, high: Size) -> Value:
        counted = apply("where", apply("lt", index, 0), apply("add", index, as_size(extent)), index)
        return apply("min", apply("max", counted, low), as_size(high))

    if step > 0:
        start = clamped(start, 0, extent)
        length = apply("sub", clamped(end, 0, extent), start)
    else:
        start = clamped(start, 0, extent - 1)
        is_open = apply("or", *(apply("eq", end, as_size(one)) for one in LARGEST))
        length = apply("sub", start, apply("where", is_open, -1, clamped(end, -1, extent - 1)))
    count = apply("div", apply("add", apply("max", length, 0), abs(step) - 1), abs(step))
    # A found size is never negative, and is typically positive.
    usual = 1 if step > 0 else extent
    first = node.findings.find(apply("add", start, 1), extent + 1, usual) - 1
    return first, node.findings.find(count, (extent + abs(step) - 1) // abs(step))


def ends_of(node: Node, index: int, name: str) -> list[Value]:
    if name in node.attributes:
        return list(map(as_size, node.sizes(index, name)))
    ends = map(node.findings.known, node.findings.elements_of(node[index]))
    return [reshape(cast(one, np.int64), ()) for one in ends]


def up_to(x: Value, rows: int) -> Value:
    """Returns a tensor that is the same up to so many rows, and that may cost less than the whole."""
    if x.shortened is not None:
        return x.shortened(rows)
    if isinstance(x, Operation) and x.op in ("slice", "reshape"):
        (source,) = x.arguments
        if source.shape[:1] == x.shape[:1] and (short := up_to(source, rows)) is not source:
            if x.op == "reshape":
                return reshape(short, (short.shape[0], *x.shape[1:]))
            if x.keys["axis"] > 0:
                return take(short, **x.keys)
    return x


@imports("Slice")
def sliced(node: Node) -> Value:
    x, starts, ends = node[0], ends_of(node, 1, "starts"), ends_of(node, 2, "ends")
    axes = node.numbers(3, "axes") or range(len(starts))
    steps = node.numbers(4, "steps") or [1] * len(starts)
    extents = node.extents()
    for given, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = axis_of(given, x.rank)
        if isinstance(start, Constant) and isinstance(end, Constant):
            low, high = start.array.item(), end.array.item()
            keeps_few = (
                (axis, low, step) == (0, 0, 1) and isinstance(high, int) and 0 < high < most(extents[0])
            )
            if keeps_few and follows_data(extents[0]):
                x = up_to(x, high)
                extents[0] = x.shape[0]
            first, count = span_of_sizes(node, low, high, step, extents[axis])
        else:
            first, count = span_of_data(node, start, end, step, extents[axis])
        x = take(x, axis, first, count, step if count != 1 else 1)
    return x
