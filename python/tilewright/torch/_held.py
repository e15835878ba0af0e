"""All that a model holds: in attributes, in containers, in other objects and in its functions' closures."""

import copy
import functools
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from tilewright.torch import _private
from tilewright.torch._admission import holds_its_elements
from tilewright.torch._aten.writer import fingerprint

T = TypeVar("T")

PLAIN = (type(None), bool, int, float, complex, str, bytes, range, Enum, torch.dtype, torch.device)
OPAQUE = (type, ModuleType, torch.SymInt, torch.SymFloat, torch.SymBool)
MODULE_TABLES = ("_parameters", "_buffers", "_modules")


def reduced(value: Any) -> Any:
    """What copying takes an object apart into; or None, for such as a lock or an open file."""
    try:
        return value.__reduce_ex__(4)
    except Exception:
        return None


def parts_of(value: Any) -> Iterable[tuple[Any, Any]]:
    """Each part has a label for messages, or else None."""
    if isinstance(value, nn.Module):
        return [(None if name in MODULE_TABLES else name, part) for name, part in vars(value).items()]
    if isinstance(value, dict):
        return [(key if isinstance(key, PLAIN) else at, part) for at, (key, part) in enumerate(value.items())]
    if isinstance(value, list | tuple):
        return enumerate(value)
    if isinstance(value, set | frozenset):
        return enumerate(sorted(value, key=lambda one: repr(one) if isinstance(one, PLAIN) else ""))
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        return [*cells, (None, value.__defaults__), (None, value.__kwdefaults__)]
    if isinstance(value, CellType):
        with suppress(ValueError):
            return [(None, value.cell_contents)]
        return []
    if isinstance(value, MethodType | BuiltinMethodType):
        return [(None, value.__self__)]
    if isinstance(value, weakref.ref):
        return [(None, value())]
    parts = reduced(value)
    if not isinstance(parts, tuple):
        return [(None, getattr(value, "__dict__", None))] if parts is None else []
    return [(None, list(part) if isinstance(part, Iterator) else part) for part in parts[1:]]


def everything_in(root: Any) -> Iterator[tuple[str, Any]]:
    """Each value, with a path that names it. Only the first path to an object is followed."""
    seen: dict[int, Any] = {}  # It keeps them alive, so that no other object gets their numbers.
    waiting = [("", root)]
    while waiting:
        path, value = waiting.pop()
        yield path, value
        if not isinstance(value, (*PLAIN, *OPAQUE, Tensor)) and id(value) not in seen:
            seen[id(value)] = value
            parts = [
                (path if label is None else f"{path}.{label}".lstrip("."), part)
                for label, part in parts_of(value)
            ]
            waiting += reversed(parts)


def tensors_in(root: Any) -> dict[str, Tensor]:
    return {path: value for path, value in everything_in(root) if isinstance(value, Tensor)}


def contents(root: Any) -> list[tuple[str, Any]]:
    """These compare equal exactly if no bit that can be seen differs."""

    def content(value: Any) -> Any:
        if isinstance(value, PLAIN):
            return value if isinstance(value, bytes | str) else repr(value)
        if not isinstance(value, Tensor) or nn.parameter.is_lazy(value):
            return type(value).__qualname__
        with _private.without_overrides():
            is_dense = value.is_cpu and value.layout == torch.strided and not value.is_quantized
            return (
                fingerprint(value) if is_dense and holds_its_elements(value) else (value.dtype, value.shape)
            )

    return [(path, content(value)) for path, value in everything_in(root)]


def first_difference(before: list[tuple[str, Any]], after: list[tuple[str, Any]]) -> str | None:
    """The path of the first value that differs."""
    if before == after:
        return None
    old, new = dict(before), dict(after)
    changed = (path for path in new | old if old.get(path, ...) != new.get(path, ...))
    return next(changed, None) or next(a[0] for a, b in zip(before, after, strict=False) if a != b)


def copied(root: T) -> T:
    """As `deepcopy`, which fails on a lock or a computed weight, and leaves a hook tied to the original."""
    memo: dict[int, Any] = {}
    values = {id(value): value for _, value in everything_in(root)}
    cells = {key: (value, CellType()) for key, value in values.items() if isinstance(value, CellType)}
    for key, value in values.items():
        if nn.parameter.is_lazy(value):
            memo[key] = type(value)(value.requires_grad, value.device, value.dtype)
        elif isinstance(value, Tensor):
            if not value.is_leaf:
                memo[key] = value.detach().clone()
        elif isinstance(value, FunctionType) and value.__closure__:
            closure = tuple(cells[id(cell)][1] for cell in value.__closure__)
            twin = FunctionType(value.__code__, value.__globals__, None, value.__defaults__, closure)
            twin.__kwdefaults__ = value.__kwdefaults__
            memo[key] = functools.update_wrapper(twin, value)
        elif (
            not isinstance(value, nn.Module) and not hasattr(value, "__deepcopy__") and reduced(value) is None
        ):
            memo[key] = value
    result = copy.deepcopy(root, memo)
    for cell, fresh in cells.values():
        for _, content in parts_of(cell):
            fresh.cell_contents = copy.deepcopy(content, memo)
    return result
