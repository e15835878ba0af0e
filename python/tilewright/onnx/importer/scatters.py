"""Scatters. Exporters write `y[:, :2] = ...` as one whose indices form a box, and that only joins slices."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .build import apply, around, cast, concatenate, counting_along, expand, gather, operation, reshape, take
from .gathers import depth_of, fixed_indices, gather_along, require_indices
from .node import Node, axis_of, imports
from .precision import as_result, for_computing
from .sizes import Shape, Symbol, product
from .values import Constant, Operation, Unsupported, Value, constant, is_fixed

MOST_RUNS = 16
REDUCTIONS = ("add", "mul", "min", "max")

# This has some positions for each of some axes. It takes every combination, and the other axes whole.
Box: TypeAlias = Sequence[tuple[int, Any]]


def reduction_of(node: Node) -> str | None:
    if (reduction := node.get("reduction", "none")) not in ("none", *REDUCTIONS):
        raise Unsupported(f"its reduction is {reduction}")
    return None if reduction == "none" else str(reduction)


def put(x: Value, axes: tuple[int, int], indices: Value, updates: Value, reduction: str | None) -> Value:
    """Indexes the axes from the first of `axes` up to the second, as the op `put` does."""
    require_indices(indices)
    if 0 in indices.shape:
        return x
    shape = around(x.shape, *axes)
    source, updates = reshape(x, shape), reshape(updates, (shape[0], indices.shape[1], shape[-1]))
    if reduction is None:
        return reshape(operation("put", [source, indices, updates], shape, x.dtype), x.shape)
    if x.dtype == np.bool_:
        raise Unsupported("its type is bool")
    source, updates = for_computing(source), for_computing(updates)
    result = operation("put", [source, indices, updates], shape, source.dtype, combine=reduction)
    return as_result(reshape(result, x.shape), x.dtype)


def replaced(x: Value, axis: int, positions: Any, updates: Value) -> Value:
    """Returns the tensor with the updates at these positions of an axis. The last of several wins."""
    extent = x.shape[axis]
    if isinstance(extent, Symbol):
        return put(x, (axis, axis + 1), constant(positions.reshape(1, -1, 1, 1)), updates, None)
    positions = fixed_indices(constant(positions), (extent,))
    written = np.full(extent, -1)
    np.maximum.at(written, positions, np.arange(len(positions)))
    is_new = written >= 0
    sources = np.where(is_new, written, np.arange(extent))
    breaks = np.flatnonzero((np.diff(sources) != 1) | np.diff(is_new)) + 1
    if len(breaks) >= MOST_RUNS:
        return gather(concatenate([x, updates], axis), axis, sources + extent * is_new)
    runs = itertools.pairwise([0, *breaks.tolist(), extent])
    return concatenate(
        [take(updates if is_new[a] else x, axis, int(sources[a]), b - a) for a, b in runs], axis
    )


def written(node: Node, x: Value, box: Box, updates: Value) -> Value:
    """The updates have the box's shape."""
    if not box:
        reduction = reduction_of(node)
        return updates if reduction is None else apply(reduction, x, updates)
    (axis, positions), *inner = box
    picked = gather_along(node, x, axis, constant(positions))
    return replaced(x, axis, positions, written(node, picked, inner, updates))


def written_to_box(node: Node, x: Value, box: Box, updates: Value) -> Value | None:
    """Returns None for a reduction that may have several updates for one element."""
    shape = list(x.shape)
    for axis, positions in box:
        shape[axis] = len(positions)
        if reduction_of(node) is not None and len(positions) > 1:
            fixed = fixed_indices(constant(positions), x.shape[axis : axis + 1])
            if fixed is None or len(np.unique(fixed)) < len(fixed):
                return None
    return written(node, x, box, reshape(updates, shape))


def long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size != 1]


def line_in(indices: Value) -> tuple[Value, list[int]] | None:
    """If the tensor only repeats one line of numbers, returns that, and any axis that it lies along."""
    if isinstance(indices, Operation) and indices.op in ("reshape", "expand"):
        (source,) = indices.arguments
        before, after = long_axes(source.shape), long_axes(indices.shape)
        if indices.op == "expand":
            after = [axis + indices.rank - source.rank for axis in before]
        keeps_axes = [source.shape[i] for i in before] == [indices.shape[i] for i in after]
        if keeps_axes and (line := line_in(source)):
            return line[0], [after[before.index(axis)] for axis in line[1]]
        return None
    return (indices, long_axes(indices.shape)) if len(long_axes(indices.shape)) <= 1 else None


def counts_through(line: Value, extent: Any) -> bool:
    """Tells whether the numbers are the positions of a whole axis, in order."""
    if not isinstance(line, Operation) or line.op != "range" or line.keys != {"count": extent}:
        return False
    return isinstance(steps := line.arguments[0], Constant) and steps.array.tolist() == [0, 1]


def box_of_lines(indices: Value, shape: Shape) -> Box | None:
    """Where sizes are left to run time, exporters join a line of positions for each axis."""
    if (
        not isinstance(indices, Operation)
        or indices.op != "concat"
        or indices.keys["axis"] != indices.rank - 1
    ):
        return None
    box, axes = [], []
    for axis, column in enumerate(indices.arguments):
        if column.shape[-1] != 1 or (found := line_in(column)) is None:
            return None
        line, along = found
        axes += along
        if is_fixed(line):
            box.append((axis, line.array.astype(np.int64).reshape(-1)))
        elif not counts_through(line, shape[axis]):
            return None
    return box if axes == long_axes(indices.shape[:-1]) else None


def box_of_constant(indices: Constant) -> Box | None:
    coordinates = indices.array.astype(np.int64).reshape(-1, indices.array.shape[-1]).T
    sides = [row[np.sort(np.unique(row, return_index=True)[1])] for row in coordinates]
    if math.prod(map(len, sides)) != coordinates.shape[1]:
        return None
    grid = np.reshape(np.meshgrid(*sides, indexing="ij"), coordinates.shape)
    return list(enumerate(sides)) if np.array_equal(grid, coordinates) else None


def scattered(node: Node, x: Value, indices: Value, updates: Value) -> Value:
    """The last axis of the indices has a position for each of the first axes of `x`."""
    depth = depth_of(indices, x.rank)
    if 0 in indices.shape:
        return x
    fixed = fixed_indices(indices, x.shape[:depth])
    if is_fixed(indices):
        box = box_of_constant(indices if fixed is None else constant(fixed))
    else:
        box = box_of_lines(indices, x.shape)
    if box is not None and (result := written_to_box(node, x, box, updates)):
        return result
    if fixed is not None:
        indexed: Any = x.shape[:depth]
        rows = np.ravel_multi_index(tuple(fixed.reshape(-1, depth).T), indexed)
        flat = reshape(x, (math.prod(indexed), *x.shape[depth:]))
        if result := written_to_box(node, flat, [(0, rows)], updates):
            return reshape(result, x.shape)
    tuples = reshape(indices, (1, product(indices.shape[:-1]), 1, depth))
    return put(x, (0, depth), tuples, updates, reduction_of(node))


def with_shape(node: Node, value: Value, shape: Shape) -> Value:
    return reshape(value, [node.agreed(a, b) for a, b in zip(value.shape, shape, strict=True)])


@imports("ScatterND")
def scattered_by_tuples(node: Node) -> Value:
    x, indices = node[0], node[1]
    updates = with_shape(node, node[2], (*indices.shape[:-1], *x.shape[depth_of(indices, x.rank) :]))
    return scattered(node, x, indices, updates)


def repeated_line(indices: Value, axis: int) -> Any:
    """For `y[:, 5] = ...`, PyTorch expands one index to the shape of the updates. Returns that, or None."""
    if is_fixed(indices):
        lines = np.moveaxis(indices.array, axis, -1).reshape(-1, indices.array.shape[axis])
        return lines[0].astype(np.int64) if (lines == lines[0]).all() else None
    line, along = line_in(indices) or (None, [])
    if is_fixed(line) and along == [axis] * (indices.shape[axis] != 1):
        return line.array.astype(np.int64).reshape(-1)
    return None


@imports("ScatterElements", "Scatter")
def scattered_by_elements(node: Node) -> Value:
    x, indices = node[0], node[1]
    axis, updates = axis_of(node.get("axis", 0), x.rank), with_shape(node, node[2], indices.shape)
    if 0 in indices.shape:
        return x
    if all(a == b for i, (a, b) in enumerate(zip(x.shape, indices.shape, strict=True)) if i != axis):
        line = repeated_line(indices, axis)
        if line is not None and (result := written_to_box(node, x, [(axis, line)], updates)):
            return result
        own = reshape(indices, (*around(indices.shape, axis), 1))
        return put(x, (axis, axis + 1), own, updates, reduction_of(node))
    lines = (
        cast(indices, np.int64) if i == axis else counting_along(indices.shape, i) for i in range(x.rank)
    )
    columns = [reshape(expand(one, indices.shape), (*indices.shape, 1)) for one in lines]
    return scattered(node, x, concatenate(columns, x.rank), updates)
