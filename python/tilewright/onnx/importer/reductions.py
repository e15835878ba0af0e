"""Reductions, and the norms and softmaxes that are made of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .build import apply, cast, expand, reshape
from .node import Node, axis_of, imports
from .sizes import product
from .values import Constant, Operation, Unsupported, Value, constant, require_float

KINDS = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceProd": "product",
    "ReduceMax": "max",
    "ReduceMin": "min",
    "ReduceL1": "l1",
    "ReduceL2": "l2",
    "ReduceSumSquare": "sum_square",
    "ReduceLogSum": "log_sum",
    "ReduceLogSumExp": "log_sum_exp",
}


def reduce(x: Value, over: Iterable[int], kind: str, keeps_axes: bool = True) -> Value:
    """With no axes, each element is reduced alone, which still squares it or takes its logarithm."""
    axes = sorted({axis_of(axis, x.rank) for axis in over})
    if not axes:
        return reduce(reshape(x, (*x.shape, 1)), [-1], kind, keeps_axes=False)
    if kind in ("max", "min") and x.dtype.name in ("bool", "uint8"):
        return cast(reduce(cast(x, np.float32), axes, kind, keeps_axes), x.dtype)
    require_float(x)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    is_index = kind.startswith("arg")
    result = Operation("reduce", [x], shape, np.int64 if is_index else x.dtype, axes=axes, kind=kind)
    extent = x.shape[axes[0]]
    result.fits_f32 = not (is_index and isinstance(extent, int) and extent > 2**24)
    return result if keeps_axes else reshape(result, [size for i, size in enumerate(shape) if i not in axes])


@imports(*KINDS)
def reduction(node: Node) -> Value:
    x = node[0]
    if isinstance(x, Constant) and x.array.dtype == object and node.op == "ReduceProd" and x.rank == 1:
        return constant(np.full([1] * node.get("keepdims", 1), product(x.array), object), x.dtype)
    axes = node.numbers(1, "axes") or range(0 if node.get("noop_with_empty_axes") else x.rank)
    return reduce(x, axes, KINDS[node.op], node.get("keepdims", 1))


@imports("ArgMax", "ArgMin")
def position(node: Node) -> Value:
    kind = node.op.lower() + ("_last" if node.get("select_last_index") else "")
    return reduce(node[0], [node.get("axis", 0)], kind, node.get("keepdims", 1))


@imports("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node) -> Value:
    return reduce(node[0], range(2, node[0].rank), "max" if node.op == "GlobalMaxPool" else "mean")


def over_axes(op: str, x: Value, **keys: Any) -> Value:
    require_float(x)
    return Operation(op, [x], x.shape, x.dtype, **keys)


@imports("Softmax", "LogSoftmax")
def softmax(node: Node) -> Value:
    """Before opset 13, it runs over every axis from the given one."""
    x = node[0]
    axis = axis_of(node.get("axis", -1 if node.opset >= 13 else 1), x.rank)
    axes = [axis] if node.opset >= 13 else list(range(axis, x.rank))
    return over_axes("softmax" if node.op == "Softmax" else "log_softmax", x, axes=axes)


def scale_and_shift(x: Value, scale: Value, shift: Value | None) -> Value:
    scaled = apply("mul", x, scale)
    return scaled if shift is None else apply("add", scaled, shift)


def per_channel(vector: Value, x: Value) -> Value:
    return reshape(vector, (product(vector.shape), *[1] * (x.rank - 2)))


@imports("BatchNormalization")
def batch_norm(node: Node) -> Value:
    if node.get("training_mode") or node.output_count > 1:
        raise Unsupported("it is in training mode")
    x = node[0]
    scale, shift, mean, variance = (cast(per_channel(node[i], x), np.float32) for i in range(1, 5))
    deviation = apply("sqrt", apply("add", variance, node.get("epsilon", 1e-5)))
    return cast(scale_and_shift(apply("sub", x, mean), apply("div", scale, deviation), shift), x.dtype)


@imports("InstanceNormalization", "GroupNormalization")
def group_norm(node: Node) -> Value:
    x = node[0]
    groups = node.get("num_groups", x.shape[1])
    scale, shift = node[1], node[2]
    if node.op == "GroupNormalization" and product(scale.shape) != x.shape[1]:  # Opset 18 has one a group.
        spread = groups, x.shape[1] // groups
        scale, shift = (
            reshape(expand(reshape(one, (groups, 1)), spread), x.shape[1:2]) for one in (scale, shift)
        )
    normal = over_axes("group_norm", x, groups=groups, epsilon=node.get("epsilon", 1e-5))
    return scale_and_shift(normal, per_channel(scale, x), per_channel(shift, x))


@imports("LayerNormalization", "RMSNormalization")
def layer_norm(node: Node) -> list[Value]:
    x, epsilon = node[0], node.get("epsilon", 1e-5)
    axes = list(range(axis_of(node.get("axis", -1), x.rank), x.rank))
    op = "layer_norm" if node.op == "LayerNormalization" else "rms_norm"
    result = scale_and_shift(over_axes(op, x, axes=axes, epsilon=epsilon), node[1], node.optional(2))
    if node.output_count == 1:
        return [result]
    wide = cast(x, np.float32)
    mean = reduce(wide, axes, "mean")
    centred = apply("sub", wide, mean)
    variance = reduce(apply("mul", centred, centred), axes, "mean")
    return [result, mean, apply("rsqrt", apply("add", variance, epsilon))]


@imports("LpNormalization")
def unit_length(node: Node) -> Value:
    """As in ONNX Runtime, a vector of zeros stays as it is."""
    length = reduce(node[0], [node.get("axis", -1)], "l1" if node.get("p", 2) == 1 else "l2")
    return apply("div", node[0], apply("where", apply("eq", length, 0), 1, length))
