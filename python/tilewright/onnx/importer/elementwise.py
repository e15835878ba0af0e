"""Elementwise operators and activations, spelled in the steps of the problem text."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from .build import Step, apply, cast, expand
from .folding import is_integral
from .node import IMPORTERS, Node, imports
from .precision import as_result
from .reals import Real
from .sizes import Symbol, follows_data, magnitude
from .values import Constant, Unsupported, Value, arrays_of, constant, is_fixed

NAMESAKES = (
    "Abs Ceil Cos Erf Exp Floor Log Mish Neg Not Reciprocal Relu Round Sigmoid Sign Sin Softplus Sqrt "
    "Softsign Tanh HardSwish Add Sub Mul Div Min Max And Or Xor "
    "Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"
)
# Each of these is one step, which is applied from the left where there are more than two inputs.
STEPS = {
    **{op: op.lower() for op in NAMESAKES.split()},
    **{f"Bitwise{op}": f"bit_{op.lower()}" for op in ("And", "Or", "Xor")},
    "Sum": "add",
    "IsNaN": "is_nan",
    "PRelu": "leaky_relu",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
}
VARIADIC = ("Sum", "Min", "Max")


def from_the_left(function: str, node: Node) -> Value:
    return functools.reduce(functools.partial(apply, function), node.given())


@imports(*STEPS)
def step(node: Node) -> Value:
    function = STEPS[node.op]
    return from_the_left(function, node) if node.op in VARIADIC else apply(function, *node.given())


@imports("Equal")
def equal(node: Node) -> Value:
    """Models choose their shapes by this, so it is answered now: sizes whose formulas differ usually do.

    One that comes from the data stays open, since no caller can see to it.
    """
    arrays = arrays_of(node.given())
    if not arrays or all(one.dtype != object for one in arrays) or node[0].dtype == np.bool_:
        return apply("eq", node[0], node[1])
    gaps = apply("sub", node[0], node[1])
    assert isinstance(gaps, Constant)
    if any(isinstance(gap, Real) for gap in gaps.array.flat):
        return Step("eq", node.given(), gaps.shape, np.bool_)
    if follows_data(gaps.array.tolist()):
        return apply("eq", node[0], node[1])
    answers = [
        not node.is_positive(magnitude(gap), usually=True) if isinstance(gap, Symbol) else gap == 0
        for gap in gaps.array.flat
    ]
    return constant(np.reshape(answers, gaps.array.shape), np.bool_)


def selu(node: Node) -> Value:
    return apply("mul", apply("elu", node[0], node.get("alpha", 1.67326319)), node.get("gamma", 1.05070102))


def celu(node: Node) -> Value:
    alpha = node.get("alpha", 1.0)
    return apply("mul", apply("elu", apply("div", node[0], alpha), 1), alpha)


def swish(node: Node) -> Value:
    x, alpha = node[0], node.get("alpha", 1.0)
    return apply("silu", x) if alpha == 1 else apply("mul", x, apply("sigmoid", apply("mul", x, alpha)))


def shrink(node: Node) -> Value:
    x, limit, bias = node[0], node.get("lambd", 0.5), node.get("bias", 0.0)
    above = apply("where", apply("gt", x, limit), apply("sub", x, bias), 0)
    return apply("where", apply("lt", x, -limit), apply("add", x, bias), above)


def is_inf(node: Node) -> Value:
    positive, negative = node.get("detect_positive", 1), node.get("detect_negative", 1)
    if positive and negative:
        return apply("is_inf", node[0])
    return apply("eq", node[0], math.inf if positive else -math.inf if negative else math.nan)


SPELLED: dict[str, Callable[[Node], Value]] = {
    "LeakyRelu": lambda node: apply("leaky_relu", node[0], node.get("alpha", 0.01)),
    "Elu": lambda node: apply("elu", node[0], node.get("alpha", 1.0)),
    "HardSigmoid": lambda node: apply("hardsigmoid", node[0], node.get("alpha", 0.2), node.get("beta", 0.5)),
    "Gelu": lambda node: apply("gelu_tanh" if node.get("approximate") == "tanh" else "gelu", node[0]),
    "ThresholdedRelu": lambda node: apply("where", apply("gt", node[0], node.get("alpha", 1.0)), node[0], 0),
    "BitwiseNot": lambda node: apply("bit_xor", node[0], constant(~np.zeros((), node[0].dtype))),
    "Mean": lambda node: apply("div", from_the_left("add", node), len(node.inputs)),
    "Selu": selu,
    "Celu": celu,
    "Swish": swish,
    "Shrink": shrink,
    "IsInf": is_inf,
}
IMPORTERS.update(SPELLED)


def whole_exponent(exponent: Value, dtype: Any) -> Value:
    """A floating power of an integer would be rounded before it is cut to an integer, so we refuse it."""
    if is_integral(exponent.dtype) or (is_fixed(exponent) and np.all(exponent.array % 1 == 0)):
        return cast(exponent, dtype)
    raise Unsupported(f"its type is {dtype.name}, and its exponent may be a fraction")


@imports("Pow")
def power(node: Node) -> Value:
    x, exponent = node[0], node[1]
    if is_integral(x.dtype) and not arrays_of([x, exponent]):
        return apply("pow", x, whole_exponent(exponent, x.dtype))
    if exponent.dtype != x.dtype and x.dtype != np.float64 and not arrays_of([x, exponent]):
        return cast(apply("pow", cast(x, np.float32), cast(exponent, np.float32)), x.dtype)
    return apply("pow", x, exponent)


@imports("Mod")
def remainder(node: Node) -> Value:
    return apply("fmod" if node.get("fmod") else "mod", node[0], node[1])


@imports("BitShift")
def shift(node: Node) -> Value:
    """A power of two that the type cannot hold is zero, and so is a quotient by that."""
    x, places, is_left = node[0], node[1], node.require("direction") == "LEFT"
    if is_fixed(places):
        if is_fixed(x):
            return constant((np.left_shift if is_left else np.right_shift)(x.array, places.array))
        factor: Value = constant(np.left_shift(np.ones_like(places.array), places.array))
    else:
        factor = apply("pow", 2, places)
    if is_left or x.dtype.kind == "u":
        return apply("mul" if is_left else "div", x, factor)
    # A quotient rounds toward zero, so a negative number is shifted as its complement.
    signs = apply("clamp", x, -1, 0)
    return apply("bit_xor", apply("div", apply("bit_xor", x, signs), factor), signs)


@imports("Where")
def where(node: Node) -> Value:
    return apply("where", node[0], node[1], node[2])


@imports("Clip")
def clip(node: Node) -> Value:
    """As in ONNX Runtime, a float's bounds are by default the largest finite ones."""
    x, low, high = node[0], node.optional(1) or node.get("min"), node.optional(2) or node.get("max")
    if not is_integral(x.dtype):
        largest = (
            constant(np.finfo(x.dtype).max) if x.dtype == np.float64 else float(np.finfo(np.float32).max)
        )
        low = (apply("neg", largest) if isinstance(largest, Value) else -largest) if low is None else low
        high = largest if high is None else high
    if low is not None and high is not None:
        return apply("clamp", x, low, high)
    return apply("max", x, low) if low is not None else apply("min", x, high) if high is not None else x


def within_range(x: Value, to: Any) -> Value:
    """ONNX leaves open what a float beyond an integer's range becomes. We follow ONNX Runtime on x86."""
    if to.kind == "i" and to.itemsize >= 4:
        limit = 2.0 ** (8 * to.itemsize - 1)
        return apply("where", apply("lt", apply("abs", x), limit), x, -limit)
    span, x = 2.0 ** (8 * to.itemsize), apply("trunc", x)
    if to.itemsize >= 4:
        return x
    return apply("sub", x, apply("mul", apply("floor", apply("mul", x, 1 / span)), span))


@imports("Cast", "CastLike")
def convert(node: Node) -> Value:
    x = node[0]
    to = np.dtype(
        node[1].dtype if node.op == "CastLike" else onnx.helper.tensor_dtype_to_np_dtype(node.require("to"))
    )
    if to.name.startswith(("float8", "float4", "object")):
        raise Unsupported(f"it casts to {to.name}")
    holds_sizes = isinstance(x, Constant) and x.holds_sizes
    if to.kind in "iu" and not is_integral(x.dtype) and not holds_sizes:
        x = within_range(x if x.dtype == np.float64 else cast(x, np.float32), to)
        if isinstance(x, Constant) and to.itemsize < 4:
            x = constant(np.nan_to_num(x.array), np.int32)
        elif to == np.int8:
            x = cast(x, np.uint8)
    return as_result(x, to)


@imports("Identity")
def identity(node: Node) -> Value:
    return node[0]


@imports("Dropout")
def dropout(node: Node) -> list[Value]:
    if any(node.numbers(2, "training_mode", "training flags")) and node.numbers(1, "ratio", "ratios") != [0]:
        raise Unsupported("it is in training mode")
    return [node[0], expand(constant(True), node[0].shape)]
