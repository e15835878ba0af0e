"""Arithmetic and activations."""

import math
from collections.abc import Callable
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import Operand, cast, integer, number, reshape, step
from tilewright.torch._aten.sizes import Unsupported
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Constant, Value

# Past this, softplus(x) is x in f32.
LINEAR_SOFTPLUS = 17
# Each of these is the step of the same name.
NAMESAKES = (
    "neg abs sqrt reciprocal exp log sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf "
    "sigmoid relu silu hardswish mish leaky_relu"
)


def promoted(given: Operand, dtype: Any) -> Value:
    """As in PyTorch's kernels, a lone number is not rounded to a narrow type."""
    if not isinstance(given, Value) or (isinstance(given, Constant) and given.rank == 0):
        return wide(given) if dtype.is_floating_point else rounded(given, dtype)
    return cast(given, dtype)


def rounded(given: Operand, dtype: Any) -> Value:
    if sizes.is_open(given):
        return integer(given, dtype)
    if isinstance(given, Value) or dtype == torch.float32:
        return cast(number(given), dtype)
    return Constant(torch.tensor(given, dtype=torch.float64 if isinstance(given, float) else None).to(dtype))


def wide(given: Operand) -> Value:
    """A formula of several steps is worked out in f32, as PyTorch does inside one kernel."""
    return cast(number(given), torch.float32)


def as_step(names: str, function: str, *fixed: float) -> None:
    @translates(names)
    def translation(result: Result, *given: Operand) -> Value:
        return step(function, *(promoted(one, result.dtype) for one in given), *fixed)


def formula(names: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Adds a function of floating tensors, which are widened first, and of the operator's other arguments."""

    def add(function: Callable[..., Value]) -> Callable[..., Value]:
        @translates(names)
        def translation(result: Result, *given: Any) -> Value:
            if not result.dtype.is_floating_point:
                raise Unsupported(f"kernels do no arithmetic on {result.dtype}")
            return function(*(wide(one) if isinstance(one, Value) else one for one in given))

        return function

    return add


def as_rounding(name: str) -> None:
    translates(name)(lambda _, x: step(name, x) if x.is_float else x)


for name in NAMESAKES.split():
    as_step(name, name)
for name in ("floor", "ceil", "round", "trunc"):
    as_rounding(name)
as_step("hardsigmoid", "hardsigmoid", 1 / 6, 0.5)
as_step("pow.Tensor_Tensor pow.Scalar", "pow")
as_step("minimum clamp_max clamp_max.Tensor", "min")
as_step("maximum clamp_min clamp_min.Tensor", "max")


def scaled(x: Value, factor: Operand) -> Value:
    return x if factor == 1 else step("mul", x, factor)


@translates("add.Tensor add.Scalar")
def add(result: Result, a: Operand, b: Operand, alpha: Operand) -> Value:
    a, b = promoted(a, result.dtype), promoted(b, result.dtype)
    if result.dtype == torch.bool:
        return step("or", a, b if alpha else 0)
    return step("add", a, scaled(b, alpha))


@translates("sub.Tensor sub.Scalar")
def subtract(result: Result, a: Operand, b: Operand, alpha: Operand) -> Value:
    return step("sub", promoted(a, result.dtype), scaled(promoted(b, result.dtype), alpha))


@translates("rsub.Tensor rsub.Scalar")
def subtract_from(result: Result, a: Operand, b: Operand, alpha: Operand) -> Value:
    return subtract(result, b, a, alpha)


def factor_of(given: Operand, dtype: Any) -> Value:
    """PyTorch takes a lone factor or divisor in f32. It is often a sum, which f16 could not hold."""
    is_lone = isinstance(given, Value) and given.dtype != dtype and all(size == 1 for size in given.shape)
    return wide(given) if is_lone and dtype.is_floating_point else promoted(given, dtype)


@translates("div.Tensor div.Scalar")
def true_divide(result: Result, a: Operand, b: Operand) -> Value:
    return step("div", promoted(a, result.dtype), factor_of(b, result.dtype))


@translates("mul.Tensor mul.Scalar")
def multiply(result: Result, a: Operand, b: Operand) -> Value:
    a, b = promoted(a, result.dtype), factor_of(b, result.dtype)
    return step("and" if result.dtype == torch.bool else "mul", a, b)


@translates("rsqrt")
def inverse_root(result: Result, x: Value) -> Value:
    """The passes look for this spelling in an RMS norm."""
    return step("reciprocal", step("sqrt", cast(x, result.dtype)))


@translates("pow.Tensor_Scalar")
def power(result: Result, x: Value, exponent: Operand) -> Value:
    """PyTorch takes a half for a root, which differs from the power at minus infinity."""
    x = cast(x, result.dtype)
    if exponent in (0.5, -0.5):
        return step("sqrt", x) if exponent > 0 else inverse_root(result, x)
    if exponent in (2, 3):
        return step("mul", x, x) if exponent == 2 else step("mul", step("mul", x, x), x)
    return step("pow", x, exponent)


@translates("sign sgn")
def sign(result: Result, x: Value) -> Value:
    """PyTorch gives 0 for NaN."""
    if not x.is_float:
        return x if x.dtype == torch.bool else step("sign", x)
    return step("where", step("lt", x, 0), -1, wide(step("gt", x, 0)))


@formula("log1p")
def log1p(x: Value) -> Value:
    """The quotient makes up for what the addition rounds away."""
    total = step("add", x, 1)
    kept = step("sub", total, 1)
    share = step("where", step("eq", kept, x), 1, step("div", x, kept))
    return step("where", kept, step("mul", step("log", total), share), x)


@formula("expm1")
def expm1(x: Value) -> Value:
    """An ELU is this function for negative x, and exp(x) - 1 is -exp(x) (exp(-x) - 1)."""
    of_negative = step("elu", step("neg", step("abs", x)), 1)
    return step("mul", of_negative, step("where", step("gt", x, 0), step("neg", step("exp", x)), 1))


formula("exp2")(lambda x: step("pow", 2, x))
formula("log2")(lambda x: step("div", step("log", x), math.log(2)))
formula("log10")(lambda x: step("div", step("log", x), math.log(10)))
formula("frac")(lambda x: step("sub", x, step("trunc", x)))
formula("deg2rad")(lambda x: step("mul", x, math.pi / 180))
formula("rad2deg")(lambda x: step("mul", x, 180 / math.pi))
formula("addcmul")(lambda x, a, b, factor: step("add", x, step("mul", scaled(a, factor), b)))
formula("addcdiv")(lambda x, a, b, factor: step("add", x, step("div", scaled(a, factor), b)))
formula("log_sigmoid")(lambda x: step("neg", step("softplus", step("neg", x))))


def unless_nan(function: str, a: Value, b: Value) -> Value:
    return step("where", step("is_nan", a), b, step("where", step("is_nan", b), a, step(function, a, b)))


formula("fmin")(lambda a, b: unless_nan("min", a, b))
formula("fmax")(lambda a, b: unless_nan("max", a, b))


@formula("xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other")
def times_logarithm(x: Operand, y: Operand) -> Value:
    return step("where", step("or", x, step("is_nan", y)), step("mul", x, step("log", y)), 0)


@formula("round.decimals")
def round_to(x: Value, decimals: int) -> Value:
    there, back = ("mul", "div") if decimals >= 0 else ("div", "mul")
    return step(back, step("round", step(there, x, 10.0 ** abs(decimals))), 10.0 ** abs(decimals))


@formula("lerp.Scalar lerp.Tensor")
def lerp(start: Value, end: Value, weight: Operand) -> Value:
    """It starts from the nearer end, so that it gives each end exactly."""
    is_near = step("lt", step("abs", weight), 0.5)
    share = step("where", is_near, weight, step("sub", weight, 1))
    return step("add", step("where", is_near, start, end), step("mul", share, step("sub", end, start)))


@formula("logit")
def logit(x: Value, epsilon: float | None) -> Value:
    if epsilon is not None and epsilon >= 0:
        x = step("where", step("lt", x, epsilon), epsilon, step("min", x, step("sub", 1, epsilon)))
    return step("log", step("div", x, step("sub", 1, x)))


@formula("logaddexp")
def log_add_exp(a: Value, b: Value) -> Value:
    gap = step("where", step("eq", a, b), 0, step("abs", step("sub", a, b)))
    return step("add", step("max", a, b), step("softplus", step("neg", gap)))


@formula("logaddexp2")
def log2_add_exp2(a: Value, b: Value) -> Value:
    gap = step("where", step("eq", a, b), 0, step("abs", step("sub", a, b)))
    rest = step("softplus", step("mul", gap, -math.log(2)))
    return step("add", step("max", a, b), step("div", rest, math.log(2)))


@formula("sinc")
def sinc(x: Value) -> Value:
    angle = step("mul", x, math.pi)
    return step("where", x, step("div", step("sin", angle), angle), 1)


@formula("special_entr")
def entropy(x: Value) -> Value:
    return step("where", step("lt", x, 0), -math.inf, step("neg", times_logarithm(x, x)))


formula("heaviside")(lambda x, at_zero: step("where", x, wide(step("gt", x, 0)), at_zero))


@translates("nan_to_num")
def nan_to_num(result: Result, x: Value, nan: Any, positive: Any, negative: Any) -> Value:
    if not x.is_float:
        return x
    ends = torch.finfo(x.dtype)
    held = step("where", step("eq", x, math.inf), ends.max if positive is None else positive, x)
    held = step("where", step("eq", x, -math.inf), ends.min if negative is None else negative, held)
    return step("where", step("is_nan", x), nan or 0, held)


@translates("clamp clamp.Tensor hardtanh")
def clamp(result: Result, x: Value, low: Operand, high: Operand) -> Value:
    function = "min" if low is None else "max" if high is None else "clamp"
    return step(function, *(promoted(one, result.dtype) for one in (x, low, high) if one is not None))


@translates("gelu")
def gelu(result: Result, x: Value, approximate: str) -> Value:
    return step({"none": "gelu", "tanh": "gelu_tanh"}[approximate], x)


@translates("elu")
def elu(result: Result, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    if input_scale == 1:
        return scaled(step("elu", x, alpha), scale)
    below = step("mul", expm1(step("mul", wide(x), input_scale)), alpha * scale)
    return step("where", step("lt", x, 0), below, scaled(wide(x), scale))


@translates("celu")
def celu(result: Result, x: Value, alpha: float) -> Value:
    return elu(result, x, alpha, 1, 1 / alpha)


@translates("softplus")
def softplus(result: Result, x: Value, beta: float, threshold: float) -> Value:
    if beta == 1 and threshold >= LINEAR_SOFTPLUS:
        return step("softplus", x)
    steep = step("mul", wide(x), beta)
    return step("where", step("gt", steep, threshold), wide(x), step("div", step("softplus", steep), beta))


@translates("prelu")
def prelu(result: Result, x: Value, slopes: Value) -> Value:
    """Unlike a leaky ReLU, it multiplies a zero by its slope too."""
    count = sizes.plain(math.prod(slopes.shape))
    slopes = reshape(slopes, () if count == 1 else (count, *[1] * (x.rank - 2)))
    if isinstance(slopes, Constant) and slopes.tensor.isfinite().all():
        return step("leaky_relu", x, slopes)
    return step("where", step("gt", x, 0), x, step("mul", x, slopes))


@translates("rrelu_with_noise_functional")
def random_leaky_relu(
    result: Result, x: Value, _: Value, low: float, high: float, *others: Any
) -> list[Value]:
    if others[0]:
        raise Unsupported("it draws random numbers")
    return [step("leaky_relu", x, (low + high) / 2)]


@translates("threshold")
def threshold(result: Result, x: Value, limit: float, value: float) -> Value:
    return step("where", step("le", x, promoted(limit, x.dtype)), promoted(value, x.dtype), x)


@translates("hardshrink")
def hard_shrink(result: Result, x: Value, limit: float) -> Value:
    return step("where", step("le", step("abs", x), rounded(limit, x.dtype)), 0, x)


formula("softshrink")(
    lambda x, limit: step(
        "where", step("le", step("abs", x), limit), 0, step("sub", x, step("clamp", x, -limit, limit))
    )
)


@translates("where.self")
def where(result: Result, condition: Value, a: Operand, b: Operand) -> Value:
    return step("where", condition, rounded(a, result.dtype), rounded(b, result.dtype))


@translates("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(result: Result, x: Value, mask: Value, fill: Operand) -> Value:
    return where(result, mask, fill, x)
