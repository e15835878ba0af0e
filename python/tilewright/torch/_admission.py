"""Decides whether our kernels can take a call.

Where they cannot, PyTorch runs it, or says what is wrong with it.
"""

from contextvars import ContextVar
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tilewright.torch import _private
from tilewright.torch._layer import TYPES, Layer

# True while `problems` watches a model call PyTorch.
is_being_listed = ContextVar("is_being_listed", default=False)

PLAIN_TYPES = {Tensor, torch.nn.Parameter, type(None)}
PAD_MODES = ("constant", "reflect", "replicate", "circular")

# This reason calls for no warning, since the caller wants PyTorch's operators.
TRACED = "it is being traced"


class OwnMode(TorchFunctionMode):
    """A mode of ours, which changes no function's meaning."""


def has_foreign_mode() -> bool:
    """Such a mode may redefine any function, and must see each call as the model makes it."""
    return not all(isinstance(mode, (OwnMode, _private.DefaultDevice)) for mode in _private.function_modes())


def why_not_now() -> str | None:
    """Names whatever needs to see PyTorch's own operators, down to their derivatives."""
    if torch.jit.is_tracing() or is_being_listed.get():
        return TRACED
    if _private.is_transforming():
        return "it is under torch.func or forward-mode differentiation"
    if has_foreign_mode():
        return TRACED if _private.dispatch_modes() else "a TorchFunctionMode watches its functions"
    return None


def why_not_tensor(tensor: Any) -> str | None:
    if not isinstance(tensor, Tensor):
        return TRACED
    if tensor.device.type != "cpu":
        return f"a tensor is on {tensor.device}"
    if tensor.dtype not in TYPES:
        return f"a tensor holds {tensor.dtype}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "a tensor is not dense"
    if tensor.numel() == 0:
        return "a tensor is empty"
    return None


def holds_its_elements(tensor: Tensor) -> bool:
    """A subclass that is more than metadata does not, such as a distributed, quantised or fake tensor."""
    return type(tensor).__torch_dispatch__ is Tensor.__torch_dispatch__ and _private.has_storage(tensor)


def as_plain(value: Any) -> Any:
    """Strips a subclass that is only metadata, since it may redefine the methods of Tensor that we call."""
    if type(value) in PLAIN_TYPES or not isinstance(value, Tensor) or not holds_its_elements(value):
        return value
    with _private.without_overrides():
        return Tensor.as_subclass(value, Tensor)


def lacks_batch_axis(layer: Layer, input: Tensor) -> bool:
    return layer.mode != "constant" and input.dim() == len(layer.padding) // 2 + 1


def why_not_arguments(layer: Layer, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> str | None:
    """These are the rules of PyTorch that a problem does not have. The input has its batch axis."""
    axes = len(layer.padding) // 2
    if not 3 <= input.dim() <= 5 or (layer.mode != "constant" and input.dim() != axes + 2):
        return "the input is no batch of signals, images or volumes"
    if weight is None:
        return None if layer.mode in PAD_MODES else f"its mode is {layer.mode}"
    if weight.dim() != input.dim() or any(width < 0 for width in layer.padding):
        return "the weight or the padding is not a convolution's"
    channels = weight.shape[0] if layer.op == "conv" else weight.shape[1] * layer.groups
    if bias is not None and bias.shape != (channels,):
        return "the bias does not match the weight"
    is_mixed = weight.dtype != input.dtype or (bias is not None and bias.dtype != input.dtype)
    return "the tensors differ in type" if is_mixed and not torch.is_autocast_enabled("cpu") else None


def result_type(layer: Layer, input: Tensor, weight: Tensor | None) -> Any:
    """Gives the type that PyTorch would compute in."""
    if not torch.is_autocast_enabled("cpu"):
        return input.dtype
    if weight is not None:
        return torch.get_autocast_dtype("cpu")
    # Autocast widens some kinds of pad and not others, and its list changes between versions.
    trial = Layer("pad", (0,) * len(layer.padding), layer.mode)
    return trial.in_pytorch(torch.zeros([1] * input.dim(), dtype=input.dtype, device="cpu"), None, None).dtype


def work_of(layer: Layer, input: Tensor, weight: Tensor | None) -> float:
    """Estimates how many multiplications a call takes."""
    if weight is None or weight.dim() < 3 or input.is_nested:
        return 0
    inputs = weight.shape[1] * layer.groups if layer.op == "conv" else weight.shape[0]
    steps = prod(layer.stride) if layer.op == "conv" else 1
    return input.numel() * weight.numel() / max(inputs * steps, 1)
