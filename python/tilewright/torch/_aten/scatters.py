"""Operators that write elements at indices. Where an index is repeated, they take its elements in order."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tilewright.torch._aten.build import (
    Operand,
    axis_of,
    cast,
    concatenate,
    expand,
    flattened,
    reshape,
    step,
    take,
)
from tilewright.torch._aten.divisions import floor_of_integers
from tilewright.torch._aten.elementwise import scaled, where
from tilewright.torch._aten.indexing import positions
from tilewright.torch._aten.moves import filled
from tilewright.torch._aten.places import Places, unsigned
from tilewright.torch._aten.series import running_sums
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Constant, Value

# These are `put`'s words for PyTorch's.
COMBINES = {"add": "add", "sum": "add", "mean": "add", "multiply": "mul", "prod": "mul"}
COMBINES |= {"amax": "max", "amin": "min"}


def neutral(combine: str, dtype: Any) -> Any:
    """The number that leaves any other as it is."""
    if combine in ("add", "mul"):
        return int(combine == "mul")
    if dtype.is_floating_point:
        return -math.inf if combine == "max" else math.inf
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return least if combine == "max" else most


def reduced(places: Places, x: Value, new: Operand, kind: str | None, includes_old: bool) -> Value:
    if kind is None:
        return places.write(x, new)
    combine = COMBINES[kind]
    total = places.write(x if includes_old else places.write(x, neutral(combine, x.dtype)), new, combine)
    if kind != "mean":
        return total
    counts = places.write(filled(Result(x.shape, torch.int64), int(includes_old)), 1, "add")
    counts = cast(step("max", counts, 1), torch.float32 if x.is_float else torch.int64)
    return (
        step("div", total, counts)
        if x.is_float
        else cast(floor_of_integers(cast(total, torch.int64), counts), x.dtype)
    )


@translates("index_put")
def index_put(result: Result, x: Value, given: Sequence[Value | None], new: Value, adds: bool) -> Value:
    indices = [one for one in given if one is not None]
    if (
        not adds
        and len(indices) == 1
        and indices[0].dtype == torch.bool
        and all(size == 1 for size in new.shape)
    ):
        mask = reshape(
            indices[0], indices[0].shape + (1,) * (x.rank - given.index(indices[0]) - indices[0].rank)
        )
        return where(result, mask, reshape(new, ()), x)
    return Places.of(x, given).write(x, new, "add" if adds else "replace")


@translates("put")
def put(result: Result, x: Value, indices: Value, new: Value, adds: bool) -> Value:
    return reshape(index_put(result, flattened(x), [flattened(indices)], flattened(new), adds), x.shape)


def in_slices(
    x: Value, dim: int, indices: Value, new: Operand, kind: str | None, includes_old: bool
) -> Value:
    """Each index names all the elements that lie at that place along one axis."""
    x = reshape(x, x.shape or [1])
    return reduced(Places.of(x, [*[None] * axis_of(dim, x), flattened(indices)]), x, new, kind, includes_old)


@translates("index_fill.int_Scalar index_fill.int_Tensor")
def index_fill(result: Result, x: Value, dim: int, indices: Value, new: Operand) -> Value:
    """Alone among its kin, it takes negative indices."""
    return in_slices(x, dim, indices, new, None, True)


@translates("index_copy index_reduce")
def index_reduce(
    result: Result,
    x: Value,
    dim: int,
    indices: Value,
    new: Value,
    kind: Any = None,
    includes_old: bool = True,
) -> Value:
    return in_slices(x, dim, unsigned(indices), new, kind, includes_old)


@translates("index_add")
def index_add(result: Result, x: Value, dim: int, indices: Value, new: Value, alpha: Operand) -> Value:
    return index_reduce(result, x, dim, indices, scaled(new, alpha), "add")


@translates("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two")
def scatter(
    result: Result,
    x: Value,
    dim: int,
    indices: Value,
    new: Operand,
    kind: Any = None,
    includes_old: bool = True,
) -> Value:
    """A tensor of new elements may be larger than the indices."""
    x = reshape(x, x.shape or [1])
    places = Places.of_elements(x, axis_of(dim, x), indices)
    for axis in range(new.rank if isinstance(new, Value) else 0):
        new = take(new, axis, 0, places.shape[axis])
    return reduced(places, x, new, kind, includes_old)


translates("scatter_add")(lambda *given: scatter(*given, "add"))


@translates("masked_scatter")
def masked_scatter(result: Result, x: Value, mask: Value, new: Value) -> Value:
    """An element where the mask is true takes the next new one. Position 0 serves all the others."""
    mask = expand(mask, result.shape)
    turns = reshape(running_sums(cast(flattened(mask), torch.int64), 0), result.shape)
    supply = concatenate([filled(Result((1,), x.dtype), 0), flattened(new)], 0)
    return where(result, mask, Places.of(supply, [turns]).read(supply), x)


@translates("diagonal_scatter")
def diagonal_scatter(result: Result, x: Value, new: Value, *place: int) -> Value:
    return put(result, x, Constant(positions(x.shape).diagonal(*place)), new, False)
