"""Comparisons, logic, and operators on bits."""

import math
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import Operand, cast, step
from tilewright.torch._aten.elementwise import rounded
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Value


def stand_in(given: Operand) -> Any:
    """Something that PyTorch promotes as it would the operand."""
    if isinstance(given, Value):
        return torch.empty([1] * given.rank, dtype=given.dtype)
    return 1 if sizes.is_open(given) else given


def compared(function: str, a: Operand, b: Operand) -> Value:
    dtype = torch.result_type(stand_in(a), stand_in(b))
    return step(function, rounded(a, dtype), rounded(b, dtype))


def as_comparison(function: str) -> None:
    translates(f"{function}.Tensor {function}.Scalar")(lambda _, a, b: compared(function, a, b))


def as_logic(function: str) -> None:
    translates(f"logical_{function}")(lambda _, *given: step(function, *(cast(x, torch.bool) for x in given)))


def as_bitwise(function: str) -> None:
    @translates(f"bitwise_{function}.Tensor bitwise_{function}.Scalar bitwise_{function}.Scalar_Tensor")
    def bitwise(result: Result, *given: Operand) -> Value:
        name = function if result.dtype == torch.bool else f"bit_{function}"
        return step(name, *(rounded(one, result.dtype) for one in given))


for name in ("eq", "lt", "le", "gt", "ge"):
    as_comparison(name)
for name in ("not", "and", "or", "xor"):
    as_logic(name)
for name in ("and", "or", "xor"):
    as_bitwise(name)
translates("bitwise_not")(lambda _, x: step("not", x) if x.dtype == torch.bool else step("bit_xor", x, -1))
translates("ne.Tensor ne.Scalar")(lambda _, a, b: step("not", compared("eq", a, b)))
translates("isnan")(lambda _, x: step("is_nan", x))
translates("isinf")(lambda _, x: step("is_inf", x))
translates("isposinf")(lambda _, x: step("eq", x, math.inf))
translates("isneginf")(lambda _, x: step("eq", x, -math.inf))
