"""Works out steps and reductions on constants, which may hold sizes that are known only at run time.

What is not here is left to the kernels. A size in a floating-point tensor is a `Symbol` while it is whole,
and `exact_limit` says how far that is right. Otherwise it is a `Real`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import reals, sizes
from .reals import Ratio, Real, is_symbolic, real, single
from .sizes import Size, Symbol
from .values import Unsupported

HIGHEST_POWER = 4


class Unfoldable(Unsupported):
    """No formula can say what this step makes of a size, so only a kernel can work it out."""

    def __init__(self) -> None:
        super().__init__("it cannot be worked out for a size that is known only at run time")


def is_integral(dtype: Any) -> bool:
    return dtype.kind in "biu"


def exact_limit(dtype: Any) -> tuple[int, int]:
    """Returns the ends of the range in which the type holds every whole number."""
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    bits = {"bool": 0, "bfloat16": 8, "float16": 11, "float32": 24}.get(dtype.name, 53)
    return -(2**bits), 2**bits


def divide(a: Any, b: Any) -> Any:
    """ONNX's integer division rounds toward zero."""
    if not is_integral(a.dtype):
        return a / b
    if not b.all():
        raise Unsupported("it divides by zero")
    return (a - np.fmod(a, b)) // b


def power(a: Any, b: Any) -> Any:
    result = np.power(a.astype(np.float64), b.astype(np.float64))
    if is_integral(a.dtype) and not (abs(result) <= min(2**53, exact_limit(a.dtype)[1])).all():
        raise Unsupported("its result is too large")
    return result


def in_f64(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: function(x.astype(np.float64))


ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "abs", "sign", "floor", "ceil", "trunc", "sqrt", "where")},
    **{name: getattr(np, name) for name in ("mod", "fmod")},
    **{name: getattr(operator, name) for name in ("sub", "mul", "neg", "eq", "lt", "le", "gt", "ge")},
    **{name: getattr(np, f"logical_{name}") for name in ("not", "and", "or", "xor")},
    **{name: in_f64(getattr(np, name)) for name in ("exp", "log", "sin", "cos", "tan", "tanh")},
    **{name: in_f64(getattr(np, name)) for name in ("sinh", "cosh")},
    **{
        f"a{name}": in_f64(getattr(np, f"arc{name}"))
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{f"bit_{name}": getattr(np, f"bitwise_{name}") for name in ("and", "or", "xor")},
    "div": divide,
    "pow": power,
    "round": np.rint,
    "min": np.minimum,
    "max": np.maximum,
    "is_nan": np.isnan,
    "is_inf": np.isinf,
    "reciprocal": lambda x: 1 / x,
    "sigmoid": in_f64(lambda x: 1 / (1 + np.exp(-x))),
    "relu": lambda x: np.where(x < 0, np.zeros_like(x), x),
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
}

ON_SIZES: dict[str, Callable[..., Size]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **dict.fromkeys(("floor", "ceil", "round", "trunc"), lambda a: a),
    "div": sizes.truncated_quotient,
    "mod": sizes.floor_remainder,
    "fmod": sizes.truncated_remainder,
    "abs": sizes.magnitude,
    "sign": lambda a: sizes.below(0, a) - sizes.below(a, 0),
    "min": sizes.lesser,
    "max": sizes.greater,
    "relu": lambda a: sizes.greater(a, 0),
    "clamp": lambda a, low, high: sizes.lesser(sizes.greater(a, low), high),
    "eq": sizes.equal,
    "lt": sizes.below,
    "gt": lambda a, b: sizes.below(b, a),
    "le": lambda a, b: 1 - sizes.below(b, a),
    "ge": lambda a, b: 1 - sizes.below(a, b),
    "not": lambda a: 1 - a,
    "and": sizes.lesser,
    "or": sizes.greater,
    "xor": lambda a, b: sizes.magnitude(a - b),
    "where": sizes.choose,
}


def nearest_even(x: Real) -> Size:
    above = reals.floor(x + 0.5)
    is_tie = 1 - (reals.ceiling(x + 0.5) - above)
    return above - is_tie * (above % 2)


ROUNDING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
# None of these rounds.
ON_REALS: dict[str, Callable[..., Any]] = {
    "neg": operator.neg,
    "floor": reals.floor,
    "ceil": reals.ceiling,
    "trunc": reals.truncated,
    "round": nearest_even,
    "abs": lambda a: reals.greater(a, -a),
    "max": reals.greater,
    "min": lambda a, b: -reals.greater(-a, -b),
    "relu": lambda a: reals.greater(a, 0),
    "clamp": lambda a, low, high: -reals.greater(-reals.greater(a, low), -high),
}


def whole(number: Any, dtype: Any) -> Size | None:
    if is_symbolic(number):
        return number if isinstance(number, Symbol) else None
    is_small = is_integral(dtype) or (abs(number) <= exact_limit(dtype)[1] and float(number).is_integer())
    return int(number) if is_small else None


def on_element(function: str, dtype: Any, *given: Any) -> Any:
    """Works out one element of a step's result, from arguments of the type `dtype`."""
    if not any(map(is_symbolic, given)):
        return np.asarray(ON_NUMBERS[function](*(np.array(one, dtype) for one in given))).item()
    if function == "where" and not is_symbolic(given[0]):
        return given[1] if given[0] else given[2]
    if function == "reciprocal":
        return on_element("div", dtype, 1, *given)
    if function == "pow" and isinstance(given[0], Symbol) and given[1] in range(HIGHEST_POWER + 1):
        return sizes.product([given[0]] * int(given[1]))
    if function == "mul" and not is_integral(dtype):
        for x, factor in (given, given[::-1]):
            if isinstance(factor, float) and 2**-20 < factor < 1 and math.frexp(factor)[0] == 0.5:
                return on_element("div", dtype, x, 1 / factor)

    wholes: list[Any] = [whole(one, dtype) for one in given]
    are_whole = all(one is not None for one in wholes)
    if are_whole and function in ON_SIZES and (function != "div" or is_integral(dtype)):
        return ON_SIZES[function](*wholes)
    if function in ON_REALS:
        return ON_REALS[function](*map(real, given))
    if function not in ROUNDING or dtype.itemsize < 4:
        raise Unfoldable
    result = ROUNDING[function](*map(real, given))
    result = single(result) if dtype.itemsize == 4 else result
    if not are_whole or wholes[1] == 0:
        return result
    return Ratio(result, *wholes) if sizes.exact_quotient(*wholes) is None else wholes[0] // wholes[1]


def folded_step(function: str, arrays: Sequence[Any], dtype: Any) -> Any:
    with np.errstate(all="ignore"):
        if all(array.dtype != object for array in arrays):
            return ON_NUMBERS[function](*arrays)
        return np.asarray(
            np.frompyfunc(partial(on_element, function, dtype), len(arrays), 1)(*arrays), object
        )


def cast_element(dtype: Any, number: Any) -> Any:
    if not is_symbolic(number):
        return np.array(number).astype(dtype).item()
    if dtype == np.bool_:
        return 1 - sizes.equal(reals.floor(number), 0) * sizes.equal(reals.ceiling(number), 0)
    if is_integral(dtype):
        return reals.truncated(number)
    if isinstance(number, Symbol) or dtype.itemsize == 8:
        return number
    if dtype != np.float32:
        raise Unsupported(f"it casts a fraction of a run-time size to {dtype.name}")
    return single(number)


def folded_cast(array: Any, dtype: Any) -> Any:
    if array.dtype == object:
        return np.asarray(np.frompyfunc(partial(cast_element, dtype), 1, 1)(array), object)
    with np.errstate(all="ignore"):
        return array.astype(dtype)


# On sizes, each of these is a step that is applied from the left.
REDUCTIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "sum": ("add", np.sum),
    "product": ("mul", np.prod),
    "max": ("max", np.max),
    "min": ("min", np.min),
}
ON_FLOATS: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "l1": lambda x, **axes: np.sum(abs(x), **axes),
    "l2": lambda x, **axes: np.sqrt(np.sum(x * x, **axes)),
    "sum_square": lambda x, **axes: np.sum(x * x, **axes),
}


def folded_reduction(kind: str, array: Any, dtype: Any, axes: Sequence[int]) -> Any:
    """Reduces a constant, and keeps its axes. Returns None for a reduction that is left to a kernel."""
    if array.dtype == object:
        if kind not in REDUCTIONS:
            return None
        step = np.frompyfunc(partial(on_element, REDUCTIONS[kind][0], dtype), 2, 1)
        for axis in axes:
            array = step.reduce(array, axis, keepdims=True)
        return array
    over = {"axis": tuple(axes), "keepdims": True}
    if is_integral(dtype):
        return REDUCTIONS[kind][1](array, **over) if kind in REDUCTIONS else None
    function = REDUCTIONS[kind][1] if kind in REDUCTIONS else ON_FLOATS.get(kind)
    return None if function is None else function(array.astype(np.float64), **over)
