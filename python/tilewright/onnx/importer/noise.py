"""The Random operators. Their numbers follow from the caller's seed, and are not those of ONNX Runtime."""

import math
from collections.abc import Sequence

import numpy as np

from .build import apply, cast, operation, reshape, take
from .node import Node, imports
from .precision import as_result, for_computing
from .reductions import reduce
from .sizes import Size, product
from .values import Operation, Value, require_float


def uniform(node: Node, shape: Sequence[Size], draw: int = 0) -> Value:
    """Draws numbers from 0 up to 1. Each node has its own, unless another has the same `seed`."""
    own = (
        node.number if node.get("seed") is None else 2**32 + int(np.float32(node.get("seed")).view(np.uint32))
    )
    count, seed = product(shape), Operation("seed", [], (1,), np.int64)
    return reshape(
        operation("random", [seed], [count], np.float32, count=count, stream=2 * own + draw), shape
    )


def normal(node: Node, shape: Sequence[Size]) -> Value:
    """This is the transform of Box and Muller."""
    radius = apply("sqrt", apply("mul", apply("log", apply("sub", 1, uniform(node, shape))), -2))
    return apply("mul", radius, apply("cos", apply("mul", uniform(node, shape, 1), 2 * math.pi)))


@imports("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def noise(node: Node) -> Value:
    is_like = node.op.endswith("Like")
    shape = node[0].shape if is_like else node.require("shape")
    if "Normal" in node.op:
        unit, scale, shift = normal(node, shape), node.get("scale", 1.0), node.get("mean", 0.0)
    else:
        shift = node.get("low", 0.0)
        unit, scale = uniform(node, shape), node.get("high", 1.0) - shift
    result = apply("add", apply("mul", unit, scale), shift)
    return as_result(result, node.dtype("dtype", node[0].dtype if is_like else np.float32))


@imports("Bernoulli")
def coins(node: Node) -> Value:
    x = node[0]
    return cast(apply("lt", uniform(node, x.shape), for_computing(x)), node.dtype("dtype", x.dtype))


@imports("Multinomial")
def dice(node: Node) -> Value:
    """A class is the number of running sums of the probabilities that a uniform number has reached."""
    require_float(node[0])
    (batch, classes), samples = node[0].shape, node.get("sample_size", 1)
    logits = reshape(for_computing(node[0]), (batch, classes, 1))
    odds = apply("exp", apply("sub", logits, reduce(logits, [1], "max")))
    sums = operation("cumsum", [odds], odds.shape, np.float32)
    drawn = apply("mul", uniform(node, (batch, 1, samples)), take(sums, 1, classes - 1, 1))
    return reduce(cast(apply("le", sums, drawn), node.dtype("dtype", np.int32)), [1], "sum", keeps_axes=False)
