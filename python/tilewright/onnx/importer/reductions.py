"""Reductions, and the norms and softmaxes that are made of them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .build import apply, cast, expand, reshape
from .folding import folded_reduction
from .node import Node, axis_of, imports
from .sizes import differ, product
from .values import Constant, Operation, Unsupported, Value, constant, require_float
from .windows import at_least_finite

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
INEXACT = ("l2", "log_sum", "log_sum_exp")


def reduce(x: Value, over: Iterable[int], kind: str, keeps_axes: bool = True) -> Value:
    """With no axes, each element is reduced alone, which still squares it or takes its logarithm."""
    axes = sorted({axis_of(axis, x.rank) for axis in over})
    if not axes:
        return reduce(reshape(x, (*x.shape, 1)), [-1], kind, keeps_axes=False)
    result = reduce_in_place(x, axes, kind)
    return (
        result if keeps_axes else reshape(result, [size for i, size in enumerate(x.shape) if i not in axes])
    )


def reduce_in_place(x: Value, axes: list[int], kind: str) -> Value:
    if isinstance(x, Constant) and (folded := folded_reduction(kind, x.array, x.dtype, axes)) is not None:
        return constant(folded, x.dtype)
    if kind in ("max", "min") and x.dtype == np.bool_:
        return cast(reduce_in_place(cast(x, np.float32), axes, kind), x.dtype)
    if x.dtype.kind not in "iu" or kind in INEXACT:
        require_float(x)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return Operation(
        "reduce", [x], shape, np.int64 if kind.startswith("arg") else x.dtype, axes=axes, kind=kind
    )


@imports(*KINDS)
def reduction(node: Node) -> Value:
    x = node[0]
    axes = node.numbers(1, "axes") or range(0 if node.get("noop_with_empty_axes") else x.rank)
    return reduce(x, axes, KINDS[node.op], node.get("keepdims", 1))


@imports("ArgMax", "ArgMin")
def position(node: Node) -> Value:
    kind = node.op.lower() + ("_last" if node.get("select_last_index") else "")
    return reduce(node[0], [node.get("axis", 0)], kind, node.get("keepdims", 1))


@imports("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node) -> Value:
    x, axes = node[0], range(2, node[0].rank)
    return at_least_finite(reduce(x, axes, "max")) if node.op == "GlobalMaxPool" else reduce(x, axes, "mean")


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
    wide = np.float64 if x.dtype == np.float64 else np.float32
    scale, shift, mean, variance = (cast(per_channel(node[i], x), wide) for i in range(1, 5))
    deviation = apply("sqrt", apply("add", variance, node.get("epsilon", 1e-5)))
    centred = apply("sub", x, mean)
    return scale_and_shift(centred, apply("div", scale, deviation), shift)


@imports("InstanceNormalization", "GroupNormalization")
def group_norm(node: Node) -> Value:
    x = node[0]
    groups = node.get("num_groups", x.shape[1])
    scale, shift = node[1], node[2]
    count = product(scale.shape)
    has_one_a_group = count != x.shape[1] if node.opset < 21 else differ(count, x.shape[1])
    if node.op == "GroupNormalization" and has_one_a_group:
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
