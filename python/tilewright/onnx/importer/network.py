"""Imports the part of a model that lies between some inputs and some outputs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .build import SELECTIONS, TRUTHS
from .fallback import described
from .model import Model
from .precision import in_single_precision
from .sizes import Shape, Size, Symbol, unknown
from .values import (
    Failure,
    Input,
    ModelError,
    Operation,
    Unsupported,
    Value,
    ancestors,
    has_shape,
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


class UnsupportedParts(ModelError):
    def __init__(self, reasons: list[str]) -> None:
        super().__init__(f"cannot import {'; '.join(reasons)}. --from and --to cut out a part of a model")
        self.reasons = reasons


def typical_extent(axis: int, rank: int) -> int:
    """These are round numbers, because a U-Net takes only extents that it can halve again and again."""
    return 1 if axis == 0 else 64 if axis == 1 else {3: 1024, 4: 256}.get(rank, 64)


def parse_shape(text: str, typical: dict[Symbol, int]) -> Shape:
    """Reads a shape. Each `?` is a new symbol, and one such as `?56` also gets an entry in `typical`."""
    shape: list[Size] = []
    for word in [] if text == "scalar" else re.split(r"\s*[xX,]\s*", text.strip().strip("()[]").strip(" ,")):
        if not re.fullmatch(r"\?|\??[1-9][0-9]{0,11}", word):
            raise ModelError(f"--input: '{text}' is no shape; write it as 1x3x224x224, or as ?x3x?x?")
        shape.append(size := unknown() if word.startswith("?") else int(word))
        if isinstance(size, Symbol) and word != "?":
            typical[size] = int(word[1:])
    return tuple(shape)


def declared_inputs(model: Model) -> dict[str, Value]:
    """Old exporters list the weights among the inputs. Axes that have one name have one extent."""
    graph = model.proto.graph
    weights = {tensor.name for tensor in graph.initializer} | {
        one.values.name for one in graph.sparse_initializer
    }
    symbols: dict[Any, Size] = {}
    inputs: dict[str, Value] = {}
    for declared in (one for one in graph.input if one.name not in weights):
        tensor = declared.type.tensor_type
        shape, dtype = described(tensor)
        if shape is None or dtype is None:
            reason = f"the input {declared.name}: " + (
                "it is not a tensor"
                if dtype is None
                else f"it has no shape; give --input {declared.name}=SHAPE"
            )
            inputs[declared.name] = Failure(reason, [], None, dtype)
        else:
            axes = zip(tensor.shape.dim, shape, strict=True)
            named = (symbols.setdefault(one.dim_param, size) if one.dim_param else size for one, size in axes)
            inputs[declared.name] = Input(named, dtype)
        inputs[declared.name].name = declared.name
    return inputs


def input_for(name: str, value: Value, shapes: Mapping[str, Shape]) -> Value:
    """Makes an input to take the place of `value`, with the shape that the user gives, if any."""
    if name not in shapes and not has_shape(value):
        raise ModelError(f"the shape of {name} is unknown; give --input {name}=SHAPE")
    if name in shapes and has_shape(value) and len(shapes[name]) != value.rank:
        raise ModelError(f"--input {name}=...: the tensor has {value.rank} axes, not {len(shapes[name])}")
    own = [unknown() if isinstance(size, Symbol) else size for size in value.shape]
    result = Input(shapes.get(name, own), "float32" if value.dtype == object else value.dtype)
    result.name = name
    return result


def with_shared_axes(shapes: Mapping[str, Shape], declared: Mapping[str, Value]) -> dict[str, Shape]:
    """An extent that the user gives to a named axis holds in the other inputs that have it."""
    given: dict[Size, Size] = {
        own: size
        for name in declared
        for own, size in zip(declared[name].shape, shapes.get(name, ()), strict=False)
        if isinstance(own, Symbol)
    }
    sharing = {name: one.shape for name, one in declared.items() if not given.keys().isdisjoint(one.shape)}
    return {name: tuple(given.get(size, size) for size in shape) for name, shape in sharing.items()} | dict(
        shapes
    )


def import_network(
    model: Model, texts: Mapping[str, str], starts: Sequence[str] = (), ends: Sequence[str] = ()
) -> Network:
    """`texts`, `starts` and `ends` are the tool's `--input`, `--from` and `--to`."""
    declared = declared_inputs(model)
    typical: dict[Symbol, int] = {}
    shapes = {name: parse_shape(text, typical) for name, text in texts.items()}
    if "" in shapes and len(names := starts or list(declared)) == 1:
        shapes = {name or names[0]: shape for name, shape in shapes.items()}
    for name in shapes:
        if name not in (*declared, *starts):
            raise ModelError(f"--input {name}=...: the inputs are {', '.join([*declared, *starts])}")
    shapes = with_shared_axes(shapes, declared)
    inputs = {name: input_for(name, one, shapes) if name in shapes else one for name, one in declared.items()}

    walk = Walk(model, lambda name, value: input_for(name, value, shapes) if name in starts else value)
    values = walk.run(inputs)
    wanted = list(ends) or [output.name for output in model.proto.graph.output]
    for name in (*starts, *wanted):
        if name not in values:
            raise ModelError(f"it has no tensor called '{name}'")
    outputs = [(name, values[name]) for name in wanted]

    needed = ancestors(value for _, value in outputs)
    kept = [values[name] for name in dict.fromkeys(starts)]
    kept += [one for one in inputs.values() if one not in kept and (one in needed or not (starts or ends))]
    network = Network(
        kept, outputs, {}, [(node.label, size) for node in walk.nodes for size in node.assumptions]
    )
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
