"""Operators that choose elements by their values. Of equal elements, the earlier comes first."""

import numpy as np
import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import (
    around,
    axis_of,
    both_results,
    cast,
    concatenate,
    integer,
    number,
    reshape,
    step,
    take,
    with_extent,
)
from tilewright.torch._aten.elementwise import wide
from tilewright.torch._aten.places import first_rows, nonzero
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.table import Result, finds_size, translates
from tilewright.torch._aten.values import Value


def best(x: Value, axis: int, count: Size, largest: bool, is_sorted: bool = True) -> list[Value]:
    """The best elements along an axis, from the best, and their indices."""
    dtype = torch.float32 if x.is_float else torch.uint8 if x.dtype == torch.bool else x.dtype
    lines = around(cast(x, dtype), axis)
    kept = with_extent(lines.shape, 1, count)
    values, indices = both_results(
        "top_k", [lines], (kept, dtype), (kept, torch.int64), k=count, largest=largest
    )
    values.is_arbitrary = not is_sorted
    shape = with_extent(x.shape, axis, count)
    return [cast(reshape(values, shape), x.dtype), reshape(indices, shape)]


@translates("topk")
def top_k(result: Result, x: Value, count: Size, dim: int, largest: bool, is_sorted: bool) -> list[Value]:
    return best(x, axis_of(dim, x), count if x.rank > 0 else 1, largest, is_sorted)


@translates("sort")
def sort(result: Result, x: Value, dim: int, descends: bool) -> list[Value]:
    return best(x, axis_of(dim, x), (x.shape or [1])[dim], descends)


translates("sort.stable")(lambda result, x, _, dim, descends: sort(result, x, dim, descends))
finds_size("nonzero")(lambda _, x: nonzero(x))


def rounded_down(threshold: float) -> float:
    """An f32 is above the result just where it is above the threshold, which torchvision holds in f64."""
    near = np.float32(threshold)
    return float(near if float(near) <= threshold else np.nextafter(near, np.float32(-np.inf)))


@finds_size("torchvision.nms")
def suppressed(result: Result | None, boxes: Value, scores: Value, threshold: float) -> Value:
    if sizes.is_open(threshold) or not threshold >= 0:
        raise Unsupported("its threshold must be a number that is not negative")
    count = boxes.shape[0]
    # A kernel turns a box whose corners are swapped around. For torchvision, it overlaps nothing.
    low, high = (take(wide(boxes), 1, first, 2) for first in (0, 2))
    arguments = [
        reshape(concatenate([low, step("max", low, high)], 1), (1, count, 4)),
        reshape(best(scores, 0, count, largest=True)[1], (1, 1, count)),
        reshape(integer(count), (1, 1)),
        reshape(number(rounded_down(threshold)), [1]),
    ]
    results = ((count, 3), torch.int64), ((1,), torch.int64)
    rows, kept = both_results("suppress", arguments, *results, classes=1, most=count)
    return first_rows(reshape(take(rows, 1, 2, 1), [count]), kept)
