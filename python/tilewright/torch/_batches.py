"""The graphs that serve a frozen model's batches.

A trace takes an extent that is left to run time to be at least 2, so a batch of 1 always has its own trace.
"""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from tilewright._core import Refusal
from tilewright.torch._aten import sizes
from tilewright.torch._aten.values import Graph
from tilewright.torch._aten.writer import are_alike
from tilewright.torch._export import Trace
from tilewright.torch._flat import Flat
from tilewright.torch._shapes import ANY_EXTENT, Extents, batched_inputs
from tilewright.torch._trials import try_graph


class Served(NamedTuple):
    graph: Graph
    extents: Extents
    trace: Trace

    def with_batch(self, inputs: Sequence[int], batches: range) -> "Served":
        return self._replace(extents=self.extents.with_batch(inputs, batches))


def graphs_for(flat: Flat, trace: Trace, example: Sequence[Tensor]) -> tuple[list[Served], str]:
    """The first serves the example, and the caller tries it. The text says why a short batch is left out."""
    batched = batched_inputs(example)
    whole = served(trace)
    for index, axes in enumerate(trace.open_axes):
        if any(example[index].shape[axis] == 1 and (axis > 0 or index not in batched) for axis in axes):
            raise Refusal("dynamic: an extent of 1 may take another path; give a larger example")
    batch = len(example[batched[0]]) if batched else 1
    if opened := with_open_batch(trace, batched):
        return with_any_batch(flat, trace, whole, opened, batch), ""
    if batch == 1:
        return [whole], ""

    found = [whole]
    try:
        wider = [sorted({0, *some}) if at in batched else some for at, some in enumerate(trace.open_axes)]
        shorter = Trace(flat, trace.example, wider)
        if not (opened := with_open_batch(shorter, batched)):
            return found, "its code fixes the batch"
        found.append(tried(flat, one_sample(flat, shorter, opened), trace))
        if batch > 2:
            found.append(tried(flat, shorter, trace).with_batch(opened, range(2, batch)))
    except Refusal as refusal:
        return found, f"for a shorter batch, we {refusal}"
    return found, ""


def with_open_batch(trace: Trace, batched: Sequence[int]) -> list[int]:
    return [index for index in batched if 0 in trace.open_axes[index]]


def tried(flat: Flat, trace: Trace, first: Trace) -> Served:
    if not trace.structure.is_like(first.structure):
        raise flat.refusal("more than the tensors of its result depend on the batch")
    found = served(trace)
    try_graph(flat, trace, found.graph, trace.example)
    return found


def served(trace: Trace) -> Served:
    return Served(trace.graph(), Extents.of([one.shape for one in trace.example], trace.open_axes), trace)


def one_sample(flat: Flat, trace: Trace, opened: Sequence[int]) -> Trace:
    example = [one[:1] if at in opened else one for at, one in enumerate(trace.example)]
    return Trace(
        flat, example, [some[1:] if at in opened else some for at, some in enumerate(trace.open_axes)]
    )


def with_any_batch(flat: Flat, trace: Trace, many: Served, opened: Sequence[int], batch: int) -> list[Served]:
    """If one sample takes the same path as many, then one network serves both."""
    if batch == 1:
        try_graph(flat, trace, many.graph, trace.example)
    several = many.with_batch(opened, ANY_EXTENT[1:])
    with suppress(Refusal) if batch > 1 else nullcontext():
        one = tried(flat, one_sample(flat, trace, opened), trace)
        symbols = [many.graph.inputs[index].shape[0] for index in opened]
        if not are_alike(many.graph, one.graph, dict.fromkeys(symbols, 1)):
            return [one, several] if batch == 1 else [several, one]
        typical = many.graph.typical | dict.fromkeys(symbols, batch)
        margins = joined_margins(many.graph.margins, one.graph.margins, symbols)
        return [many._replace(graph=replace(many.graph, typical=typical, margins=margins))]
    return [several]


def joined_margins(
    of_many: list[sizes.Size], of_one: list[sizes.Size], batches: list[sizes.Size]
) -> list[sizes.Size]:
    """A condition that only one of the two traces has is waived for the other's batches."""
    largest = sizes.any_of(*batches)
    at_one = {
        margin: sizes.at(margin, dict.fromkeys(batches, 1)) for margin in of_many if margin != largest - 1
    }
    margins = [
        margin if rest in of_one or sizes.is_never_negative(rest - 1) else sizes.any_of(margin, 2 - largest)
        for margin, rest in at_one.items()
    ]
    return margins + [sizes.any_of(one, largest - 1) for one in of_one if one not in at_one.values()]
