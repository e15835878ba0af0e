"""Writes network files and their weights. docs/network-file.md describes both."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy
import torch
from torch import Tensor

from tilewright.onnx.importer.writing import HEADING, Names, safetensors_parts
from tilewright.torch._aten import sequential, sizes
from tilewright.torch._aten.build import line
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.typical import typical_counts
from tilewright.torch._aten.values import (
    TYPE_WORDS,
    Constant,
    Ends,
    Finding,
    Graph,
    Mapped,
    Number,
    Operation,
    Value,
    ancestors,
    findings_of,
    with_sizes,
)
from tilewright.torch._runner import OTHER_FAULTS


def bytes_of(tensor: Tensor) -> Any:
    dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy()


def fingerprint(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.dtype, tuple(tensor.shape), hashlib.sha256(bytes_of(tensor)).digest()


def word(part: Any) -> str:
    if isinstance(part, Ends):
        return word(part.begin) if part.begin == part.end else ":".join(map(word, part))
    if isinstance(part, Mapped):
        return f"{part.kind}({word(part.parts)})" if part.parts else part.kind
    if isinstance(part, tuple):
        return ",".join(map(word, part))
    if isinstance(part, float):
        return str(np.float32(part))
    if isinstance(part, torch.dtype):
        return TYPE_WORDS[part]
    return f"{{{sizes.text(sizes.plain(part))}}}" if sizes.is_open(part) else str(part).lower()


def keys_text(**keys: Any) -> str:
    shapes = {"shape": "x".join(map(word, keys["shape"])) or "scalar"} if "shape" in keys else {}
    return "".join(f" {key}={shapes.get(key) or word(part)}" for key, part in keys.items())


class Writer:
    """The networks that it writes share one file of weights."""

    def __init__(self) -> None:
        self._weights: dict[tuple[Any, ...], tuple[str, Tensor]] = {}
        self._weight_names = Names()

    def text(self, graph: Graph) -> str:
        names = Names()
        lines = [HEADING]
        lines += [f"{names.fresh(str(size))} = size typical={value}" for size, value in graph.typical.items()]
        found: dict[Size, Size] = {}  # Each found size has a symbol of the name that its line gets.

        def requirements(latest: tuple[Finding, ...]) -> list[str]:
            """A margin stands after the last finding that it needs."""
            margins = (sizes.at(one, found) for one in graph.margins if findings_of(one)[-1:] == latest)
            return [f"{names.fresh('assumed')} = require positive={word(one)}" for one in margins]

        lines += requirements(())
        spelled = {value: names.fresh(value.name) for value in graph.inputs}
        lines += [
            f"{spelled[one]} = input{keys_text(shape=one.shape, dtype=one.dtype)}" for one in graph.inputs
        ]
        outputs = [names.fresh("output") for _ in graph.outputs]

        values, declared, typical = graph.values(), set(), typical_counts(graph)
        pairs: dict[Value, tuple[str, str]] = {}
        for value in values:
            if isinstance(value, Number):
                spelled[value] = word(value.tensor.item())
            elif isinstance(value, Constant):
                spelled[value] = name = self._stored(value)
                if name not in declared:
                    lines.append(f"{name} = weight{keys_text(shape=value.shape, dtype=value.dtype)}")
                    declared.add(name)
            elif isinstance(value, Operation) and value.op == "result":
                spelled[value] = pairs[value.arguments[0]][value.keys["index"]]
            elif isinstance(value, Operation):
                name = names.fresh("found" if isinstance(value, Finding) else value.name or value.op)
                spelled[value], keys = name, with_sizes(value.keys, found)
                if value.op in sequential.PAIRS:
                    pairs[value] = name, names.fresh(name)
                    name = ", ".join(pairs[value])
                arguments = ", ".join(spelled[one] for one in value.arguments)
                lines.append(f"{name} = {value.op}{arguments and f'({arguments})'}{keys_text(**keys)}")
                if isinstance(value, Finding):
                    found[value.size] = sympy.Symbol(name, integer=True, nonnegative=True)
                    lines[-1] += keys_text(typical=typical[value.size])
                    lines += requirements((value,))
        for name, value in zip(outputs, graph.outputs, strict=True):
            shape = with_sizes(value.shape, found)
            lines += [f"{name} = reshape({spelled[value]}){keys_text(shape=shape)}", f"output {name}"]
        if faults := dict.fromkeys(one.fault for one in values if isinstance(one, Operation) and one.fault):
            lines.append(f'metadata "{OTHER_FAULTS}" "{", or ".join(faults)}"')
        return "".join(f"{line}\n" for line in lines)

    def weights(self) -> bytes:
        stored = {
            name: (TYPE_WORDS[tensor.dtype], tensor.shape, bytes_of(tensor))
            for name, tensor in self._weights.values()
        }
        return b"".join(safetensors_parts(stored))

    def _stored(self, value: Constant) -> str:
        """Only a weight's name ends so, and thus no network has another use for it."""
        if (key := (value.name, *fingerprint(value.tensor))) not in self._weights:
            self._weights[key] = self._weight_names.fresh(value.name or "constant") + ":w", value.tensor
        return self._weights[key][0]


def are_alike(a: Graph, b: Graph, known: Mapping[Size, int]) -> bool:
    """Whether two graphs are the same line for line at these sizes, but for moves that then move nothing."""
    numbers: dict[Any, int] = {}

    def outline(graph: Graph) -> list[Any]:
        found: dict[Value, Any] = {}  # A value is what it was before any reshapes, and its shape.
        values = ancestors([*graph.inputs, *graph.outputs])
        constants = constants_at(values, known)
        for value in values:
            shape, arguments = with_sizes(value.shape, known), tuple(found[one] for one in value.arguments)
            if value in constants:
                key: Any = fingerprint(constants[value].tensor.flatten())
            elif not isinstance(value, Operation):
                key = graph.inputs.index(value)
            elif only_reshapes(value, known):
                found[value] = arguments[0][0], shape
                continue
            else:
                key = value.op, arguments, tuple(with_sizes(value.keys, known).items())
            found[value] = numbers.setdefault((key, value.dtype), len(numbers)), shape
        return [found[value] for value in (*graph.inputs, *graph.outputs)]

    # Each graph has its own symbols for the sizes that it finds, so their margins could not be joined.
    finds_sizes = any(isinstance(one, Finding) for one in (*a.values(), *b.values()))
    return not finds_sizes and outline(a) == outline(b)


def constants_at(values: Sequence[Value], known: Mapping[Size, int]) -> dict[Value, Constant]:
    """A graph for these very sizes holds as constants the lines that depend on nothing else."""
    folded: dict[Value, Constant] = {one: one for one in values if isinstance(one, Constant)}
    for value in (one for one in values if isinstance(one, Operation)):
        if value.op not in ("seed", *sequential.PAIRS) and all(one in folded for one in value.arguments):
            shape, keys = with_sizes((value.shape, value.keys), known)
            # The line may have no meaning at sizes that its own trace does not serve.
            with suppress(IndexError, RuntimeError, ValueError, Unsupported):
                again = line(value.op, [folded[one] for one in value.arguments], shape, value.dtype, **keys)
                if isinstance(again, Constant):
                    folded[value] = again
    return folded


def only_reshapes(value: Operation, known: Mapping[Size, int]) -> bool:
    before, after = with_sizes((value.arguments[0].shape, value.shape), known)
    if value.op == "transpose":
        order = [axis for axis in value.keys["order"] if before[axis] != 1]
        return order == sorted(order)
    keeps_all = [size for size in before if size != 1] == [size for size in after if size != 1]
    return value.op == "reshape" or (keeps_all and (value.op == "expand" or value.keys.get("step") == 1))
