"""Places in a tensor that indices name, which `take` reads and `put` writes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from tilewright.torch._aten.build import (
    Operand,
    around,
    both_results,
    broadcast,
    cast,
    concatenate,
    counting,
    expand,
    moved,
    reshape,
    step,
    take,
    transpose,
    with_extent,
)
from tilewright.torch._aten.elementwise import rounded
from tilewright.torch._aten.moves import stretched
from tilewright.torch._aten.sizes import Shape, Unsupported
from tilewright.torch._aten.table import Result
from tilewright.torch._aten.values import Constant, Finding, Value

MASK_TYPES = (torch.bool, torch.uint8)
PAST_ANY_AXIS = 2**30


def unsigned(indices: Value) -> Value:
    """A kernel counts a negative index from the end. This puts it out of range, as most of PyTorch does."""
    return step("where", step("lt", indices, 0), PAST_ANY_AXIS, indices)


def first_rows(rows: Value, count: Value) -> Value:
    """The first `count` rows, of which the data decides how many there are."""
    return take(rows, 0, 0, Finding(count, rows.shape[0]).size)


def nonzero(x: Value) -> Value:
    """A row for each element that is not zero, with its index along each axis."""
    if x.rank == 0:
        raise Unsupported("its mask has no axis")
    if isinstance(x, Constant):
        return Constant(x.tensor.nonzero())
    results = ((math.prod(x.shape), x.rank), torch.int64), ((1,), torch.int64)
    return first_rows(*both_results("nonzero", [cast(x, torch.bool)], *results))


def without_masks(given: Sequence[Value | None]) -> list[Value | None]:
    """A mask stands for a list of indices for each of its axes."""
    indices: list[Value | None] = []
    for one in given:
        if one is None or one.dtype not in MASK_TYPES:
            indices.append(one)
        else:
            rows = nonzero(one)
            indices += [reshape(take(rows, 1, axis, 1), rows.shape[:1]) for axis in range(one.rank)]
    return indices


@dataclass(frozen=True)
class Places:
    order: Sequence[int]  # It brings the indexed axes together.
    view: Shape  # Of the tensor in that order: all before the indexed axes, each of those, and all after.
    indices: Value  # As `take` and `put` have them.
    shape: Shape  # Of the elements at the places.

    @classmethod
    def of(cls, x: Value, given: Sequence[Value | None]) -> "Places":
        """Those of `x[given]`. As in NumPy, the indices' axes come first if they index no neighbours."""
        indices = {axis: one for axis, one in enumerate(without_masks(given)) if one is not None}
        first, order = min(indices), list(range(x.rank))
        if max(indices) - first >= len(indices):
            first, order = 0, [*indices, *(axis for axis in order if axis not in indices)]
        extents, end = [x.shape[axis] for axis in order], first + len(indices)
        before, after = extents[:first], extents[end:]

        common = broadcast(*(one.shape for one in indices.values()))
        columns = [
            reshape(expand(cast(one, torch.int64), common), (1, math.prod(common), 1, 1))
            for one in indices.values()
        ]
        view = math.prod(before), *extents[first:end], math.prod(after)
        return cls(
            order, view, columns[0] if 0 in common else concatenate(columns, 3), (*before, *common, *after)
        )

    @classmethod
    def of_elements(cls, x: Value, axis: int, indices: Value) -> "Places":
        """Those of `gather` and `scatter`, where each element has an index along one axis of `x`."""
        indices = unsigned(reshape(indices, indices.shape or [1]))
        if with_extent(x.shape, axis) == with_extent(indices.shape, axis):
            lines = around(indices, axis)
            return cls(range(x.rank), around(x, axis).shape, reshape(lines, (*lines.shape, 1)), indices.shape)
        given = [
            reshape(counting(size), (size, *[1] * (x.rank - 1 - at))) for at, size in enumerate(indices.shape)
        ]
        return cls.of(x, [*given[:axis], indices, *given[axis + 1 :]])

    @property
    def lines(self) -> Shape:
        """The shape of the elements at the places, as `take` and `put` have them."""
        return self.view[0], self.indices.shape[1], self.view[-1]

    def read(self, x: Value) -> Value:
        source = reshape(transpose(x, self.order), self.view)
        return reshape(moved("take", [source, self.indices], self.lines), self.shape)

    def write(self, x: Value, new: Operand, combine: str = "replace") -> Value:
        """A copy of `x`, in which each element of `new`, which may broadcast, meets the one at its place."""
        if 0 in self.shape:
            return x
        computes_in = torch.float32 if x.is_float else torch.int64 if x.dtype == torch.bool else x.dtype
        dtype = x.dtype if combine == "replace" else computes_in
        old = transpose(cast(x, dtype), self.order)
        updates = reshape(
            stretched(Result(self.shape, dtype), cast(rounded(new, x.dtype), dtype)), self.lines
        )
        written = moved("put", [reshape(old, self.view), self.indices, updates], self.view, combine=combine)
        back = [self.order.index(axis) for axis in range(x.rank)]
        return cast(transpose(reshape(written, old.shape), back), x.dtype)
