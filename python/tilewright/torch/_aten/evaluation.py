"""What each line of a network file means, in PyTorch. This runs a network without generating its kernels."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tilewright.torch._aten import layers, sequential, sizes
from tilewright.torch._aten.values import (
    INTEGER_TYPES,
    NARROW_TYPES,
    Constant,
    Ends,
    Finding,
    Graph,
    Mapped,
    Operation,
    Value,
    with_sizes,
)

NAMESAKES = (
    "neg abs floor ceil round trunc sqrt reciprocal exp log sin cos tan asin acos atan atan2 sinh cosh tanh "
    "asinh acosh atanh erf sigmoid relu add sub mul div"
)
STEPS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in f"{NAMESAKES} pow clamp eq lt le gt ge".split()},
    **{name: getattr(torch, f"logical_{name}") for name in ("not", "and", "or", "xor")},
    **{name: getattr(functional, name) for name in ("silu", "hardswish", "softplus", "mish")},
    "min": torch.minimum,
    "max": torch.maximum,
    # In f32, PyTorch's vector code gives NaN where the quotient overflows.
    "fmod": lambda x, y: x.double().fmod(y.double()),
    "mod": lambda x, y: x.double().remainder(y.double()),
    "is_nan": torch.isnan,
    "is_inf": torch.isinf,
    "gelu": lambda x: x * torch.special.ndtr(x),
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "leaky_relu": lambda x, slope: torch.where(x < 0, x * slope, x),
    "elu": lambda x, alpha: torch.where(x < 0, x.expm1() * alpha, x),
    "hardsigmoid": lambda x, slope, offset: (x * slope + offset).clamp(0, 1),
    "where": lambda condition, a, b: torch.where(condition != 0, a, b),
}
SAME_ON_INTEGERS = "neg abs relu add sub mul pow min max clamp where eq lt le gt ge"
INTEGER_STEPS: dict[str, Callable[..., Tensor]] = {
    **{name: STEPS[name] for name in SAME_ON_INTEGERS.split()},
    **{f"bit_{name}": getattr(torch, f"bitwise_{name}") for name in ("and", "or", "xor")},
    "sign": torch.sign,
    "div": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
    "fmod": torch.fmod,
    "mod": torch.remainder,
}


def cast(x: Tensor, dtype: Any) -> Tensor:
    if not x.is_floating_point() or dtype.is_floating_point or dtype == torch.bool:
        return x.to(dtype)
    ends = torch.iinfo(dtype)
    whole = x.double().nan_to_num(0)
    return whole.to(dtype).masked_fill(whole >= ends.max, ends.max).masked_fill(whole <= ends.min, ends.min)


def reduce(x: Tensor, kind: str, axes: Sequence[int]) -> Tensor:
    x = x.double() if x.is_floating_point() else x
    if kind in ("max", "min") and x.numel() == 0 and x.is_floating_point():
        return x.sum(axes, keepdim=True) + (-math.inf if kind == "max" else math.inf)
    if kind in ("argmax", "argmin"):
        return getattr(x, kind)(axes[0], keepdim=True)
    if kind == "product":
        for axis in axes:
            x = x.prod(axis, keepdim=True)
        return x
    if kind in ("l1", "l2"):
        return torch.linalg.vector_norm(x, int(kind[1]), axes, keepdim=True)
    method = {"max": "amax", "min": "amin", "log_sum_exp": "logsumexp"}.get(kind, kind)
    return getattr(x, method)(axes, keepdim=True)


def layer_norm(x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    return rms_norm(x - reduce(x, "mean", axes), axes, epsilon)


def rms_norm(x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    return x * (reduce(x.double().square(), "mean", axes) + epsilon).rsqrt()


def pad(x: Tensor, padding: Sequence[Ends], mode: str = "constant", value: float = 0) -> Tensor:
    if mode == "constant":
        return functional.pad(x, [size for ends in reversed(padding) for size in ends], value=value)
    for axis, ends in enumerate(padding):
        positions = torch.arange(x.shape[axis], dtype=torch.float64)[None]
        x = x.index_select(axis, functional.pad(positions, ends, mode)[0].long()) if any(ends) else x
    return x


def windowed(name: str) -> Callable[..., Tensor]:
    """PyTorch's own functions pad both ends alike, so a convolution that does not is padded first."""

    def run(x: Tensor, *others: Tensor, padding: Sequence[Ends], kernel: Any = None, **keys: Any) -> Tensor:
        if any(begin != end for begin, end in padding):
            x, padding = pad(x, padding), [Ends(0, 0)] * len(padding)
        function = getattr(functional, f"{name}{len(padding)}d")
        if name == "avg_pool" and len(padding) == 3:
            # Alone among the pools, this one takes no input that is smaller than its window.
            return pooled_in_turn(x, kernel, padding, **keys)
        return function(x, *(others or [kernel]), padding=[ends.begin for ends in padding], **keys)

    return run


def pooled_in_turn(x: Tensor, kernel: Any, padding: Sequence[Ends], stride: Any, **keys: Any) -> Tensor:
    for axis, (taps, step, ends) in enumerate(zip(kernel, stride, padding, strict=True), 2):
        rows = x.movedim(axis, -1)
        pooled = functional.avg_pool1d(rows.flatten(0, -2), taps, step, ends.begin, **keys)
        x = pooled.unflatten(0, rows.shape[:-1]).movedim(-1, axis)
    return x


def coordinates(entry: Mapped) -> Tensor:
    extent, scale, second, third = entry.parts[:4]
    i = torch.arange(extent)
    if not isinstance(third, str):
        return (scale * i.double() + second) / third
    ratio = torch.tensor(scale, dtype=torch.float32) / torch.tensor(second, dtype=torch.float32)
    start = 0 if third == "product" else 0.5
    return (i.float() + start) * ratio - (0.5 if third == "half_pixel_product" else 0)


def resize(x: Tensor, map: Sequence[Mapped]) -> Tensor:
    for axis, entry in enumerate(map):
        if entry.kind != "same":
            last = x.shape[axis] - 1
            at = coordinates(entry).clamp(0, last)
            near = x.index_select(axis, at.long())
            if entry.kind == "linear":
                share = at.frac().float().reshape(-1, *[1] * (x.dim() - 1 - axis))
                near = near * (1 - share) + x.index_select(axis, (at.long() + 1).clamp(max=last)) * share
            x = near
    return x


def attention(query: Tensor, key: Tensor, value: Tensor, *bias: Tensor, causal: bool, **keys: Any) -> Tensor:
    """Of the op's steps and rules for rows, it knows only those that PyTorch's own has."""

    def repeated(x: Tensor) -> Tensor:
        for axis, extent in enumerate(query.shape[:-2]):
            x = x.repeat_interleave(extent // x.shape[axis], axis)
        return x.float()

    scores = query.float() * keys.get("scale", query.shape[-1] ** -0.5) @ repeated(key).mT + sum(bias)
    if causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -torch.inf)
    return scores.softmax(-1).masked_fill(scores.amax(-1, keepdim=True) == -torch.inf, 0) @ repeated(value)


LINES: dict[str, Callable[..., Tensor]] = {
    **{name: windowed(name) for name in ("conv", "conv_transpose", "max_pool", "avg_pool")},
    **{function.__name__: function for function in (cast, reduce, layer_norm, rms_norm, pad, resize)},
    **sequential.LINES,
    **layers.LINES,
    "attention": attention,
    "linear": functional.linear,
    "matmul": torch.matmul,
    "reshape": lambda x, shape: x.reshape(shape),
    "expand": lambda x, shape: x.expand(shape),
    "transpose": lambda x, order: x.permute(order),
    "slice": lambda x, axis, start, count, step: x.index_select(axis, start + step * torch.arange(count)),
    "gather": lambda x, indices, axis: x.index_select(axis, indices),
    "concat": lambda *parts, axis: torch.cat(parts, axis),
    "softmax": lambda x, axes: x.softmax(*axes),
    "log_softmax": lambda x, axes: x.log_softmax(*axes),
    "group_norm": lambda x, groups, epsilon: layer_norm(x.reshape(len(x), groups, -1), [2], epsilon).reshape(
        x.shape
    ),
}


def computed(op: str, arguments: Sequence[Tensor], keys: dict[str, Any], dtype: Any) -> Tensor:
    types = {one.dtype for one in arguments[op == "where" :]}
    if op in INTEGER_STEPS and len(types) == 1 and types <= set(INTEGER_TYPES):
        return INTEGER_STEPS[op](*arguments)
    if op in STEPS:
        return cast(STEPS[op](*(one.float() for one in arguments)), dtype)
    return LINES[op](*arguments, **keys).to(dtype)


def widened(dtype: Any) -> Any:
    return torch.float32 if dtype in NARROW_TYPES else dtype


def evaluate(graph: Graph, inputs: Sequence[Tensor], seed: int = 0) -> list[Tensor]:
    """With f32 in the place of narrower types. Raises a ValueError for sizes that it does not serve."""
    pairs = zip(graph.inputs, inputs, strict=True)
    known = {size: held for value, one in pairs for size, held in zip(value.shape, one.shape, strict=True)}
    known = {size: known[size] for size in graph.typical}
    margins = unsettled(graph.margins, known)

    tensors: dict[Value, Any] = dict(zip(graph.inputs, inputs, strict=True))
    values = graph.values()
    readers = Counter[Value](one for value in values for one in value.arguments)
    readers.update(graph.outputs)

    def taken(value: Value) -> Any:
        readers[value] -= 1
        held = value.tensor if isinstance(value, Constant) else tensors[value]
        if readers[value] == 0:
            tensors.pop(value, None)
        return held.to(widened(held.dtype)) if isinstance(held, Tensor) else held

    for value in values:
        if not isinstance(value, Operation):
            continue
        arguments, keys = list(map(taken, value.arguments)), with_sizes(value.keys, known)
        if isinstance(value, Finding):
            known[value.size] = count = int(arguments[0])
            margins = unsettled([*margins, count + 1], known)
        elif value.op == "seed":
            tensors[value] = torch.tensor([seed])
        elif value.op in sequential.PAIRS:
            tensors[value] = sequential.PAIRS[value.op](*arguments, **keys)
        elif value.op == "result":
            tensors[value] = arguments[0][keys["index"]]
        else:
            if "dtype" in keys:
                keys["dtype"] = widened(value.dtype)
            tensors[value] = computed(value.op, arguments, keys, widened(value.dtype))
    return list(map(taken, graph.outputs))


def unsettled(margins: Sequence[sizes.Size], known: dict[sizes.Size, int]) -> list[sizes.Size]:
    """The margins that wait for a size to be found. Raises a ValueError if another is not positive."""
    margins = [sizes.at(margin, known) for margin in margins]
    if any(not sizes.is_open(margin) and margin < 1 for margin in margins):
        raise ValueError("the graph does not serve these sizes")
    return list(filter(sizes.is_open, margins))
