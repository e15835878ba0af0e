"""Elementwise operators and activations, spelled in the steps of the problem text."""

import functools
import math
from collections.abc import Callable

import numpy as np
import onnx

from .build import FOLDED, apply, cast, expand
from .node import FOLDING, IMPORTERS, Node, imports
from .sizes import Symbol, greater
from .values import Unsupported, Value, arrays_of, constant

# Each of these is one step, which is applied from the left where there are more than two inputs.
STEPS = {
    **{op: op.lower() for op in ("Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Log", "Mish", "Neg", "Not")},
    **{
        op: op.lower() for op in ("Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Sin", "Softplus", "Sqrt")
    },
    **{op: op.lower() for op in ("Softsign", "Tanh", "HardSwish", "Add", "Sub", "Mul", "Div", "Min", "Max")},
    **{op: op.lower() for op in ("And", "Or", "Xor")},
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


FOLDING.update(op for op, function in STEPS.items() if function in FOLDED)


@imports("Equal", folds=True)
def equal(node: Node) -> Value:
    """Sizes whose formulas differ are taken to differ. None can equal the -1 of an Expand's shape."""
    arrays = arrays_of(node.given())
    for a, b in np.broadcast(*arrays) if arrays and any(one.dtype == object for one in arrays) else ():
        if isinstance(gap := a - b, Symbol) and -1 not in (a, b):
            node.assumptions.append(greater(gap, -gap))
    return apply("eq", node[0], node[1])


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
    "Tan": lambda node: apply("div", apply("sin", node[0]), apply("cos", node[0])),
    "Mean": lambda node: apply("div", from_the_left("add", node), len(node.inputs)),
    "Selu": selu,
    "Celu": celu,
    "Swish": swish,
    "Shrink": shrink,
    "IsInf": is_inf,
}
IMPORTERS.update(SPELLED)


@imports("Pow")
def power(node: Node) -> Value:
    if node[0].dtype.kind in "iu":
        raise Unsupported(f"its type is {node[0].dtype.name}")
    return cast(apply("pow", node[0], cast(node[1], node[0].dtype)), node[0].dtype)


@imports("Mod")
def remainder(node: Node) -> Value:
    return apply("fmod" if node.get("fmod") else "mod", node[0], node[1])


@imports("Where", folds=True)
def where(node: Node) -> Value:
    return apply("where", node[0], node[1], node[2])


@imports("Clip")
def clip(node: Node) -> Value:
    x, low, high = node[0], node.optional(1) or node.get("min"), node.optional(2) or node.get("max")
    if low is not None and high is not None:
        return apply("clamp", x, low, high)
    return apply("max", x, low) if low is not None else apply("min", x, high) if high is not None else x


@imports("Cast", "CastLike", folds=True)
def convert(node: Node) -> Value:
    to = node[1].dtype if node.op == "CastLike" else onnx.helper.tensor_dtype_to_np_dtype(node.require("to"))
    if np.dtype(to).name.startswith(("float8", "float4", "object")):
        raise Unsupported(f"it casts to {np.dtype(to).name}")
    return cast(node[0], to)


@imports("Identity", folds=True)
def identity(node: Node) -> Value:
    return node[0]


@imports("Dropout", folds=True)
def dropout(node: Node) -> list[Value]:
    if any(node.numbers(2, "training_mode", "training flags")) and node.numbers(1, "ratio", "ratios") != [0]:
        raise Unsupported("it is in training mode")
    return [node[0], expand(constant(True), node[0].shape)]
