"""Imports the part of a model that lies between some inputs and some outputs."""

from dataclasses import dataclass, field

from .build import SELECTIONS, TRUTHS
from .inputs import Inputs, Request, input_for
from .model import Model
from .precision import in_single_precision
from .sizes import Size, Symbol
from .values import (
    Failure,
    ModelError,
    Operation,
    Unsupported,
    Value,
    ancestors,
    require_storable,
)
from .walk import Walk


@dataclass
class Network:
    inputs: list[Value]
    outputs: list[tuple[str, Value]]
    typical: dict[Symbol, int]  # This has a value for each extent that is left to run time.
    # Each pairs a node's label with a size that the node needs to be positive.
    assumptions: list[tuple[str, Size]]
    metadata: dict[str | bytes, str | bytes] = field(default_factory=dict)


class UnsupportedParts(ModelError):
    def __init__(self, reasons: list[str]) -> None:
        super().__init__(f"cannot import {'; '.join(reasons)}. --from and --to cut out a part of a model")
        self.reasons = reasons


def typical_extent(axis: int, rank: int) -> int:
    """These are round numbers, because a U-Net takes only extents that it can halve again and again."""
    return 1 if axis == 0 else 64 if axis == 1 else {3: 1024, 4: 256}.get(rank, 64)


def import_network(model: Model, request: Request) -> Network:
    inputs, starts, ends = Inputs(model, request), request.starts, request.ends
    typical = inputs.typical
    walk = Walk(model, lambda name, value: input_for(name, value, inputs.shapes) if name in starts else value)
    values = walk.run(inputs.values)
    wanted = list(ends) or [output.name for output in model.proto.graph.output]
    for name in (*starts, *wanted):
        if name not in values:
            raise ModelError(f"it has no tensor called '{name}'")
    outputs = [(name, values[name]) for name in wanted]

    needed = ancestors(value for _, value in outputs)
    kept = [values[name] for name in dict.fromkeys(starts)]
    kept += [
        one for one in inputs.called.values() if one not in kept and (one in needed or not (starts or ends))
    ]
    network = Network(
        kept, outputs, {}, [(node.label, size) for node in walk.nodes for size in node.assumptions]
    )
    network.metadata = {entry.key: entry.value for entry in model.proto.metadata_props}
    for value in kept:
        for axis, size in enumerate(value.shape):
            if isinstance(size, Symbol):
                network.typical.setdefault(size, typical.get(size, typical_extent(axis, value.rank)))
    require_supported(network, needed)
    network.assumptions += index_assumptions(needed)
    network.outputs = list(zip(wanted, in_single_precision([value for _, value in outputs]), strict=True))
    return network


def index_assumptions(needed: list[Value]) -> list[tuple[str, Size]]:
    """Steps compute in f32, so one that compares or selects an ArgMax's result needs its axis to be short."""
    steps = (one for one in needed if isinstance(one, Operation) and one.op in (*TRUTHS, *SELECTIONS))
    integers = [argument for step in steps for argument in step.arguments if argument.dtype.kind == "i"]
    return [
        (one.name or one.op, 2**24 + 1 - one.arguments[0].shape[one.keys["axes"][0]])
        for one in ancestors(integers)
        if isinstance(one, Operation) and one.op == "reduce" and one.dtype.kind == "i" and one.fits_f32
    ]


def require_supported(network: Network, needed: list[Value]) -> None:
    reasons = [one.reason for one in (*network.inputs, *needed) if isinstance(one, Failure) and one.reason]
    for name, value in (*((one.name, one) for one in network.inputs), *network.outputs):
        try:
            if not isinstance(value, Failure):
                require_storable(value)
        except Unsupported as error:
            reasons.append(f"the tensor {name}: {error}")
    if reasons := list(dict.fromkeys(reasons)):
        raise UnsupportedParts(reasons)
