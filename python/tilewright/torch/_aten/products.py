"""Matrix products."""

from typing import Any

from tilewright.torch._aten.build import (
    Operand,
    broadcast,
    cast,
    line,
    move_axis,
    require_float,
    reshape,
    step,
)
from tilewright.torch._aten.elementwise import scaled, wide
from tilewright.torch._aten.moves import rolled
from tilewright.torch._aten.sizes import Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Constant, Value


def product(a: Value, b: Value) -> Value:
    """As in NumPy, either may be a vector."""
    require_float(a, b)
    left, right = (
        reshape(a, (1, *a.shape)) if a.rank == 1 else a,
        reshape(b, (*b.shape, 1)) if b.rank == 1 else b,
    )
    batch, rows, columns = broadcast(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]
    if isinstance(right, Constant) and right.rank == 2:
        whole = line("linear", [left, move_axis(right, 0, 1)], (*batch, rows, columns), a.dtype)
    else:
        whole = line("matmul", [left, right], (*batch, rows, columns), a.dtype)
    return reshape(whole, (*batch, *[rows] * (a.rank > 1), *[columns] * (b.rank > 1)))


translates("matmul mm bmm mv dot vdot")(lambda _, a, b: product(a, b))


@translates("linear")
def linear(result: Result, x: Value, weight: Value, bias: Value | None) -> Value:
    whole = product(x, move_axis(weight, 0, -1))
    return whole if bias is None else step("add", whole, bias)


@translates("addmm baddbmm addmv")
def added_product(result: Result, addend: Value, a: Value, b: Value, beta: Operand, alpha: Operand) -> Value:
    """With a factor of zero, not even a NaN in the addend counts."""
    if alpha == 0:
        raise Unsupported("its alpha is zero, and then only some of PyTorch's kernels skip the product")
    whole = scaled(product(a, b), alpha)
    return whole if beta == 0 else step("add", whole, scaled(addend, beta))


@translates("addr")
def added_outer_product(result: Result, addend: Value, a: Value, b: Value, *factors: Operand) -> Value:
    addend, a, b = (cast(one, result.dtype) for one in (addend, a, b))
    return added_product(result, addend, reshape(a, (*a.shape, 1)), reshape(b, (1, *b.shape)), *factors)


@translates("addbmm")
def added_products(result: Result, addend: Value, a: Value, b: Value, *factors: Operand) -> Value:
    depth = b.shape[0] * b.shape[1]
    a, b = reshape(move_axis(a, 0, 1), (a.shape[1], depth)), reshape(b, (depth, b.shape[2]))
    return added_product(result, addend, a, b, *factors)


@translates("_trilinear")
def bilinear(result: Result, a: Value, weight: Value, b: Value, *axes: Any) -> Value:
    if [list(some) for some in axes[:4]] != [[1, 3], [0], [1, 2], [2, 3]]:
        raise Unsupported("it is not the product of a bilinear layer")
    outputs, left, right = weight.shape
    rows = product(a, reshape(move_axis(weight, 1, 0), (left, outputs * right)))
    return product(reshape(rows, (a.shape[0], outputs, right)), reshape(b, (*b.shape, 1)))


@translates("linalg_cross")
def cross(result: Result, a: Value, b: Value, dim: int) -> Value:
    def term(first: int, second: int) -> Value:
        return step("mul", rolled(result, a, [-first], [dim]), rolled(result, b, [-second], [dim]))

    require_float(a, b)
    a, b = wide(a), wide(b)
    return step("sub", term(1, 2), term(2, 1))
