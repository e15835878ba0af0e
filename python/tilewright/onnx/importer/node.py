"""An ONNX node as its operator's importer sees it, and the table of those importers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx

from .findings import Findings
from .questions import Questions
from .reals import is_symbolic
from .sizes import (
    LONGEST_AXIS,
    Size,
    Symbol,
    between,
    both_ways,
    follows_data,
    least,
    most,
    simplest,
    tightened,
)
from .values import Constant, Unsupported, Value


@dataclass
class Node:
    op: str
    label: str
    opset: int
    inputs: list[Value | None]  # None stands for an optional input that is left out.
    attributes: dict[str, Any]
    output_count: int
    # The node's importer assumed that these are positive, so the network's functions check that they are.
    assumptions: list[Size] = field(default_factory=list)
    questions: Questions = field(default_factory=Questions)
    findings: Findings = field(default_factory=Findings)
    number: int = 0  # No other node of the walk has it.

    def __getitem__(self, index: int) -> Value:
        if (value := self.optional(index)) is None:
            raise Unsupported(f"its input {index} is missing")
        return value

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def given(self) -> list[Value]:
        return [value for value in self.inputs if value is not None]

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def require(self, name: str) -> Any:
        if name not in self.attributes:
            raise Unsupported(f"its attribute {name} is missing")
        return self.attributes[name]

    def dtype(self, name: str, default: Any) -> Any:
        """Reads an attribute that names a type, as NumPy's."""
        number = self.get(name)
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(number) if number else default)

    def sizes(self, index: int, name: str, what: str = "") -> list[Any]:
        """Reads a list, perhaps empty, that older opsets give as an attribute and newer ones as an input.

        Integers that come from the data become sizes that are found.
        """
        if name in self.attributes:
            given = self.attributes[name]
            return list(given) if isinstance(given, list) else [given]
        if (value := self.optional(index)) is None:
            return []
        if isinstance(value, Constant):
            return list(value.array.reshape(-1).tolist())
        if (sizes := self.findings.sizes_in(value)) is None:
            raise Unsupported(f"its {what or name} are known only at run time")
        return sizes

    def numbers(self, index: int, name: str, what: str = "") -> list[Any]:
        """Reads a list as `sizes` does, but refuses any entry that is known only at run time."""
        found = self.sizes(index, name, what)
        if any(map(is_symbolic, found)):
            raise Unsupported(f"its {what or name} are known only at run time")
        return found

    def extents(self) -> list[Size]:
        """Returns the first input's extents, and assumes them positive unless they follow the data."""
        lows = [(size, int(not follows_data(size))) for size in self[0].shape]
        self.assumptions += [size + 1 - low for size, low in lows if isinstance(size, Symbol)]
        return [between(size, low, LONGEST_AXIS) for size, low in lows]

    def is_positive(self, size: Size, usually: bool | None = None) -> bool:
        """Answers a question on which the network's form depends. It then serves only sizes with that answer.

        The answer that is tried first is `usually`, or else the one at the typical sizes.
        """
        size = tightened(size)
        if least(size) > 0 or most(size) <= 0:
            return least(size) > 0
        answer = self.questions.answer(size, usually)
        self.assumptions.append(size if answer else 1 - size)
        return answer

    def agreed(self, *sizes: Size) -> Size:
        """Returns one size for several that must be equal, and assumes that they are."""
        chosen = simplest(sizes)
        needs = [one for size in sizes if size != chosen for one in both_ways(size, chosen)]
        if any(most(one) <= 0 for one in needs):
            raise Unsupported(f"its extents {' and '.join(map(str, dict.fromkeys(sizes)))} do not agree")
        self.assumptions += needs
        return chosen

    def per_axis(self, name: str, default: int, count: int) -> list[int]:
        values = list(self.get(name) or [default] * count)
        if len(values) != count:
            raise Unsupported(f"its {name} has {len(values)} values, not {count}")
        return values


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Unsupported(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


# An importer gives the node's result, or as many of its results as it can.
Importer = Callable[[Node], Value | Sequence[Value]]
IMPORTERS: dict[str, Importer] = {}

AnImporter = TypeVar("AnImporter", bound=Importer)


def imports(*ops: str) -> Callable[[AnImporter], AnImporter]:
    def register(importer: AnImporter) -> AnImporter:
        IMPORTERS.update(dict.fromkeys(ops, importer))
        return importer

    return register
