"""Gathers. Constant indices are checked at import, and any others by the call."""

from typing import Any

import numpy as np

from .build import around, concatenate, gather, operation, reshape, take
from .node import Node, axis_of, imports
from .sizes import Shape, Size, Symbol, least, product
from .slices import from_the_front
from .values import Constant, Unsupported, Value, constant, is_fixed

MOST_JOINED_PARTS = 8


def looked_up(x: Value, indices: Value) -> Value:
    """`x` is outer x the indexed axes x inner, and `indices` has the four axes that the op `take` wants."""
    require_indices(indices)
    return operation("take", [x, indices], (x.shape[0], indices.shape[1], x.shape[-1]), x.dtype)


def require_indices(indices: Value) -> None:
    if indices.dtype.name not in ("int32", "int64"):
        raise Unsupported(f"its indices are {indices.dtype.name}")


def fixed_indices(indices: Value, extents: Shape) -> Any:
    """Counts indices from the front of axes with these extents. Returns None if only a call can do that."""
    if not is_fixed(indices):
        return None
    numbers = np.array([size for size in extents if isinstance(size, int)], np.int64)
    if len(numbers) < len(extents):
        return None
    if ((indices.array < -numbers) | (indices.array >= numbers)).any():
        raise Unsupported("one of its indices is out of range")
    return (indices.array % numbers).reshape(indices.shape)


def gather_along(node: Node, x: Value, axis: int, indices: Value) -> Value:
    extent, count = x.shape[axis], product(indices.shape)
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if (fixed := fixed_indices(indices, (extent,))) is not None:
        return reshape(gather(x, axis, fixed.reshape(-1)), shape)
    if isinstance(indices, Constant):
        listed: list[Size] = indices.array.reshape(-1).tolist()
        if all(not isinstance(index, Symbol) and least(index) >= 0 for index in listed):
            return reshape(gather(x, axis, np.array(listed, np.int64)), shape)
        if len(listed) <= MOST_JOINED_PARTS:
            parts = [take(x, axis, from_the_front(node, index, extent), 1) for index in listed]
            return reshape(concatenate(parts, axis), shape)
    return reshape(looked_up(reshape(x, around(x.shape, axis)), reshape(indices, (1, count, 1, 1))), shape)


@imports("Gather")
def gathered(node: Node) -> Value:
    return gather_along(node, node[0], axis_of(node.get("axis", 0), node[0].rank), node[1])


@imports("GatherElements")
def gathered_by_elements(node: Node) -> Value:
    """Along the other axes, there may be fewer indices than elements."""
    x, indices = node[0], node[1]
    axis = axis_of(node.get("axis", 0), x.rank)
    for other, (extent, count) in enumerate(zip(x.shape, indices.shape, strict=True)):
        if other != axis:
            node.assumptions.append(extent - count + 1)
            x = take(x, other, 0, count)
    if isinstance(x, Constant) and (fixed := fixed_indices(indices, x.shape[axis : axis + 1])) is not None:
        return constant(np.take_along_axis(x.array, fixed, axis), x.dtype)
    own = reshape(indices, (*around(indices.shape, axis), 1))
    return reshape(looked_up(reshape(x, around(x.shape, axis)), own), indices.shape)


def depth_of(indices: Value, most: int) -> int:
    """Returns how many axes each tuple of indices selects along."""
    if not isinstance(depth := indices.shape[-1], int):
        raise Unsupported("the length of its indices is known only at run time")
    if depth > most:
        raise Unsupported(f"it indexes {depth} axes of {most}")
    return depth


@imports("GatherND")
def gathered_by_tuples(node: Node) -> Value:
    x, indices, batches = node[0], node[1], node.get("batch_dims", 0)
    end = batches + depth_of(indices, x.rank - batches)
    for axis in range(batches):
        node.agreed(x.shape[axis], indices.shape[axis])
    shape = (*indices.shape[:-1], *x.shape[end:])
    indexed: Any = x.shape[:end]
    if all(isinstance(size, int) for size in indexed):
        fixed = fixed_indices(indices, indexed[batches:])
        if fixed is not None:
            coordinates = (*np.indices(fixed.shape[:-1])[:batches], *np.moveaxis(fixed, -1, 0))
            rows = np.ravel(np.ravel_multi_index(coordinates, indexed))
            return reshape(gather(reshape(x, (product(indexed), *x.shape[end:])), 0, rows), shape)
    tuples = product(indices.shape[:batches]), product(indices.shape[batches:-1]), 1, end - batches
    return reshape(looked_up(reshape(x, around(x.shape, batches, end)), reshape(indices, tuples)), shape)
