"""Floating-point arithmetic on sizes that are known only at run time, with every rounding that it has."""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .sizes import HUGE, Size, Symbol, atom, between, floor_quotient, least, truncated_quotient

LONGEST_TEXT = 1500

# Each has its spelling, and what it does to numbers.
STEPS: dict[str, tuple[str, Callable[..., float]]] = {
    "real": ("real({})", float),
    "f32": ("f32({})", lambda x: float(np.float32(x))),
    "add": ("({}+{})", operator.add),
    "mul": ("({}*{})", operator.mul),
    "div": ("({}/{})", operator.truediv),
    "max": ("max({},{})", max),
}


class Real:
    """An f64, as a formula of the network file. With numbers alone, the same arithmetic gives a `float`."""

    def __init__(self, step: str, *operands: Any) -> None:
        self.step, self.operands = step, operands
        self.text = STEPS[step][0].format(
            *(one.formula() if isinstance(one, Symbol) else one for one in operands)
        )
        if len(self.text) > LONGEST_TEXT:
            raise OverflowError("the formula of a size is too long")
        # It is surely not negative.
        self.is_natural: bool = (any if step == "max" else all)(map(is_natural, operands))

    def __add__(self, other: Any) -> "Real":
        return Real("add", self, real(other))

    def __mul__(self, other: Any) -> "Real":
        return Real("mul", self, real(other))

    def __truediv__(self, other: Any) -> "Real":
        return Real("div", self, real(other))

    def __rtruediv__(self, other: Any) -> "Real":
        return Real("div", real(other), self)

    def __neg__(self) -> "Real":
        return self * -1

    def __sub__(self, other: Any) -> "Real":
        return self + -real(other)

    def __rsub__(self, other: Any) -> "Real":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        return self.text


class Ratio(Real):
    """A rounded quotient of whole numbers that their type holds exactly.

    That rounding never reaches a whole number, so its floor is a quotient of sizes, which can be simplified.
    """

    def __init__(self, rounded: Real, dividend: Size, divisor: Size) -> None:
        super().__init__(rounded.step, *rounded.operands)
        self.dividend, self.divisor = dividend, divisor


Number: TypeAlias = Size | Real | float


def is_symbolic(number: Any) -> bool:
    return isinstance(number, Symbol | Real)


def is_natural(number: Number) -> bool:
    if isinstance(number, Real):
        return number.is_natural
    return (number.least if isinstance(number, Symbol) else number) >= 0


def real(number: Number) -> Any:
    if isinstance(number, Symbol):
        return Real("real", number)
    return number if isinstance(number, Real) else float(number)


def single(number: Number) -> Any:
    """Rounds the number to f32."""
    x = real(number)
    return Real("f32", x) if isinstance(x, Real) else float(np.float32(x))


def greater(a: Number, b: Number) -> Real:
    return Real("max", real(a), real(b))


def floor(number: Number) -> Size:
    if isinstance(number, Ratio):
        return floor_quotient(number.dividend, number.divisor)
    if isinstance(number, Real):
        return atom("floor({})", math.floor, (number,), 0 if number.is_natural else -HUGE, HUGE)
    return number if isinstance(number, Symbol) else math.floor(number)


def ceiling(number: Number) -> Size:
    if isinstance(number, Ratio) and least(number.divisor) >= 0:
        return floor_quotient(number.dividend + number.divisor - 1, number.divisor)
    result = -floor(-number)
    return between(result, 0, HUGE) if isinstance(number, Real) and number.is_natural else result


def truncated(number: Number) -> Size:
    if isinstance(number, Ratio):
        return truncated_quotient(number.dividend, number.divisor)
    if isinstance(number, Real):
        return floor(number) if number.is_natural else floor(greater(number, 0)) - floor(greater(-number, 0))
    return number if isinstance(number, Symbol) else int(number)
