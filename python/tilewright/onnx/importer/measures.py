"""Turns run-time sizes into tensors, for a model that computes with them as data, as a variance does."""

import numpy as np

from .build import apply, cast, concatenate, reshape
from .reals import Real
from .sizes import Size, Symbol
from .values import Constant, Number, Operation, Value, ancestors, constant


class Measures:
    def __init__(self) -> None:
        self._tensors: dict[Constant, Value] = {}
        self._sizes: dict[Symbol, Value] = {}

    def as_data(self, value: Value) -> Value:
        if not isinstance(value, Constant) or not value.holds_sizes:
            return value
        if value not in self._tensors:
            parts = [reshape(self._element(one, value.dtype), (1,)) for one in value.array.flat]
            self._tensors[value] = reshape(concatenate(parts, 0), value.shape)
        return self._tensors[value]

    def _element(self, number: Size | Real | float, dtype: np.dtype) -> Value:
        if isinstance(number, Symbol):
            return cast(self._size(number), dtype)
        return cast(self._real(number), dtype) if isinstance(number, Real) else constant(number, dtype)

    def _real(self, number: Size | Real | float) -> Value:
        if isinstance(number, Real):
            operands = list(map(self._real, number.operands))
            return operands[0] if len(operands) == 1 else apply(number.step, *operands)
        return cast(self._size(number), np.float32) if isinstance(number, Symbol) else Number(number)

    def _size(self, size: Symbol) -> Value:
        """It is the element at that place in the series 0, 1, 2 and so on."""
        if size not in self._sizes:
            series = constant([0, 1], np.int64)
            self._sizes[size] = Operation("range", [series], (1,), np.int64, count=1, first=size)
        return self._sizes[size]


def with_sizes_as_data(results: list[Value]) -> list[Value]:
    """Changes the operations that read sizes to read tensors, and returns the results."""
    measures = Measures()
    for value in ancestors(results):
        value.reread(map(measures.as_data, value.arguments))
    return list(map(measures.as_data, results))
