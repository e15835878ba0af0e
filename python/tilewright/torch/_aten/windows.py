"""Convolutions, pools and pads."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.nn import functional

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import (
    concatenate,
    line,
    reduce,
    require_float,
    reshape,
    step,
    take,
    with_extent,
)
from tilewright.torch._aten.indexing import gather_over
from tilewright.torch._aten.moves import filled
from tilewright.torch._aten.sizes import Shape, Size, Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Ends, Value

MOST_PADDED_AXES = 5


def per_axis(given: Sequence[Size], count: int) -> tuple[Size, ...]:
    return tuple(given) * (count if len(given) == 1 else 1)


def both_ends(given: Sequence[Size], count: int) -> tuple[Ends, ...]:
    return tuple(Ends(size, size) for size in per_axis(given, count))


def with_batch(shape: Shape, count: int) -> Shape:
    return (1,) * (count + 2 - len(shape)) + shape


@translates("convolution")
def convolution(result: Result, x: Value, weight: Value, bias: Value | None, *window: Any) -> Value:
    stride, padding, dilation, is_transposed, output_padding, groups = window
    count = weight.rank - 2
    require_float(x)
    keys = {
        "stride": per_axis(stride, count),
        "padding": both_ends(padding, count),
        "dilation": per_axis(dilation, count),
        "groups": groups,
        **({"output_padding": per_axis(output_padding, count)} if is_transposed else {}),
    }
    arguments = [x, weight] if bias is None else [x, weight, bias]
    return line("conv_transpose" if is_transposed else "conv", arguments, result.shape, x.dtype, **keys)


def pool(op: str, x: Value, shape: Shape, count: int, window: Sequence[Any], **keys: Any) -> Value:
    kernel, stride, padding = window
    require_float(x)
    x = reshape(x, with_batch(x.shape, count))
    keys |= {
        "kernel": per_axis(kernel, count),
        "stride": per_axis(stride or kernel, count),
        "padding": both_ends(padding, count),
    }
    return line(op, [x], with_batch(shape, count), x.dtype, **keys)


def divided_pool(x: Value, shape: Shape, count: int, window: Sequence[Any], divisor: int) -> Value:
    """Padded until every window is whole, each average is the same share of its sum."""
    kernel, stride, padding = (per_axis(one or window[0], count) for one in window)
    ends = [
        Ends(begin, (positions - 1) * apart + taps - begin - extent)
        for extent, positions, taps, apart, begin in zip(
            x.shape[-count:], shape[-count:], kernel, stride, padding, strict=True
        )
    ]
    average = pool("avg_pool", padded(x, ends, 0), shape, count, (kernel, stride, [0]))
    return step("mul", average, math.prod(kernel) / divisor)


def adaptive_pool(kind: str, x: Value, extents: Shape) -> Value:
    first, count = x.rank - len(extents), len(extents)
    pairs = list(zip(x.shape[first:], extents, strict=True))
    if all(extent == 1 for extent in extents):
        return reduce(x, kind, range(first, x.rank))
    if any(map(sizes.is_open, extents)):
        raise Unsupported("its output's size is known only at run time")
    if not any(sizes.is_open(given) or given % wanted for given, wanted in pairs):
        kernel = [given // wanted for given, wanted in pairs]
        op = "max_pool" if kind == "max" else "avg_pool"
        return pool(op, x, x.shape[:first] + extents, count, (kernel, kernel, [0]))
    for axis, (given, wanted) in enumerate(pairs, first):
        starts = [sizes.quotient(i * given, wanted) for i in range(wanted)]
        ends = [sizes.quotient((i + 1) * given + wanted - 1, wanted) for i in range(wanted)]
        windows = (take(x, axis, start, end - start) for start, end in zip(starts, ends, strict=True))
        x = x if given == wanted else concatenate([reduce(one, kind, [axis]) for one in windows], axis)
    return x


def as_pools(count: int) -> None:
    @translates(f"max_pool{count}d")
    def max_pool(result: Result, x: Value, *others: Any) -> Value:
        *window, dilation, rounds_up = others
        keys = {"dilation": per_axis(dilation, count), "ceil_mode": rounds_up}
        return pool("max_pool", x, result.shape, count, window, **keys)

    translates(f"max_pool{count}d_with_indices")(lambda *given: [max_pool(*given)])

    @translates(f"avg_pool{count}d")
    def avg_pool(result: Result, x: Value, *others: Any) -> Value:
        window, (rounds_up, counts_padding, divisor) = others[:3], (*others[3:], None)[:3]
        if divisor is not None:
            return divided_pool(x, result.shape, count, window, divisor)
        keys = {"ceil_mode": rounds_up, "count_include_pad": counts_padding}
        return pool("avg_pool", x, result.shape, count, window, **keys)

    translates(f"adaptive_avg_pool{count}d")(
        lambda result, x, _: adaptive_pool("mean", x, result.shape[-count:])
    )
    translates(f"adaptive_max_pool{count}d")(
        lambda result, x, _: [adaptive_pool("max", x, result.shape[-count:])]
    )


for count in (1, 2, 3):
    as_pools(count)


def padded(x: Value, padding: Sequence[Ends], fill: float) -> Value:
    """Pads the last axes with a constant. A negative amount crops."""
    added = [Ends(0, 0)] * (x.rank - len(padding))
    for axis, ends in enumerate(padding, len(added)):
        begin, end = (sizes.greater(-size, 0) for size in ends)
        x = take(x, axis, begin, x.shape[axis] - begin - end)
        added.append(Ends(*(sizes.greater(size, 0) for size in ends)))
    if x.is_float and x.rank <= MOST_PADDED_AXES:
        return pad_line(x, added, mode="constant", value=float(fill))
    for axis, ends in enumerate(added):
        before, after = (filled(Result(with_extent(x.shape, axis, size), x.dtype), fill) for size in ends)
        x = concatenate([before, x, after], axis)
    return x


def pad_line(x: Value, padding: Sequence[Ends], **keys: Any) -> Value:
    shape = [begin + size + end for size, (begin, end) in zip(x.shape, padding, strict=True)]
    is_idle = all(ends == (0, 0) for ends in padding)
    return x if is_idle else line("pad", [x], shape, x.dtype, padding=tuple(padding), **keys)


def padded_row(row: Tensor, ends: Ends, mode: str) -> Tensor:
    return functional.pad(row[None], ends, mode)[0]


@translates("pad")
def pad(result: Result, x: Value, amounts: Sequence[Size], mode: str, fill: float | None) -> Value:
    padding = list(map(Ends, amounts[::2], amounts[1::2]))[::-1]
    if mode == "constant":
        return padded(x, padding, fill or 0)
    if x.is_float and not any(not sizes.is_open(size) and size < 0 for size in amounts):
        return pad_line(x, [Ends(0, 0)] * (x.rank - len(padding)) + padding, mode=mode)
    for axis, ends in enumerate(padding, x.rank - len(padding)):
        if any(map(sizes.is_open, ends)):
            raise Unsupported("it needs amounts that are known before run time")
        x = gather_over(x, axis, 1, functools.partial(padded_row, ends=ends, mode=mode))
    return x


translates("constant_pad_nd")(lambda result, x, amounts, fill: pad(result, x, amounts, "constant", fill))
