"""Operators that make constants, read shapes, or move elements without changing them."""

import itertools
from typing import Any

import numpy as np

from .build import concatenate, expand, gather, reshape, take, transpose
from .node import Node, axis_of, imports
from .sizes import (
    Shape,
    Size,
    Symbol,
    differ,
    exact_quotient,
    greater,
    is_negative,
    least,
    lesser,
    most,
    product,
)
from .values import Constant, Unsupported, Value, constant

# Exporters write an open end of a slice as a number at least this large.
OPEN_END = 2**31 - 1
MOST_JOINED_PARTS = 64


@imports("Constant")
def literal(node: Node) -> Value:
    ((name, content),) = node.attributes.items()
    if name in ("value", "sparse_value") and isinstance(content, Constant):
        return content
    if not name.startswith(("value_float", "value_int")):
        raise Unsupported(f"it holds a {name}")
    return constant(content, np.float32 if "float" in name else np.int64)


@imports("ConstantOfShape")
def filled(node: Node) -> Value:
    return expand(reshape(node.get("value") or constant(0, np.float32), ()), node.sizes(0, "extents"))


@imports("Shape")
def shape_of(node: Node) -> Value:
    return constant(np.array(node.extents()[node.get("start", 0) : node.get("end")], object), np.int64)


@imports("Size")
def size_of(node: Node) -> Value:
    return constant(np.array(product(node.extents()), object), np.int64)


@imports("Reshape")
def reshaped(node: Node) -> Value:
    x, shape = node[0], node.sizes(1, "extents")
    if not node.get("allowzero"):
        shape = [x.shape[axis_of(i, x.rank)] if size == 0 else size for i, size in enumerate(shape)]
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = missing_extent(x.shape, [size for size in shape if size != -1])
    return reshape(x, shape)


def missing_extent(shape: Shape, others: list[Size]) -> Size:
    """Divides by each extent that goes exactly, so that only the others stand in a quotient."""
    elements, divisor = product(shape), product([])
    for size in others:
        if (exact := exact_quotient(elements, size)) is None:
            divisor *= size
        else:
            elements = exact
    return elements // divisor


@imports("Flatten")
def flattened(node: Node) -> Value:
    x, axis = node[0], node.get("axis", 1)
    axis = axis if axis == x.rank else axis_of(axis, x.rank)
    return reshape(x, (product(x.shape[:axis]), product(x.shape[axis:])))


@imports("Squeeze")
def squeezed(node: Node) -> Value:
    x = node[0]
    axes = [axis_of(axis, x.rank) for axis in node.numbers(1, "axes")]
    if not axes:
        return reshape(x, [size for size in x.shape if size == 0 or node.is_positive(size - 1, usually=True)])
    for axis in axes:
        node.agreed(x.shape[axis], 1)
    return reshape(x, [size for i, size in enumerate(x.shape) if i not in axes])


@imports("Unsqueeze")
def unsqueezed(node: Node) -> Value:
    shape, axes = list(node[0].shape), node.numbers(1, "axes")
    for axis in sorted(axis_of(axis, node[0].rank + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return reshape(node[0], shape)


@imports("Transpose")
def transposed(node: Node) -> Value:
    return transpose(node[0], node.get("perm") or list(reversed(range(node[0].rank))))


@imports("Expand")
def expanded(node: Node) -> Value:
    return expand(node[0], node.sizes(1, "extents"))


@imports("Tile")
def tiled(node: Node) -> Value:
    x = node[0]
    for axis, copies in zip(range(x.rank), node.sizes(1, "repeats"), strict=True):
        outer, size, inner = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        if copies != 1:
            x = expand(reshape(x, (*outer, 1, size, *inner)), (*outer, copies, size, *inner))
            x = reshape(x, (*outer, copies * size, *inner))
    return x


@imports("Concat")
def joined(node: Node) -> Value:
    return concatenate(node.given(), axis_of(node.require("axis"), max(part.rank for part in node.given())))


@imports("Split")
def split(node: Node) -> list[Value]:
    x, parts = node[0], node.output_count
    axis = axis_of(node.get("axis", 0), x.rank)
    even = (x.shape[axis] + parts - 1) // parts
    counts = node.sizes(1, "split", "sizes") or [even] * (parts - 1) + [x.shape[axis] - even * (parts - 1)]
    return parts_of(node, x, axis, counts)


def parts_of(node: Node, x: Value, axis: int, counts: list[Size]) -> list[Value]:
    if differ(sum(counts), x.shape[axis]):
        raise Unsupported(f"its parts {counts} do not add up to {x.shape[axis]}")
    node.agreed(sum(counts), x.shape[axis])
    starts = itertools.accumulate(counts, initial=0)
    return [take(x, axis, start, count) for start, count in zip(starts, counts, strict=False)]


def from_the_front(node: Node, index: Size, extent: Size) -> Size:
    """A negative index counts from the end. The form of a symbol says whether it is usually negative."""
    return index + extent if node.is_positive(-index, usually=is_negative(index)) else index


def slice_end(node: Node, index: Size, extent: Size) -> Size:
    """Returns where a slice starts or ends, which may be past either end of the axis."""
    if isinstance(index, int) and abs(index) >= OPEN_END and isinstance(extent, Symbol):
        return extent if index > 0 else -1
    return from_the_front(node, index, extent)


@imports("Slice")
def sliced(node: Node) -> Value:
    """An end that lies past the other end of the axis leaves no element, so each is clamped on one side."""
    x, starts, ends = node[0], node.sizes(1, "starts"), node.sizes(2, "ends")
    axes = node.numbers(3, "axes") or range(len(starts))
    steps = node.numbers(4, "steps") or [1] * len(starts)
    extents = node.extents()
    for given, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = axis_of(given, x.rank)
        extent = extents[axis]
        start = greater(slice_end(node, start, extent), 0)
        if step > 0:
            end = lesser(slice_end(node, end, extent), extent)
        else:
            # ONNX Runtime reads the largest integer as an open end in either direction.
            end = -1 if end in (2**31 - 1, 2**63 - 1) else greater(slice_end(node, end, extent), -1)
            start = lesser(start, extent - 1)
        count = ((end - start if step > 0 else start - end) + abs(step) - 1) // abs(step)
        count = 0 if most(count) <= 0 or extent == 0 else count
        x = take(x, axis, start, count, step if count != 1 else 1)
    return x


def indices_of(node: Node, extents: Any) -> Any:
    """Returns the second input's indices, counted from the front of axes that have these extents."""
    shape: Any = node[1].shape
    indices = np.array(node.numbers(1, "indices"), np.int64).reshape(shape)
    if any(isinstance(extent, Symbol) for extent in np.ravel(extents)):
        if np.ndim(extents) > 0 or (indices < 0).any():
            raise Unsupported("it indexes an axis whose extent is known only at run time")
        return indices
    if ((indices < np.negative(extents)) | (indices >= extents)).any():
        raise Unsupported("one of its indices is out of range")
    return indices % extents


@imports("Gather")
def gathered(node: Node) -> Value:
    x = node[0]
    axis = axis_of(node.get("axis", 0), x.rank)
    listed = node.sizes(1, "indices")
    has_sizes = any(isinstance(index, Symbol) for index in listed)
    counts_back = isinstance(x.shape[axis], Symbol) and any(least(index) < 0 for index in listed)
    if (has_sizes or counts_back) and len(listed) <= MOST_JOINED_PARTS:
        parts = [take(x, axis, from_the_front(node, index, x.shape[axis]), 1) for index in listed]
        return reshape(concatenate(parts, axis), (*x.shape[:axis], *node[1].shape, *x.shape[axis + 1 :]))
    indices = indices_of(node, x.shape[axis])
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    return reshape(gather(x, axis, indices.reshape(-1)), shape)


@imports("GatherND")
def gathered_by_tuples(node: Node) -> Value:
    x, batches = node[0], node.get("batch_dims", 0)
    depth: Any = batches + node[1].shape[-1]
    indexed: Any = x.shape[:depth]
    indices = indices_of(node, indexed[batches:])
    coordinates = (*np.indices(indices.shape[:-1])[:batches], *np.moveaxis(indices, -1, 0))
    rows = np.ravel(np.ravel_multi_index(coordinates, indexed))
    flat = reshape(x, (product(indexed), *x.shape[depth:]))
    return reshape(gather(flat, 0, rows), (*indices.shape[:-1], *x.shape[depth:]))


@imports("DepthToSpace")
def depth_to_space(node: Node) -> Value:
    (batch, channels, height, width), side = node[0].shape, node.require("blocksize")
    channels //= side * side
    if node.get("mode", "DCR") == "DCR":
        x = transpose(reshape(node[0], (batch, side, side, channels, height, width)), (0, 3, 4, 1, 5, 2))
    else:
        x = transpose(reshape(node[0], (batch, channels, side, side, height, width)), (0, 1, 4, 2, 5, 3))
    return reshape(x, (batch, channels, height * side, width * side))


@imports("SpaceToDepth")
def space_to_depth(node: Node) -> Value:
    (batch, channels, height, width), side = node[0].shape, node.require("blocksize")
    x = reshape(node[0], (batch, channels, height // side, side, width // side, side))
    x = transpose(x, (0, 3, 5, 1, 2, 4) if node.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4))
    return reshape(x, (batch, channels * side * side, height // side, width // side))
