"""Imports Resize and Upsample. This finds the extents and scales, and the kernels find each coordinate."""

import functools
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from .build import apply, fits_f32, moved
from .folding import exact_limit, on_element
from .node import Node, axis_of, imports
from .quantisers import dequantised, quantised
from .reals import Ratio, Real, floor, real, single, truncated
from .sizes import LONGEST_AXIS, Size, Symbol, below, choose, equal, least, lesser, magnitude, most
from .values import Number, Operation, Unsupported, Value, constant, is_byte, require_float

MOST_LINEAR_AXES = 3
F32 = np.dtype(np.float32)
CROP = "tf_crop_and_resize"
RULES = (
    *("asymmetric", "half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn", "half_pixel_symmetric"),
    *("align_corners", CROP),
)
ROUNDINGS = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")


@dataclass
class Axis:
    extent: Size
    result: Size
    # The scale is the quotient of these two in f32. One that is given need not be the ratio of the extents.
    dividend: Size
    divisor: Size


def fraction_of(scale: float) -> tuple[int, int]:
    """Finds small whole numbers whose quotient in f32 is exactly this f32, so that 0.6 becomes 3/5."""
    wanted = np.float32(scale)
    if 0 < wanted <= LONGEST_AXIS:
        exact = Fraction(float(wanted))
        tried = [exact.limit_denominator(1 << bits).as_integer_ratio() for bits in range(31)]
        # A divisor over 2^24 is itself rounded, so the quotient of the nearest fraction may miss.
        tried += [(1 << bits, round((1 << bits) / exact)) for bits in range(31)]
        for a, d in tried:
            if 0 < min(a, d) <= max(a, d) <= LONGEST_AXIS and np.float32(a) / np.float32(d) == wanted:
                return a, d
    raise Unsupported(f"it cannot scale by {scale}")


def scaled_extent(node: Node, extent: Size, scale: Any) -> Size:
    """ONNX Runtime multiplies in f32. A whole scale or a half gives a formula that algebra can simplify."""
    if isinstance(extent, Symbol) and isinstance(scale, float):
        if scale == 1:
            return extent
        result = on_element("mul", F32, extent, scale)
        if isinstance(result, Symbol | Ratio):
            widest = result if isinstance(result, Symbol) and int(scale).bit_count() > 1 else extent
            node.assumptions.append(exact_limit(F32)[1] + 1 - widest)
            return floor(result)
    return truncated(single(single(extent) * real(scale)))


def by_scale(node: Node, extent: Size, scale: Any) -> Axis:
    if isinstance(scale, Ratio):
        return Axis(extent, scaled_extent(node, extent, scale), scale.dividend, scale.divisor)
    if isinstance(scale, Symbol):
        return Axis(extent, scaled_extent(node, extent, scale), scale, 1)
    if isinstance(scale, Real):
        raise Unsupported("its scales are known only at run time, and are no quotients of sizes")
    fraction = fraction_of(scale)
    return Axis(extent, scaled_extent(node, extent, float(scale)), *fraction)


def with_one_scale(node: Node, axes: list[Axis], takes_least: bool) -> list[Axis]:
    """Gives every axis the least or the greatest of their scales, to keep the aspect ratio.

    The scales are compared as exact quotients. Rounding keeps those in order, as long as f32 holds their
    terms.
    """

    def extreme(one: tuple[Size, Size], other: tuple[Size, Size]) -> tuple[Size, Size]:
        (a, b), (c, d) = one, other
        first_wins = below(a * d, c * b) if takes_least else below(c * b, a * d)
        return choose(first_wins, a, c), choose(first_wins, b, d)

    a, d = functools.reduce(extreme, ((axis.dividend, axis.divisor) for axis in axes))
    scale = functools.reduce(
        functools.partial(on_element, "min" if takes_least else "max", F32),
        (single(real(axis.dividend) / real(axis.divisor)) for axis in axes),
    )
    # Below 2^22, the axis that sets the scale gets exactly its wanted size, so it changes unless the scale is
    # 1.
    node.assumptions += [2**22 - size for one in axes for size in (one.extent, one.result)]
    return [Axis(axis.extent, floor(single(scale * real(axis.extent)) + 0.5), a, d) for axis in axes]


def unscaled_if_idle(axes: list[Axis]) -> list[Axis]:
    """As in ONNX Runtime, a resize that changes no extent changes nothing, whatever its scales."""
    if any(least(axis.dividend) >= 2 * most(axis.divisor) for axis in axes):
        return axes
    changes = lesser(sum(magnitude(axis.result - axis.extent) for axis in axes), 1)
    return [replace(axis, dividend=choose(changes, axis.dividend, axis.divisor)) for axis in axes]


def axes_of(node: Node, is_old: bool) -> dict[int, Axis]:
    rank = node[0].rank
    chosen = [axis_of(axis, rank) for axis in node.get("axes") or range(rank)]
    extents = list(map(node.extents().__getitem__, chosen))
    scales = node.sizes(1 if is_old else 2, "scales")
    results = [] if scales else node.sizes(3, "sizes")
    if len(scales or results) != len(chosen):
        raise Unsupported("it needs a scale or a size for each axis")
    if scales:
        axes = unscaled_if_idle([by_scale(node, *pair) for pair in zip(extents, scales, strict=True)])
    else:
        axes = list(map(Axis, extents, results, results, extents))
        if (policy := node.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            axes = with_one_scale(node, axes, policy == "not_larger")
    return dict(zip(chosen, axes, strict=True))


def shrinks(node: Node, axis: Axis) -> bool:
    """Tells whether the axis shrinks. If its scale may lie on either side of 1, this assumes not."""
    if least(gap := axis.dividend - axis.divisor) < 0 and most(gap) <= 0:
        return True
    node.assumptions.append(gap + 1)
    return False


def rounding_of(node: Node, axis: Axis, is_old: bool) -> str:
    if not is_old:
        if (rounding := node.get("nearest_mode", "round_prefer_floor")) not in ROUNDINGS:
            raise Unsupported(f"its nearest_mode is {rounding}")
        return str(rounding)
    return "ceil" if shrinks(node, axis) else "floor"


def crop_of(node: Node, axes: list[int], axis: int) -> list[float]:
    region = node.numbers(1, "roi", "bounds") or [0.0] * len(axes) + [1.0] * len(axes)
    if len(region) != 2 * len(axes):
        raise Unsupported("its region of interest does not match its axes")
    return [*region[axes.index(axis) :: len(axes)], node.get("extrapolation_value", 0.0)]


def mapped(x: Value, axes: dict[int, Axis], entries: dict[int, str]) -> Value:
    shape = [axes[i].result if i in entries else size for i, size in enumerate(x.shape)]
    return moved("resize", [x], shape, map=[entries.get(i, "same") for i in range(x.rank)]) if entries else x


def filtered(node: Node, axes: dict[int, Axis], kind: str, rule: str) -> Value:
    """Resamples each axis in turn. The last is the slowest to read, so it goes while the rest are short."""
    x, antialias = node[0], bool(node.get("antialias"))
    keys = {"coefficient": node.get("cubic_coeff_a", -0.75)} if kind == "cubic" else {}
    keys |= {"rule": rule, "filter": kind, "antialias": antialias}
    grows = all(least(axis.dividend - axis.divisor) >= 0 for axis in axes.values())
    for i, axis in sorted(axes.items(), reverse=grows):
        require_float(x)
        if rule == CROP:
            raise Unsupported("it crops, and is cubic or antialiased")
        # With antialiasing, ONNX Runtime copies each axis that keeps its extent.
        is_copied = equal(axis.result, axis.extent) if antialias else 0
        x = Operation(
            "resample",
            [x],
            (*x.shape[:i], axis.result, *x.shape[i + 1 :]),
            x.dtype,
            axis=i,
            extent=axis.result,
            scale=choose(is_copied, axis.divisor, axis.dividend),
            divisor=axis.divisor,
            exclude_outside=bool(node.get("exclude_outside")),
            **keys,
        )
    return x


def blended_bytes(node: Node) -> Value:
    """ONNX Runtime truncates a blend. The factor keeps a whole one from falling a step by rounding."""
    blends = resize(replace(node, inputs=[dequantised(node[0], Number(1)), *node.inputs[1:]]))
    whole = apply("trunc", apply("mul", blends, 1 + 2**-21))
    return quantised(whole, Number(1), constant(0, node[0].dtype))


@imports("Resize", "Upsample")
def resize(node: Node) -> Value:
    x, kind, is_old = node[0], node.get("mode", "nearest"), node.opset < 11 or node.op == "Upsample"
    if kind not in ("nearest", "linear", "cubic"):
        raise Unsupported(f"its mode is {kind}")
    if kind == "linear" and is_byte(x) and not node.get("antialias"):
        return blended_bytes(node)
    rule = "asymmetric" if is_old else node.get("coordinate_transformation_mode", "half_pixel")
    if rule not in RULES:
        raise Unsupported(f"its coordinate_transformation_mode is {rule}")
    given = axes_of(node, is_old)
    axes = {
        i: axis for i, axis in given.items() if (axis.dividend, axis.result) != (axis.divisor, axis.extent)
    }
    # Antialiasing changes only an axis that shrinks, and only a map can crop.
    widens = kind == "linear" and node.get("antialias")
    if kind == "cubic" or (widens and (rule != CROP or any(shrinks(node, one) for one in axes.values()))):
        return filtered(node, axes, kind, rule)
    entries = {}
    if axes and (kind == "linear" or (rule == CROP and not fits_f32(x))):
        require_float(x)
    for i, axis in axes.items():
        words: list[Any] = [axis.result, axis.dividend, axis.divisor, rule]
        if kind == "nearest":
            words.append(rounding_of(node, axis, is_old))
        if rule == CROP:
            words += map(np.float32, crop_of(node, list(given), i))
        entries[i] = f"{kind}({','.join(map(str, words))})"
        if kind == "linear" and len(entries) == MOST_LINEAR_AXES:
            x, entries = mapped(x, axes, entries), {}
    return mapped(x, axes, entries)
