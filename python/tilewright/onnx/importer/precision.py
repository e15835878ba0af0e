"""Computes an f16 model in f32 and rounds its outputs, as ONNX Runtime does.

ONNX Runtime even drops a cast to f16 before an operator that computes, unless it runs that operator in f16.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from .build import cast, shared
from .node import Node
from .values import Constant, Operation, Value, ancestors, constant, is_float

# ONNX Runtime runs these in f16 in every opset.
ALWAYS_IN_HALVES = (
    "Cast CastLike Identity Dropout Concat Split Slice Expand Reshape Flatten Squeeze Unsqueeze Transpose "
    "Gather GatherND GatherElements Scatter ScatterND ScatterElements Compress IsNaN IsInf Mod Round Sign "
    "Shrink SplitToSequence SequenceConstruct SequenceInsert QuantizeLinear LayerNormalization "
    "RMSNormalization"
)
# It runs each of these in f16 from this opset on.
READS_HALVES = {**dict.fromkeys(ALWAYS_IN_HALVES.split(), 1), "Clip": 12}


class Unrounded(Operation):
    """An f32 that is called an f16. `in_single_precision` puts its argument in its place."""

    def __init__(self, x: Value) -> None:
        super().__init__("cast", [x], x.shape, np.float16)


@shared
def cast_to_half(x: Value) -> Value:
    """Casts to f16 without rounding. `as_read` can exchange the result for a value that is rounded."""
    if x.dtype == np.float16:
        return x
    wide = cast(x, np.float32)
    result = constant(wide.array, np.float16) if isinstance(wide, Constant) else Unrounded(wide)
    result.rounded = cast(x, np.float16)
    return result


def for_computing(x: Value) -> Value:
    """Sequential ops compute in f32, or in integers."""
    return cast(x, np.float32) if is_float(x) else x


def as_result(x: Value, dtype: Any) -> Value:
    """Gives what was computed in f32 its operator's own type."""
    return cast_to_half(x) if dtype == np.float16 else cast(x, dtype)


def as_read(node: Node) -> Node:
    """Returns the node with the inputs that ONNX Runtime would give it. Both share their assumptions."""
    casts_again = node.op == "Cast" and node.get("to") == onnx.TensorProto.FLOAT16
    if casts_again or node.op not in READS_HALVES or node.opset < READS_HALVES[node.op]:
        return node
    return replace(node, inputs=[one and (one.rounded or one) for one in node.inputs])


def wide_array(value: Constant) -> Any:
    return value.array if value.array.dtype == object else value.array.astype(np.float32)


def widened(value: Value, arguments: list[Value]) -> Value:
    """Remakes the value in f32 if it is f16. Its `arguments` have already been widened."""
    is_half = value.dtype == np.float16
    if not isinstance(value, Operation):
        if is_half and isinstance(value, Constant):
            return Constant(value.shape, np.float32, partial(wide_array, value))
        return cast(value, np.float32) if is_half else value
    if isinstance(value, Unrounded) or (value.op == "cast" and arguments[0].dtype == value.dtype):
        return arguments[0]
    keeps_type = value.op == "cast" or not is_half
    result = Operation(
        value.op, arguments, value.shape, value.dtype if keeps_type else np.float32, **value.keys
    )
    return cast(result, np.float32) if is_half else result


def in_single_precision(outputs: Sequence[Value]) -> list[Value]:
    """Returns the same outputs in the same types, but with no f16 among the operations that give them."""
    values = ancestors(outputs)
    if all(value.dtype != np.float16 for value in values):
        return list(outputs)
    wide: dict[Value, Value] = {}
    for value in values:
        wide[value] = widened(value, [wide[one] for one in value.arguments])
        if wide[value] is not value and isinstance(value, Constant | Operation):
            wide[value].name = wide[value].name or value.name
    return [cast(wide[value], value.dtype) for value in outputs]
