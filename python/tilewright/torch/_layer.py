"""A convolution or a pad, in PyTorch's terms and in ours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tilewright._arrays import shape_text
from tilewright._core import Refusal

TYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
LAST_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def commas(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))


def per_axis(value: Any, axes: int) -> tuple[int, ...]:
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    return values * axes if len(values) == 1 else values


def is_channels_last(tensor: Tensor | None) -> bool:
    """Judges as PyTorch does, which goes by the stride of the channels even if there is only one."""
    if tensor is None or tensor.dim() not in LAST_FORMATS:
        return False
    shape, strides = tensor.shape, tensor.stride()
    span = strides[1]
    for axis in (1, *range(len(shape) - 1, 1, -1)):
        if strides[axis] < span:
            return False
        span = strides[axis] * shape[axis]
    # Where an image is a single element, its strides say nothing.
    return bool(0 < strides[1] < span <= strides[0])


def is_dense_channels_last(tensor: Tensor) -> bool:
    memory_format = LAST_FORMATS.get(tensor.dim())
    return memory_format is not None and tensor.is_contiguous(memory_format=memory_format)


class Layer(NamedTuple):
    op: str  # "conv", "conv_transpose" or "pad".
    padding: tuple[int, ...]  # As `functional.pad` takes it: a begin and an end for each axis, from the last.
    mode: str
    stride: tuple[int, ...] = ()
    dilation: tuple[int, ...] = ()
    output_padding: tuple[int, ...] = ()
    groups: int = 1
    value: str = "0"  # A constant pad fills with this. It is text so that NaN equals itself.

    @staticmethod
    def pad(padding: Sequence[int], mode: str, value: float | None = None) -> "Layer":
        """Takes the arguments of `functional.pad`."""
        if len(padding) % 2 or (value and mode != "constant"):
            raise Refusal("the pad's arguments do not agree")
        return Layer("pad", tuple(padding), mode, value="0" if value is None else repr(float(value)))

    @staticmethod
    def convolution(
        weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int, output_padding: Any = None
    ) -> "Layer":
        """Takes the arguments of `functional.conv2d` and its kin. `output_padding` makes it transposed."""
        axes = weight.dim() - 2
        dilation = per_axis(dilation, axes)
        if isinstance(padding, str):
            is_same = padding == "same" and all(step == 1 for step in per_axis(stride, axes))
            if output_padding is not None or not (is_same or padding == "valid"):
                raise Refusal(f"padding={padding} does not apply")
            totals = [
                (taps - 1) * gap * (padding == "same")
                for taps, gap in zip(weight.shape[2:], dilation, strict=False)
            ]
        else:
            totals = [2 * width for width in per_axis(padding, axes)]
        ends = tuple([end for total in totals[::-1] for end in (total // 2, total - total // 2)])
        op = "conv" if output_padding is None else "conv_transpose"
        extra = () if output_padding is None else per_axis(output_padding, axes)
        return Layer(op, ends, "zeros", per_axis(stride, axes), dilation, extra, groups)

    def keeps_channels_last(self, input: Tensor, weight: Tensor | None) -> bool:
        """This is PyTorch's documented rule. A circular pad gives a contiguous tensor, whatever it reads."""
        return is_channels_last(weight) or (self.mode != "circular" and is_channels_last(input))

    def pads_a_copy(self) -> bool:
        """PyTorch then saves only that copy for the gradients, so a model may go on to write to the input."""
        is_uneven = self.padding[::2] != self.padding[1::2]
        return self.op == "conv" and (self.mode == "circular" or (self.mode == "zeros" and is_uneven))

    def padded(self, input: Tensor) -> tuple[Tensor, tuple[Any, ...]]:
        """Applies any padding that `torch.convolution` cannot, and gives the rest of its arguments."""
        begins = self.padding[-2::-2]
        if self.mode != "zeros" or begins != self.padding[::-2]:
            is_constant = self.mode in ("zeros", "constant")
            fill = ("constant", float(self.value)) if is_constant else (self.mode, None)
            input, begins = functional.pad(input, self.padding, *fill), (0,) * len(begins)
        extra = self.output_padding or (0,) * len(begins)
        return input, (self.stride, begins, self.dilation, self.op != "conv", extra, self.groups)

    def in_pytorch(self, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        padded, arguments = self.padded(input)
        return padded if weight is None else torch.convolution(padded, weight, bias, *arguments)

    def problem(self, op: str, input: Sequence[Any], weight: Sequence[int], keys: str) -> str:
        pairs = zip(self.padding[-2::-2], self.padding[::-2], strict=True)
        padding = ",".join(f"{begin}:{end}" for begin, end in pairs)
        text = f"{op} input={shape_text(input)} padding={padding} {keys}"
        if self.op == "pad":
            return f"{text} mode={self.mode}" + f" value={self.value}" * (
                op == "pad" and self.mode == "constant"
            )
        text += f" weight={shape_text(weight)} groups={self.groups}"
        text += f" stride={commas(self.stride)} dilation={commas(self.dilation)}"
        return text + (
            f" output_padding={commas(self.output_padding)}"
            if op == "conv_transpose"
            else f" padding_mode={self.mode}"
        )


class Call(NamedTuple):
    """All that a layer's kernels depend on."""

    layer: Layer
    input: tuple[int, ...]
    weight: tuple[int, ...]  # It is empty for a pad.
    has_bias: bool
    dtype: Any
    input_format: Any  # This is the format of the input's gradient too.
    output_format: Any

    @staticmethod
    def of(
        layer: Layer, input: Tensor, weight: Tensor | None, bias: Tensor | None, dtype: Any, is_last: bool
    ) -> "Call":
        weights = () if weight is None else tuple(weight.shape)
        output_format = LAST_FORMATS[input.dim()] if is_last else torch.contiguous_format
        return Call(layer, tuple(input.shape), weights, bias is not None, dtype, output_format, output_format)

    def reading_in_place(self, input: Tensor) -> "Call":
        """A convolution can read either format, so only an input that is in neither must be copied."""
        if self.weight and input.dim() in LAST_FORMATS:
            for choice in (self.output_format, torch.contiguous_format, LAST_FORMATS[input.dim()]):
                if input.is_contiguous(memory_format=choice):
                    return self._replace(input_format=choice)
        return self

    def problem(self, role: str, output: Sequence[int] = (), is_dynamic: bool = False) -> str:
        """The role is "forward", "grad_input" or "grad_weight". A gradient needs the `output`'s shape."""
        op, shape, has_bias = self.layer.op, self.input, self.has_bias
        formats = self.input_format, self.output_format
        if role != "forward" and op == "conv_transpose":
            # It is the input gradient of a convolution that runs the other way.
            op, shape, has_bias = "conv" if role == "grad_input" else "conv_grad_weight", tuple(output), False
            formats = formats[::-1]
        elif role != "forward":
            op = "pad_grad" if op == "pad" else f"conv_{role}"
            has_bias = has_bias and role == "grad_weight"
        layout, output_layout = (
            "channels_first" if one == torch.contiguous_format else "channels_last" for one in formats
        )
        keys = f"dtype={TYPES[self.dtype]} layout={layout}" + " bias=true" * has_bias
        keys += f" output_layout={output_layout}" * (output_layout != layout)
        extents = [
            f"?{extent}" if is_dynamic and (axis != 1 or not self.weight) else extent
            for axis, extent in enumerate(shape)
        ]
        return self.layer.problem(op, extents, self.weight, keys)
