"""Works out, on constants of any type, the operators with which exporters make grids."""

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


# Each takes the node, and the arrays of its inputs.
ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "Range": counted,
    "CumSum": running_sum,
}
