"""Runs a model beside its network, to find what a trace cannot show."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from tilewright._core import Refusal
from tilewright.torch._flat import Flat
from tilewright.torch._runner import Runner

# A network that is farther from its model than this share of an output's norm computes something else.
F32_SHARE = 1e-2
NARROW_SHARE = 0.5
# An output whose elements are smaller than this may be no more than the rounding errors of a cancellation.
LEAST_SIZE = 1e-3
# The share by which PyTorch may differ from itself on another batch, in f32.
SAME_SHARE = 1e-4
# Every shorter batch is tried, which takes time as the square of the batch.
MOST_FILLED_BATCH = 64


def varied(example: Sequence[Tensor]) -> list[Tensor]:
    """An example may be all zeros, which would hide most faults.

    Signs are kept, for roots and logarithms. Samples differ in scale, so that their statistics do too.
    """
    generator = torch.Generator().manual_seed(0)

    def vary(tensor: Tensor) -> Tensor:
        noise = torch.rand(tensor.shape, generator=generator, device="cpu").to(tensor.dtype)
        result = torch.where(tensor != 0, tensor * (1 - noise / 2), noise)
        if result.dim() > 0:
            result[1:] /= 2
        return result

    return [vary(tensor) if tensor.is_floating_point() else tensor for tensor in example]


def distance(ours: Tensor, theirs: Tensor, least_size: float) -> float:
    """As a share of the norm; or for what is not floating, of the elements."""
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return math.inf
    if not theirs.is_floating_point():
        return float((ours != theirs).double().mean())
    if (theirs.isfinite() & ~ours.isfinite()).any():
        return math.inf
    ours, theirs = (tensor.double().nan_to_num(0, 0, 0) for tensor in (ours, theirs))
    return float((ours - theirs).norm()) / max(float(theirs.norm()), least_size * theirs.numel() ** 0.5)


def farthest(ours: Sequence[Tensor], theirs: Sequence[Tensor], least_size: float = 1e-30) -> float:
    if len(ours) != len(theirs):
        return math.inf
    return max(distance(mine, other, least_size) for mine, other in zip(ours, theirs, strict=True))


def part_of(tensors: Sequence[Tensor], batched: Sequence[int], rows: slice) -> list[Tensor]:
    return [tensor[rows] if index in batched else tensor for index, tensor in enumerate(tensors)]


def outputs_if_taken(function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """There are none if the function fails on these inputs, whose shapes are of our making."""
    try:
        return function(*inputs)
    except Exception:
        return ()


def require_same(flat: Flat, runner: Runner, inputs: Sequence[Tensor], share: float) -> Sequence[Tensor]:
    """Gives the model's outputs. It is called twice, since state that it keeps shows only the second time."""
    ours = runner.run(*inputs)
    for cause in ("do what PyTorch's exporter cannot see", "keep state between calls"):
        theirs = flat(*inputs)
        if (found := farthest(ours, theirs, LEAST_SIZE)) > share:
            how = (
                f"is off by {found:.2g} of its norm"
                if found < math.inf
                else "has another shape or type, or NaNs of its own"
            )
            raise Refusal(f"cannot freeze {flat.describe('')}: an output {how}; the model may {cause}")
    for name, before, after in zip(runner.shapes.names, inputs, flat.findings.inputs_afterwards, strict=True):
        if farthest([after], [before]) > 0:
            warnings.warn(
                f"tilewright: the model writes to {name}, and the frozen one will not", stacklevel=4
            )
    return theirs


def keeps_samples_apart(
    flat: Flat, inputs: Sequence[Tensor], outputs: Sequence[Tensor], batched: Sequence[int]
) -> bool:
    """Whether a batch of each shorter length gets what its samples got in the whole one."""
    batch = len(inputs[batched[0]])
    if not 1 < batch <= MOST_FILLED_BATCH or any(output.shape[:1] != (batch,) for output in outputs):
        return False
    roundings = [4 * torch.finfo(output.dtype).eps for output in outputs if output.is_floating_point()]
    return all(
        farthest(outputs_if_taken(flat, part_of(inputs, batched, rows)), [one[rows] for one in outputs])
        <= max([SAME_SHARE, *roundings])
        for cut in range(1, batch // 2 + 1)
        for rows in (slice(cut), slice(cut, None))
    )


def tried(flat: Flat, runner: Runner, example: Sequence[Tensor], is_narrow: bool) -> Runner:
    """Refuses a network that is not its model. The runner that it gives takes the short batches that work."""
    shapes, batched, share = runner.shapes, runner.shapes.batched, NARROW_SHARE if is_narrow else F32_SHARE
    inputs = varied(example)
    outputs = require_same(flat, runner, inputs, share)
    if batched and all(0 in shapes.open_axes[index] for index in batched):
        trusting = Runner(runner.source, replace(shapes, takes_one_sample=True), runner.network)
        one = part_of(inputs, batched, slice(1))
        ours, theirs = outputs_if_taken(trusting.run, one), outputs_if_taken(flat, one)
        return trusting if ours and farthest(ours, theirs, LEAST_SIZE) <= share else runner
    if batched and keeps_samples_apart(flat, inputs, outputs, batched):
        return Runner(runner.source, replace(shapes, fills_batch=True), runner.network)
    return runner
