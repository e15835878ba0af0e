"""Resize and Upsample. Along each axis, element i of the result lies at `slope * i + offset` in the input."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from .build import apply, gather, moved
from .node import Node, axis_of, imports
from .sizes import Size, Symbol, greater, lesser
from .values import Unsupported, Value, constant, require_float

HALF = Fraction(1, 2)
MOST_IN_MAP = 2**30
MOST_LINEAR_AXES = 3


@dataclass
class Axis:
    extent: Any
    result: Any
    scale: Any  # The one that is given, which need not be the ratio of the extents; or None, for that ratio.
    start: Any = 0  # This and the next are the region of interest, as shares of the axis.
    end: Any = 1

    def source(self, mode: str, i: Any, number: Any) -> Any:
        """Where element `i` lies, in the arithmetic of the type `number`."""
        scale, half = number(self.scale), number(0.5)
        if mode == "asymmetric":
            return i / scale
        if mode == "tf_half_pixel_for_nn":
            return (i + half) / scale
        if mode == "half_pixel" or (mode == "pytorch_half_pixel" and self.result != 1):
            return (i + half) / scale - half
        if isinstance(self.extent, Symbol) or isinstance(self.result, Symbol):
            raise Unsupported(f"{mode} needs extents that are known before run time")
        last, gaps = number(self.extent - 1), number(self.result - 1)
        if mode == "half_pixel_symmetric":
            return (self.extent - self.result / scale) * half + (i + half) / scale - half
        if mode in ("align_corners", "pytorch_half_pixel"):
            return i * last / gaps if gaps else i * 0
        if mode == "tf_crop_and_resize":
            start, end = number(self.start), number(self.end)
            return (
                start * last + i * (end - start) * last / gaps
                if gaps
                else i * 0 + half * (start + end) * last
            )
        raise Unsupported(f"its coordinate_transformation_mode is {mode}")

    def line(self, mode: str) -> tuple[Any, Any, Any]:
        """The sizes for which element i lies at (a * i + b) / d."""
        extent, result = self.extent, self.result
        if not isinstance(extent, Symbol) and not isinstance(result, Symbol):
            return self.line_of_scale(mode)
        if mode == "align_corners":
            return extent - 1, 0, greater(result - 1, 1)
        if mode == "pytorch_half_pixel":  # It reads the first element for a result of one.
            a, b, d = self.line("half_pixel")
            return a, b if (self.scale or 0) >= 2 else b * lesser(result - 1, 1), d
        if self.scale is not None:
            return self.line_of_scale(mode)
        offsets = {"asymmetric": 0, "tf_half_pixel_for_nn": extent, "half_pixel": extent - result}
        if (offset := offsets.get(mode.removesuffix("_symmetric"))) is None:
            raise Unsupported(f"{mode} needs extents that are known before run time")
        return 2 * extent, offset, 2 * result

    def line_of_scale(self, mode: str) -> tuple[int, int, int]:
        offset, second = (self.source(mode, Fraction(i), simple_fraction) for i in (0, 1))
        slope = second - offset
        d = math.lcm(slope.denominator, offset.denominator)
        d = min(d, int(MOST_IN_MAP // 4 // max(abs(slope), abs(offset), 1)))
        return round(slope * d), round(offset * d), d

    def sources(self, mode: str) -> Any:
        """Where each element lies, rounded as ONNX Runtime rounds it."""
        return self.source(mode, np.arange(self.result, dtype=np.float32), np.float32)


def simple_fraction(number: Any) -> Fraction:
    """The simplest that rounds to the same f32, so that 0.6 is 3/5."""
    if isinstance(number, Fraction | int):
        return Fraction(number)
    tried = (Fraction(number).limit_denominator(1 << bits) for bits in range(0, 64, 4))
    return next((one for one in tried if np.float32(one) == np.float32(number)), Fraction(number))


def axes_of(node: Node) -> dict[int, Axis]:
    x, is_old = node[0], node.opset < 11 or node.op == "Upsample"
    chosen = [axis_of(axis, x.rank) for axis in node.get("axes") or range(x.rank)]
    extents: list[Any] = [x.shape[axis] for axis in chosen]
    scales = node.numbers(1 if is_old else 2, "scales")
    results = [] if scales else node.sizes(3, "sizes")
    if len(scales or results) != len(chosen) or any(not scale > 0 for scale in scales):
        raise Unsupported("it needs a positive scale or a size for each axis")
    if scales:
        results = list(map(scaled, extents, scales))
    else:
        scales = list(map(ratio, results, extents))
        if (policy := node.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            if None in scales:
                raise Unsupported(f"{policy} needs extents that are known before run time")
            scales = [(min if policy == "not_larger" else max)(scales)] * len(scales)
            results = [math.floor(extent * scales[0] + HALF) for extent in extents]
    crops = node.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    region = node.numbers(1, "roi", "bounds") if crops else [0] * len(chosen) + [1] * len(chosen)
    return dict(zip(chosen, map(Axis, extents, results, scales, region, region[len(chosen) :]), strict=True))


def scaled(extent: Size, scale: float) -> Size:
    if isinstance(extent, int):
        return int(np.float32(extent) * np.float32(scale))
    numerator, denominator = simple_fraction(scale).as_integer_ratio()
    return extent * numerator // denominator


def ratio(result: Size, extent: Size) -> Fraction | None:
    if isinstance(result, int) and isinstance(extent, int):
        return Fraction(result, extent)
    if isinstance(times := result // extent, int) and extent * times == result:
        return Fraction(times)
    return None


def nearest(axis: Axis, mode: str, rounding: str) -> Any:
    """An entry of the `map` key; or the indices, where no line passes through them all."""
    a, b, d = axis.line(mode)
    a, b, d = {
        "floor": (a, b, d),
        "ceil": (a, b + d - 1, d),
        "round_prefer_ceil": (2 * a, 2 * b + d, 2 * d),
        "round_prefer_floor": (2 * a, 2 * b + d - 1, 2 * d),
    }[rounding]
    if all(isinstance(one, int) for one in (a, b, d)) and a > 0 and d % a == 0 and 0 <= b < a:
        a, b, d = 1, 0, d // a
    if isinstance(axis.result, int) and isinstance(axis.extent, int):
        at = axis.sources(mode).astype(np.float64)
        shift = 0.5 if rounding.startswith("round") else 0
        at = np.ceil(at - shift) if rounding in ("ceil", "round_prefer_floor") else np.floor(at + shift)
        indices = at.clip(0, axis.extent - 1).astype(np.int64)
        if a < 0 or not np.array_equal(
            indices, ((a * np.arange(axis.result) + b) // d).clip(0, axis.extent - 1)
        ):
            return indices
    return f"nearest({axis.result},{a},{b},{d})"


def mapped(x: Value, axes: dict[int, Axis], entries: dict[int, str]) -> Value:
    shape = [axes[i].result if i in entries else size for i, size in enumerate(x.shape)]
    return moved("resize", [x], shape, map=[entries.get(i, "same") for i in range(x.rank)]) if entries else x


@imports("Resize", "Upsample")
def resize(node: Node) -> Value:
    x, kind, is_old = node[0], node.get("mode", "nearest"), node.opset < 11 or node.op == "Upsample"
    if kind not in ("nearest", "linear"):
        raise Unsupported(f"its mode is {kind}")
    mode = "asymmetric" if is_old else node.get("coordinate_transformation_mode", "half_pixel")
    axes = {i: axis for i, axis in axes_of(node).items() if (axis.scale, axis.start, axis.end) != (1, 0, 1)}
    if mode != "tf_crop_and_resize" and all(axis.result == axis.extent for axis in axes.values()):
        return x  # As in ONNX Runtime, whatever the scales.
    if node.get("antialias") and kind == "linear" and any((axis.scale or 0) < 1 for axis in axes.values()):
        raise Unsupported("it antialiases")

    entries = {}
    for i, axis in axes.items():
        if kind == "linear":
            require_float(x)
            if isinstance(slope := (line := axis.line(mode))[0], int) and slope < 0:
                raise Unsupported("its region of interest runs backwards")
            entries[i] = "linear({},{},{},{})".format(axis.result, *line)
            if len(entries) == MOST_LINEAR_AXES:
                x, entries = mapped(x, axes, entries), {}
            continue
        rounding = node.get("nearest_mode", "round_prefer_floor")
        entry = nearest(axis, mode, ("ceil" if axis.scale < 1 else "floor") if is_old else rounding)
        if isinstance(entry, str):
            entries[i] = entry
        else:
            x = gather(x, i, entry)
    x = mapped(x, axes, entries)

    for i, axis in axes.items() if mode == "tf_crop_and_resize" else ():
        inside = (axis.sources(mode) >= 0) & (axis.sources(mode) <= axis.extent - 1)
        if not inside.all():
            mask = constant(inside.reshape(-1, *[1] * (x.rank - 1 - i)))
            x = apply("where", mask, x, node.get("extrapolation_value", 0.0))
    return x
