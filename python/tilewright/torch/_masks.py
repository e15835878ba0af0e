"""Recognises a model's asking whether a mask is full, which means that none of its elements is zero.

Encoders ask so outside a trace, to skip a mask that hides nothing. Unlike other branches on values, this one
has two sides for which we can make inputs, and so hold both to the trace.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from tilewright.torch._aten.private import was_written

COPIES = ("to", "bool", "clone", "contiguous", "detach")


class Fact(NamedTuple):
    """Says that a tensor has a mask's elements, or counts those that are true, or says whether all are."""

    tensor: Tensor  # Holding it keeps its `id` from being used again.
    kind: Literal["elements", "count", "fullness"]
    mask: int


class Masks:
    """Follows what a call computes from some of its inputs, which are given by their places."""

    def __init__(self, masks: Mapping[int, Tensor]) -> None:
        self.asked: set[int] = set()
        self._masks = masks
        self._facts = {id(one): Fact(one, "elements", index) for index, one in masks.items()}

    def follow(self, name: str, args: Sequence[Any], result: Any) -> None:
        if not args or not isinstance(result, Tensor) or (fact := self._about(args[0])) is None:
            return
        source, size = fact.tensor, self._masks[fact.mask].numel()
        if fact.kind == "elements":
            is_copy = name in COPIES and result.dtype in (source.dtype, torch.bool)
            is_slice = name == "__getitem__" and result.data_ptr() == source.data_ptr()
            if (is_copy or is_slice) and result.numel() == size:
                self._facts[id(result)] = fact._replace(tensor=result)
            elif name == "all" and result.numel() == 1:
                self._facts[id(result)] = Fact(result, "fullness", fact.mask)
            elif (
                name == "sum"
                and source.dtype == torch.bool
                and result.numel() == 1
                and result.dtype == torch.int64
            ):
                self._facts[id(result)] = Fact(result, "count", fact.mask)
        elif fact.kind == "count" and name in ("eq", "__eq__") and type(args[-1]) is int and args[-1] == size:
            self._facts[id(result)] = Fact(result, "fullness", fact.mask)

    def is_asked_by(self, name: str, subject: Any) -> bool:
        if name != "__bool__" or (fact := self._about(subject)) is None or fact.kind != "fullness":
            return False
        self.asked.add(fact.mask)
        return True

    def _about(self, subject: Any) -> Fact | None:
        fact = self._facts.get(id(subject))
        return None if fact is None or was_written(subject) else fact


def with_masks(inputs: Sequence[Tensor], are_full: Mapping[int, bool]) -> list[Tensor]:
    """A mask that is not full hides the later half of its last axis, as padding would."""
    made = list(inputs)
    for index, is_full in are_full.items():
        mask = inputs[index]
        length = mask.shape[-1] if mask.dim() > 0 else 1
        row = torch.arange(length) < (length if is_full else length // 2)
        made[index] = row.repeat(mask.numel() // length).reshape(mask.shape).to(mask.dtype)
    return made
