"""`interpolate`. PyTorch works its coordinates out in f32, and so does the network."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import assuming, line, moved, require_float, with_extent
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Mapped, Value

MOST_IN_MAP = 2**30
RULES = {"nearest": "product", "nearest_exact": "centred_product", "linear": "half_pixel_product"}

Axes = list[tuple[Size, Size, Any]]  # Each one's extent before and after, and its scale if one is given.


def distance(extent: Size, result: Size, factor: float | None) -> tuple[Size, Size]:
    """Two sizes whose quotient in f32 is how far apart in the input two neighbours of the result lie."""
    if factor is None:
        times = sizes.quotient(result, extent)
        is_multiple = not sizes.is_open(times) and sizes.plain(times * extent) == result
        return (1, times) if is_multiple else (extent, result)
    numerator, denominator = float(np.float32(1 / factor)).as_integer_ratio()
    if max(numerator, denominator) > MOST_IN_MAP:
        if float(factor).is_integer() and np.float32(1) / np.float32(factor) == np.float32(1 / factor):
            return 1, int(factor)
        raise Unsupported(f"its scale of {factor} is too far from 1")
    return numerator, denominator


def entry(mode: str, extent: Size, result: Size, factor: float | None, aligns_corners: bool) -> Mapped:
    kind = "linear" if mode == "linear" else "nearest"
    if result == extent:
        return Mapped("same")
    if aligns_corners:
        return Mapped(kind, (result, sizes.plain(extent - 1), sizes.greater(result - 1, 1), "product"))
    a, d = distance(extent, result, factor)
    if a == 1 and not sizes.is_open(d) and d.bit_count() == 1:
        # Here f32 rounds nothing, and exact coordinates are cheaper.
        return Mapped(kind, (result, 2, 1 - d, 2 * d) if mode == "linear" else (result, 1, 0, d))
    return Mapped(kind, (result, a, d, RULES[mode], *["floor"] * (kind == "nearest")))


def axes_of(result: Result, x: Value, factors: Sequence[float] | None) -> Axes:
    if any(map(sizes.is_open, factors or ())):
        raise Unsupported("its scale is known only at run time")
    return list(itertools.zip_longest(x.shape[2:], result.shape[2:], factors or ()))


def resized(
    mode: str, result: Result, x: Value, factors: Sequence[float] | None, aligns_corners: bool
) -> Value:
    axes = axes_of(result, x, factors)
    entries = [Mapped("same")] * 2 + [entry(mode, *axis, aligns_corners) for axis in axes]
    return if_settled(moved("resize", [x], result.shape, map=tuple(entries)), mode, axes, aligns_corners)


def if_settled(value: Value, mode: str, axes: Axes, aligns_corners: bool) -> Value:
    """Where a scale happens to keep or to double an extent, some of PyTorch's kernels then ignore it."""
    for extent, wanted, factor in axes:
        for times in (1, 2) if mode == "nearest" else (1,):
            if factor is not None and times < factor < times + 1 and extent != 1 and not aligns_corners:
                why = f"PyTorch's own kernels disagree on a scale of {factor} at this extent; give a size"
                assuming(value, sizes.plain(wanted - times * extent), why)
    return value


def as_nearest(mode: str, name: str) -> None:
    @translates(" ".join(f"{name}{count}d.vec" for count in (1, 2, 3)))
    def nearest(result: Result, x: Value, _: Any, factors: Sequence[float] | None) -> Value:
        return resized(mode, result, x, factors, False)


as_nearest("nearest", "upsample_nearest")
as_nearest("nearest_exact", "_upsample_nearest_exact")


@translates("upsample_linear1d.vec upsample_bilinear2d.vec upsample_trilinear3d.vec")
def linear(result: Result, x: Value, _: Any, aligns_corners: bool, factors: Sequence[float] | None) -> Value:
    require_float(x)
    return resized("linear", result, x, factors, aligns_corners)


def as_filtered(name: str, **keys: Any) -> None:
    """With antialiasing, `align_corners` changes only the scale, and what lies outside is left out."""

    @translates(f"{name}.vec")
    def filtered(
        result: Result, x: Value, _: Any, aligns_corners: bool, factors: Sequence[float] | None
    ) -> Value:
        require_float(x)
        axes = axes_of(result, x, factors)
        rule = "product" if aligns_corners and not keys["antialias"] else "half_pixel_product"
        # The last axis is the slowest to read, so it goes while the other is short.
        grows = all(sizes.is_never_negative(wanted - extent) for extent, wanted, _ in axes)
        for axis, (extent, wanted, factor) in list(enumerate(axes, 2))[:: -1 if grows else 1]:
            if wanted != extent:
                corners = (
                    sizes.plain((extent - 1) * sizes.lesser(wanted - 1, 1)),
                    sizes.greater(wanted - 1, 1),
                )
                a, d = corners if aligns_corners else distance(extent, wanted, factor)
                own = {"axis": axis, "rule": rule, "extent": wanted, "scale": a, "divisor": d}
                shape = with_extent(x.shape, axis, wanted)
                x = line("resample", [x], shape, x.dtype, **own, **keys, exclude_outside=keys["antialias"])
        (height, rows, _), (_, columns, _) = axes
        if keys["antialias"] and rows != height:
            assuming(
                x,
                sizes.plain((columns - 1) + sizes.truth(2 - rows)),
                "PyTorch antialiases a single column wrongly",
            )
        return if_settled(x, "filtered", axes, aligns_corners)


as_filtered("upsample_bicubic2d", filter="cubic", coefficient=-0.75, antialias=False)
as_filtered("_upsample_bicubic2d_aa", filter="cubic", coefficient=-0.5, antialias=True)
as_filtered("_upsample_bilinear2d_aa", filter="linear", antialias=True)
