"""What the lines that index, select and count mean, in PyTorch. `evaluation` has the others."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

REDUCTIONS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}


def lines_and_places(x: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The tensor with its indexed axes as one, and each element's index along that."""
    outer, *extents, inner = x.shape
    places = torch.zeros((), dtype=torch.int64)
    for extent, index in zip(extents, indices.unbind(3), strict=True):
        if ((index < -extent) | (index >= extent)).any():
            raise ValueError("an index lies outside its axis")
        places = places * extent + torch.where(index < 0, index + extent, index)
    return x.reshape(outer, math.prod(extents), inner), places.long().expand(outer, indices.shape[1], inner)


def take(x: Tensor, indices: Tensor) -> Tensor:
    lines, places = lines_and_places(x, indices)
    return lines.gather(1, places)


def put(x: Tensor, indices: Tensor, updates: Tensor, combine: str) -> Tensor:
    lines, places = lines_and_places(x, indices)
    if combine == "replace":
        return lines.scatter(1, places, updates).reshape(x.shape)
    return lines.scatter_reduce(1, places, updates, REDUCTIONS[combine]).reshape(x.shape)


def series(numbers: Tensor, count: int, first: int) -> Tensor:
    start, stride = numbers.double() if numbers.is_floating_point() else numbers
    return start + (first + torch.arange(count, dtype=start.dtype)) * stride


def split_mix(seed: int, count: int, first: int = 0) -> np.ndarray:
    """As `tw_split_mix` in runtime/sequential.h."""
    bits = seed % 2**64 + np.arange(first + 1, first + count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
    return bits ^ bits >> 31


def random(seed: Tensor, count: int, stream: int) -> Tensor:
    own = int(split_mix(int(seed), 1, stream)[0])
    return torch.from_numpy((split_mix(own, count) >> 40).astype(np.float32)) * 2.0**-24


def top_k(x: Tensor, k: int, largest: bool) -> list[Tensor]:
    return [one.narrow(1, 0, k) for one in x.sort(dim=1, descending=largest, stable=True)]


def with_room(rows: Tensor, room: int) -> list[Tensor]:
    return [torch.cat([rows, rows.new_zeros(room - len(rows), rows.shape[1])]), torch.tensor([len(rows)])]


def suppress(
    boxes: Tensor, order: Tensor, _: Tensor, threshold: Tensor, classes: int, most: int
) -> list[Tensor]:
    """For one image and one class, of which every box is a candidate and may be kept."""
    low, high, waiting, kept = boxes[0, :, :2], boxes[0, :, 2:], order[0, 0], []
    areas = (high - low).prod(1)
    while len(waiting) > 0:
        box, waiting = waiting[0], waiting[1:]
        kept.append([0, 0, int(box)])
        shared = (high[waiting].minimum(high[box]) - low[waiting].maximum(low[box])).clamp(min=0).prod(1)
        waiting = waiting[~(shared / (areas[box] + areas[waiting] - shared) > threshold)]
    return with_room(torch.tensor(kept, dtype=torch.int64).reshape(-1, 3), most)


LINES: dict[str, Callable[..., Tensor]] = {
    "take": take,
    "put": put,
    "range": series,
    "cumsum": lambda x: x.cumsum(1),
    "random": random,
}
# Each of these has two results.
PAIRS: dict[str, Callable[..., list[Tensor]]] = {
    "top_k": top_k,
    "nonzero": lambda x: with_room(x.nonzero(), x.numel()),
    "suppress": suppress,
}
