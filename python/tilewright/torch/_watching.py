"""Watches a forward pass, to take the functional convolutions, pads and norms that the model calls."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from tilewright.torch import _aliases, _eager, _formats, _functional, _private, _rehearsal
from tilewright.torch._account import Account, site_at
from tilewright.torch._admission import PLAIN_TYPES, as_plain
from tilewright.torch._norms import NORMS
from tilewright.torch._subclasses import without_the_view

WATCHED = {*_functional.READERS, *NORMS, *_formats.REPAIRS, *_aliases.FOLLOWED}


class Thread(threading.local):
    watcher: "Watcher | None" = None


_thread = Thread()


class Watcher(TorchFunctionMode):
    """It is in force during the outermost call of one of a model's modules."""

    def __init__(self, account: Account, within: _eager.Pass) -> None:
        super().__init__()
        self.model = account.model
        self.within = within
        self.aliases = _aliases.Aliases()
        self.backward_pass = _private.backward_pass()
        self.account: Account | None = account  # Of the module that is running. None takes no convolution.
        self.calls = 0  # How many convolutions and pads that module has called so far.
        self.fresh: list[Tensor | None] | None = None  # What we have given the subclass that we defer to.

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return function(*args, **kwargs)
        if function in WATCHED and _thread.watcher is self:
            result = self.take(function, types, args, kwargs)
        else:
            result = function(*args, **kwargs)
        if not self.aliases.is_empty:
            self.aliases.follow(function, args, kwargs, result)
        return result

    def take(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in _aliases.FOLLOWED or function in _formats.REPAIRS:
            return self.hide_format(function, args, kwargs)
        if not PLAIN_TYPES.issuperset(types):
            return self.defer_to_subclass(function, types, args, kwargs)

        output = None
        if function in NORMS:
            output = self.normalise(function, args, kwargs)
        elif self.account is not None and (found := _functional.read(function, args, kwargs)) is not None:
            self.calls += 1
            output = _eager.attempt(
                site_at(self.account.sites, self.calls), self.within, *map(as_plain, found)
            )
        if self.fresh is not None:
            self.fresh.append(output)
        return function(*args, **kwargs) if output is None else output

    def defer_to_subclass(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """One that only carries metadata calls the function again, with itself off, and wraps our result."""
        kind, *others = set(types) - PLAIN_TYPES
        if others or self.fresh is not None or not torch.is_grad_enabled():
            return NotImplemented  # PyTorch then asks each subclass in its turn.
        self.fresh = []
        try:
            with self:
                wrapped = kind.__torch_function__(function, types, args, kwargs)
            return without_the_view(wrapped, self.fresh[0]) if len(self.fresh) == 1 else wrapped
        finally:
            self.fresh = None

    def hide_format(self, function: Any, args: Any, kwargs: Any) -> Any:
        if args and self.within.formats.has_reformatted:
            if function in _formats.REPAIRS:
                return _formats.REPAIRS[function](function, args, kwargs)
            return self.aliases.call(function, *args, **kwargs)
        if args and function in _aliases.VIEWING:
            return self.aliases.view(function, *args, **kwargs)
        return function(*args, **kwargs)

    def normalise(self, function: Any, args: Any, kwargs: Any) -> Tensor | None:
        formats = self.within.formats
        # PyTorch's instance norm gives channels first, and the next layer would go back only if its weights
        # say so.
        reformats = function is functional.instance_norm and not formats.has_last_weights
        if reformats and not formats.may_reformat:
            return None
        with _private.without_overrides():
            output = NORMS[function](
                *map(as_plain, args), **{name: as_plain(one) for name, one in kwargs.items()}
            )
        formats.has_reformatted |= reformats and output is not None
        return output

    def call_as(self, account: Account | None, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer = self.account, self.calls
        self.account, self.calls = account, 0
        try:
            return function(*args, **kwargs)
        finally:
            self.account, self.calls = outer

    def watch(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer, _thread.watcher = _thread.watcher, self
        try:
            with self:
                return function(*args, **kwargs)
        finally:
            _thread.watcher = outer


def watcher_of(account: Account) -> Watcher | None:
    """The watcher of the pass that a module is now called in, if there is one."""
    watcher, backward_pass = _thread.watcher, _private.backward_pass()
    if watcher is not None and (watcher.model is not account.model or watcher.backward_pass != backward_pass):
        watcher = None
    if backward_pass == _private.NO_BACKWARD_PASS:
        account.last_formats = None if watcher is None else watcher.within.formats
    return watcher


def recomputed_pass(account: Account) -> _eager.Pass | None:
    """A checkpoint recomputes part of a pass on its own.

    It must get the same formats, since dropout follows them.
    """
    return None if account.last_formats is None else _eager.Pass(account.last_formats)


def call_watched(
    module: nn.Module, account: Account, function: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Calls a function that runs the module's own code."""
    if (watcher := watcher_of(account)) is not None:
        return watcher.call_as(account, function, args, kwargs)
    if (part := recomputed_pass(account)) is not None:
        return Watcher(account, part).watch(function, args, kwargs)

    is_model = next(module.children(), None) is not None
    if _private.backward_pass() == _private.NO_BACKWARD_PASS:  # A recomputation repeats the last choice.
        account.may_reformat = is_model and not _private.is_observed(module)
    within = _eager.Pass(_formats.Formats(account.may_reformat))
    if is_model:
        within.look_ahead = look_ahead_of(
            module, account, within.formats.may_reformat, function, args, kwargs
        )
    outputs = Watcher(account, within).watch(function, args, kwargs)
    if sum(within.work_left.values()) > within.work:
        reason = max(within.work_left, key=within.work_left.__getitem__)
        if is_model:
            account.model.warn(reason)
        else:
            account.model.note_unweighed(account, reason)
    return _formats.restored(outputs) if within.formats.has_reformatted else outputs


def look_ahead_of(
    module: nn.Module,
    account: Account,
    may_reformat: bool,
    function: Callable[..., Any],
    args: Any,
    kwargs: Any,
) -> Callable[[], list[str]]:
    """Gives a function that rehearses this call, the first time that it is asked."""
    is_recorded = torch.is_grad_enabled()
    autocast = "cpu", torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def perform(foresee: Callable[[list[str]], None]) -> None:
        torch.set_num_threads(1)
        _rehearsal.move_to_meta(module)
        inputs = _private.map_leaves(_rehearsal.on_meta, (args, kwargs))
        with torch.device("meta"), torch.set_grad_enabled(is_recorded), torch.autocast(*autocast):
            Watcher(account, _eager.Pass(_formats.Formats(may_reformat), foresee=foresee)).watch(
                function, *inputs
            )

    pending = [perform]
    return lambda: _rehearsal.rehearse(pending.pop()) if pending else []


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
        return call_watched(module, account, module._stock_method, args, {})

    watcher = watcher_of(account)
    within = recomputed_pass(account) if watcher is None else watcher.within
    output = _eager.attempt(account.sites[0], within, describe, arguments, input, weight, bias)
    if output is not None:
        return output
    return (
        module._stock_method(*args)
        if watcher is None
        else watcher.call_as(None, module._stock_method, args, {})
    )


class CompiledCalls(TorchFunctionMode):
    """Takes one module's functional convolutions, while torch.compile traces it.

    The compiler shows us no pads.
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
