"""The arguments of a frozen model: tensors, which become the network's inputs, and constants."""

import inspect
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import torch
from torch import Tensor

from tilewright._core import Refusal

CONSTANT_TYPES = (type(None), bool, int, float, str, Enum, torch.dtype, torch.device)


def mapped(function: Callable[[str, Any], Any], path: str, value: Any) -> Any:
    """Applies a function to each leaf of nested tuples, lists and dictionaries, with a path that names it."""
    if isinstance(value, Mapping):
        prefix = f"{path}." if path else ""
        items = {key: mapped(function, f"{prefix}{key}", item) for key, item in value.items()}
        return items if type(value) is dict else type(value)(**items)
    if isinstance(value, tuple | list):
        parts = [mapped(function, f"{path}.{index}", item) for index, item in enumerate(value)]
        return getattr(type(value), "_make", type(value))(parts)
    return function(path, value)


def leaves_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    mapped(leaves.__setitem__, "", arguments)
    return leaves


def is_same_constant(one: Any, other: Any) -> bool:
    return isinstance(one, CONSTANT_TYPES) and type(one) is type(other) and one == other


class Arguments:
    """Finds a call's tensors, however it spells them, and holds the rest to the example's.

    Pickled modules hold this class. It refers to nothing of the model.
    """

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]):
        parameters = inspect.signature(function).parameters.values()
        self._defaults = {
            one.name: one.default for one in parameters if isinstance(one.default, CONSTANT_TYPES)
        }
        self._signature = inspect.Signature(
            [
                inspect.Parameter(one.name, one.kind, default=one.empty if one.default is one.empty else None)
                for one in parameters
            ]
        )
        leaves = self._leaves(args, kwargs)
        self.names = [name for name, leaf in leaves.items() if isinstance(leaf, Tensor)]
        self._constants = {name: leaf for name, leaf in leaves.items() if not isinstance(leaf, Tensor)}
        self._order = list(leaves)  # A model may go through a dictionary in its order.
        self._is_positional = not kwargs and all(isinstance(one, Tensor) for one in args)
        if not self.names:
            raise Refusal("the example holds no tensor")
        for name, leaf in self._constants.items():
            if not isinstance(leaf, CONSTANT_TYPES):
                raise Refusal(
                    f"{name} is a {type(leaf).__name__}; an argument must be a tensor, a number, a string or "
                    "None, or a tuple, list or dictionary of those"
                )

    def tensors(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """In the order of `names`. The caller checks that they are tensors."""
        if self._is_positional and not kwargs and len(args) == len(self.names):
            return args
        leaves = self._leaves(args, kwargs)
        if list(leaves) != self._order:
            taken = [
                f"{one}={self._constants[one]!r}" if one in self._constants else one for one in self._order
            ]
            raise TypeError(f"the model was frozen for ({', '.join(taken)}), not for ({', '.join(leaves)})")
        for name, value in self._constants.items():
            if not is_same_constant(value, leaves[name]):
                raise ValueError(f"the model was frozen for {name}={value!r}, not for {leaves[name]!r}")
        return tuple(leaves[name] for name in self.names)

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> inspect.BoundArguments:
        return self._signature.bind(*args, **kwargs)

    def _leaves(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """An argument that has its default is as good as left out."""
        return {
            name: leaf
            for name, leaf in leaves_of(self.bind(args, kwargs).arguments).items()
            if not (name in self._defaults and is_same_constant(self._defaults[name], leaf))
        }
