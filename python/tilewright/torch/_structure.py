"""Takes the tensors out of a model's result, and builds the same result around others.

Pickling already knows how to take any object apart: a dictionary, a dataclass, or a class of the model's own.
"""

import io
import pickle
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import torch
from torch import Tensor


class Remover(pickle.Pickler):
    """Leaves a number in place of each tensor. So it does for classes, which may have no name to go by."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[Tensor] = []
        self.classes: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
            raise TypeError("it returns a number that is known only at run time")
        if isinstance(value, type | FunctionType):
            self.classes.append(value)
            return -len(self.classes)
        if not isinstance(value, Tensor):
            return None
        if not any(value is known for known in self.tensors):
            self.tensors.append(value)
        return next(index for index, known in enumerate(self.tensors) if known is value)


class Restorer(pickle.Unpickler):
    def __init__(self, pickled: bytes, parts: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._parts = parts

    def persistent_load(self, index: int) -> Any:
        return self._parts[index]


class Structure:
    """Pickled modules hold this class."""

    def __init__(self, pickled: bytes | None, classes: Sequence[Any]) -> None:
        self._pickled = pickled  # None stands for a bare tensor.
        self._classes = classes[::-1]

    def is_like(self, other: "Structure") -> bool:
        return vars(self) == vars(other)

    def around(self, tensors: Sequence[Tensor]) -> Any:
        if self._pickled is None:
            return tensors[0]
        return Restorer(self._pickled, [*tensors, *self._classes]).load()


def taken_apart(result: Any) -> tuple[Structure, list[Tensor]]:
    if isinstance(result, Tensor):
        return Structure(None, []), [result]
    file = io.BytesIO()
    remover = Remover(file)
    remover.dump(result)
    return Structure(file.getvalue(), remover.classes), remover.tensors
