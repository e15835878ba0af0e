"""The ATen operators that `freeze` takes, each with its translation.

A translation is called with the shape and type of the operator's first result, and then with the operator's
arguments in the order of its schema. It gives a value, or a list for several results. `walk` casts a floating
result to its type, and reshapes a result that has too few or too many axes of 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from tilewright.torch._aten.sizes import Shape

Translation = Callable[..., Any]

TABLE: dict[str, Translation] = {}
SELF_SIZED: set[str] = set()

# A translation is not given these arguments, since they change no value.
IGNORED = ("memory_format", "layout", "device", "pin_memory", "non_blocking", "cudnn_enable", "cudnn_enabled")


class Result(NamedTuple):
    shape: Shape
    dtype: Any
    results: int = 1  # How many the operator has.


def translates(names: str) -> Callable[[Translation], Translation]:
    """The names are such as `relu` and `add.Tensor`, with blanks between them."""

    def add(translation: Translation) -> Translation:
        TABLE.update(dict.fromkeys(names.split(), translation))
        return translation

    return add


def finds_size(names: str) -> Callable[[Translation], Translation]:
    """As `translates`, where the trace may not know the result's shape. The first argument is then None."""
    SELF_SIZED.update(names.split())
    return translates(names)


def name_of(operator: Any) -> str:
    return str(operator).removeprefix("aten.").removesuffix(".default")
