"""Puts our kernels behind a model's modules."""

import os
from collections import Counter
from contextvars import ContextVar
from dataclasses import astuple
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from tilewright import _core
from tilewright._tool import Options
from tilewright.torch import _eager, _operators
from tilewright.torch._layer import TYPES, Call, Layer
from tilewright.torch._site import Site

Model = TypeVar("Model", bound=nn.Module)

# True while `problems` watches a model call PyTorch.
is_being_listed = ContextVar("is_being_listed", default=False)


def why_not_tensors(tensors: list[Tensor]) -> str | None:
    for tensor in tensors:
        if not tensor.is_cpu:
            return f"a tensor is on {tensor.device}"
        if tensor.dtype not in TYPES:
            return f"a tensor holds {tensor.dtype}"
        if tensor.layout != torch.strided or tensor.is_nested:
            return "a tensor is not dense"
        if tensor.numel() == 0:
            return "a tensor is empty"
    return None


def why_not_now(tensors: list[Tensor]) -> str | None:
    """Whatever needs to see PyTorch's own operators."""
    if torch.compiler.is_compiling():
        return "it is being exported" if torch.compiler.is_exporting() else None
    if not all(isinstance(tensor, Tensor) and _eager.is_plain(tensor) for tensor in tensors):
        return "a tensor is of a subclass, or is being transformed"
    if torch.jit.is_tracing() or torch._C._len_torch_dispatch_stack() or is_being_listed.get():
        return "it is being traced"
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        return "it is under torch.func or forward-mode differentiation"
    return None


class Replacement:
    """Stands in for one method of one module, as its attribute. Copies start with no kernels."""

    method = "forward"

    def __init__(self, module: Any, stock: Any, options: Options, shows_progress: bool) -> None:
        self.module = module
        self.stock = stock
        self.settings = astuple(options), shows_progress
        self.site = Site(options, shows_progress)
        self.calls = 0
        self.fallbacks: Counter[str] = Counter()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.module, self.stock, self.site.options, self.site.shows_progress

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Replacement.__init__(self, *state)

    def describe(self, input: Tensor, *others: Any) -> Layer:
        raise NotImplementedError

    def attempt(
        self, input: Tensor, weight: Tensor | None, bias: Tensor | None, *others: Any
    ) -> Tensor | None:
        """None leaves the call to PyTorch, which has its own words for a wrong one."""
        tensors = [tensor for tensor in (input, weight, bias) if tensor is not None]
        reason = why_not_now(tensors) or why_not_tensors(tensors)
        if reason is None:
            try:
                return self.run(self.describe(input, weight, *others), input, weight, bias)
            except _core.Refusal as refusal:
                reason = str(refusal)
        if not torch.compiler.is_compiling():
            self.fallbacks[reason] += 1
        return None

    def run(self, layer: Layer, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
        axes = len(layer.padding) // 2
        if input.dim() == axes + 1:
            return self.run(layer, input.unsqueeze(0), weight, bias).squeeze(0)
        if input.dim() != axes + 2:
            raise _core.Refusal("the input has the wrong number of axes")

        dtype = input.dtype
        if torch.is_autocast_enabled("cpu"):
            trial = layer._replace(padding=(0,) * len(layer.padding))
            dtype = (
                torch.get_autocast_dtype("cpu")
                if weight is not None
                else trial.in_pytorch(input.new_zeros([1] * input.dim()), None, None).dtype
            )
        elif any(tensor is not None and tensor.dtype != dtype for tensor in (weight, bias)):
            raise _core.Refusal("the tensors differ in type")
        if bias is not None and weight is not None:
            channels = weight.shape[0] if layer.op == "conv" else weight.shape[1] * layer.groups
            if bias.shape != (channels,):
                raise _core.Refusal("the bias does not match the weight")

        is_last = layer.keeps_channels_last(input, weight)
        if torch.compiler.is_compiling():
            return _operators.forward(
                input.to(dtype), weight, bias, _operators.described(tuple(layer), *self.settings), is_last
            )
        call = Call(
            layer, input.shape, () if weight is None else weight.shape, bias is not None, dtype, is_last
        )
        output = _eager.run(self.site, call, input, weight, bias)
        self.calls += 1
        return output


class Convolution(Replacement):
    """Subclasses that override `forward` mostly call this method in the end, and so gain too."""

    method = "_conv_forward"

    def describe(self, input: Tensor, *others: Any) -> Layer:
        module = self.module
        layer = Layer.convolution(others[0], module.stride, module.padding, module.dilation, module.groups)
        if module.padding_mode == "zeros":
            return layer
        return layer._replace(
            padding=tuple(module._reversed_padding_repeated_twice), mode=module.padding_mode
        )

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        output = self.attempt(input, weight, bias)
        return self.stock._conv_forward(self.module, input, weight, bias) if output is None else output


class Transposed(Replacement):
    def describe(self, input: Tensor, *others: Any) -> Layer:
        module, (weight, output_size) = self.module, others
        if module.padding_mode != "zeros":
            raise _core.Refusal("its padding_mode is not zeros")
        window = module.stride, module.padding, module.kernel_size, weight.dim() - 2, module.dilation
        extra = module._output_padding(input, output_size, *window)
        return Layer.convolution(weight, module.stride, module.padding, module.dilation, module.groups, extra)

    def __call__(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        output = self.attempt(input, self.module.weight, self.module.bias, output_size)
        return self.stock.forward(self.module, input, output_size) if output is None else output


class Pad(Replacement):
    def describe(self, input: Tensor, *others: Any) -> Layer:
        return Layer("pad", tuple(self.module.padding), PAD_MODES[self.stock])

    def __call__(self, input: Tensor) -> Tensor:
        output = self.attempt(input, None, None)
        return self.stock.forward(self.module, input) if output is None else output


PAD_MODES = {
    getattr(nn, f"{kind}Pad{axes}d"): mode
    for kind, mode in (("Reflection", "reflect"), ("Replication", "replicate"), ("Circular", "circular"))
    for axes in (1, 2, 3)
}
REPLACEMENTS: dict[Any, type[Replacement]] = {
    **dict.fromkeys((nn.Conv1d, nn.Conv2d, nn.Conv3d), Convolution),
    **dict.fromkeys((nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d), Transposed),
    **dict.fromkeys(PAD_MODES, Pad),
}


def stock_class(module: nn.Module) -> Any:
    """None for a module that is no convolution or pad of ours."""
    return next((base for base in type(module).__mro__ if base in REPLACEMENTS), None)


def accelerate(
    model: Model,
    *,
    tuning: str | os.PathLike[str] | None = None,
    target: str | None = None,
    progress: bool = True,
) -> Model:
    """Changes the model in place, and returns it. Its classes, parameters and hooks stay as they are."""
    options = Options(tuning=None if tuning is None else os.fspath(tuning), target=target, cold_weights=True)
    for module in model.modules():
        if (stock := stock_class(module)) is None:
            continue
        kind = REPLACEMENTS[stock]
        is_overridden = getattr(type(module), kind.method) is not getattr(stock, kind.method)
        if not is_overridden and isinstance(vars(module).get(kind.method), Replacement | None):
            setattr(module, kind.method, kind(module, stock, options, progress))
    return model
