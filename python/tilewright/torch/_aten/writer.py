"""Writes network files and their weights. docs/network-file.md describes both."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tilewright.onnx.importer.writing import HEADING, Names, safetensors_parts
from tilewright.torch._aten import sizes
from tilewright.torch._aten.sizes import Size
from tilewright.torch._aten.values import (
    TYPE_WORDS,
    Constant,
    Ends,
    Graph,
    Mapped,
    Number,
    Operation,
    Value,
    ancestors,
    with_sizes,
)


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
        lines += [f"{names.fresh('assumed')} = require positive={word(one)}" for one in graph.margins]
        spelled = {value: names.fresh(value.name) for value in graph.inputs}
        lines += [
            f"{spelled[one]} = input{keys_text(shape=one.shape, dtype=one.dtype)}" for one in graph.inputs
        ]
        outputs = [names.fresh("output") for _ in graph.outputs]

        declared = set()
        for value in ancestors(graph.outputs):
            if isinstance(value, Number):
                spelled[value] = word(value.tensor.item())
            elif isinstance(value, Constant):
                spelled[value] = name = self._stored(value)
                if name not in declared:
                    lines.append(f"{name} = weight{keys_text(shape=value.shape, dtype=value.dtype)}")
                    declared.add(name)
            elif isinstance(value, Operation):
                spelled[value] = names.fresh(value.name or value.op)
                arguments = ", ".join(spelled[one] for one in value.arguments)
                lines.append(f"{spelled[value]} = {value.op}({arguments}){keys_text(**value.keys)}")
        for name, value in zip(outputs, graph.outputs, strict=True):
            lines += [f"{name} = reshape({spelled[value]}){keys_text(shape=value.shape)}", f"output {name}"]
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
        for value in ancestors([*graph.inputs, *graph.outputs]):
            shape, arguments = with_sizes(value.shape, known), tuple(found[one] for one in value.arguments)
            if isinstance(value, Operation) and only_reshapes(value, known):
                found[value] = arguments[0][0], shape
                continue
            if isinstance(value, Operation):
                key: Any = value.op, arguments, tuple(with_sizes(value.keys, known).items())
            else:
                key = fingerprint(value.tensor) if isinstance(value, Constant) else graph.inputs.index(value)
            found[value] = numbers.setdefault((key, value.dtype), len(numbers)), shape
        return [found[value] for value in (*graph.inputs, *graph.outputs)]

    return outline(a) == outline(b)


def only_reshapes(value: Operation, known: Mapping[Size, int]) -> bool:
    before, after = with_sizes((value.arguments[0].shape, value.shape), known)
    if value.op == "transpose":
        order = [axis for axis in value.keys["order"] if before[axis] != 1]
        return order == sorted(order)
    keeps_all = [size for size in before if size != 1] == [size for size in after if size != 1]
    return value.op == "reshape" or (keeps_all and (value.op == "expand" or value.keys.get("step") == 1))
