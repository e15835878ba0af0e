"""Ranges, running sums, and the operators that are made of them."""

from typing import Any

import torch

from tilewright.torch._aten.build import (
    Operand,
    around,
    axis_of,
    cast,
    checked,
    concatenate,
    counting,
    flattened,
    line,
    reduce,
    reshape,
    step,
    take,
)
from tilewright.torch._aten.elementwise import rounded
from tilewright.torch._aten.moves import filled
from tilewright.torch._aten.places import Places
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.table import Result, finds_size, translates
from tilewright.torch._aten.values import Finding, Value


def working_type(dtype: Any) -> Any:
    return torch.float32 if dtype.is_floating_point else torch.int64


@translates("arange.start_step")
def arange(result: Result, start: Operand, _: Operand, stride: Operand, *__: Any) -> Value:
    dtype = working_type(result.dtype)
    if dtype == torch.int64 and (isinstance(start, float) or isinstance(stride, float)):
        raise Unsupported("a range of integers needs an integer start and step")
    numbers = concatenate([reshape(rounded(one, dtype), [1]) for one in (start, stride)], 0)
    return cast(line("range", [numbers], result.shape, dtype, count=result.shape[0], first=0), result.dtype)


translates("arange")(lambda result, end, _: arange(result, 0, end, 1))
translates("arange.start")(lambda result, start, end, _: arange(result, start, end, 1))


def running_sums(x: Value, axis: int) -> Value:
    lines = around(cast(x, working_type(x.dtype)), axis)
    return cast(reshape(line("cumsum", [lines], lines.shape, lines.dtype), x.shape), x.dtype)


translates("cumsum")(lambda result, x, dim, _: running_sums(cast(x, result.dtype), axis_of(dim, x)))


@translates("one_hot")
def one_hot(result: Result, x: Value, classes: Size) -> Value:
    x = checked(x, step("or", step("lt", x, 0), step("ge", x, classes)), "a class of one_hot is out of range")
    return cast(step("eq", reshape(x, (*x.shape, 1)), counting(classes)), result.dtype)


@finds_size("repeat_interleave.Tensor")
def repeated_indices(result: Result | None, repeats: Value, _: Size | None) -> Value:
    """Each index so many times. The index at a position is the number of runs that have ended by then."""
    counts = cast(flattened(checked(repeats, step("lt", repeats, 0), "a repeat is negative")), torch.int64)
    total = Finding(reduce(counts, "sum", [0]), None).size
    zeros = filled(Result((total + 1,), torch.int64), 0)
    ends = Places.of(zeros, [running_sums(counts, 0)]).write(zeros, 1, "add")
    return cast(take(running_sums(ends, 0), 0, 0, total), repeats.dtype)
