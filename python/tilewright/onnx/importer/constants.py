"""Works out, on constants of any type, the operators with which exporters make grids and weights."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .node import Node, axis_of
from .values import Unsupported


def counted(_: Node, start: Any, limit: Any, delta: Any) -> Any:
    """As in ONNX Runtime, each element is the one before it plus `delta`, rounded."""
    count = max(math.ceil((float(limit.item()) - start.item()) / delta.item()), 0)
    if count > 2**28:
        raise Unsupported(f"it makes a constant of {count} elements, which is too large")
    steps = np.full(count, delta.item(), delta.dtype)
    steps[:1] = start.item()
    return np.cumsum(steps, dtype=delta.dtype)


def running_sum(node: Node, x: Any, axis: Any) -> Any:
    along = np.moveaxis(x, axis_of(axis.item(), x.ndim), 0)
    order = slice(None, None, -1 if node.get("reverse") else 1)
    terms = (
        np.concatenate([np.zeros_like(along[:1]), along[order][:-1]])
        if node.get("exclusive")
        else along[order]
    )
    return np.moveaxis(np.cumsum(terms, 0, x.dtype)[order], 0, axis.item())


def dequantized(node: Node, x: Any, scale: Any, zero: Any = None) -> Any:
    if (
        x.dtype.kind not in "iu"
        or scale.dtype != np.float32
        or node.get("block_size")
        or node.get("output_dtype")
    ):
        raise Unsupported("only whole bytes are dequantized, to f32, by tensor or by axis")
    along = [1] * x.ndim
    if scale.size > 1:
        along[axis_of(node.get("axis", 1), x.ndim)] = -1
    centred = x.astype(np.int64) - (0 if zero is None else zero.reshape(along))
    return np.asarray(centred.astype(np.float32) * scale.reshape(along))


# Each takes the node, and the arrays of its inputs.
ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "Range": counted,
    "CumSum": running_sum,
    "DequantizeLinear": dequantized,
}
