"""Random numbers. They have PyTorch's distributions, but come from the network's own generator."""

import math
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import Operand, assuming, cast, checked, require_storable, reshape, step
from tilewright.torch._aten.elementwise import rounded, scaled, wide
from tilewright.torch._aten.sizes import Shape, Size, Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import NARROW_TYPES, Operation, Value

DIGITS = 24  # Each draw is a multiple of 2 to the minus this.
PART_DIGITS = 21  # Three such parts fill an i64 but for its sign.


def drawn(shape: Shape) -> Value:
    """Uniform in [0, 1), in f32. `walk` gives each line its stream."""
    seed, count = Operation("seed", [], (1,), torch.int64, {}), sizes.plain(math.prod(shape))
    numbers = Operation("random", [seed], (count,), torch.float32, {"count": count})
    numbers.is_arbitrary = True
    require_storable(numbers)
    return reshape(numbers, shape)


def exponential(shape: Shape) -> Value:
    """With a rate of 1. It is never 0 or infinite, since models take its logarithm."""
    return step("neg", step("log", step("max", drawn(shape), 2.0 ** -(DIGITS + 1))))


def whole_part(shape: Shape, digits: int) -> Value:
    return step("floor", step("mul", drawn(shape), 2.0**digits))


@translates("rand rand.generator rand_like rand_like.generator")
def below_one(result: Result, *_: Any) -> Value:
    """A narrow type gets only as many digits as it holds, or it would round some numbers up to 1."""
    if result.dtype not in NARROW_TYPES:
        return drawn(result.shape)
    spacing = torch.finfo(result.dtype).eps / 2
    return step("mul", whole_part(result.shape, -round(math.log2(spacing))), spacing)


@translates("uniform")
def uniform(result: Result, _: Value, low: float, high: float) -> Value:
    """As in PyTorch, a number that rounds up to the upper end becomes the lower one."""
    x = cast(step("add", scaled(below_one(result), high - low), low), result.dtype)
    return step("where", step("lt", x, rounded(high, result.dtype)), x, low)


@translates("randn randn.generator randn_like randn_like.generator")
def standard_normal(result: Result, *_: Any) -> Value:
    """This is the transform of Box and Muller."""
    radius = step("sqrt", step("mul", exponential(result.shape), 2))
    return step("mul", radius, step("cos", step("mul", drawn(result.shape), 2 * math.pi)))


@translates("normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor normal.float_float")
def normal(result: Result, mean: Operand, deviation: Operand, *_: Any) -> Value:
    spread = wide(deviation)
    spread = checked(spread, step("not", step("ge", spread, 0)), "a standard deviation is negative")
    return step("add", step("mul", standard_normal(result), spread), wide(mean))


translates("normal_functional")(lambda result, _, mean, deviation: normal(result, mean, deviation))
translates("exponential")(lambda result, _, rate: step("div", exponential(result.shape), rate))


@translates("bernoulli bernoulli.p bernoulli.Tensor")
def bernoulli(result: Result, x: Value, given: Operand = None) -> Value:
    chance = wide(x if given is None else given)
    is_wrong = step("not", step("eq", step("clamp", chance, 0, 1), chance))
    chance = checked(chance, is_wrong, "a probability is not between 0 and 1")
    return cast(step("lt", drawn(result.shape), chance), result.dtype)


@translates("native_dropout")
def dropout(result: Result, x: Value, share: float, trains: bool | None) -> list[Value]:
    """A model in evaluation mode only has it where its code insists on it."""
    share = 0 if trains is False else share
    kept = step("ge", drawn(x.shape), share)
    return [step("mul", x, step("where", kept, 1 / (1 - share) if share < 1 else 0, 0)), kept]


@translates("randint.low randint.low_generator")
def integers(result: Result, low: Size, high: Size, *_: Any) -> Value:
    """As PyTorch does, it takes the remainder of a far larger number."""
    if not sizes.is_open(high - low) and high - low >= 2**63:
        raise Unsupported("its range is too wide")
    bits, *others = (cast(whole_part(result.shape, PART_DIGITS), torch.int64) for _ in range(3))
    for part in others:
        bits = step("add", step("mul", bits, 2**PART_DIGITS), part)
    return cast(assuming(step("add", step("mod", bits, high - low), low), high - low), result.dtype)


translates("randint randint.generator")(lambda result, high, *_: integers(result, 0, high))
translates("randint_like")(lambda result, _, high, *__: integers(result, 0, high))
translates("randint_like.low_dtype")(lambda result, _, low, high, *__: integers(result, low, high))
