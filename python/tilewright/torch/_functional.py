"""Reads the arguments of the convolutions and pads of `torch.nn.functional`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tilewright.torch._layer import Layer


class Found(NamedTuple):
    """`describe(weight, *arguments)` gives the layer."""

    describe: Callable[..., Layer]
    arguments: tuple[Any, ...]
    input: Tensor
    weight: Tensor | None
    bias: Tensor | None

    def layer(self) -> Layer:
        return self.describe(self.weight, *self.arguments)


def hashable(sizes: Any) -> Any:
    return tuple(sizes) if isinstance(sizes, list) else sizes


def conv(
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Found:
    arguments = hashable(stride), hashable(padding), hashable(dilation), groups
    return Found(Layer.convolution, arguments, input, weight, bias)


def conv_transpose(
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Found:
    arguments = hashable(stride), hashable(padding), hashable(dilation), groups, hashable(output_padding)
    return Found(Layer.convolution, arguments, input, weight, bias)


def describe_pad(_: None, *arguments: Any) -> Layer:
    return Layer.pad(*arguments)


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Found:
    return Found(describe_pad, (tuple(pad), mode, value), input, None, None)


# How many axes each convolution's weight has.
FORWARD_AXES = {torch.conv1d: 3, torch.conv2d: 4, torch.conv3d: 5}
TRANSPOSED_AXES = {torch.conv_transpose1d: 3, torch.conv_transpose2d: 4, torch.conv_transpose3d: 5}
WEIGHT_AXES = FORWARD_AXES | TRANSPOSED_AXES

READERS: dict[Any, Callable[..., Found]] = {functional.pad: pad}
READERS |= dict.fromkeys(FORWARD_AXES, conv)
READERS |= dict.fromkeys(TRANSPOSED_AXES, conv_transpose)


def read(function: Any, args: Any, kwargs: dict[str, Any]) -> Found | None:
    """Gives None for a pad that adds nothing, and for a weight that the function does not take."""
    try:
        found = READERS[function](*args, **kwargs)
    except TypeError:  # PyTorch knows more spellings of the arguments, and has its own words for wrong ones.
        return None
    if found.weight is None:
        return found if any(width != 0 for width in found.arguments[0]) else None
    return found if found.weight.dim() == WEIGHT_AXES[function] else None
