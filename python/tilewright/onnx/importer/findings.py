"""The sizes that a network finds in its data, such as how many boxes pass a threshold."""

from collections.abc import Callable, Hashable, Set
from typing import Any, TypeVar

import numpy as np

from .build import Step, apply, as_size, reshape, take
from .sizes import Size, found, product
from .values import Constant, Operation, Unsupported, Value, ancestors

FIND = "find"
# A size with no limit of its own is planned for this, and by default has room for four times as much.
USUAL_COUNT = 256
# Memory is planned for the product of the most that each size may be.
MOST_OPEN_ENTRIES = 2
LONGEST_LIST = 64

Made = TypeVar("Made")


def name_found_by(line: Value) -> str:
    assert isinstance(line, Operation)
    return str(line.keys["size"].formula())


def is_short(listed: Value) -> bool:
    return isinstance(count := product(listed.shape), int) and count <= LONGEST_LIST


class Findings:
    def __init__(self, lost: Set[Value] = frozenset()) -> None:
        """The `lost` values are not really data: they would be constants, but for a node that failed."""
        self._lost = lost
        self.lines: dict[str, Value] = {}  # These find the sizes, and are keyed by their names.
        self._made: dict[Hashable, Any] = {}
        self._sizes: dict[Value, Size] = {}

    def find(self, count: Value, limit: Size | None = None, usual: Size | None = None) -> Size:
        """Makes a size of one integer. A call gets a status if that is negative, or is past the limit."""
        if isinstance(count, Constant):
            size: Size = count.array.item()
            return size
        if self._lost and not self._lost.isdisjoint(ancestors([count])):
            raise Unsupported("one of its sizes is unknown")
        if limit is None:
            size, keys = found(usual or USUAL_COUNT), {}
        else:
            size, keys = found(usual or (limit + 1) // 2, limit), {"most": limit}
        self.lines[size.formula()] = Operation(FIND, [count], (), np.int64, size=size, **keys)
        return size

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Exporters repeat a search for each tensor that it serves. All of them then get the same size."""
        if key not in self._made:
            self._made[key] = make()
        made: Made = self._made[key]
        return made

    def elements_of(self, listed: Value) -> list[Value]:
        """Takes a short list apart. What was joined from single integers gives those very values."""
        if not is_short(listed):
            raise Unsupported("the length of one of its lists is too great, or is known only at run time")
        if isinstance(listed, Operation):
            widens = (
                listed.op == "cast" and listed.dtype == np.int64 and listed.arguments[0].dtype.kind in "iu"
            )
            if widens or listed.op == "reshape" or (listed.op == "concat" and listed.rank == 1):
                return [one for part in listed.arguments for one in self.elements_of(part)]
        count: Any = product(listed.shape)
        if count == 1:
            return [listed]
        return self.once(
            ("elements", listed), lambda: [take(reshape(listed, [count]), 0, i, 1) for i in range(count)]
        )

    def known(self, element: Value) -> Value:
        """Returns one integer as a constant, if it follows from the sizes that have been found."""
        (element,) = self.elements_of(element)
        if element in self._sizes:
            return as_size(self._sizes[element])
        if isinstance(element, Step) and element.op in ("add", "sub", "mul") and element.dtype == np.int64:
            arguments = list(map(self.known, element.arguments))
            if all(isinstance(one, Constant) for one in arguments):
                return apply(element.op, *arguments)
        return element

    def size_of(self, element: Value, limit: Size | None = None) -> Size:
        if (element := self.known(element)) not in self._sizes:
            self._sizes[element] = self.find(element, limit)
        return self._sizes[element]

    def sizes_in(self, listed: Value) -> list[Size] | None:
        """Returns None unless the tensor is a list of integers, of which few have yet to be found."""
        if listed.dtype.kind not in "iu" or not is_short(listed):
            return None
        elements = list(map(self.known, self.elements_of(listed)))
        if len({one for one in elements if not isinstance(one, Constant)}) > MOST_OPEN_ENTRIES:
            return None
        return list(map(self.size_of, elements))
