"""Losses, which a model may return beside its prediction, or use as a score."""

from tilewright.torch._aten.build import reduce, step
from tilewright.torch._aten.elementwise import formula, log1p
from tilewright.torch._aten.values import Value

NONE, MEAN = 0, 1  # PyTorch's numbers for a loss's reduction. The third is the sum.
LEAST_LOGARITHM = -100


def reduced(losses: Value, reduction: int, weight: Value | None = None) -> Value:
    losses = losses if weight is None else step("mul", losses, weight)
    if reduction == NONE:
        return losses
    return reduce(losses, "mean" if reduction == MEAN else "sum", range(losses.rank))


@formula("mse_loss")
def squared_error(a: Value, b: Value, reduction: int) -> Value:
    gap = step("sub", a, b)
    return reduced(step("mul", gap, gap), reduction)


@formula("smooth_l1_loss")
def smooth_l1(a: Value, b: Value, reduction: int, beta: float) -> Value:
    gap = step("abs", step("sub", a, b))
    near = step("div", step("mul", step("mul", gap, 0.5), gap), beta)
    return reduced(step("where", step("lt", gap, beta), near, step("sub", gap, beta / 2)), reduction)


@formula("huber_loss")
def huber(a: Value, b: Value, reduction: int, delta: float) -> Value:
    gap = step("abs", step("sub", a, b))
    near, far = step("mul", step("mul", gap, 0.5), gap), step("mul", step("sub", gap, delta / 2), delta)
    return reduced(step("where", step("lt", gap, delta), near, far), reduction)


@formula("soft_margin_loss")
def soft_margin(x: Value, target: Value, reduction: int) -> Value:
    """PyTorch's is not a softplus, and overflows."""
    return reduced(log1p(step("exp", step("neg", step("mul", x, target)))), reduction)


@formula("binary_cross_entropy")
def binary_cross_entropy(x: Value, target: Value, weight: Value | None, reduction: int) -> Value:
    no, yes = (step("max", one, LEAST_LOGARITHM) for one in (log1p(step("neg", x)), step("log", x)))
    losses = step("sub", step("mul", step("sub", target, 1), no), step("mul", target, yes))
    return reduced(losses, reduction, weight)


@formula("binary_cross_entropy_with_logits")
def of_logits(x: Value, target: Value, weight: Value | None, positive: Value | None, reduction: int) -> Value:
    surprise = step("softplus", step("neg", x))
    if positive is not None:
        surprise = step("mul", surprise, step("add", step("mul", step("sub", positive, 1), target), 1))
    return reduced(step("add", step("mul", step("sub", 1, target), x), surprise), reduction, weight)
