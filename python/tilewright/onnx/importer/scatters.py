"""Scatters with constant indices, as exporters write `y[:, :2] = ...`. These only join slices."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .build import apply, concatenate, gather, reshape, take
from .node import Node, axis_of, imports
from .sizes import Shape, Symbol
from .values import Constant, Operation, Unsupported, Value

MOST_RUNS = 16
REDUCTIONS = ("add", "mul", "min", "max")


def picked(x: Value, axis: int, positions: Any) -> Value:
    """Positions are negative only along an axis of a run-time extent, and are then consecutive."""
    if positions[0] < 0:
        return take(x, axis, x.shape[axis] + int(positions[0]), len(positions))
    return gather(x, axis, positions)


def replaced(x: Value, axis: int, positions: Any, updates: Value) -> Value:
    """Returns the tensor with the updates at these positions of an axis. The last of several wins."""
    extent = x.shape[axis]
    if isinstance(extent, Symbol):
        start = int(positions[0]) + (extent if positions[0] < 0 else 0)
        end = start + len(positions)
        return concatenate([take(x, axis, 0, start), updates, take(x, axis, end, extent - end)], axis)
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


def written(node: Node, x: Value, box: Sequence[tuple[int, Any]], updates: Value) -> Value:
    """Writes to every combination of positions, of which `box` has some for each of some axes."""
    if not box:
        reduction = node.get("reduction", "none")
        return updates if reduction == "none" else apply(reduction, x, updates)
    (axis, positions), *inner = box
    if node.get("reduction", "none") != "none" and len(np.unique(positions)) < len(positions):
        raise Unsupported("it reduces several updates into one element")
    if isinstance(x.shape[axis], Symbol) and (
        (np.diff(positions) != 1).any() or positions[0] < 0 <= positions[-1]
    ):
        raise Unsupported("it indexes an axis whose extent is known only at run time")
    return replaced(x, axis, positions, written(node, picked(x, axis, positions), inner, updates))


def scattered(node: Node, x: Value, coordinates: Any, updates: Value) -> Value:
    """`coordinates` has a row for each of the first axes of `x`, and a column for each update."""
    indexed: Any = x.shape[: len(coordinates)]
    inner = x.shape[len(coordinates) :]
    coordinates = np.array([in_range(row, extent) for row, extent in zip(coordinates, indexed, strict=True)])
    sides = [np.unique(row) for row in coordinates]
    counts = [len(side) for side in sides]
    if math.prod(counts) == coordinates.shape[1]:
        grid = np.reshape(np.meshgrid(*sides, indexing="ij"), coordinates.shape)
        if np.array_equal(grid, coordinates):
            return written(node, x, list(enumerate(sides)), reshape(updates, (*counts, *inner)))
    if any(isinstance(extent, Symbol) for extent in indexed):
        raise Unsupported("it indexes an axis whose extent is known only at run time")
    rows = np.ravel_multi_index(tuple(coordinates), indexed)
    flat = reshape(x, (math.prod(indexed), *inner))
    return reshape(written(node, flat, [(0, rows)], reshape(updates, (len(rows), *inner))), x.shape)


def in_range(positions: Any, extent: Any) -> Any:
    if isinstance(extent, Symbol):
        return positions
    if ((positions < -extent) | (positions >= extent)).any():
        raise Unsupported("one of its indices is out of range")
    return positions % extent


def constant_indices(node: Node, indices: Value) -> Any:
    if node.get("reduction", "none") not in ("none", *REDUCTIONS):
        raise Unsupported(f"its reduction is {node.get('reduction')}")
    if not isinstance(indices, Constant) or indices.holds_sizes:
        raise Unsupported("its indices are known only at run time")
    return indices.array.astype(np.int64)


def with_shape(node: Node, value: Value, shape: Shape) -> Value:
    return reshape(value, [node.agreed(a, b) for a, b in zip(value.shape, shape, strict=True)])


@imports("ScatterND")
def scattered_by_tuples(node: Node) -> Value:
    x, indices = node[0], constant_indices(node, node[1])
    depth = indices.shape[-1]
    updates = with_shape(node, node[2], (*indices.shape[:-1], *x.shape[depth:]))
    return scattered(node, x, indices.reshape(-1, depth).T, updates) if indices.size else x


@imports("ScatterElements", "Scatter")
def scattered_by_elements(node: Node) -> Value:
    x, source = node[0], node[1]
    axis, updates = axis_of(node.get("axis", 0), x.rank), with_shape(node, node[2], source.shape)
    # For `y[:, 5] = ...`, PyTorch expands one index to the shape of the updates.
    is_expanded = isinstance(source, Operation) and source.op == "expand"
    indices = constant_indices(node, source.arguments[0] if is_expanded else source)
    indices = indices.reshape((1,) * (x.rank - indices.ndim) + indices.shape)
    if indices.size == 0:
        return x
    lines = np.moveaxis(indices, axis, -1).reshape(-1, indices.shape[axis])
    covers_the_rest = all(
        a == b for i, (a, b) in enumerate(zip(x.shape, source.shape, strict=True)) if i != axis
    )
    if covers_the_rest and (lines == lines[0]).all() and lines.shape[1] == source.shape[axis]:
        return written(node, x, [(axis, in_range(lines[0], x.shape[axis]))], updates)
    if is_expanded:
        raise Unsupported("its indices are known only at run time")
    coordinates = np.indices(indices.shape)
    coordinates[axis] = indices
    return scattered(node, x, coordinates.reshape(x.rank, -1), updates)
