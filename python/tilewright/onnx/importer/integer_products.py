"""Convolutions and matrix products of bytes. Each is a quantised `conv`, whose sums are exact."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .build import apply, broadcast_shapes, cast, expand, reshape, transpose
from .node import Node, imports
from .products import flipped, multiply_any, product_shape
from .quantisers import dequantised, dynamically_quantised, one_number, plain_zero_point, requantised
from .sizes import Size, product
from .values import Constant, Operation, Unsupported, Value, constant, is_byte
from .windows import convolved

MOST_CONVOLVED_AXES = 5


def operands_of(
    x: Value, x_zero: Value | None, weight: Value, weight_zero: Value | None, bias: Value | None
) -> tuple[list[Value], dict[str, Any]]:
    """Returns the arguments of a quantised `conv` line, and the keys that describe its zero points."""
    arguments, keys = [x, weight, *([bias] if bias else [])], dict[str, Any]()
    x_zero = x_zero and one_number(x_zero, "input's zero point")
    for tensor, given, key, kind, count in (
        (weight, weight_zero, "weight_zero_point", "channel", weight.shape[0]),
        (x, x_zero, "input_zero_point", "scalar", 1),
    ):
        zero = plain_zero_point(given or constant(0, tensor.dtype))
        if not is_byte(tensor) or zero.dtype != tensor.dtype:
            raise Unsupported(f"its type is {tensor.dtype.name}, with a zero point of {zero.dtype.name}")
        if isinstance(zero, Constant) and zero.rank == 0:
            keys[key] = int(zero.array)
        else:
            keys[key] = kind
            arguments.append(expand(reshape(zero, [product(zero.shape)]), [count]))
    return arguments, keys


def convolution_sums(node: Node, *operands: Any) -> Value:
    arguments, keys = operands_of(*operands)
    return convolved(replace(node, op="Conv"), arguments, np.int32, **keys)


def product_sums(
    a: Value, b: Value, *, a_zero: Value | None, b_zero: Value | None, bias: Value | None = None
) -> Value:
    """Each matrix of `b` is the weight of one group, and the rows of `a` are the positions."""
    shape, (depth, columns) = product_shape(a, b), b.shape[-2:]

    def pointwise(source: Value, weight: Value, zero: Value | None, groups: Size) -> Value:
        window = reshape(weight, (groups * columns, depth, *[1] * (source.rank - 2)))
        arguments, keys = operands_of(source, a_zero, window, zero, bias)
        sums = source.shape[0], groups * columns, *source.shape[2:]
        return Operation("conv", arguments, sums, np.int32, groups=groups, **keys)

    if b.rank == 2:
        fits = a.rank <= MOST_CONVOLVED_AXES
        rows = reshape(a, (*[1] * (3 - a.rank), *a.shape) if fits else (1, product(a.shape[:-1]), depth))
        last = rows.rank - 1
        sums = pointwise(transpose(rows, (0, last, *range(1, last))), flipped(b), b_zero, 1)
        return reshape(transpose(sums, (0, *range(2, last + 1), 1)), shape)
    batch, height = shape[:-2], shape[-2]
    source = reshape(flipped(expand(a, (*batch, height, depth))), (1, product(batch) * depth, height))
    zero = b_zero and plain_zero_point(b_zero)
    zero = expand(zero, (*batch, 1, columns)) if zero and zero.rank else zero
    sums = pointwise(source, flipped(expand(b, (*batch, depth, columns))), zero, product(batch))
    return flipped(reshape(sums, (*batch, columns, height)))


def matmul_sums(a: Value, a_zero: Value | None, b: Value, b_zero: Value | None) -> Value:
    return multiply_any(a, b, partial(product_sums, a_zero=a_zero, b_zero=b_zero))


def factor_of(x_scale: Value, weight_scale: Value, result_scale: Value | None = None) -> Value:
    """Gives what the sums are multiplied by, with ONNX Runtime's roundings."""
    weight_scale = reshape(weight_scale, ()) if product(weight_scale.shape) == 1 else weight_scale
    x_scale = one_number(x_scale, "input's scale")
    factor = apply("mul", cast(x_scale, np.float32), cast(weight_scale, np.float32))
    if result_scale is None:
        return factor
    return apply("div", factor, cast(one_number(result_scale, "result's scale"), np.float32))


@imports("ConvInteger")
def conv_integer(node: Node) -> Value:
    return convolution_sums(node, node[0], node.optional(2), node[1], node.optional(3), None)


@imports("QLinearConv")
def qlinear_conv(node: Node) -> Value:
    sums = convolution_sums(node, node[0], node[2], node[3], node[5], node.optional(8))
    factor = factor_of(node[1], node[4], node[6])
    along = (*factor.shape, *[1] * (sums.rank - 2)) if factor.rank else ()
    return requantised(sums, reshape(factor, along), node[7])


@imports("MatMulInteger")
def matmul_integer(node: Node) -> Value:
    return matmul_sums(node[0], node.optional(2), node[1], node.optional(3))


@imports("QLinearMatMul")
def qlinear_matmul(node: Node) -> Value:
    sums = matmul_sums(node[0], node[2], node[3], node[5])
    return requantised(sums, factor_of(node[1], node[4], node[6]), node[7])


@imports("com.microsoft.QGemm")
def qgemm(node: Node) -> Value:
    a, b = (flipped(node[i]) if node.get(f"trans{name}") else node[i] for i, name in ((0, "A"), (3, "B")))
    addend, columns = node.optional(6), b.shape[-1]
    is_bias = addend and broadcast_shapes(addend.shape, (1, columns)) == (1, columns)
    bias = reshape(expand(node[6], (1, columns)), [columns]) if is_bias else None
    sums = product_sums(a, b, a_zero=node[2], b_zero=node[5], bias=bias)
    sums = apply("add", sums, addend) if addend and not is_bias else sums
    factor = factor_of(apply("mul", node[1], node.get("alpha", 1.0)), node[4], node.optional(7))
    return requantised(sums, factor, node[8]) if node.optional(7) else dequantised(sums, factor)


def with_bias(result: Value, bias: Value | None) -> Value:
    return apply("add", result, bias) if bias else result


@imports("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(node: Node) -> Value:
    sums = matmul_sums(node[0], node.optional(4), node[1], node.optional(5))
    return cast(with_bias(dequantised(sums, factor_of(node[2], node[3])), node.optional(6)), node[2].dtype)


@imports("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: Node) -> Value:
    a, scale, zero = dynamically_quantised(node[0])
    sums = matmul_sums(a, zero, node[1], node.optional(3))
    return with_bias(dequantised(sums, factor_of(scale, node[2])), node.optional(4))
