"""A convolution or a pad, in PyTorch's terms and in ours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tilewright._arrays import shape_text

TYPES = {torch.float32: "f32", torch.float16: "f16", torch.bfloat16: "bf16"}
LAST_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}


def commas(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))


def per_axis(value: Any, axes: int) -> tuple[int, ...]:
    values = (value,) if isinstance(value, int) else tuple(value)
    return values * axes if len(values) == 1 else values


def is_channels_last(tensor: Tensor | None) -> bool:
    """As PyTorch judges it, which for one channel goes by the stride that its axis was given."""
    if tensor is None or tensor.dim() not in LAST_FORMATS:
        return False
    return bool(torch._prims_common.are_strides_like_channels_last_or_false(tensor.shape, tensor.stride()))


class Layer(NamedTuple):
    op: str  # "conv", "conv_transpose" or "pad".
    padding: tuple[int, ...]  # As `functional.pad` takes it: a begin and an end for each axis, from the last.
    mode: str
    stride: tuple[int, ...] = ()
    dilation: tuple[int, ...] = ()
    output_padding: tuple[int, ...] = ()
    groups: int = 1

    @staticmethod
    def convolution(
        weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int, output_padding: Any = None
    ) -> "Layer":
        """From the arguments of `functional.conv2d` and its kin. An `output_padding` makes it transposed."""
        axes = weight.dim() - 2
        dilation = per_axis(dilation, axes)
        if isinstance(padding, str):
            totals = [
                (taps - 1) * gap * (padding == "same")
                for taps, gap in zip(weight.shape[2:], dilation, strict=False)
            ]
        else:
            totals = [2 * width for width in per_axis(padding, axes)]
        ends = tuple([end for total in totals[::-1] for end in (total // 2, total - total // 2)])
        if output_padding is None:
            return Layer("conv", ends, "zeros", per_axis(stride, axes), dilation, (), groups)
        return Layer(
            "conv_transpose",
            ends,
            "zeros",
            per_axis(stride, axes),
            dilation,
            per_axis(output_padding, axes),
            groups,
        )

    def keeps_channels_last(self, input: Tensor, weight: Tensor | None) -> bool:
        """Whether PyTorch's own result would be."""
        return is_channels_last(weight) or (self.mode != "circular" and is_channels_last(input))

    def in_pytorch(self, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        begins = self.padding[-2::-2]
        if weight is None or self.mode != "zeros" or begins != self.padding[::-2]:
            input = functional.pad(input, self.padding, "constant" if self.mode == "zeros" else self.mode)
            begins = (0,) * len(begins)
        if weight is None:
            return input
        extra = self.output_padding or (0,) * len(begins)
        return torch.convolution(
            input, weight, bias, self.stride, begins, self.dilation, self.op != "conv", extra, self.groups
        )

    def problem(self, op: str, input: Sequence[Any], weight: Sequence[int], keys: str) -> str:
        pairs = zip(self.padding[-2::-2], self.padding[::-2], strict=True)
        padding = ",".join(f"{begin}:{end}" for begin, end in pairs)
        text = f"{op} input={shape_text(input)} padding={padding} {keys}"
        if self.op == "pad":
            return f"{text} mode={self.mode}"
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
    weight: tuple[int, ...]  # Empty for a pad.
    has_bias: bool
    dtype: Any
    is_last: bool

    @property
    def memory_format(self) -> Any:
        return LAST_FORMATS[len(self.input)] if self.is_last else torch.contiguous_format

    def problem(self, role: str, output: Sequence[int] = (), is_open: bool = False) -> str:
        """For "forward", "grad_input" or "grad_weight". A gradient needs the forward op's `output` shape."""
        op, shape, has_bias = self.layer.op, self.input, self.has_bias
        if role != "forward" and op == "conv_transpose":
            # It is the input gradient of a convolution that runs the other way.
            op, shape, has_bias = "conv" if role == "grad_input" else "conv_grad_weight", tuple(output), False
        elif role != "forward":
            op = "pad_grad" if op == "pad" else f"conv_{role}"
        keys = (
            f"dtype={TYPES[self.dtype]} layout=channels_{'last' if self.is_last else 'first'}"
            + " bias=true" * has_bias
        )
        extents = [
            f"?{extent}" if is_open and (axis != 1 or not self.weight) else extent
            for axis, extent in enumerate(shape)
        ]
        return self.layer.problem(op, extents, self.weight, keys)
