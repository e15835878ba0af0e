"""Convolutions, pools and pads."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .build import apply, cast, concatenate, expand, gather, take
from .node import Node, axis_of, imports
from .sizes import Shape, Size, Symbol, differ, greater, least, lesser, most, shape_text
from .values import Constant, Operation, Unsupported, Value, constant, is_byte, is_float, require_float

MOST_PADDED_AXES = 5
PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


@dataclass
class Axis:
    """This says how a window slides along one spatial axis."""

    extent: Size
    taps: Size
    stride: int
    dilation: int
    begin: Size
    end: Size
    output_padding: Size
    skipped: Size = 0  # The window starts after so many elements, which `extent` leaves out.

    @property
    def window(self) -> Size:
        return (self.taps - 1) * self.dilation + 1

    def share_padding(self, total: Size, auto_pad: str) -> None:
        halves = total // 2, total - total // 2
        self.begin, self.end = halves if auto_pad == "SAME_UPPER" else halves[::-1]

    def positions(self, rounds_up: bool = False) -> Size:
        slack = self.begin + self.extent + self.end - self.window
        if not rounds_up:
            return slack // self.stride + 1
        # As in ONNX Runtime and PyTorch, no window starts in the padding at the end.
        return lesser(slack + self.stride - 1, self.begin + self.extent - 1) // self.stride + 1

    def transposed_extent(self) -> Size:
        return (self.extent - 1) * self.stride + self.window + self.output_padding - self.begin - self.end


def axes_of(node: Node, shape: Shape, taps: Shape) -> list[Axis]:
    count, auto_pad = len(taps), node.get("auto_pad") or "NOTSET"
    if auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise Unsupported(f"its auto_pad is {auto_pad}")
    if len(shape) != count + 2:
        raise Unsupported(f"its input has {len(shape)} axes, and its weight {count + 2}")
    if not 1 <= count <= 3:
        raise Unsupported(f"it has {count} spatial axes, not 1 to 3")
    pads = node.per_axis("pads", 0, 2 * count) if auto_pad == "NOTSET" else [0] * 2 * count
    strides, dilations = node.per_axis("strides", 1, count), node.per_axis("dilations", 1, count)
    if min(strides + dilations) < 1:
        raise Unsupported("one of its strides or dilations is not positive")
    extras = node.per_axis("output_padding", 0, count)
    axes = list(map(Axis, shape[2:], taps, strides, dilations, pads[:count], pads[count:], extras))

    wanted = node.get("output_shape", [])[-count:]
    for i, axis in enumerate(axes if wanted or auto_pad.startswith("SAME") else []):
        axis.begin = axis.end = 0
        if node.op != "ConvTranspose":
            # ONNX Runtime ignores the dilation of a pool here, and crops by about half of a negative total.
            window = axis.window if node.op == "Conv" else axis.taps
            total = window + (axis.extent - 1) // axis.stride * axis.stride - axis.extent
            if window != axis.window:
                # It then counts its windows as if the end were cropped too, but reads past that.
                if most(total) < 0:
                    raise Unsupported("it is dilated, and its auto_pad would crop its input")
                node.assumptions.append(total + 1)
            if isinstance(window, int) and window + 2 <= axis.stride:
                axis.skipped = greater(-total - (auto_pad == "SAME_LOWER") - (node.op == "Conv"), 0) // 2
                axis.extent -= axis.skipped
        else:
            total = axis.transposed_extent() - (wanted[i] if wanted else axis.extent * axis.stride)
            # Where the kernel is shorter than the stride, ONNX Runtime lengthens the result to a size that
            # is given, but not for `auto_pad`.
            axis.output_padding += greater(-total, 0) if wanted else 0
        axis.share_padding(greater(total, 0), auto_pad)
    return axes


def without_skipped(x: Value, axes: list[Axis]) -> Value:
    for i, axis in enumerate(axes):
        x = take(x, 2 + i, axis.skipped, axis.extent)
    return x


def padding_of(pairs: Any) -> list[str]:
    return [str(begin) if begin == end else f"{begin}:{end}" for begin, end in pairs]


class Padded(Operation):
    def __init__(self, x: Value, amounts: list[tuple[Size, Size]], **keys: Any) -> None:
        shape = [begin + size + end for size, (begin, end) in zip(x.shape, amounts, strict=True)]
        super().__init__("pad", [x], shape, x.dtype, padding=padding_of(amounts), **keys)
        self.amounts = amounts


def window_keys(axes: list[Axis]) -> dict[str, Any]:
    return {
        "stride": [axis.stride for axis in axes],
        "padding": padding_of((axis.begin, axis.end) for axis in axes),
        "dilation": [axis.dilation for axis in axes],
    }


def convolved(node: Node, arguments: list[Value], dtype: Any, **keys: Any) -> Value:
    """The arguments start with the input and the weight."""
    (x, weight, *others), groups = arguments, node.get("group", 1)
    axes = axes_of(node, x.shape, weight.shape[2:])
    keys |= {**window_keys(axes), "groups": groups}
    if node.op == "Conv":
        op, reads = "conv", weight.shape[1] * groups
        shape = (x.shape[0], weight.shape[0], *(axis.positions() for axis in axes))
    else:
        op, reads = "conv_transpose", weight.shape[0]
        shape = (x.shape[0], weight.shape[1] * groups, *(axis.transposed_extent() for axis in axes))
        keys["output_padding"] = [axis.output_padding for axis in axes]
    if differ(reads, x.shape[1]):
        raise Unsupported(f"its input of {shape_text(x.shape)} does not have {reads} channels")
    return Operation(op, [without_skipped(x, axes), weight, *others], shape, dtype, **keys)


@imports("Conv", "ConvTranspose")
def convolution(node: Node) -> Value:
    require_float(*node.given())
    return convolved(node, node.given(), node[0].dtype)


def padded_ahead(x: Value, axes: list[Axis], value: float) -> tuple[Value, list[Axis]]:
    """Pads the tensor, and returns it with the axes of a window that then needs no padding."""
    amounts = [(0, 0), (0, 0), *((axis.begin, axis.end) for axis in axes)]
    if any(ends != (0, 0) for ends in amounts):
        x = Padded(x, amounts, mode="constant", value=value)
    return x, [
        replace(axis, extent=size, begin=0, end=0) for axis, size in zip(axes, x.shape[2:], strict=True)
    ]


def is_bounded_below(x: Value) -> bool:
    """Tells whether `x` surely holds no minus infinity. If so, a max pool of it needs no step after it."""
    while isinstance(x, Operation) and x.op in ("max_pool", "reshape", "transpose"):
        x = x.arguments[0]
    return isinstance(x, Operation) and x.op in ("relu", "sigmoid", "tanh", "dequantise")


def at_least_finite(maxima: Value) -> Value:
    """ONNX Runtime's max pools start from the least finite number."""
    return apply("max", maxima, float(np.finfo(np.float32).min))


def with_overhang(axis: Axis) -> Axis:
    """Pads the end of an axis whose window is too wide for it by less than a stride.

    ONNX Runtime rounds toward zero as it counts windows, so it counts that one.
    """
    lack = axis.window - (axis.begin + axis.extent + axis.end)
    return replace(axis, end=axis.end + lack) if isinstance(lack, int) and 0 < lack < axis.stride else axis


@imports("MaxPool", "AveragePool")
def pool(node: Node) -> Value:
    x = node[0]
    if node.op != "MaxPool" or not is_byte(x):
        require_float(x)
    axes = axes_of(node, x.shape, node.require("kernel_shape"))
    x = without_skipped(x, axes)
    rounds_up, counts_padding = bool(node.get("ceil_mode")), bool(node.get("count_include_pad"))
    # A pool's kernel must know its padding, so any that follows the sizes is a step of its own.
    varies = any(isinstance(size, Symbol) for axis in axes for size in (axis.begin, axis.end))

    def slide(op: str, x: Value, axes: list[Axis], **keys: Any) -> Value:
        axes = axes if rounds_up else list(map(with_overhang, axes))
        shape = (*x.shape[:2], *(axis.positions(rounds_up) for axis in axes))
        window = {"kernel": [axis.taps for axis in axes], **window_keys(axes), "ceil_mode": rounds_up}
        return Operation(op, [x], shape, x.dtype, **window, **keys)

    # A dilated window may step over the whole of a short axis. ONNX Runtime then gives a finite number.
    may_miss = any(max(least(axis.extent), 1) < axis.dilation and axis.begin != 0 for axis in axes)
    if is_byte(x):
        # Minus infinity is stored as the least byte. Only floating-point tensors can be padded with it.
        ahead = padded_ahead(cast(x, np.float32), axes, -math.inf) if varies else (x, axes)
        return cast(slide("max_pool", *ahead), x.dtype)
    if node.op == "MaxPool":
        result = slide("max_pool", *(padded_ahead(x, axes, -math.inf) if varies else (x, axes)))
        return result if is_bounded_below(x) and not may_miss else at_least_finite(result)
    ones = expand(constant(1, x.dtype), (1, 1, *x.shape[2:]))
    # From opset 19 on, what overhangs the padding is not counted.
    overhangs = node.opset >= 19 and not rounds_up and any(with_overhang(axis) != axis for axis in axes)
    if not varies and not (counts_padding and overhangs):
        means = slide("avg_pool", x, axes, count_include_pad=counts_padding)
        if counts_padding or not may_miss:
            return means
        misses = slide("avg_pool", ones, axes, count_include_pad=False)
        return apply("where", apply("is_nan", misses), 0, means)
    means = slide("avg_pool", *padded_ahead(x, axes, 0.0), count_include_pad=False)
    if counts_padding:
        return means
    share = slide("avg_pool", *padded_ahead(ones, axes, 0.0), count_include_pad=False)
    return apply("div", means, apply("where", apply("eq", share, 0), 1, share))


def pad_amounts(node: Node, rank: int) -> list[tuple[Size, Size]]:
    """Returns what a Pad adds to the two ends of each axis."""
    pads, axes = node.sizes(1, "pads"), node.numbers(3, "axes") or range(rank)
    if len(pads) != 2 * len(axes):
        raise Unsupported("its pads do not match its axes")
    amounts: list[tuple[Size, Size]] = [(0, 0)] * rank
    for axis, begin, end in zip(axes, pads, pads[len(axes) :], strict=False):
        amounts[axis_of(axis, rank)] = begin, end
    return amounts


def pad_keys(node: Node) -> dict[str, Any]:
    if (mode := node.get("mode", "constant")) not in PAD_MODES:
        raise Unsupported(f"its mode is {mode}")
    values = node.numbers(2, "value", "fill values") if mode == "constant" else []
    return {"mode": PAD_MODES[mode], **({"value": float(values[0])} if values else {})}


def borders(x: Value, axis: int, begin: Size, end: Size, mode: str) -> tuple[Value, Value]:
    """Returns what a pad puts before and after an axis, as views of the tensor."""
    last = x.shape[axis] - 1
    if mode == "reflect":
        return take(x, axis, begin, begin, -1), take(x, axis, last - 1, end, -1)
    if mode == "circular":
        return take(x, axis, last + 1 - begin, begin), take(x, axis, 0, end)

    def repeated(index: Size, count: Size) -> Value:
        element = take(x, axis, index, 0 if count == 0 else 1)
        return element if count == 0 else expand(element, (*x.shape[:axis], count, *x.shape[axis + 1 :]))

    return repeated(0, begin), repeated(last, end)


def padded_by_moves(x: Value, amounts: list[Any], node: Node) -> Value:
    """Pads by gathering and joining, for a tensor that the pad kernel does not take."""
    mode = node.get("mode", "constant")
    fill = constant((node.numbers(2, "value", "fill values") or [0])[0], x.dtype)
    for axis, ends in enumerate(amounts):
        if mode == "constant":
            shapes = [(*x.shape[:axis], count, *x.shape[axis + 1 :]) for count in ends]
            before, after = ([] if 0 in shape else [expand(fill, shape)] for shape in shapes)
            x = concatenate([*before, x, *after], axis)
        elif ends != (0, 0) and all(isinstance(size, int) for size in (x.shape[axis], *ends)):
            extent: Any = x.shape[axis]
            x = gather(x, axis, np.pad(np.arange(extent), ends, mode))
        elif ends != (0, 0):
            first, last = borders(x, axis, ends[0], ends[1], PAD_MODES[mode])
            x = concatenate([first, x, last], axis)
    return x


@imports("Pad")
def pad(node: Node) -> Value:
    """ONNX crops before it pads."""
    x, added = node[0], []
    for axis, ends in enumerate(pad_amounts(node, x.rank)):
        # The pad kernel crops too, but it reflects what it has cropped.
        crops_here = node.get("mode") == "reflect" and 0 not in ends
        begin, end = (lesser(size, 0) if crops_here or isinstance(size, int) else 0 for size in ends)
        if isinstance(left := x.shape[axis] + begin + end, int) and left < 1:
            raise Unsupported("it crops away a whole axis")
        x = take(x, axis, -begin, left)
        added.append((ends[0] - begin, ends[1] - end))
    if all(ends == (0, 0) for ends in added):
        return x
    is_settled = isinstance(x, Constant) and not any(
        isinstance(size, Symbol) for ends in added for size in ends
    )
    if is_settled or not is_float(x) or x.rank > MOST_PADDED_AXES:
        return padded_by_moves(x, added, node)
    return Padded(x, added, **pad_keys(node))
