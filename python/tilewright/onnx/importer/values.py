"""The tensors of the network that is being built. Each is a constant, or a line of the network file."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np

from .reals import is_symbolic
from .sizes import Shape, Symbol, shape_text

FLOAT_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
BYTE_TYPES = {"uint8": "u8", "int8": "i8"}
TYPES = {**FLOAT_TYPES, **BYTE_TYPES, "bool": "bool", "int32": "i32", "int64": "i64"}
SECOND = "second_result"
MOST_AXES = 8
MOST_FOLDED_ELEMENTS = 2**31 - 1

_numbers = itertools.count()


class ModelError(ValueError):
    """This says why a whole model is refused."""


class Unsupported(Exception):
    """This says why one node cannot be imported."""


class Value:
    def __init__(self, shape: Iterable[Any], dtype: Any, arguments: Iterable["Value"] = ()) -> None:
        self.shape: Shape = tuple(size if isinstance(size, Symbol) else int(size) for size in shape)
        self.dtype = np.dtype(dtype)
        self.arguments = tuple(arguments)
        self.name = ""
        self.number = next(_numbers)  # Values are made after their arguments, so this sorts them.
        # A Cast to f16 keeps its rounded value here, for the operators that see its rounding.
        self.rounded: Value | None = None
        # Given a count, this makes a tensor that costs less, and is the same up to so many rows.
        self.shortened: Callable[[int], Value] | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    def reread(self, arguments: Iterable["Value"]) -> None:
        """Takes other arguments. The value then counts as made now, so its readers must follow it in this."""
        self.arguments = tuple(arguments)
        self.number = next(_numbers)


class Constant(Value):
    """A tensor that is known at import, and is read when it is first needed.

    If its array holds objects, they are sizes, and some of them are symbols.
    """

    def __init__(self, shape: Iterable[Any], dtype: Any, read: Callable[[], Any]) -> None:
        super().__init__(shape, dtype)
        self._read = read
        self.holds_sizes = False
        # These are the forms that `build.shared` has made of this constant.
        self.forms: dict[Hashable, Constant] = {}

    @cached_property
    def array(self) -> Any:
        return self._read()


class Number(Constant):
    """An f32 that is part of the network itself. Any other constant is a weight, and may be trained."""

    def __init__(self, value: float) -> None:
        super().__init__((), np.float32, lambda: np.asarray(value, np.float32))


class Operation(Value):
    def __init__(self, op: str, arguments: Iterable[Value], shape: Iterable[Any], dtype: Any, /, **keys: Any):
        super().__init__(shape, dtype, arguments)
        self.op = op
        self.keys = keys
        for value in (*self.arguments, self):
            require_storable(value)


def second_result(first: Operation, shape: Iterable[Any], dtype: Any) -> Value:
    """Stands for the other result of an operation that has two. The file names both on one line."""
    return Operation(SECOND, [first], shape, dtype)


class Input(Value):
    """A tensor that the caller gives."""


@dataclass(frozen=True)
class Fault:
    """This says why a node cannot be imported."""

    op: str
    label: str
    reason: str
    # So many questions about sizes had been answered, of which any may be to blame.
    questions: int = 0


class Failure(Value):
    """The result of a node that could not be imported. `fault` is None where an earlier node is to blame."""

    def __init__(self, fault: Fault | None, arguments: Iterable[Value], shape: Shape | None, dtype: Any):
        super().__init__(shape or (), object if dtype is None else dtype, arguments)
        self.fault = fault
        self.has_shape = shape is not None and dtype is not None
        self.is_noted = False  # Its shape is only what the file notes, which may be stale.


def has_shape(value: Value) -> bool:
    return not isinstance(value, Failure) or value.has_shape


def is_fixed(value: Value | None) -> TypeGuard[Constant]:
    """Tells whether it is a constant of plain numbers, with no run-time size among them."""
    return isinstance(value, Constant) and not value.holds_sizes


def is_float(value: Value) -> bool:
    return value.dtype.name in FLOAT_TYPES


def is_byte(value: Value) -> bool:
    return value.dtype.name in BYTE_TYPES


def require_float(*values: Value) -> None:
    for value in values:
        if not is_float(value):
            raise Unsupported(f"its type is {value.dtype.name}")


def require_storable(value: Value) -> None:
    if value.dtype.name not in TYPES:
        raise Unsupported(f"its type is {value.dtype.name}")
    if any(isinstance(size, int) and size < 1 for size in value.shape):
        raise Unsupported(f"a tensor of {shape_text(value.shape)} has no element")
    if value.rank > MOST_AXES:
        raise Unsupported(f"it needs a tensor of {value.rank} axes, and {MOST_AXES} is the most")


def constant(content: Any, dtype: Any = None) -> Constant:
    """Makes a constant. One of type f16 keeps its values in f32, so that nothing is rounded between steps."""
    array = np.asarray(content)
    if array.size > MOST_FOLDED_ELEMENTS:
        raise Unsupported(f"it makes a constant of {shape_text(array.shape)}, which is too large")
    if array.dtype == object and any(map(is_symbolic, array.flat)):
        sizes = Constant(array.shape, np.int64 if dtype is None else dtype, lambda: array)
        sizes.holds_sizes = True
        return sizes
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    if array.dtype != dtype:
        array = array.astype(np.float32 if dtype == np.float16 else dtype, copy=False)
    return Constant(array.shape, dtype, lambda: array)


def empty(shape: Shape, dtype: Any) -> Value:
    """Makes a tensor that has an extent of 0 in every call. No line of a network can read or write one."""
    numbers = [size for size in shape if isinstance(size, int)]
    return constant(np.zeros(numbers, dtype)) if len(numbers) == len(shape) else Value(shape, dtype)


def arrays_of(values: Iterable[Value]) -> list[Any] | None:
    """Returns the values' arrays, or None unless all of them are constants."""
    given = list(values)
    constants = [value for value in given if isinstance(value, Constant)]
    return [value.array for value in constants] if len(constants) == len(given) else None


def ancestors(values: Iterable[Value]) -> list[Value]:
    """Returns these values and all that they are computed from, in the order in which they were made."""
    found = set(values)
    waiting = list(found)
    while waiting:
        fresh = set(waiting.pop().arguments) - found
        found |= fresh
        waiting += fresh
    return sorted(found, key=lambda value: value.number)
