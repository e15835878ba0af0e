"""Operators that turn real numbers into small integers, and back. The tool finds what lies between them."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx

from .build import Step, apply, broadcast_shapes, cast, expand, reshape, shared, take, transpose
from .node import Node, axis_of, imports
from .precision import as_result
from .products import multiply_any
from .reductions import reduce
from .sizes import differ, product, shape_text
from .values import TYPES, Constant, Number, Unsupported, Value, constant, is_byte, is_fixed


class Unstored(Value):
    """Integers of a type that no kernel has. Only DequantizeLinear can read them, from their f32 form."""

    def __init__(self, wide: Value, dtype: Any) -> None:
        super().__init__(wide.shape, dtype, [wide])


def range_of(dtype: Any) -> tuple[int, int]:
    if not (name := re.fullmatch(r"(u?)int(\d+)", dtype.name)):
        raise Unsupported(f"its type is {dtype.name}")
    count = 2 ** int(name[2])
    return (0, count - 1) if name[1] else (-count // 2, count // 2 - 1)


def stored(x: Value) -> Value:
    """Gives the integers in a type that a network can hold, where that takes no kernel."""
    low, high = range_of(x.dtype)
    if isinstance(x, Constant):
        return cast(x, np.int32 if high > 255 else np.int8 if low < 0 else np.uint8)
    return x.arguments[0] if isinstance(x, Unstored) else x


@shared
def plain_zero_point(zero: Value) -> Value:
    """One zero point for all is a number in the kernels, and that lets them use the faster instructions."""
    if isinstance(zero, Constant) and (zero.array == zero.array.flat[0]).all():
        return constant(zero.array.flat[0], zero.dtype)
    return reshape(zero, ()) if product(zero.shape) == 1 else zero


def one_number(value: Value, what: str) -> Value:
    if product(value.shape) != 1:
        raise Unsupported(f"its {what} is {shape_text(value.shape)}, and not one number")
    return reshape(value, ())


def line_for(op: str, x: Value, scale: Value, zero: Value, dtype: Any, /, **keys: Any) -> Value:
    arguments = x, cast(scale, np.float32), plain_zero_point(zero)
    return Step(op, arguments, broadcast_shapes(*(one.shape for one in arguments)), dtype, **keys)


def rounded(x: Value, scale: Value, zero: Value, dtype: Any) -> Value:
    """Quantises, but leaves the integers in f32. As in ONNX Runtime on x86, NaN becomes the least of them."""
    low, high = range_of(dtype)
    steps = apply("round", apply("div", cast(x, np.float32), cast(scale, np.float32)))
    shifted = apply("add", steps, cast(zero, np.float32))
    return apply("min", high, apply("where", apply("gt", shifted, low), shifted, low))


def quantised(x: Value, scale: Value, zero: Value) -> Value:
    """The result has the zero point's type, which is u8 or i8."""
    if not is_byte(zero):
        raise Unsupported(f"its type is {zero.dtype.name}")
    if all(map(is_fixed, (x, scale, zero))):
        return cast(rounded(x, scale, zero, zero.dtype), zero.dtype)
    return line_for("quantise", cast(x, np.float32), scale, zero, zero.dtype, dtype=TYPES[zero.dtype.name])


def dequantised(x: Value, scale: Value, zero: Value | None = None) -> Value:
    """Weights stay in bytes, unless they are mere vectors, which other importers may need to know."""
    zero = zero or constant(0, x.dtype)
    if is_byte(x) and (x.rank > 1 or not isinstance(x, Constant)):
        return line_for("dequantise", x, scale, zero, np.float32)
    centred = cast(x, np.float32)
    if not isinstance(zero, Constant) or zero.array.any():
        centred = apply("sub", centred, cast(zero, np.float32))
    return apply("mul", centred, cast(scale, np.float32))


Conversion = Callable[[Value, Value, Value], Value]


def by_blocks(convert: Conversion, x: Value, scale: Value, zero: Value, axis: int, block: int) -> Value:
    """Splits the axis in two, so that each scale broadcasts over its block."""
    if x.rank == 2 and axis == 0:
        # A linear layer reads the transpose, and there the elements of a block are neighbours.
        x, scale, zero = (transpose(one, (1, 0)) for one in (x, scale, zero))
        return transpose(by_blocks(convert, x, scale, zero, 1, block), (1, 0))
    extent, before, after = x.shape[axis], x.shape[:axis], x.shape[axis + 1 :]
    blocks = (extent + block - 1) // block
    # Where the last block is short, all are cut into parts of one length.
    part = math.gcd(extent, block) if isinstance(extent, int) else 1

    def for_each_part(one: Value) -> Value:
        if differ(one.shape[axis], blocks):
            raise Unsupported(f"{one.shape[axis]} scales do not fit {extent} elements in blocks of {block}")
        count = one.shape[axis]
        repeated = expand(reshape(one, (*before, count, 1, *after)), (*before, count, block // part, *after))
        listed = reshape(repeated, (*before, count * (block // part), 1, *after))
        return take(listed, axis, 0, extent // part)

    parts = reshape(x, (*before, extent // part, part, *after))
    return reshape(convert(parts, for_each_part(scale), for_each_part(zero)), x.shape)


def converted(node: Node, convert: Conversion, x: Value, zero: Value) -> Value:
    """Lays the scales and zero points out against the tensor, as the node's attributes say."""
    scale, block = node[1], node.get("block_size", 0)
    if product(scale.shape) == 1:
        return convert(x, reshape(scale, ()), one_number(zero, "zero point"))
    axis, zero = axis_of(node.get("axis", 1), x.rank), expand(zero, scale.shape)
    if block > 0:
        return by_blocks(convert, x, scale, zero, axis, block)
    along = node.agreed(x.shape[axis], product(scale.shape)), *[1] * (x.rank - 1 - axis)
    return convert(x, reshape(scale, along), reshape(zero, along))


@imports("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(node: Node) -> Value:
    zero = node.optional(2) or constant(0, node.dtype("output_dtype", np.uint8))
    if node.get("precision", 0) not in (0, onnx.TensorProto.FLOAT):
        raise Unsupported("it divides in another precision than f32")
    if is_byte(zero):
        return converted(node, quantised, node[0], zero)
    if range_of(zero.dtype)[1] >= 2**24:
        raise Unsupported(f"its type is {zero.dtype.name}")
    wide = converted(node, partial(rounded, dtype=zero.dtype), node[0], stored(zero))
    return cast(wide, zero.dtype) if isinstance(wide, Constant) else Unstored(wide, zero.dtype)


@imports("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(node: Node) -> Value:
    zero = stored(node.optional(2) or constant(0, node[0].dtype))
    result = converted(node, dequantised, stored(node[0]), zero)
    return as_result(result, node.dtype("output_dtype", node[1].dtype))


def dynamically_quantised(x: Value) -> list[Value]:
    """Gives the bytes, the scale and the zero point. The range includes zero, and zeros get a scale of 1."""
    x = cast(x, np.float32)
    low, high = (apply(end, reduce(x, range(x.rank), end), 0) for end in ("min", "max"))
    scale = apply("where", apply("eq", high, low), 1, apply("div", apply("sub", high, low), 255))
    zero = quantised(apply("neg", low), scale, constant(0, np.uint8))
    scale, zero = reshape(scale, ()), reshape(zero, ())
    return [quantised(x, scale, zero), scale, zero]


@imports("DynamicQuantizeLinear")
def dynamic_quantize_linear(node: Node) -> list[Value]:
    return dynamically_quantised(node[0])


def requantised(sums: Value, factor: Value, zero: Value) -> Value:
    """The factor already holds the result's scale, so that one product rounds, as in ONNX Runtime."""
    return quantised(dequantised(sums, factor), Number(1), one_number(zero, "result's zero point"))


def unpacked(packed: Value, bits: int, rows: int, count: int) -> Value:
    """Reads `count` integers from each row of bytes, which hold their first in their lowest bits."""
    if not isinstance(packed, Constant):
        raise Unsupported("its packed weights are known only at run time")
    shifted = packed.array.reshape(rows, -1, 1) >> np.arange(0, 8, bits, dtype=np.uint8)
    return constant((shifted & (2**bits - 1)).reshape(rows, -1)[:, :count], np.uint8)


@imports("com.microsoft.MatMulNBits")
def matmul_by_few_bits(node: Node) -> Value:
    depth, columns, block = (node.require(name) for name in ("K", "N", "block_size"))
    bits, blocks, packed_zero = node.get("bits", 4), -(-depth // block), node.optional(3)
    if bits not in (2, 4, 8) or node.optional(4) or node.get("weight_prepacked"):
        raise Unsupported("its weights are not in plain blocks of 2, 4 or 8 bits")
    if packed_zero and packed_zero.dtype != np.uint8:
        raise Unsupported("its zero points are not integers")
    middle = expand(constant(2 ** (bits - 1), np.uint8), (columns, blocks))
    zero = unpacked(packed_zero, bits, columns, blocks) if packed_zero else middle
    codes, scale = unpacked(node[1], bits, columns, depth), reshape(node[2], (columns, blocks))
    weight = as_result(by_blocks(dequantised, codes, scale, zero, 1, block), node[0].dtype)
    result = multiply_any(node[0], transpose(weight, (1, 0)))
    return apply("add", result, node[5]) if node.optional(5) else result
