"""Operators that pick elements by constant indices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import (
    Operand,
    axis_of,
    concatenate,
    empty,
    moved,
    reshape,
    take,
    transpose,
    with_extent,
)
from tilewright.torch._aten.elementwise import rounded, where
from tilewright.torch._aten.moves import filled
from tilewright.torch._aten.sizes import Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Constant, Value

aten = torch.ops.aten


def known(indices: Value) -> Tensor:
    if not isinstance(indices, Constant):
        raise Unsupported("its indices are known only at run time")
    return indices.tensor


def positions(shape: Sequence[Any], first: int = 0) -> Tensor:
    """A tensor whose elements say where they lie. PyTorch's own operator then shows what goes where."""
    if any(map(sizes.is_open, shape)):
        raise Unsupported("it indexes an axis whose extent is known only at run time")
    return torch.arange(first, first + math.prod(shape)).reshape(tuple(shape))


def gather(x: Value, axis: int, indices: Tensor) -> Value:
    """The axes of the indices, of which none is negative, take the place of `axis`."""
    flat = indices.flatten()
    if len(flat) == 0:
        return empty(with_extent(x.shape, axis, *indices.shape), x.dtype)
    if flat.min() < 0 or (not sizes.is_open(x.shape[axis]) and flat.max() >= x.shape[axis]):
        raise Unsupported("an index is out of range, or counts from an end that is known only at run time")
    strides = flat.diff().unique().tolist() or [1]
    if len(strides) == 1 and strides != [0]:
        picked = take(x, axis, int(flat[0]), len(flat), strides[0])
    else:
        picked = moved("gather", [x, Constant(flat.int())], with_extent(x.shape, axis, len(flat)), axis=axis)
    return reshape(picked, with_extent(x.shape, axis, *indices.shape))


def gather_over(x: Value, first: int, count: int, pick: Callable[[Tensor], Tensor]) -> Value:
    """Does to some neighbouring axes what `pick` does to a tensor of those alone."""
    inner = x.shape[first : first + count]
    indices = pick(positions(inner))
    return gather(reshape(x, (*x.shape[:first], math.prod(inner), *x.shape[first + count :])), first, indices)


@translates("index_select")
def index_select(result: Result, x: Value, dim: int, indices: Value) -> Value:
    return gather(reshape(x, x.shape or [1]), axis_of(dim, x), known(indices).flatten())


@translates("embedding")
def embedding(result: Result, table: Value, indices: Value, *_: Any) -> Value:
    return gather(table, 0, known(indices))


@translates("index.Tensor")
def index(result: Result, x: Value, given: Sequence[Value | None]) -> Value:
    """As in NumPy, the indices' axes come first if the indexed axes are not neighbours."""
    axes: list[int] = []
    indices, axis = [known(one) for one in given if one is not None], 0
    for one in given:
        width = one.rank if one is not None and one.dtype in (torch.bool, torch.uint8) else 1
        axes += range(axis, axis + width) if one is not None else ()
        axis += width
    if len(axes) == 1 and sizes.is_open(x.shape[axes[0]]) and indices[0].dtype in (torch.int32, torch.int64):
        return gather(x, axes[0], indices[0])
    first = axes[0]
    if axes[-1] - first >= len(axes):
        x, first = transpose(x, axes + [axis for axis in range(x.rank) if axis not in axes]), 0
    return gather_over(x, first, len(axes), lambda at: aten.index(at, indices))


@translates("gather")
def gather_elements(result: Result, x: Value, dim: int, indices: Value, _: bool) -> Value:
    return gather_over(x, 0, x.rank, lambda at: at.gather(dim, known(indices)))


@translates("take")
def take_elements(result: Result, x: Value, indices: Value) -> Value:
    return gather_over(x, 0, x.rank, lambda at: at.take(known(indices)))


@translates("diagonal")
def diagonal(result: Result, x: Value, offset: int, first: int, second: int) -> Value:
    both = [axis_of(first, x), axis_of(second, x)]
    x = transpose(x, [axis for axis in range(x.rank) if axis not in both] + both)
    return gather_over(x, x.rank - 2, 2, lambda at: at.diagonal(offset))


@translates("unfold")
def unfold(result: Result, x: Value, dim: int, size: int, stride: int) -> Value:
    x, axis = reshape(x, x.shape or [1]), axis_of(dim, x)
    windows = gather_over(x, axis, 1, lambda at: at.unfold(0, size, stride))
    return transpose(windows, [*range(axis + 1), *range(axis + 2, windows.rank), axis + 1])


@translates("im2col")
def columns(result: Result, x: Value, *window: Sequence[int]) -> Value:
    """Position 0 stands for the padding."""
    indices = aten.im2col(positions((1, *x.shape[-2:]), 1).double(), *window).long()
    flat = reshape(x, (*x.shape[:-2], math.prod(x.shape[-2:])))
    zeros = filled(Result((*x.shape[:-2], 1), x.dtype), 0)
    return reshape(gather(concatenate([zeros, flat], flat.rank - 1), flat.rank - 1, indices), result.shape)


def written(x: Value, new: Operand, write: Callable[[Tensor, Tensor], Tensor]) -> Value:
    """Does what `write` does, which puts elements of its second argument into a copy of its first."""
    new, count = rounded(new, x.dtype), math.prod(x.shape)
    indices = write(positions(x.shape), positions(new.shape, count))
    both = concatenate([reshape(x, [count]), reshape(new, [math.prod(new.shape)])], 0)
    return gather(both, 0, indices)


@translates("index_put")
def index_put(result: Result, x: Value, given: Sequence[Value | None], new: Value, adds: bool) -> Value:
    if adds:
        raise Unsupported("it accumulates")
    indices = [one for one in given if one is not None]
    if len(indices) == 1 and indices[0].dtype == torch.bool and all(size == 1 for size in new.shape):
        mask = reshape(
            indices[0], indices[0].shape + (1,) * (x.rank - given.index(indices[0]) - indices[0].rank)
        )
        return where(result, mask, reshape(new, ()), x)
    constants = [None if one is None else known(one) for one in given]
    return written(x, new, lambda old, fresh: aten.index_put(old, constants, fresh))


@translates("index_copy")
def index_copy(result: Result, x: Value, dim: int, indices: Value, new: Value) -> Value:
    return written(x, new, lambda old, fresh: old.index_copy(dim, known(indices), fresh))


@translates("index_fill.int_Scalar index_fill.int_Tensor")
def index_fill(result: Result, x: Value, dim: int, indices: Value, new: Operand) -> Value:
    return written(x, new, lambda old, fresh: old.index_fill(dim, known(indices), fresh))


@translates("scatter.src scatter.value")
def scatter(result: Result, x: Value, dim: int, indices: Value, new: Operand) -> Value:
    is_tensor = isinstance(new, Value)
    return written(
        x, new, lambda old, fresh: old.scatter(dim, known(indices), fresh if is_tensor else int(fresh))
    )


@translates("diagonal_scatter")
def diagonal_scatter(result: Result, x: Value, new: Value, *place: int) -> Value:
    return written(x, new, lambda old, fresh: old.diagonal_scatter(fresh, *place))


@translates("diag_embed")
def on_diagonal(result: Result, x: Value, offset: int, first: int, second: int) -> Value:
    """Position 0 stands for the zeros."""
    last, rank = x.rank - 1, x.rank + 1
    zeros = filled(Result((*x.shape[:-1], 1), x.dtype), 0)
    squares = gather(concatenate([zeros, x], last), last, positions(x.shape[-1:], 1).diag_embed(offset))
    places = [axis for axis in range(rank) if axis not in (first % rank, second % rank)]
    places += [first % rank, second % rank]
    return transpose(squares, [places.index(axis) for axis in range(rank)])


@translates("block_diag")
def on_block_diagonal(result: Result, blocks: Sequence[Value]) -> Value:
    """Position 0 stands for the zeros."""
    parts, places = [filled(Result((1,), result.dtype), 0)], []
    for block in blocks:
        places.append(positions(block.shape, sum(part.shape[0] for part in parts)))
        parts.append(reshape(rounded(block, result.dtype), [math.prod(block.shape)]))
    return gather(concatenate(parts, 0), 0, aten.block_diag(places))
