"""ONNX Runtime's own operators on bytes. Each dequantises its inputs, does as ONNX's does, and quantises."""

from dataclasses import replace

import numpy as np

from .build import apply, transpose
from .node import IMPORTERS, Node, imports
from .quantisers import dequantised, one_number, quantised, requantised
from .values import Unsupported, Value, constant

PREFIX = "com.microsoft.QLinear"
OPSET = 13  # They have the attributes that ONNX's operators had then.


def parameters(node: Node, first: int, like: Value) -> tuple[Value, Value]:
    """Reads a scale, and the zero point after it, which may be left out."""
    zero = node.optional(first + 1) or constant(0, like.dtype)
    return one_number(node[first], "scale"), one_number(zero, "zero point")


def real_input(node: Node, first: int) -> Value:
    return dequantised(node[first], *parameters(node, first + 1, node[first]))


def as_onnx_does(node: Node, *inputs: Value) -> Value:
    op = node.op.removeprefix(PREFIX)
    result = IMPORTERS[op](replace(node, op=op, opset=node.get("opset", OPSET), inputs=list(inputs)))
    assert isinstance(result, Value)
    return result


@imports(*(PREFIX + op for op in ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool")))
def of_one(node: Node) -> Value:
    if node.get("ceil_mode") and node.get("count_include_pad") and max(node.get("strides") or [1]) > 1:
        raise Unsupported("with ceil_mode and count_include_pad it differs from the pool that was quantised")
    x = real_input(node, 0)
    if node.get("channels_last"):
        result = as_onnx_does(node, transpose(x, (0, x.rank - 1, *range(1, x.rank - 1))))
        result = transpose(result, (0, *range(2, x.rank), 1))
    else:
        result = as_onnx_does(node, x)
    return quantised(result, *parameters(node, 3, node[0]))


@imports(PREFIX + "Add", PREFIX + "Mul")
def of_two(node: Node) -> Value:
    result = as_onnx_does(node, real_input(node, 0), real_input(node, 3))
    return quantised(result, *parameters(node, 6, node[0]))


@imports(PREFIX + "Where")
def where(node: Node) -> Value:
    result = as_onnx_does(node, node[0], real_input(node, 1), real_input(node, 4))
    return quantised(result, *parameters(node, 7, node[1]))


@imports(PREFIX + "Concat")
def concat(node: Node) -> Value:
    parts = (real_input(node, first) for first in range(2, len(node.inputs), 3))
    return quantised(as_onnx_does(node, *parts), *parameters(node, 0, node[2]))


@imports(PREFIX + "Softmax")
def softmax(node: Node) -> Value:
    """ONNX Runtime multiplies by the scale's reciprocal, and rounds that down to a whole number first."""
    scale, zero = parameters(node, 3, node[0])
    levels = apply("floor", apply("div", constant(1, np.float32), scale))
    return requantised(as_onnx_does(node, real_input(node, 0)), levels, zero)
