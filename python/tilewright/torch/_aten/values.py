"""The tensors of the network that is being built. Each is a constant, or a line of the network file."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilewright import _arrays
from tilewright.torch._aten import sizes
from tilewright.torch._aten.sizes import Shape, Size

TYPE_WORDS = {getattr(torch, name): word for word, name in _arrays.TYPE_NAMES.items()}
NARROW_TYPES = (torch.float16, torch.bfloat16)
INTEGER_TYPES = (torch.uint8, torch.int32, torch.int64)

_numbers = itertools.count()


class Value:
    def __init__(self, shape: Iterable[Size], dtype: Any, arguments: Iterable["Value"] = ()) -> None:
        self.shape: Shape = tuple(map(sizes.plain, shape))
        self.dtype = dtype
        self.arguments = tuple(arguments)
        self.sources = self.arguments  # An operation adds the findings of the sizes in its keys.
        self.name = ""
        self.number = next(_numbers)  # Values are made after their arguments, so this sorts them.

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point


class Input(Value):
    """A tensor that the caller gives."""


class Constant(Value):
    def __init__(self, tensor: Tensor) -> None:
        super().__init__(tensor.shape, tensor.dtype)
        self.tensor = tensor


class Number(Constant):
    """An f32 of the model's code. The file holds it, since no training can change it."""


class Operation(Value):
    def __init__(self, op: str, arguments: Iterable[Value], shape: Shape, dtype: Any, keys: dict[str, Any]):
        super().__init__(shape, dtype, arguments)
        self.op = op
        self.keys = keys
        self.margins: list[Size] = []  # It is what PyTorch computes only where all of these are positive.
        self.sources += findings_of(list(keys.values()))
        self.is_arbitrary = False  # Whether PyTorch is as right to give other elements, or another order.
        self.fault = ""  # What it fails a call for, unless that is an index out of range.


class Finding(Operation):
    """Makes a size of a tensor's one integer."""

    def __init__(self, count: Value, most: Size | None) -> None:
        super().__init__("find", [count], (), torch.int64, {} if most is None else {"most": most})
        self.size = sizes.Found("found", integer=True, nonnegative=True)
        self.size.finding = self


def findings_of(part: Any) -> tuple[Finding, ...]:
    """Those of the found sizes that `part` mentions, in the order in which they were made."""
    return tuple(sorted((size.finding for size in sizes.found_in(part)), key=lambda one: one.number))


class Failure(Value):
    """The result of a node with no translation. `reason` is empty where an earlier one is at fault."""

    def __init__(self, reason: str, arguments: Iterable[Value]) -> None:
        super().__init__((), None, arguments)
        self.reason = reason


class Ends(NamedTuple):
    """The padding of one axis."""

    begin: Size
    end: Size


class Mapped(NamedTuple):
    """How a resize reads one axis, as an entry of the `map` key."""

    kind: str
    parts: tuple[Any, ...] = ()


@dataclass
class Graph:
    inputs: list[Value]
    outputs: list[Value]
    typical: dict[Size, int]  # For each extent that is left to run time.
    margins: list[Size]  # It serves only the sizes at which all of these are positive.

    def values(self) -> list[Value]:
        """All that a call computes, which includes any size that only a margin needs."""
        return ancestors([*self.outputs, *findings_of(self.margins)])

    def draws(self) -> bool:
        return any(isinstance(one, Operation) and one.op == "random" for one in self.values())


def ancestors(values: Iterable[Value], is_wanted: Callable[[Value], bool] = lambda _: True) -> list[Value]:
    """These values and all that they are computed from, in the order in which they were made."""
    found = set(filter(is_wanted, values))
    waiting = list(found)
    while waiting:
        fresh = set(filter(is_wanted, waiting.pop().sources)) - found
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda value: value.number)


def with_sizes(part: Any, values: Mapping[Size, int]) -> Any:
    """A shape or an operation's keys, with numbers in the place of some symbols."""
    if isinstance(part, dict):
        return {key: with_sizes(one, values) for key, one in part.items()}
    if isinstance(part, list | tuple):
        return getattr(type(part), "_make", tuple)(with_sizes(one, values) for one in part)
    return sizes.at(part, values)
