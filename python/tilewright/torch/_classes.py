"""The subclasses that accelerated modules take, as `torch.nn.utils.parametrize` gives them one.

A method that we stored in the module itself would have to refer back to it. Copies would then use the
original's weights, and only the cycle collector could free the model.
"""

import copyreg
from types import FunctionType
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from tilewright.torch import _private
from tilewright.torch._account import Account
from tilewright.torch._functional import describe_pad, hashable
from tilewright.torch._layer import Layer, per_axis
from tilewright.torch._watching import (
    Caller,
    CompiledCalls,
    StockCaller,
    call_unwatched,
    call_watched,
    run_layer,
)

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
PAD_MODES = {
    getattr(nn, f"{kind}Pad{axes}d"): mode
    for kind, mode in (
        ("Reflection", "reflect"),
        ("Replication", "replicate"),
        ("Circular", "circular"),
        ("Constant", "constant"),
    )
    for axes in (1, 2, 3)
}
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
NORMS = (*BATCH_NORMS, nn.GroupNorm, nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d)
ATTENTION = (nn.MultiheadAttention, nn.TransformerEncoder, nn.TransformerEncoderLayer)


class Accelerated:
    """What every accelerated class has.

    An instance with no account, such as a slice of a Sequential, is plain.
    """

    _tilewright = None

    if TYPE_CHECKING:  # The plain class supplies every other attribute.

        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(cls, **keywords: Any) -> None:
        """A library that registers each subclass of its own must not take ours for the user's."""
        if "_plain_class" not in vars(cls):
            super().__init_subclass__(**keywords)

    def __reduce_ex__(self: Any, protocol: Any) -> Any:
        """Our class cannot be imported by its name, so a pickle names the plain one."""
        reduced: Any = super().__reduce_ex__(max(protocol, 2))
        make, arguments, *others = reduced
        plain = vars(type(self)).get("_plain_class")
        if plain is not None and make is vars(copyreg)["__newobj__"]:
            return new_module, (plain, *arguments[1:]), *others
        return plain if plain is not None and make is type(self) else make, arguments, *others

    def __setstate__(self: Any, state: Any) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        own = vars(self)
        for name in ("forward", "_conv_forward"):
            if isinstance(own.get(name), Account):  # See `_modules.Convolution`.
                own["_tilewright"] = own.pop(name)
        if self._tilewright is not None:  # A shallow copy gets its own packed weights, and its own report.
            own["_tilewright"] = Account(self._tilewright.model)


class Watched(Accelerated):
    """A module whose functional calls we take. TorchScript compiles `forward`, and so never meets this."""

    _caller = Caller

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        account, call = self._tilewright, super().__call__  # type: ignore[misc]
        if account is None:
            return call(*args, **kwargs)
        if not torch.compiler.is_compiling():
            return call_watched(self, self._caller(account), call, args, kwargs)
        # Under the compiler a mode costs more than it gains, except in a layer that the user has written.
        if list(self.children()) or isinstance(self, NORMS):
            return call(*args, **kwargs)
        with CompiledCalls(account.handle):
            return call(*args, **kwargs)


class Norm(Watched):
    _caller = StockCaller


class BatchNorm(Norm):
    """In inference it has no sums for us to take, and watching it would double a small one's time."""

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.training or torch.is_grad_enabled() or torch.compiler.is_compiling():
            return super().__call__(*args, **kwargs)
        return call_unwatched(nn.Module.__call__, (self, *args), kwargs)


class Attention(Accelerated):
    """Under any mode, PyTorch's attention leaves its fast path, whose masked outputs have other values."""

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = super().__call__  # type: ignore[misc]
        return call(*args, **kwargs) if torch.compiler.is_compiling() else call_unwatched(call, args, kwargs)


def describe_convolution(
    weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: int, mode: str
) -> Layer:
    if mode == "zeros":
        return Layer.convolution(weight, stride, padding, dilation, groups)
    axes = weight.dim() - 2
    return Layer("conv", padding, mode, per_axis(stride, axes), per_axis(dilation, axes), (), groups)


# In the next three classes, `_stock_method` is the method that ours replaces. TorchScript compiles only the
# branch that calls it.


class Convolution(Accelerated):
    """Subclasses that override `forward` mostly call this method in the end."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if torch.jit.is_scripting():
            return self._stock_method(input, weight, bias)
        else:
            mode = self.padding_mode
            padding = self.padding if mode == "zeros" else _private.reversed_padding(self)
            arguments = self.stride, padding, self.dilation, self.groups, mode
            found = describe_convolution, arguments, input, weight, bias
            return run_layer(self, found, (input, weight, bias))


class Transposed(Accelerated):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if torch.jit.is_scripting():
            return self._stock_method(input, output_size)
        else:
            if self.padding_mode != "zeros":  # PyTorch has its own words for that.
                return self._stock_method(input, output_size)
            extra = hashable(_private.output_padding(self, input, output_size))
            arguments = self.stride, self.padding, self.dilation, self.groups, extra
            found = Layer.convolution, arguments, input, self.weight, self.bias
            return run_layer(self, found, (input, output_size))


class Pad(Accelerated):
    def forward(self, input: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            return self._stock_method(input)
        else:
            arguments = (
                tuple(self.padding),
                self._pad_mode,
                self.value if self._pad_mode == "constant" else None,
            )
            return run_layer(self, (describe_pad, arguments, input, None, None), (input,))


LAYERS: dict[Any, tuple[type, str]] = {
    **dict.fromkeys(CONVOLUTIONS, (Convolution, "_conv_forward")),
    **dict.fromkeys(TRANSPOSED, (Transposed, "forward")),
    **dict.fromkeys(PAD_MODES, (Pad, "forward")),
}

_subclasses: WeakValueDictionary[type, type] = WeakValueDictionary()


def stock_class(cls: type) -> Any:
    """Finds the convolution or pad of PyTorch that a class derives from, or None."""
    return next((base for base in cls.__mro__ if base in LAYERS), None)


def is_pytorchs(function: Any) -> bool:
    """A wrapper may copy a function's `__module__`, but has globals of its own."""
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("torch.nn.")


def has_own_code(cls: Any) -> bool:
    return not is_pytorchs(cls.forward)


def copy_of(function: Any, name: str) -> FunctionType:
    made = FunctionType(
        function.__code__.replace(), function.__globals__, name, function.__defaults__, function.__closure__
    )
    made.__annotations__ = function.__annotations__
    return made


def accelerated_class(plain: Any) -> Any:
    """It has the plain class's name and module, by which libraries and printed models know it."""
    if (known := _subclasses.get(plain)) is not None:
        return known
    bases: list[type] = []
    names = {name: getattr(plain, name) for name in ("__module__", "__qualname__", "__doc__")}
    names["_plain_class"] = plain

    stock = stock_class(plain)
    if stock is not None:
        layer, method = LAYERS[stock]
        if getattr(plain, method) is getattr(stock, method) and is_pytorchs(getattr(stock, method)):
            bases.append(layer)
            # TorchScript knows a method by its function's own name.
            names.update(
                _stock_method=copy_of(getattr(stock, method), "_stock_method"), _pad_mode=PAD_MODES.get(stock)
            )
    if issubclass(plain, ATTENTION):
        bases.append(Attention)
    elif plain in BATCH_NORMS and not has_own_code(plain):
        bases.append(BatchNorm)
    elif has_own_code(plain) or not bases:
        bases.append(Norm if issubclass(plain, NORMS) and not has_own_code(plain) else Watched)
        # torch.compile keeps only a few graphs for each code object, so each class needs one of its own.
        names["__call__"] = copy_of(Watched.__call__, "__call__")
    if getattr(plain, "cls_to_become", None) is not None:  # A lazy module takes this class at its first call.
        names["cls_to_become"] = accelerated_class(plain.cls_to_become)

    made = _subclasses[plain] = type(plain)(plain.__name__, (*bases, plain), names)
    return made


def new_module(plain: Any, *arguments: Any) -> Any:
    """Pickled models name this function."""
    made = accelerated_class(plain)
    return made.__new__(made, *arguments)


def adopt(module: Any, account: Account) -> None:
    vars(module)["_tilewright"] = account
    if isinstance(module, Accelerated):
        return
    cls: Any = type(module)
    if parametrize.is_parametrized(module) and cls.__name__.startswith("Parametrized"):
        # Removing the last parametrization strips the outermost class, so ours goes beneath that one.
        module.__class__ = type(cls)(cls.__name__, (accelerated_class(cls.__bases__[0]),), dict(vars(cls)))
    else:
        module.__class__ = accelerated_class(cls)
