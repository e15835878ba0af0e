"""Operators that pick elements by indices. Constant ones make slices or vector gathers where they can."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import (
    axis_of,
    broadcast,
    concatenate,
    empty,
    expand,
    flattened,
    moved,
    reshape,
    take,
    transpose,
    with_extent,
)
from tilewright.torch._aten.elementwise import rounded
from tilewright.torch._aten.moves import filled
from tilewright.torch._aten.places import MASK_TYPES, Places, unsigned
from tilewright.torch._aten.sizes import Unsupported
from tilewright.torch._aten.table import Result, finds_size, translates
from tilewright.torch._aten.values import Constant, Value

aten = torch.ops.aten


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


def along_axis(x: Value, axis: int, indices: Value) -> Value:
    """The axes of the indices take the place of `axis`. None may be negative."""
    indices = unsigned(indices)
    if isinstance(indices, Constant) and not sizes.found_in(x.shape[axis]):
        return gather(x, axis, indices.tensor)
    return Places.of(x, [*[None] * axis, indices]).read(x)


@translates("index_select")
def index_select(result: Result, x: Value, dim: int, indices: Value) -> Value:
    return along_axis(reshape(x, x.shape or [1]), axis_of(dim, x), flattened(indices))


@translates("embedding")
def embedding(result: Result, table: Value, indices: Value, *_: Any) -> Value:
    return along_axis(table, 0, indices)


@finds_size("index.Tensor")
def index(result: Result | None, x: Value, given: Sequence[Value | None]) -> Value:
    """As in NumPy, the indices' axes come first if the indexed axes are not neighbours."""
    if any(one is not None and not isinstance(one, Constant) for one in given):
        return Places.of(x, given).read(x)
    axes: list[int] = []
    indices, axis = [one.tensor for one in given if isinstance(one, Constant)], 0
    for one in given:
        width = one.rank if one is not None and one.dtype in MASK_TYPES else 1
        axes += range(axis, axis + width) if one is not None else ()
        axis += width
    first = axes[0]
    if any(sizes.is_open(x.shape[axis]) for axis in axes):
        is_plain = len(axes) == 1 and indices[0].dtype not in MASK_TYPES and (indices[0] >= 0).all()
        return along_axis(x, first, Constant(indices[0])) if is_plain else Places.of(x, given).read(x)
    if axes[-1] - first >= len(axes):
        x, first = transpose(x, axes + [axis for axis in range(x.rank) if axis not in axes]), 0
    return gather_over(x, first, len(axes), lambda at: aten.index(at, indices))


@translates("gather")
def gather_elements(result: Result, x: Value, dim: int, indices: Value, _: bool) -> Value:
    if isinstance(indices, Constant) and not any(map(sizes.is_open, x.shape)):
        return gather_over(x, 0, x.rank, lambda at: at.gather(dim, indices.tensor))
    x = reshape(x, x.shape or [1])
    return Places.of_elements(x, axis_of(dim, x), indices).read(x)


translates("take")(lambda result, x, indices: index(result, flattened(x), [indices]))


@finds_size("masked_select")
def masked_select(result: Result | None, x: Value, mask: Value) -> Value:
    shape = broadcast(x.shape, mask.shape)
    return index(result, flattened(expand(x, shape)), [flattened(expand(mask, shape))])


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
        parts.append(flattened(rounded(block, result.dtype)))
    return gather(concatenate(parts, 0), 0, aten.block_diag(places))
