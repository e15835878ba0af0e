"""Writes a model's convolutions and pads as problems."""

from collections.abc import Iterator
from typing import Any

import onnx

from tilewright._listing import Listing
from tilewright.onnx.importer.inputs import declared_inputs
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.node import Node
from tilewright.onnx.importer.sizes import Shape, Symbol, unknown
from tilewright.onnx.importer.values import FLOAT_TYPES, Unsupported, Value, has_shape, require_float
from tilewright.onnx.importer.walk import Walk
from tilewright.onnx.importer.windows import axes_of, pad_amounts, pad_keys


def joined(sizes: Any, separator: str = ",") -> str:
    return separator.join("?" if isinstance(size, Symbol) else str(size) for size in sizes)


def padding_text(pairs: Any) -> str:
    return ",".join(joined(pair, ":") for pair in pairs)


def shape_of(value: Value, rank: int) -> Shape:
    return value.shape if has_shape(value) else tuple(unknown() for _ in range(rank))


def dtype_of(value: Value) -> str:
    if value.dtype == object:
        raise Unsupported("its type is unknown")
    require_float(value)
    return FLOAT_TYPES[value.dtype.name]


def convolution(node: Node) -> str:
    if node[1].rank < 3:
        raise Unsupported("its weight's shape is unknown")
    weight = (*node[1].shape[:2], *(node.get("kernel_shape") or node[1].shape[2:]))
    shape = list(shape_of(node[0], len(weight)))
    groups, is_transposed = node.get("group", 1), node.op != "Conv"
    axes = axes_of(node, tuple(shape), weight[2:])
    if isinstance(shape[1], Symbol):
        shape[1] = weight[0] if is_transposed else weight[1] * groups
    # Where padding follows from a run-time extent, the caller gives both of its ends.
    follows = not is_transposed and node.get("auto_pad", "").startswith("SAME")
    for axis in axes:
        if follows and axis.stride > 1 and isinstance(axis.extent, Symbol):
            axis.begin = axis.end = unknown()
    text = (
        f"input={joined(shape, 'x')} weight={joined(weight, 'x')} groups={groups} "
        f"stride={joined(axis.stride for axis in axes)} dilation={joined(axis.dilation for axis in axes)} "
        f"padding={padding_text((axis.begin, axis.end) for axis in axes)} "
        f"bias={node.optional(2) is not None} dtype={dtype_of(node[1])}"
    )
    extras = joined(axis.output_padding for axis in axes)
    return f"conv_transpose {text} output_padding={extras}" if is_transposed else f"conv {text}"


def pad(node: Node) -> str:
    if not has_shape(node[0]) and node.optional(3):
        raise Unsupported("its input's rank is unknown")
    shape = shape_of(node[0], len(node.sizes(1, "pads")) // 2)
    amounts, keys = pad_amounts(node, len(shape)), pad_keys(node)
    for extent, (begin, end) in zip(shape, amounts, strict=True):
        # ONNX crops first, and we would reflect what it has cropped.
        if keys["mode"] != "reflect" or isinstance(begin, Symbol) or isinstance(end, Symbol):
            continue
        if begin * end < 0 and (isinstance(extent, Symbol) or abs(begin - end) >= extent):
            raise Unsupported("it may reflect as far as it crops")
    others = " ".join(f"{key}={value}" for key, value in keys.items())
    return (
        f"pad input={joined(shape, 'x')} padding={padding_text(amounts)} {others} dtype={dtype_of(node[0])}"
    )


def is_of_interest(op: str) -> bool:
    return op == "Pad" or "Conv" in op


def nested_nodes(attributes: Any) -> Iterator[Any]:
    for graph in (one for one in attributes if isinstance(one, onnx.GraphProto)):
        for inner in graph.node:
            yield inner
            yield from nested_nodes(attribute.g for attribute in inner.attribute)


def problem_of(node: Node) -> str:
    if node.op not in ("Conv", "ConvTranspose", "Pad"):
        raise Unsupported(f"it is a {node.op}")
    return pad(node) if node.op == "Pad" else convolution(node)


def list_problems(model: Model) -> Listing:
    walk = Walk(model)
    walk.run(declared_inputs(model))
    listing = Listing()
    for node in walk.nodes:
        for inner in nested_nodes(node.attributes.values()):
            if is_of_interest(inner.op_type):
                listing.skip(inner.name or next(iter(inner.output), ""), f"it is inside a {node.op}")
        if is_of_interest(node.op):
            try:
                listing.add(node.label, problem_of(node))
            except Unsupported as reason:
                listing.skip(node.label, str(reason))
    return listing
