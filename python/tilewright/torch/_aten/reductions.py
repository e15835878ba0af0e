"""Reductions, and the norms and softmaxes that are made of them."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import (
    Operand,
    assuming,
    axis_of,
    cast,
    flattened,
    line,
    move_axis,
    reduce,
    require_float,
    reshape,
    step,
    take,
    truth_of,
)
from tilewright.torch._aten.elementwise import wide
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.table import TABLE, Result, translates
from tilewright.torch._aten.values import Value

Dims = int | Sequence[int] | None


def axes_of(dims: Dims, x: Value) -> list[int]:
    """To name no axis is to name them all."""
    named = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(axis_of(dim, x) for dim in named if x.rank > 0)


def count_of(x: Value, axes: Sequence[int]) -> Size:
    return sizes.plain(math.prod(x.shape[axis] for axis in axes))


@translates("sum sum.dim_IntList")
def total(result: Result, x: Value, *others: Any) -> Value:
    return reduce(cast(x, result.dtype), "sum", axes_of(others[0] if len(others) > 1 else None, x))


@translates("nansum")
def total_of_numbers(result: Result, x: Value, *others: Any) -> Value:
    return total(result, step("where", step("is_nan", x), 0, x), *others)


@translates("count_nonzero count_nonzero.dim_IntList")
def count_nonzero(result: Result, x: Value, dims: Dims) -> Value:
    return total(result, cast(x, torch.bool), dims, False)


translates("mean")(lambda result, x, _: reduce(cast(x, result.dtype), "mean", axes_of(None, x)))
translates("prod")(lambda result, x, _: reduce(cast(x, result.dtype), "product", axes_of(None, x)))


def as_reduction(name: str, kind: str) -> None:
    translates(name)(lambda result, x, dims, *_: reduce(cast(x, result.dtype), kind, axes_of(dims, x)))


as_reduction("mean.dim", "mean")
as_reduction("prod.dim_int", "product")
as_reduction("logsumexp", "log_sum_exp")


def extreme_of(x: Value, kind: str, axes: Sequence[int]) -> Value:
    """PyTorch has no extreme of nothing, where a kernel gives an infinity."""
    found, count = reduce(x, kind, axes), count_of(x, axes)
    return assuming(found, count) if sizes.found_in(count) else found


def as_extreme(kind: str, logical: str) -> None:
    @translates(f"{kind} a{kind}")
    def extreme(result: Result, x: Value, dims: Dims = None, _: bool = False) -> Value:
        return extreme_of(x, kind, axes_of(dims, x))

    @translates(f"arg{kind}")
    def position(result: Result, x: Value, dim: int | None, _: bool) -> Value:
        if dim is None or x.rank == 0:
            x, dim = flattened(x), 0
        return extreme_of(x, f"arg{kind}", [axis_of(dim, x)])

    @translates(f"{kind}.dim")
    def both(result: Result, x: Value, *others: Any) -> list[Value]:
        return [extreme(result, x, *others), position(result, x, *others)]

    @translates(f"{logical} {logical}.dim {logical}.dims")
    def truth(result: Result, x: Value, dims: Dims = None, _: bool = False) -> Value:
        return cast(truth_of(x, kind, [] if dims == [] else axes_of(dims, x)), result.dtype)


as_extreme("max", "any")
as_extreme("min", "all")
translates("aminmax")(lambda *given: [TABLE["amin"](*given), TABLE["amax"](*given)])


def moments(x: Value, dims: Dims, correction: Operand, takes_root: bool) -> list[Value]:
    """The variance or its root, and the mean.

    A rounded mean would leave equal elements a spread of their own, so all are first taken from one of them.
    """
    x, axes = wide(x), axes_of(dims, x)
    first = x
    for axis in axes:
        first = take(first, axis, 0, 1)
    shifted = step("sub", x, first)
    length = reduce(step("sub", shifted, reduce(shifted, "mean", axes)), "l2", axes)
    freedom = step("max", step("sub", count_of(x, axes), 1 if correction is None else correction), 0)
    deviation = step("div", length, step("sqrt", freedom))
    return [deviation if takes_root else step("mul", deviation, deviation), reduce(x, "mean", axes)]


translates("var.correction")(lambda _, x, dims, correction, __: moments(x, dims, correction, False)[0])
translates("std.correction")(lambda _, x, dims, correction, __: moments(x, dims, correction, True)[0])
translates("var_mean.correction")(lambda _, x, dims, correction, __: moments(x, dims, correction, False))
translates("std_mean.correction")(lambda _, x, dims, correction, __: moments(x, dims, correction, True))


@translates("linalg_vector_norm norm.Scalar norm.ScalarOpt_dim")
def length(result: Result, x: Value, order: float | None, dims: Dims = None, *_: Any) -> Value:
    x, axes, order = cast(x, result.dtype), axes_of(dims, x), 2 if order is None else order
    if order in (1, 2):
        return reduce(x, f"l{int(order)}", axes)
    if math.isinf(order):
        return extreme_of(step("abs", x), "max" if order > 0 else "min", axes)
    if order == 0:
        return reduce(wide(cast(x, torch.bool)), "sum", axes)
    if count_of(x, axes) == 1:
        return step("abs", x)
    return step("pow", reduce(step("pow", step("abs", wide(x)), order), "sum", axes), 1 / order)


@translates("dist")
def distance(result: Result, a: Value, b: Value, order: float) -> Value:
    return length(result, step("sub", cast(a, result.dtype), cast(b, result.dtype)), order)


@translates("renorm")
def with_bounded_length(result: Result, x: Value, order: float, dim: int, most: float) -> Value:
    others = [axis for axis in range(x.rank) if axis != axis_of(dim, x)]
    found = length(Result(x.shape, torch.float32), x, order, others)
    return step(
        "mul", x, step("where", step("gt", found, most), step("div", most, step("add", found, 1e-7)), 1)
    )


def over_axes(op: str, x: Value, **keys: Any) -> Value:
    require_float(x)
    if not 0 <= keys.get("epsilon", 0) < math.inf:
        raise Unsupported("its epsilon is negative, or not finite")
    return line(op, [x], x.shape, x.dtype, **keys)


def as_softmax(op: str) -> None:
    @translates(f"_{op}")
    def softmax(result: Result, x: Value, dim: int, _: bool) -> Value:
        return over_axes(op, reshape(cast(x, result.dtype), x.shape or [1]), axes=(axis_of(dim, x),))


as_softmax("softmax")
as_softmax("log_softmax")


@translates("_safe_softmax")
def safe_softmax(result: Result, x: Value, dim: int, _: Any = None) -> Value:
    """A row that is masked throughout gives zeros."""
    x, axes = reshape(cast(x, result.dtype), x.shape or [1]), (axis_of(dim, x),)
    is_masked = step("eq", reduce(x, "max", axes), -math.inf)
    return step("where", is_masked, 0, over_axes("softmax", x, axes=axes))


def scale_and_shift(x: Value, scale: Value | None, shift: Value | None) -> Value:
    x = x if scale is None else step("mul", x, scale)
    return x if shift is None else step("add", x, shift)


def per_channel(vector: Value | None, x: Value) -> Any:
    return vector and reshape(vector, (x.shape[1], *[1] * (x.rank - 2)))


def last_axes(x: Value, shape: Sequence[Size]) -> tuple[int, ...]:
    return tuple(range(x.rank - len(shape), x.rank))


@translates("layer_norm")
def layer_norm(result: Result, x: Value, shape: Any, scale: Any, shift: Any, epsilon: float) -> Value:
    return scale_and_shift(
        over_axes("layer_norm", x, axes=last_axes(x, shape), epsilon=epsilon), scale, shift
    )


translates("native_layer_norm")(lambda *given: [layer_norm(*given)])


@translates("rms_norm")
def rms_norm(result: Result, x: Value, shape: Any, scale: Any, epsilon: float | None) -> Value:
    if epsilon is None:
        # For a narrow type, this depends on PyTorch's version. The norm of one tiny element shows it.
        tiny = torch.tensor([2.0**-20], dtype=x.dtype)
        epsilon = 2.0 ** round(2 * math.log2(tiny.item() / torch.rms_norm(tiny, [1]).item()))
    return scale_and_shift(over_axes("rms_norm", x, axes=last_axes(x, shape), epsilon=epsilon), scale, None)


@translates("group_norm")
def group_norm(result: Result, x: Value, groups: Size, scale: Any, shift: Any, epsilon: float) -> Value:
    normal = over_axes("group_norm", x, groups=groups, epsilon=epsilon)
    return scale_and_shift(normal, per_channel(scale, x), per_channel(shift, x))


@translates("_native_batch_norm_legit_no_training")
def batch_norm(result: Result, x: Value, *others: Any) -> list[Value]:
    scale, shift, mean, variance = (one and wide(per_channel(one, x)) for one in others[:4])
    factor = step("div", scale or 1, step("sqrt", step("add", variance, others[-1])))
    return [scale_and_shift(step("sub", x, mean), factor, shift)]


@translates("_native_batch_norm_legit.no_stats")
def batch_norm_by_batch(result: Result, x: Value, scale: Any, shift: Any, *others: Any) -> list[Value]:
    """A norm that keeps no statistics uses those of the batch, even in evaluation mode."""
    channels = move_axis(x, 1, 0)
    normal = over_axes("layer_norm", channels, axes=tuple(range(1, x.rank)), epsilon=others[-1])
    return [scale_and_shift(move_axis(normal, 0, 1), per_channel(scale, x), per_channel(shift, x))]


@translates("instance_norm")
def instance_norm(result: Result, x: Value, *others: Any) -> Value:
    scale, shift, mean, variance, uses_input, _, epsilon = others
    if not uses_input:
        return batch_norm(result, x, scale, shift, mean, variance, epsilon)[0]
    if mean is not None or variance is not None:
        raise Unsupported("it updates its running statistics")
    return group_norm(result, x, x.shape[1], scale, shift, epsilon)


@translates("glu")
def gated(result: Result, x: Value, dim: int) -> Value:
    axis = axis_of(dim, x)
    half = result.shape[axis]
    return step("mul", take(x, axis, 0, half), step("sigmoid", take(x, axis, half, half)))
