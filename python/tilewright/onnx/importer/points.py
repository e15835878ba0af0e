"""Works out formulas of sizes, given a number for each unknown."""

import math
import operator
from collections.abc import Mapping
from typing import Any

from .reals import STEPS, Real
from .sizes import Atom, Symbol

USUAL_EXTENT = 64


class Point:
    """`numbers` is keyed by the unknowns' names. One that it lacks has the value `otherwise`."""

    def __init__(self, numbers: Mapping[str, int], otherwise: int = USUAL_EXTENT) -> None:
        self._known, self._otherwise = dict(numbers), otherwise

    def value(self, size: Any) -> Any:
        """Raises an ArithmeticError or a ValueError where the formula has no value."""
        if isinstance(size, Real):
            return STEPS[size.step][1](*map(self.value, size.operands))
        if isinstance(size, Symbol):
            return sum(factor * math.prod(map(self._atom, term)) for term, factor in size.terms.items())
        return size

    def is_positive(self, size: Any) -> bool:
        try:
            return bool(self.value(size) > 0)
        except (ArithmeticError, ValueError):
            return False

    def _atom(self, atom: Atom) -> int:
        if atom not in self._known:
            operands = list(map(self.value, atom.operands))
            if atom.function is operator.floordiv and min(operands) < 0:
                raise ArithmeticError("a network gives a status where it would divide a negative number")
            self._known[atom] = atom.function(*operands) if atom.function else self._otherwise
        return self._known[atom]
