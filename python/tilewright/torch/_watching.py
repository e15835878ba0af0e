"""Watches a forward pass, to take the functional convolutions, pads and norms that the model calls."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from tilewright.torch import _eager, _functional, _private
from tilewright.torch._account import Account, site_at
from tilewright.torch._admission import PLAIN_TYPES, OwnMode, as_plain, has_foreign_mode
from tilewright.torch._dropped import with_dropped_arguments
from tilewright.torch._norms import NORMS
from tilewright.torch._subclasses import without_the_view

WATCHED = {*_functional.READERS, *NORMS}


class Thread(threading.local):
    watcher: "Watcher | None" = None


_thread = Thread()


@dataclass(slots=True)
class Caller:
    """The code of one module, while it runs."""

    account: Account
    calls: int = 0  # How many convolutions and pads it has called so far.

    def is_always_watched(self) -> bool:
        """A checkpoint may run a closure in this code again, with no module's call around it.

        PyTorch would then compute what we did the first time. It saves other tensors for its gradients, and
        may choose another format, which dropout follows. So both runs must be PyTorch's.
        """
        return not _private.may_be_checkpointed()


class StockCaller(Caller):
    """A layer of `torch.nn` holds no checkpoint, so it is watched whenever it runs."""

    def is_always_watched(self) -> bool:
        return True


class Watcher(OwnMode):
    """It is in force during the outermost call of one of a model's modules."""

    def __init__(self, caller: Caller) -> None:
        super().__init__()
        self.model = caller.account.model
        self.within = _eager.Pass()
        self.backward_pass = _private.backward_pass()
        self.caller = caller
        self.fresh: list[Any] | None = None  # What we have given the subclass that we defer to.

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return function(*args, **kwargs)
        if isinstance(function, FunctionType):
            kwargs = with_dropped_arguments(function, args, kwargs)
        if function not in WATCHED or _thread.watcher is not self:
            return function(*args, **kwargs)
        if not PLAIN_TYPES.issuperset(types):
            return self.defer_to_subclass(function, types, args, kwargs)

        output = self.take(self.caller, function, args, kwargs)
        if output is None:
            output = function(*args, **kwargs)
        if self.fresh is not None:
            self.fresh.append(output)
        return output

    def take(self, caller: Caller, function: Any, args: Any, kwargs: Any) -> Tensor | None:
        if function in NORMS:
            if not caller.is_always_watched():
                return None
            with _private.without_overrides():
                plain = {name: as_plain(one) for name, one in kwargs.items()}
                return NORMS[function](*map(as_plain, args), **plain)
        if (found := _functional.read(function, args, kwargs)) is None:
            return None
        caller.calls += 1
        site = site_at(caller.account.sites, caller.calls)
        if not caller.is_always_watched():
            site.reasons["it is a functional call under a checkpoint"] = None
            return None
        return _eager.attempt(site, self.within, *map(as_plain, found))

    def defer_to_subclass(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """A subclass that only carries metadata calls the function again, and then wraps our result."""
        if has_foreign_mode():
            return function(*args, **kwargs)
        kind, *others = set(types) - PLAIN_TYPES
        if others or self.fresh is not None or not torch.is_grad_enabled():
            return NotImplemented  # PyTorch then asks each subclass in its turn.
        self.fresh = []
        try:
            with self:
                return without_the_view(
                    lambda: kind.__torch_function__(function, types, args, kwargs), self.fresh
                )
        finally:
            self.fresh = None

    def call_as(self, caller: Caller, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer, self.caller = self.caller, caller
        try:
            return function(*args, **kwargs)
        finally:
            self.caller = outer


def call_with(watcher: Watcher | None, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    outer, _thread.watcher = _thread.watcher, watcher
    try:
        return function(*args, **kwargs)
    finally:
        _thread.watcher = outer


def watcher_of(account: Account) -> Watcher | None:
    """Finds the watcher of the pass that a module is now called in, if there is one."""
    watcher = _thread.watcher
    if watcher is None or watcher.model is not account.model:
        return None
    return watcher if watcher.backward_pass == _private.backward_pass() else None


def call_watched(
    module: nn.Module, caller: Caller, function: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Calls a function that runs the module's own code."""
    account = caller.account
    if (watcher := watcher_of(account)) is not None:
        return watcher.call_as(caller, function, args, kwargs)

    with Watcher(caller) as watcher:
        outputs = call_with(watcher, function, args, kwargs)
    within = watcher.within
    if sum(within.work_left.values()) > within.work:
        reason = max(within.work_left, key=within.work_left.__getitem__)
        if next(module.children(), None) is None:
            account.model.note_unweighed(account, reason)
        else:
            account.model.warn(reason)
    return outputs


def call_unwatched(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Our modes are out of force meanwhile, unless one of the user's lies over them."""
    with ExitStack() as resume:
        for mode in reversed(_private.function_modes()):
            if not isinstance(mode, Watcher):
                break
            mode.__exit__(None, None, None)
            resume.callback(mode.__enter__)
        return call_with(None, function, args, kwargs)


def run_layer(module: Any, found: tuple[Any, ...], args: tuple[Any, ...]) -> Tensor:
    """Runs a stock module's layer.

    `found` has the fields of a `Found`, and `args` are for PyTorch's own method.
    """
    account, (describe, arguments, input, weight, bias) = module._tilewright, found
    if account is None:
        return module._stock_method(*args)
    if torch.compiler.is_compiling():
        output = run_compiled(account.handle, 0, found)
        return module._stock_method(*args) if output is None else output
    if not (type(input) in PLAIN_TYPES and type(weight) in PLAIN_TYPES and type(bias) in PLAIN_TYPES):
        return call_watched(module, StockCaller(account), module._stock_method, args, {})

    watcher = watcher_of(account)
    within = None if watcher is None else watcher.within
    output = _eager.attempt(account.sites[0], within, describe, arguments, input, weight, bias)
    return call_with(None, module._stock_method, args, {}) if output is None else output


class CompiledCalls(OwnMode):
    """Takes one module's functional convolutions, while torch.compile traces it.

    Only newer compilers show us its pads too.
    """

    def __init__(self, handle: Tensor) -> None:
        super().__init__()
        self.handle = handle
        self.calls = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        output = None
        if torch.compiler.is_compiling() and function in _functional.READERS:
            found = _functional.read(function, args, kwargs)
            if found is not None:
                self.calls += 1
                output = run_compiled(self.handle, self.calls, found)
        return function(*args, **kwargs) if output is None else output


def run_compiled(handle: Tensor, index: int, found: tuple[Any, ...]) -> Tensor | None:
    from tilewright.torch import _operators

    describe, arguments, input, weight, bias = found
    return _operators.attempt(handle, index, describe(weight, *arguments), input, weight, bias)
