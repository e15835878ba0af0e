"""Puts our kernels behind a model's modules."""

import os
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import nn

from tilewright._tool import Options
from tilewright.torch import _classes
from tilewright.torch._account import Account
from tilewright.torch._example import problems_of_call
from tilewright.torch._kernels import wait_for
from tilewright.torch._model import Model, Settings

Module = TypeVar("Module", bound=nn.Module)


def accelerate(
    model: Module,
    *,
    math: str = "fast",
    dynamic: bool = False,
    tuning: str | os.PathLike[str] | None = None,
    target: str | None = None,
    progress: bool = True,
    example: Any = None,
    kwargs: dict[str, Any] | None = None,
) -> Module:
    """Changes the model in place, and returns it. Its parameters and hooks stay as they are.

    `dynamic` generates kernels for run-time shapes from the start. `example` is an argument of the model or a
    tuple of several, and `kwargs` holds those that go by name. All the kernels of that call are generated
    now. A bad option raises an error, and leaves the model as it was.
    """
    options = replace(Options.of(None, tuning, target, None), cold_weights=True)
    settings = Settings(options, progress, math, dynamic)
    settings.check()
    if example is not None or kwargs is not None:
        # This takes a second to import, which a call with no example need not spend.
        from tilewright.torch._held import copied

        args = example if type(example) is tuple else () if example is None else (example,)
        # The copy must not take part in what the processes of the real model do together.
        spare = copied(model.get_submodule("module") if is_wrapper(model) else model)
        adopt_all(spare, settings)
        wait_for(problems_of_call(spare, args, kwargs or {}), settings)
    adopt_all(model, settings)
    return model


def adopt_all(model: nn.Module, settings: Settings) -> None:
    modules = list(model.modules())
    convolutions = sum(isinstance(module, _classes.CONVOLUTIONS + _classes.TRANSPOSED) for module in modules)
    shared = Model(settings, convolutions)
    for module in modules:
        if why_not_module(module) is None and (
            is_of_interest(module) or (module is model and not is_wrapper(model))
        ):
            _classes.adopt(module, Account(shared))

    # The work of a layer that we never see called is unknown, so its weights stand for it.
    sizes = {
        reason: sum(filter_elements(module) for module in modules if why_not_module(module) == reason)
        for reason in map(why_not_module, modules)
    }
    if (reason := max(sizes, key=sizes.__getitem__)) is not None and sizes[reason] > 0:
        shared.warn(reason)


def is_wrapper(model: nn.Module) -> bool:
    return isinstance(model, nn.parallel.DistributedDataParallel)


def is_of_interest(module: nn.Module) -> bool:
    cls = type(module)
    is_lazy_norm = getattr(cls, "cls_to_become", None) in _classes.NORMS
    return bool(
        _classes.stock_class(cls)
        or _classes.has_own_code(cls)
        or isinstance(module, _classes.NORMS + _classes.ATTENTION)
        or is_lazy_norm
    )


def why_not_module(module: nn.Module) -> str | None:
    if isinstance(module, torch.jit.ScriptModule):
        return "it is TorchScript"
    if isinstance(module, torch.fx.GraphModule) or type(module).__module__.startswith("torch._dynamo"):
        return "it is a graph that PyTorch made"
    return None


def filter_elements(module: nn.Module) -> int:
    own = module.parameters(recurse=False)
    return sum(weight.numel() for weight in own if not nn.parameter.is_lazy(weight) and weight.dim() >= 3)


class Convolution(Account):
    """Opens what version 0.1 pickled: an object of this name, in place of one of the module's methods.

    It becomes the module's account. The module's state arrives after this one's, and so reaches the
    `__setstate__` of its new class, which moves the account to its place.
    """

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        module, _, options, shows_progress = state
        Account.__init__(self, Model(Settings(options, shows_progress), convolutions=1))
        module.__class__ = _classes.accelerated_class(type(module))


Transposed = Pad = Convolution
