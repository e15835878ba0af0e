"""Calls a model, to find what a trace cannot show."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tilewright.torch import _private
from tilewright.torch._aten import private
from tilewright.torch._aten.evaluation import evaluate, widened
from tilewright.torch._aten.values import NARROW_TYPES, Graph, Input, Operation, Value, ancestors
from tilewright.torch._export import Trace, refusing
from tilewright.torch._flat import OTHER_SEED, SEED, Flat, seeded
from tilewright.torch._held import contents, first_difference
from tilewright.torch._runner import drawn_seed

# A network that is farther from its model than this share of an output's norm computes something else.
F32_SHARE = 1e-2
NARROW_SHARE = 0.5
# An output whose elements are smaller than this may be no more than the rounding errors of a cancellation.
LEAST_SIZE = 1e-3
# Each of these lines selects elements by its argument at this place.
SELECTORS = {"top_k": 0, "nonzero": 0, "find": 0, "take": 1, "put": 1}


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


def distance(ours: Tensor, theirs: Tensor) -> float:
    """As a share of the norm; or for what is not floating, of the elements."""
    if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
        return math.inf
    if theirs.numel() == 0:
        return 0
    if not theirs.is_floating_point():
        return float((ours != theirs).double().mean())
    if (theirs.isfinite() & ~ours.isfinite()).any():
        return math.inf
    ours, theirs = (tensor.double().nan_to_num(0, 0, 0) for tensor in (ours, theirs))
    return float((ours - theirs).norm()) / max(float(theirs.norm()), LEAST_SIZE * theirs.numel() ** 0.5)


def farthest(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> float:
    if len(ours) != len(theirs):
        return math.inf
    return max(map(distance, ours, theirs), default=0)


def called(flat: Flat, inputs: Sequence[Tensor], seed: int = SEED) -> list[Tensor]:
    with refusing(flat, "it fails"), seeded(seed):
        return [output.clone() for output in flat.outputs(inputs)]


def settled(model: Flat, example: Sequence[Tensor]) -> Flat:
    """A copy that has been called once, and so has filled its caches. No later call may change it."""
    other = varied(example)
    flat = model.fresh()
    called(flat, example, OTHER_SEED)
    held = contents(flat.model)

    outputs = called(flat, other)
    if (path := first_difference(held, contents(flat.model))) is not None:
        raise flat.refusal_of_state(path)
    for name, before, after in zip(flat.arguments.names, other, flat.findings.inputs_afterwards, strict=True):
        if private.was_written(after) or contents(before) != contents(after):
            warnings.warn(
                f"tilewright: the model writes to {name}, and the frozen one will not", stacklevel=3
            )

    again = called(twin := model.fresh(), other)
    if (path := first_difference(held, contents(twin.model))) is not None:
        reason = f"its first call sets {path} from its data or by chance; call it once before you freeze it"
        raise flat.refusal(reason, path)
    if contents(outputs) != contents(again):
        raise flat.refusal(
            "two calls on the same data differ; it may draw numbers without PyTorch, or keep state elsewhere"
        )
    return flat


def require_chance_in_trace(flat: Flat, graph: Graph, example: Sequence[Tensor]) -> None:
    """The network must draw random numbers if the model does, and afresh for each call."""
    inputs = varied(example)
    if not graph.draws():
        if contents(called(flat, inputs)) != contents(called(flat, inputs, OTHER_SEED)):
            raise flat.refusal("it draws random numbers, but not while it is traced")
        return
    with seeded():
        flat.outputs(inputs)
        if torch.initial_seed() != SEED:
            raise flat.refusal("it seeds PyTorch's generator, whose numbers a network cannot repeat")
    warnings.warn(
        "tilewright: the model draws random numbers, and the frozen one others of the same distributions",
        stacklevel=3,
    )


class InF32(TorchFunctionMode):
    """Within this mode, no function is given a narrower floating type, or gives one."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        def wide(leaf: Any) -> Any:
            if isinstance(leaf, Tensor):
                return leaf.to(widened(leaf.dtype))
            return widened(leaf) if isinstance(leaf, torch.dtype) else leaf

        args, kwargs = _private.map_leaves(wide, (args, kwargs or {}))
        return (Tensor.float if function in (Tensor.half, Tensor.bfloat16) else function)(*args, **kwargs)


def is_narrow(graph: Graph) -> bool:
    return any(value.dtype in NARROW_TYPES for value in ancestors([*graph.inputs, *graph.outputs]))


def references(flat: Flat, inputs: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """The model's outputs; and since its own roundings may be too coarse to judge by, the same in f32."""
    yield called(flat.fresh(), inputs)
    wide = flat.fresh().float()
    outputs = []
    with suppress(Exception), seeded(), InF32():
        outputs = wide.outputs(all_widened(inputs))
    yield outputs


def require_near(flat: Flat, found: float, share: float) -> None:
    if found > share:
        how = (
            f"is off by {found:.2g} of its norm"
            if found < math.inf
            else "has another shape or type, or NaNs of its own"
        )
        raise flat.refusal(f"an output {how}; the model may do what PyTorch's exporter cannot see")


def after_selections(graph: Graph) -> set[Value]:
    """The values that follow a selection by floats, in which a near tie may fall either way."""
    inexact: set[Value] = set()
    following: set[Value] = set()
    for value in graph.values():
        if isinstance(value, Operation) and value.op in SELECTORS and not value.fault:
            following.update([value] if value.arguments[SELECTORS[value.op]] in inexact else [])
        if not following.isdisjoint(value.sources):
            following.add(value)
        is_float = isinstance(value, Input | Operation) and value.dtype is not None and value.is_float
        if is_float or not inexact.isdisjoint(value.sources):
            inexact.add(value)
    return following


def leaps(graph: Graph) -> bool:
    """Whether a network that is right may still be far from its model."""
    return graph.draws() or bool(after_selections(graph))


def all_widened(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [one.to(widened(one.dtype)) for one in tensors]


def try_graph(flat: Flat, trace: Trace, graph: Graph, example: Sequence[Tensor]) -> None:
    """The graph is evaluated in f32 whatever its types, so that no rounding can hide a fault."""
    inputs = varied(example)
    if leaps(graph):
        try_by_way_of_trace(flat, trace, graph, inputs)
        return
    with refusing(flat, "its network fails"):
        ours, found = evaluate(graph, inputs), math.inf
    for theirs in references(flat, inputs):
        found = min(found, farthest(ours, all_widened(theirs)))
        if found <= F32_SHARE:
            return
    require_near(flat, found, F32_SHARE)


def try_by_way_of_trace(flat: Flat, trace: Trace, graph: Graph, inputs: Sequence[Tensor]) -> None:
    """Holds the trace to the model, and then the graph to the trace, which must decide as the graph did."""
    count = len(graph.outputs)
    with refusing(flat, "its trace fails"), seeded():
        traced = trace.outputs(inputs)
    require_near(flat, farthest(traced, called(flat, inputs)), F32_SHARE)

    with refusing(flat, "its network fails"), seeded():
        ours = evaluate(replace(graph, outputs=[*graph.outputs, *trace.decisions.values()]), inputs)
        theirs = trace.outputs_after(dict(zip(trace.decisions, ours[count:], strict=True)), inputs)
    require_near(
        flat, farthest(ours[:count], all_widened(theirs)), NARROW_SHARE if is_narrow(graph) else F32_SHARE
    )


def try_network(
    flat: Flat, graph: Graph, run: Callable[..., Sequence[Tensor]], example: Sequence[Tensor], rounds: bool
) -> None:
    """`rounds` says that the network or the model computes in less than f32."""
    inputs = varied(example)
    with refusing(flat, "its network fails"), seeded():
        ours = list(run(*inputs))
    if graph.draws():
        with seeded():
            ours, theirs = all_widened(ours), evaluate(graph, inputs, drawn_seed())
    else:
        theirs = called(flat, inputs)
    if unsure := after_selections(graph):
        ours, theirs = (
            [one for one, value in zip(some, graph.outputs, strict=True) if value not in unsure]
            for some in (ours, theirs)
        )
    require_near(flat, farthest(ours, theirs), NARROW_SHARE if rounds else F32_SHARE)
