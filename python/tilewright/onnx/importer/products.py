"""Matrix products."""

from collections.abc import Callable

import numpy as np

from .build import apply, broadcast_shapes, reshape, transpose
from .folding import is_integral
from .node import Node, imports
from .sizes import Shape, differ, shape_text
from .values import Constant, Operation, Unsupported, Value, arrays_of, constant, require_float


def product_shape(a: Value, b: Value) -> Shape:
    if differ(a.shape[-1], b.shape[-2]):
        raise Unsupported(f"{shape_text(a.shape)} cannot be multiplied by {shape_text(b.shape)}")
    return (*broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])


def is_weight(x: Value) -> bool:
    """Tells whether it is a constant, or one that is stored in bytes."""
    while isinstance(x, Operation) and x.op in ("dequantise", "cast", "reshape", "transpose"):
        x = x.arguments[0]
    return isinstance(x, Constant)


def multiply(a: Value, b: Value) -> Value:
    """Multiplies two tensors that each have at least two axes."""
    shape = product_shape(a, b)
    if (arrays := arrays_of([a, b])) and all(array.dtype != object for array in arrays):
        wide = a.dtype if is_integral(a.dtype) else np.float64
        return constant(np.matmul(*(array.astype(wide) for array in arrays)), a.dtype)
    require_float(a, b)
    if is_weight(b) and b.rank == 2:
        return Operation("linear", [a, transpose(b, (1, 0))], shape, a.dtype)
    return Operation("matmul", [a, b], shape, a.dtype)


def multiply_any(a: Value, b: Value, of_matrices: Callable[[Value, Value], Value] = multiply) -> Value:
    """As in NumPy, either may be a vector."""
    result = of_matrices(
        reshape(a, (1, *a.shape)) if a.rank == 1 else a, reshape(b, (*b.shape, 1)) if b.rank == 1 else b
    )
    *batch, rows, columns = result.shape
    return reshape(result, batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


@imports("MatMul")
def matmul(node: Node) -> Value:
    return multiply_any(node[0], node[1])


def flipped(x: Value) -> Value:
    return transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2)) if x.rank > 1 else x


@imports("Gemm")
def gemm(node: Node) -> Value:
    if node.opset < 29 and max(node[0].rank, node[1].rank) > 2:
        raise Unsupported(
            f"{shape_text(node[0].shape)} and {shape_text(node[1].shape)} are not both matrices"
        )
    a, b = (flipped(node[i]) if node.get(f"trans{name}") else node[i] for i, name in enumerate("AB"))
    alpha, beta, addend = node.get("alpha", 1.0), node.get("beta", 1.0), node.optional(2)
    result = multiply_any(a, b)
    result = result if alpha == 1 else apply("mul", result, alpha)
    if addend is None or beta == 0:
        return result
    return apply("add", result, addend if beta == 1 else apply("mul", addend, beta))
