"""Turns a PyTorch model into one generated function."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from tilewright._core import Problem, Refusal
from tilewright._loading import choice_flags
from tilewright._tool import Options
from tilewright.torch import _private
from tilewright.torch._frozen import Frozen
from tilewright.torch._runner import TYPES, Runner, Source, Variant, require_taken
from tilewright.torch._shapes import Dynamic, open_axes, require_open


def freeze(
    model: Callable[..., Any],
    example: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic: Dynamic = False,
    dtype: str | torch.dtype | None = None,
    math: str | None = None,
    memory: int | str | None = None,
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
    # These take a second to import, which a program that only trains or unpickles need not spend.
    from sympy.core.cache import clear_cache

    from tilewright.torch import _batches, _branches, _trials
    from tilewright.torch._aten.writer import Writer
    from tilewright.torch._export import Trace
    from tilewright.torch._flat import Flat, plain_inference

    word = {value: word for word, value in TYPES.items()}.get(dtype, dtype)
    Problem(f"conv input=1x1x1 weight=1x1x1 dtype={word or 'f32'}")  # This refuses it before the long export.
    options = Options.of(schedule, tuning, target, cores)

    args, kwargs = example if isinstance(example, tuple) else (example,), kwargs or {}
    flat = Flat(model, args, kwargs)
    names = flat.arguments.names
    with plain_inference():
        given = list(map(plain_copy, names, flat.arguments.tensors(args, kwargs)))
        axes = open_axes(dynamic, names, given)
        flat = _trials.settled(flat, given)
        trace = Trace(flat, list(map(widened, given, axes)), axes)
        require_open(dynamic, names, given, trace.open_axes)
        graphs, why_no_short_batch = _batches.graphs_for(flat, trace, given)
        graph = graphs[0].graph
        for inputs in _branches.other_paths(flat, _trials.varied(given)):
            _trials.try_graph(flat, graphs[0].trace, graph, inputs)
        _trials.require_chance_in_trace(flat, graph, given)
        rounds = word not in (None, "f32") or math == "hf32" or _trials.is_narrow(graph)
        if rounds or _trials.leaps(graph):
            _trials.try_graph(flat, graphs[0].trace, graph, given)

        writer = Writer()
        texts = [writer.text(one.graph) for one in graphs]
        source = Source("", writer.weights(), choice_flags(word, math, memory), options, progress)
        variants = [
            Variant(replace(source, text=text), one.extents) for text, one in zip(texts, graphs, strict=True)
        ]
        runner = Runner(names, variants, why_no_short_batch)
        _trials.try_network(flat, graph, runner.run, given, rounds)
    clear_cache()  # A size that is found leads to its graph, and so to a copy of the weights.
    return Frozen(flat.arguments, runner, trace.structure)


def plain_copy(name: str, tensor: Tensor) -> Tensor:
    """It has no subclass, which may redefine the methods that we call."""
    with _private.without_overrides():
        if tensor.dtype not in TYPES.values():
            raise Refusal(f"{name} holds {tensor.dtype}, which no kernel takes")
        require_taken(name, tensor, tensor.dtype)
        if tensor.numel() == 0:
            raise Refusal(f"{name} has no element")
        return Tensor.as_subclass(tensor, Tensor).detach().clone(memory_format=torch.contiguous_format)


def widened(tensor: Tensor, axes: Sequence[int]) -> Tensor:
    """The exporter takes an extent of 1 for a constant."""
    return tensor.repeat([2 if axis in axes and size == 1 else 1 for axis, size in enumerate(tensor.shape)])
