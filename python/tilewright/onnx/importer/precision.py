"""ONNX Runtime computes an f16 model in f32, and rounds its outputs.

It even drops a cast to f16 before an operator that computes, so a cast rounds only what is moved or cast.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .build import cast
from .values import Constant, Operation, Value, ancestors

KEEP_ROUNDING = ("cast", "reshape", "transpose", "expand", "slice", "concat", "gather")


def wide_array(value: Constant) -> Any:
    return value.array if value.array.dtype == object else value.array.astype(np.float32)


def widened(value: Value, arguments: list[Value]) -> Value:
    """A value in the place of this one, that is f32 if this one is f16. So are its `arguments`."""
    is_half = value.dtype == np.float16
    if not isinstance(value, Operation):
        if is_half and isinstance(value, Constant):
            return Constant(value.shape, np.float32, partial(wide_array, value))
        return cast(value, np.float32) if is_half else value
    if value.op == "cast" and arguments[0].dtype == value.dtype:
        return arguments[0]
    keeps_type = value.op == "cast" or not is_half
    result = Operation(
        value.op, arguments, value.shape, value.dtype if keeps_type else np.float32, **value.keys
    )
    return cast(result, np.float32) if is_half else result


def in_single_precision(outputs: Sequence[Value]) -> list[Value]:
    """The same outputs, of the same types, with no f16 between the steps that give them."""
    values = ancestors(outputs)
    if all(value.dtype != np.float16 for value in values):
        return list(outputs)
    wide: dict[Value, Value] = {}

    def read(argument: Value, reader: Value) -> Value:
        rounds = isinstance(argument, Operation) and argument.op == "cast" and argument.dtype == np.float16
        if rounds and isinstance(reader, Operation) and reader.op not in KEEP_ROUNDING:
            return cast(wide[argument.arguments[0]], np.float32)
        return wide[argument]

    for value in values:
        wide[value] = widened(value, [read(one, value) for one in value.arguments])
        if wide[value] is not value and isinstance(value, Constant | Operation):
            wide[value].name = wide[value].name or value.name
    return [cast(wide[value], value.dtype) for value in outputs]
