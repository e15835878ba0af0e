"""Turns run-time sizes into tensors, for a model that computes with them as data, as a variance does."""

import numpy as np

from .build import apply, cast, concatenate, expand, reshape
from .reals import Real, is_symbolic
from .reductions import reduce
from .sizes import Assumption, Size, Symbol, greater
from .values import Constant, Number, Value, ancestors, constant

LARGEST_COUNT = 2**24  # An f32 holds every whole number up to this.


class Measures:
    def __init__(self) -> None:
        self.assumptions: list[Assumption] = []
        self._tensors: dict[Constant, Value] = {}
        self._counts: dict[Size, Value] = {}

    def as_data(self, value: Value) -> Value:
        if not isinstance(value, Constant) or not value.holds_sizes:
            return value
        if value not in self._tensors:
            parts = [reshape(self._element(one, value), (1,)) for one in value.array.flat]
            self._tensors[value] = reshape(concatenate(parts, 0), value.shape)
        return self._tensors[value]

    def _element(self, number: Size | Real | float, of: Constant) -> Value:
        return (
            cast(self._real(number, of.name), of.dtype) if is_symbolic(number) else constant(number, of.dtype)
        )

    def _real(self, number: Size | Real | float, label: str) -> Value:
        if isinstance(number, Real):
            operands = [self._real(one, label) for one in number.operands]
            return operands[0] if len(operands) == 1 else apply(number.step, *operands)
        if not isinstance(number, Symbol):
            return Number(number)
        if number.least > 0:
            return self._count(number, label)
        return apply("sub", *(self._count(greater(side, 0) + 1, label) for side in (number, -number)))

    def _count(self, size: Size, label: str) -> Value:
        """No kernel takes a size as a number, but one can add up so many ones."""
        if size not in self._counts:
            self.assumptions.append((label or "size", LARGEST_COUNT + 1 - size))
            self._counts[size] = reduce(expand(constant(1, np.float32), [size]), [0], "sum", keeps_axes=False)
        return self._counts[size]


def with_sizes_as_data(outputs: list[Value]) -> tuple[list[Value], list[Assumption]]:
    """Changes the operations that read sizes to read tensors. Returns the outputs, and what that assumes."""
    measures = Measures()
    for value in ancestors(outputs):
        value.reread(map(measures.as_data, value.arguments))
    return list(map(measures.as_data, outputs)), measures.assumptions
