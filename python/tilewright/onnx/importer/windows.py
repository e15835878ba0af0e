"""Convolutions, pools and pads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .build import concatenate, expand, gather, take
from .node import Node, axis_of, imports
from .sizes import Shape, Size, differ, greater, lesser, shape_text
from .values import Operation, Unsupported, Value, constant, is_float, require_float

MOST_PADDED_AXES = 5
PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


@dataclass
class Axis:
    """How a window slides along one spatial axis."""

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
    count, auto_pad = len(taps), node.get("auto_pad", "NOTSET")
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
            total = window - 1 - (axis.extent - 1) % axis.stride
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


def window_keys(axes: list[Axis]) -> dict[str, Any]:
    return {
        "stride": [axis.stride for axis in axes],
        "padding": padding_of((axis.begin, axis.end) for axis in axes),
        "dilation": [axis.dilation for axis in axes],
    }


@imports("Conv", "ConvTranspose")
def convolution(node: Node) -> Value:
    x, weight, groups = node[0], node[1], node.get("group", 1)
    require_float(*node.given())
    axes = axes_of(node, x.shape, weight.shape[2:])
    keys = {**window_keys(axes), "groups": groups}
    if node.op == "Conv":
        op, reads = "conv", weight.shape[1] * groups
        shape = (x.shape[0], weight.shape[0], *(axis.positions() for axis in axes))
    else:
        op, reads = "conv_transpose", weight.shape[0]
        shape = (x.shape[0], weight.shape[1] * groups, *(axis.transposed_extent() for axis in axes))
        keys["output_padding"] = [axis.output_padding for axis in axes]
    if differ(reads, x.shape[1]):
        raise Unsupported(f"its input of {shape_text(x.shape)} does not have {reads} channels")
    return Operation(op, [without_skipped(x, axes), *node.given()[1:]], shape, x.dtype, **keys)


@imports("MaxPool", "AveragePool")
def pool(node: Node) -> Value:
    x, taps = node[0], node.require("kernel_shape")
    require_float(x)
    axes = axes_of(node, x.shape, taps)
    x = without_skipped(x, axes)
    rounds_up = bool(node.get("ceil_mode"))
    keys = {"kernel": taps, **window_keys(axes), "ceil_mode": rounds_up}
    if node.op == "AveragePool":
        keys["count_include_pad"] = bool(node.get("count_include_pad"))
    shape = (*x.shape[:2], *(axis.positions(rounds_up) for axis in axes))
    return Operation("max_pool" if node.op == "MaxPool" else "avg_pool", [x], shape, x.dtype, **keys)


def pad_amounts(node: Node, rank: int) -> list[tuple[Size, Size]]:
    """What a Pad adds to the two ends of each axis."""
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


def padded_by_moves(x: Value, amounts: list[Any], node: Node) -> Value:
    """For a tensor that the pad kernel does not take."""
    mode = node.get("mode", "constant")
    fill = constant((node.numbers(2, "value", "fill values") or [0])[0], x.dtype)
    for axis, ends in enumerate(amounts):
        if mode == "constant":
            before, after = (expand(fill, (*x.shape[:axis], count, *x.shape[axis + 1 :])) for count in ends)
            x = concatenate([before, x, after], axis)
        elif ends != (0, 0):
            extent: Any = x.shape[axis]
            x = gather(x, axis, np.pad(np.arange(extent), ends, mode))
    return x


@imports("Pad")
def pad(node: Node) -> Value:
    """ONNX crops before it pads."""
    x, added = node[0], []
    for axis, ends in enumerate(pad_amounts(node, x.rank)):
        begin, end = (min(size, 0) if isinstance(size, int) else 0 for size in ends)
        if isinstance(left := x.shape[axis] + begin + end, int) and left < 1:
            raise Unsupported("it crops away a whole axis")
        x = take(x, axis, -begin, left)
        added.append((ends[0] - begin, ends[1] - end))
    if all(ends == (0, 0) for ends in added):
        return x
    if not is_float(x) or x.rank > MOST_PADDED_AXES:
        return padded_by_moves(x, added, node)
    shape = [begin + size + end for size, (begin, end) in zip(x.shape, added, strict=True)]
    return Operation("pad", [x], shape, x.dtype, padding=padding_of(added), **pad_keys(node))
