"""Quotients that are rounded, remainders, and shifts."""

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import Operand, checked, step
from tilewright.torch._aten.elementwise import promoted, wide
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Value


def divisor_of(given: Operand, dtype: torch.dtype) -> Value:
    """PyTorch raises an error for an integer divisor of 0, where a kernel gives 0."""
    divisor = promoted(given, dtype)
    is_an_extent = dtype == torch.int64 and sizes.is_open(given) and sizes.is_never_negative(given - 1)
    if divisor.is_float or is_an_extent:
        return divisor
    return checked(divisor, step("eq", divisor, 0), "an integer is divided by zero")


def as_remainder(names: str, function: str) -> None:
    translates(names)(
        lambda result, a, b: step(function, promoted(a, result.dtype), divisor_of(b, result.dtype))
    )


as_remainder("fmod.Tensor fmod.Scalar", "fmod")
as_remainder("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", "mod")


def floor_of_reals(a: Value, b: Value) -> Value:
    """Python's `//` is not the floor of the rounded quotient: 1 // 0.1 is 9."""
    rest = step("fmod", a, b)
    whole = step("div", step("sub", a, rest), b)
    is_above = step("and", rest, step("xor", step("lt", b, 0), step("lt", rest, 0)))
    whole = step("sub", whole, wide(is_above))
    below = step("floor", whole)
    nearest = step("add", below, wide(step("gt", step("sub", whole, below), 0.5)))
    return step("where", b, nearest, step("div", a, b))


def floor_of_integers(a: Value, b: Value) -> Value:
    """A kernel's quotient is truncated, which rounds it up just where the two remainders differ."""
    whole = step("div", a, b)
    return step("where", step("eq", step("mod", a, b), step("fmod", a, b)), whole, step("sub", whole, 1))


@translates("div.Tensor_mode div.Scalar_mode floor_divide")
def divide(result: Result, a: Operand, b: Operand, rounding: str | None = "floor") -> Value:
    if not result.dtype.is_floating_point:
        a, b = promoted(a, result.dtype), divisor_of(b, result.dtype)
        return floor_of_integers(a, b) if rounding == "floor" else step("div", a, b)
    a, b = wide(a), wide(b)
    if rounding == "floor":
        return floor_of_reals(a, b)
    return step("trunc", step("div", a, b)) if rounding else step("div", a, b)


def names_of_shift(side: str) -> str:
    kinds = ("Tensor", "Tensor_Scalar", "Scalar_Tensor")
    names = [f"bitwise_{side}_shift.{kind}" for kind in kinds]
    return " ".join([*names, f"__{side[0]}shift__.Tensor", f"__{side[0]}shift__.Scalar"])


@translates(names_of_shift("left"))
def shifted_left(result: Result, x: Operand, places: Operand) -> Value:
    """For a count that is negative or past the last bit, the power is 0, as PyTorch's result is."""
    return step("mul", promoted(x, result.dtype), step("pow", 2, promoted(places, result.dtype)))


@translates(names_of_shift("right"))
def shifted_right(result: Result, x: Operand, places: Operand) -> Value:
    """For a count that is negative or past the last bit, PyTorch leaves only the sign."""
    x, places = promoted(x, result.dtype), promoted(places, result.dtype)
    within = step("clamp", places, 0, torch.iinfo(x.dtype).max.bit_length() - 1)
    shifted = floor_of_integers(x, step("pow", 2, within))
    return step("where", step("eq", within, places), shifted, step("sign", step("min", x, 0)))
