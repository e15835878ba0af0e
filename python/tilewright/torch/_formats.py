"""Hides from a model's own code that its activations have become channels last.

Our kernels are fastest in that format, so inside a model they use it whichever format the model is in. Most
operators give the same values for any strides. These, and those of `_aliases`, do not.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tilewright.torch import _private
from tilewright.torch._layer import is_dense_channels_last

# These show the strides or the memory.
EXPOSING = {
    Tensor.as_strided,
    torch.as_strided,
    Tensor.stride,
    Tensor.is_contiguous,
    Tensor.data_ptr,
    Tensor.numpy,
    Tensor.__array__,
    Tensor.__dlpack__,
}

# These draw random numbers in the order of memory, so that a seed would give other results.
RANDOM = {functional.dropout, functional.alpha_dropout, torch.rand_like, torch.randn_like}


@dataclasses.dataclass
class Formats:
    """The state of one forward pass."""

    # Whether convolutions may give channels-last results, where PyTorch's would not.
    may_reformat: bool = False
    has_reformatted: bool = False  # Whether a layer has done so.
    has_last_weights: bool = False  # Whether the model itself is channels last.


def is_permuted(tensor: Any) -> bool:
    """Whether our format may have reached it.

    An expanded tensor does not count, since its copy could be huge.
    """
    return (
        isinstance(tensor, Tensor)
        and not isinstance(tensor, nn.Parameter)
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and not tensor.is_contiguous()
        and 0 not in tensor.stride()
    )


def expose(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A view's strides are left as they are, since the code that sliced it cannot take it to be dense."""
    if args and is_permuted(args[0]) and is_dense_channels_last(args[0]):
        with _private.without_overrides():
            args[0].data = args[0].detach().contiguous()
    return function(*args, **kwargs)


def draw(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A checkpoint may recompute this where we do not see it, and must then draw the same numbers."""
    may_be_recomputed = (
        not (torch.is_grad_enabled() or torch.is_inference_mode_enabled())
        or _private.backward_pass() != _private.NO_BACKWARD_PASS
        or _private.has_saved_tensor_hooks()
    )
    draws = kwargs.get("training", True) and kwargs.get("p", 1) > 0
    if not draws or may_be_recomputed or not args or not is_permuted(args[0]):
        return function(*args, **kwargs)
    result = function(args[0].contiguous(), *args[1:], **kwargs)
    return args[0].copy_(result) if kwargs.get("inplace") else result


REPAIRS = {**dict.fromkeys(EXPOSING, expose), **dict.fromkeys(RANDOM, draw)}


def restored(outputs: Any) -> Any:
    """A model's outputs, contiguous."""

    def restore(leaf: Any) -> Any:
        if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
            for field in dataclasses.fields(leaf):
                object.__setattr__(leaf, field.name, restored(getattr(leaf, field.name)))
        return leaf.contiguous() if is_permuted(leaf) else leaf

    return restore(outputs) if isinstance(outputs, Tensor) else _private.map_leaves(restore, outputs)
