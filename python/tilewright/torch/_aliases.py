"""Lets two activations share their elements when, and only when, they would in PyTorch's format.

Whether `reshape` or `contiguous` copies depends on the strides, and a later write shows which it did. So each
view of an activation has a *shadow*: a meta tensor with the strides that PyTorch would have given it. Where
the shadow would be copied, we copy. Where it would be viewed and ours cannot be, the copy is *tied* to its
source, and a write to either is carried to the other.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from tilewright.torch import _private
from tilewright.torch._formats import is_permuted
from tilewright.torch._layer import LAST_FORMATS, is_dense_channels_last

Function = Callable[..., Any]


def named(names: str) -> set[Function]:
    """Gives the methods of these names, and the functions of `torch` that match them."""
    return {getattr(one, name) for one in (Tensor, torch) for name in names.split() if hasattr(one, name)}


# These give views, whatever the strides.
SLICING = named(
    "__getitem__ chunk split tensor_split unbind narrow select squeeze unsqueeze unflatten detach "
    "permute transpose swapaxes swapdims movedim moveaxis"
)
# These fail on strides that do not suit them.
VIEWING = named("view view_as view_as_complex")
# These copy where a view would fail.
RESHAPING = named("reshape reshape_as flatten")
# These copy unless the tensor is contiguous.
DENSIFYING = named("contiguous ravel")
FOLLOWED = SLICING | VIEWING | RESHAPING | DENSIFYING | named("to clone")

# The names of the functions that write to their first argument.
WRITING = re.compile(
    r"(?!requires_grad|detach|share_memory)[a-z]\w*_(\.\w+)?|__setitem__|__i(?!nt|ndex|nvert|ter)\w+"
)


@contextmanager
def unseen() -> Iterator[None]:
    """A selective checkpoint counts the operators that it sees, and must not count those on shadows."""
    with _private.without_overrides(), _private.without_dispatch():
        yield


def is_only_channels_last(tensor: Tensor) -> bool:
    return is_permuted(tensor) and is_dense_channels_last(tensor) and _private.has_storage(tensor)


@cache
def is_pointwise(name: str) -> bool:
    operator = getattr(torch.ops.aten, name.strip("_"), None)
    forms: list[str] = getattr(operator, "overloads", list)()
    return any(torch.Tag.pointwise in getattr(operator, form).tags for form in forms) and name != "clone"


def dense_like(shadow: Tensor, dtype: torch.dtype) -> Tensor:
    """On the meta device, `torch.empty_like` would take a second to import what it needs."""
    order = sorted(range(shadow.dim()), key=shadow.stride, reverse=True)
    with unseen():
        dense = torch.empty([shadow.shape[axis] for axis in order], dtype=dtype, device="meta")
        return dense.permute([order.index(axis) for axis in range(shadow.dim())])


def written_by(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    written = kwargs.get("out")
    if kwargs.get("inplace") or WRITING.fullmatch(name):
        written = next(iter((*args, *kwargs.values())), None)
    return listed(written)


def listed(value: Any) -> list[Tensor]:
    return [one for one in (value if isinstance(value, tuple | list) else [value]) if isinstance(one, Tensor)]


def storage_of(tensor: Tensor) -> torch.UntypedStorage | None:
    with _private.without_overrides():
        is_dense = tensor.layout == torch.strided and _private.has_storage(tensor)
        return tensor.untyped_storage() if is_dense else None


def shares_memory(one: Tensor, other: Tensor) -> bool:
    return (storage := storage_of(one)) is not None and storage is storage_of(other)


def view_of(shadow: Tensor, shape: torch.Size) -> Tensor | None:
    with unseen(), suppress(RuntimeError):
        return shadow.view(shape)
    return None


def with_bases(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A tie lasts as long as its copy, which in inference mode the copy's views would not keep alive."""
    is_recorded = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(is_recorded):
        return function(*args, **kwargs)


class Tie(NamedTuple):
    """It holds places in memory, since autograd forbids the use of some views once their base is written."""

    base: Tensor  # Of the source.
    storage: torch.UntypedStorage
    in_base: tuple[Any, ...]  # The arguments of `as_strided` that give the source.
    in_copy: tuple[Any, ...]


class Aliases:
    """The shadows and the ties of one forward pass."""

    def __init__(self) -> None:
        self.is_empty = True  # Most passes stay so, and need no `follow`.
        self._ties = WeakIdKeyDictionary()  # By their copies.
        self._shadows = WeakIdKeyDictionary()
        # Once the model has itself made a tensor channels last, PyTorch's activations would follow it.
        self._model_is_last = False

    def call(self, function: Function, source: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        """Calls one of the FOLLOWED functions."""
        shadow = self._shadow_of(source)
        if function in VIEWING:
            result = self.view(function, source, *args, **kwargs)
        elif shadow is not None and (function in RESHAPING or function in DENSIFYING):
            result = self._reshape(shadow, function, source, *args, **kwargs)
        else:
            result = function(source, *args, **kwargs)

        self._model_is_last |= kwargs.get("memory_format") in LAST_FORMATS.values()
        with unseen():
            views = [one for one in listed(result) if function in VIEWING or shares_memory(one, source)]
            if views and shadow is not None and (function in VIEWING or function in SLICING):
                with suppress(RuntimeError):  # Our format allows some views that PyTorch's does not.
                    self._shadows.update(zip(views, listed(function(shadow, *args, **kwargs)), strict=True))
            if views and not is_only_channels_last(source):
                self._model_is_last |= is_only_channels_last(self._shadows.get(views[0], views[0]))
        return result

    def view(self, function: Function, source: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        """Calls one of the VIEWING functions."""
        try:
            return function(source, *args, **kwargs)
        except RuntimeError:
            if not is_permuted(source):
                raise
        copy = with_bases(source.contiguous)
        self._tie(copy, source)
        return function(copy, *args, **kwargs)

    def follow(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
        """Takes note of any call. A pointwise result has the order of its first whole operand."""
        name = getattr(function, "__name__", "")
        with _private.without_overrides():
            for tensor in written_by(name, args, kwargs) if self._ties else ():
                self._carry(storage_of(tensor), None)
            if isinstance(result, Tensor) and not result.is_nested and is_pointwise(name):
                whole = next((one for one in listed(args) if one.shape == result.shape), None)
                shadow = None if whole is None else self._shadows.get(whole)
                if shadow is not None and shadow.shape == result.shape:
                    self._shadows.setdefault(result, dense_like(shadow, result.dtype))

    def _shadow_of(self, tensor: Tensor) -> Tensor | None:
        with unseen():
            shadow = self._shadows.get(tensor)
            if shadow is None and not self._model_is_last and is_only_channels_last(tensor):
                self.is_empty = False
                shadow = self._shadows[tensor] = torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
            return shadow if shadow is not None and shadow.shape == tensor.shape else None

    def _reshape(
        self, shadow: Tensor, function: Function, source: Tensor, /, *args: Any, **kwargs: Any
    ) -> Any:
        result = with_bases(function, source, *args, **kwargs)
        may_view = function in RESHAPING or shadow.is_contiguous(**kwargs)
        viewed = view_of(shadow, result.shape) if may_view else None
        if viewed is None:
            result = result.clone() if shares_memory(result, source) else result
            with unseen():
                viewed = torch.empty(result.shape, dtype=result.dtype, device="meta")
        elif not shares_memory(result, source):
            self._tie(result, source)
        if kwargs.get("memory_format") not in LAST_FORMATS.values():
            self._shadows[result] = viewed
        return result

    def _tie(self, copy: Tensor, source: Tensor) -> None:
        with _private.without_overrides():
            if _private.has_storage(source):
                in_base = source.shape, source.stride(), source.storage_offset()
                in_copy = source.shape, copy.view(source.shape).stride(), 0
                tie = Tie(_private.base_of(source), source.untyped_storage(), in_base, in_copy)
                self._ties[_private.base_of(copy)], self.is_empty = tie, False

    def _carry(self, written: torch.UntypedStorage | None, came_by: Tie | None) -> None:
        for copy, tie in list(self._ties.items()):
            # An activation moves to other memory when its strides are asked for.
            if tie is came_by or tie.base.untyped_storage() is not tie.storage:
                continue
            if written is tie.storage:
                copy.as_strided(*tie.in_copy).copy_(tie.base.as_strided(*tie.in_base))
                self._carry(copy.untyped_storage(), tie)
            elif written is copy.untyped_storage():
                tie.base.as_strided(*tie.in_base).copy_(copy.as_strided(*tie.in_copy))
                self._carry(tie.storage, tie)
