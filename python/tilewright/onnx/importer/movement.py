"""Operators that make constants, read shapes, or move elements without changing them."""

import itertools

import numpy as np

from .build import as_size, concatenate, expand, reshape, take, transpose
from .node import Node, axis_of, imports
from .sizes import Shape, Size, differ, exact_quotient, follows_data, greater, least, magnitude, product
from .values import Constant, Unsupported, Value, constant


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
    return as_size(product(node.extents()))


@imports("Reshape")
def reshaped(node: Node) -> Value:
    x, shape = node[0], node.sizes(1, "extents")
    if not node.get("allowzero"):
        shape = [x.shape[axis_of(i, x.rank)] if size == 0 else size for i, size in enumerate(shape)]
        # A size that turns out to be 0 stands for the input's extent too. That gives a result only if
        # another entry makes it empty.
        if sum(least(size) <= 0 for size in shape) > 1:
            pairs = zip(shape, x.shape, strict=False)
            node.assumptions += [greater(a, 1 - b) for a, b in pairs if a != b and follows_data(a)]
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
        gaps = (magnitude(size - 1) if size == 0 or follows_data(size) else size - 1 for size in x.shape)
        kept = [size for size, gap in zip(x.shape, gaps, strict=True) if node.is_positive(gap, usually=True)]
        return reshape(x, kept)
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
