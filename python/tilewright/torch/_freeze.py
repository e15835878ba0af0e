"""Turns a PyTorch model into one generated function."""

import importlib.util
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright._core import Problem, Refusal
from tilewright._loading import choice_flags
from tilewright._tool import Options
from tilewright.torch import _trials
from tilewright.torch._admission import as_plain
from tilewright.torch._flat import Flat, plain_inference
from tilewright.torch._frozen import Frozen
from tilewright.torch._runner import TYPES, Runner, Source, require_taken
from tilewright.torch._shapes import Dynamic, Shapes, batched_inputs, open_axes, require_open

NARROW_TYPES = (torch.float16, torch.bfloat16)


def freeze(
    model: Callable[..., Any],
    example: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: Dynamic = False,
    dtype: str | torch.dtype | None = None,
    math: str | None = None,
    schedule: str | None = None,
    tuning: str | os.PathLike[str] | None = None,
    target: str | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> Frozen:
    """A module that computes what a module, or one of its methods, does in evaluation mode.

    `example` is an argument, or a tuple of several. `dynamic` leaves axes to run time: True for the batch and
    the extents, or a list of axes, or such lists by the inputs' names. The other options are those of
    `tilewright.load`. Raises a Refusal that names the modules at fault. The model is left as it was.
    """
    if not all(map(importlib.util.find_spec, ("onnx", "onnxscript"))):
        raise ImportError("freeze needs ONNX and PyTorch's exporter for it; run pip install onnx onnxscript")
    from tilewright.torch import _export

    word = {value: word for word, value in TYPES.items()}.get(dtype, dtype)
    Problem(f"conv input=1x1x1 weight=1x1x1 dtype={word or 'f32'}")  # This refuses it before the long export.
    options = Options.of(schedule, tuning, target, cores)

    args, kwargs = example if isinstance(example, tuple) else (example,), kwargs or {}
    flat = Flat(model, args, kwargs)
    names = flat.arguments.names
    with plain_inference(flat.model):
        given = list(map(plain_copy, names, flat.arguments.tensors(args, kwargs)))
        axes = open_axes(dynamic, names, given)
        traced = list(map(widened, given, axes))
        program = _export.export(flat, traced, axes)
    structure, kept = flat.findings.structure, _export.open_axes(program)
    require_open(dynamic, names, given, kept)

    source = Source(*_export.network_files(flat, program, given), choice_flags(word, math), options, progress)
    conditions = _export.size_conditions(program)
    shapes = Shapes(names, [tuple(one.shape) for one in traced], kept, conditions, batched_inputs(given))
    runner = Runner(source, shapes, source.build())

    is_narrow = word not in (None, "f32") or math == "hf32"
    is_narrow |= any(one.dtype in NARROW_TYPES for one in (*given, *flat.parameters()))
    with plain_inference(flat.model):
        runner = _trials.tried(flat, runner, traced, is_narrow)
    try:
        runner.shapes.to_run(tuple(tuple(one.shape) for one in given))
    except ValueError:
        raise Refusal("dynamic: an extent of 1 may take another path; give a larger example") from None
    return Frozen(flat.arguments, runner, structure)


def plain_copy(name: str, tensor: Tensor) -> Tensor:
    """The exporter would take one tensor that is given twice for one input."""
    if tensor.dtype not in TYPES.values():
        raise Refusal(f"{name} holds {tensor.dtype}, which no kernel takes")
    plain = as_plain(tensor).detach()
    require_taken(name, plain, plain.dtype)
    return plain.clone(memory_format=torch.contiguous_format)


def widened(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    """The exporter takes an extent of 1 for a constant."""
    return tensor.repeat([2 if axis in axes and size == 1 else 1 for axis, size in enumerate(tensor.shape)])
