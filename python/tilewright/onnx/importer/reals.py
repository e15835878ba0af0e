"""Floating-point arithmetic on sizes that are known only at run time, with every rounding that it has."""

import math
from typing import Any, TypeAlias

import numpy as np

from .sizes import HUGE, Size, Symbol, atom, between, floor_quotient, least, truncated_quotient


class Real:
    """An f64, as a formula of the network file. With numbers alone, the same arithmetic gives a `float`."""

    def __init__(self, text: str, is_natural: bool) -> None:
        self.text = text
        self.is_natural = is_natural  # It is surely not negative.

    def __add__(self, other: Any) -> "Real":
        return joined("({}+{})", self, other)

    def __mul__(self, other: Any) -> "Real":
        return joined("({}*{})", self, other)

    def __truediv__(self, other: Any) -> "Real":
        return joined("({}/{})", self, other)

    def __rtruediv__(self, other: Any) -> "Real":
        return joined("({}/{})", other, self)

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
        super().__init__(rounded.text, rounded.is_natural)
        self.dividend, self.divisor = dividend, divisor


Number: TypeAlias = Size | Real | float

LONGEST_TEXT = 900


def is_symbolic(number: Any) -> bool:
    return isinstance(number, Symbol | Real)


def real(number: Number) -> Any:
    if isinstance(number, Symbol):
        return Real(f"real({number.formula()})", number.least >= 0)
    return number if isinstance(number, Real) else float(number)


def joined(pattern: str, a: Number, b: Number) -> Real:
    both = real(a), real(b)
    if len(text := pattern.format(*both)) > LONGEST_TEXT:
        raise OverflowError("the formula of a size is too long")
    return Real(text, all(one.is_natural if isinstance(one, Real) else one >= 0 for one in both))


def single(number: Number) -> Any:
    """Rounds the number to f32."""
    x = real(number)
    return Real(f"f32({x})", x.is_natural) if isinstance(x, Real) else float(np.float32(x))


def greater(a: Number, b: Number) -> Real:
    return joined("max({},{})", a, b)


def floor(number: Number) -> Size:
    if isinstance(number, Ratio):
        return floor_quotient(number.dividend, number.divisor)
    if isinstance(number, Real):
        return between(atom(f"floor({number})"), 0 if number.is_natural else -HUGE, HUGE)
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
