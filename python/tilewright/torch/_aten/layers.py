"""What the lines that recur and interpolate mean, in PyTorch. `evaluation` has the others."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def next_state(op: str, steps: str, x: Tensor, recalled: Tensor, state: list[Tensor]) -> list[Tensor]:
    if op == "rnn":
        return [getattr(torch, steps)(x + recalled)]
    if op == "gru":
        reset, update, _ = (x + recalled).sigmoid().chunk(3, 1)
        fresh = (x.chunk(3, 1)[2] + reset * recalled.chunk(3, 1)[2]).tanh()
        return [(1 - update) * fresh + update * state[0]]
    admit, keep, fresh, show = (x + recalled).chunk(4, 1)
    cell = keep.sigmoid() * state[1] + admit.sigmoid() * fresh.tanh()
    return [show.sigmoid() * cell.tanh(), cell]


def recur(
    op: str, x: Tensor, weight: Tensor, bias: Tensor, initial: Tensor, direction: str, steps: str = "tanh"
) -> Tensor:
    (batch, length, _), (directions, _, units) = x.shape, weight.shape
    result = x.new_empty(batch, length, initial.shape[1] // directions // units, directions, units)
    for way, gates in enumerate(x.chunk(directions, 2)):
        state = list(initial.unflatten(1, (-1, directions, units))[:, :, way].unbind(1))
        for time in range(length)[:: -1 if way else 1]:
            state = next_state(
                op, steps, gates[:, time], functional.linear(state[0], weight[way], bias[way]), state
            )
            result[:, time, :, way] = torch.stack(state, 1)
    return result.flatten(2)


def grid_sample(
    x: Tensor, grid: Tensor, size: Any, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    """PyTorch's kernels disagree on coordinates that are NaN or very far, so they are given none."""
    extents = torch.tensor(x.shape[:1:-1])
    farthest = 1.5 * 2**30 if padding_mode == "reflection" else math.inf
    is_lost = ~(((grid + 1) * ((extents - int(align_corners)) / 2)).abs() <= farthest)
    near = (grid if padding_mode == "reflection" else grid.clamp(-9, 9)).masked_fill(is_lost, 0)
    name = mode if mode == "nearest" else f"bi{mode}"
    return functional.grid_sample(x, near, name, padding_mode, align_corners).masked_fill(
        is_lost.any(-1)[:, None], math.nan
    )


def resample(
    x: Tensor,
    axis: int,
    rule: str,
    extent: int,
    scale: int,
    divisor: int,
    filter: str,
    antialias: bool,
    exclude_outside: bool,
    coefficient: float = 0,
) -> Tensor:
    spacing = torch.tensor(scale, dtype=torch.float32) / torch.tensor(divisor, dtype=torch.float32)
    half = 0 if rule == "product" else 0.5
    centres = ((torch.arange(extent).float() + half) * spacing - half).double()[:, None]
    width = max(float(spacing), 1) if antialias else 1
    reach = width * (2 if filter == "cubic" else 1)
    indices = (centres - reach).floor() + 1 + torch.arange(math.ceil(2 * reach))
    inside = indices.clamp(0, x.shape[axis] - 1)
    d = (indices - centres).abs() / width
    cubic = torch.where(
        d < 1, (1 - d) * (1 + d - (coefficient + 2) * d * d), coefficient * (d - 1) * (d - 2) ** 2
    )
    counts = (indices - centres <= reach) & ((inside == indices) | (not exclude_outside))
    weights = (cubic if filter == "cubic" else 1 - d) * counts
    taps = x.movedim(axis, -1)[..., inside.long()].masked_fill(~counts, 0)
    return (taps * (weights / weights.sum(1, keepdim=True)).float()).sum(-1).movedim(-1, axis)


LINES: dict[str, Callable[..., Tensor]] = {
    **{op: functools.partial(recur, op) for op in ("rnn", "gru", "lstm")},
    "grid_sample": grid_sample,
    "resample": resample,
}
