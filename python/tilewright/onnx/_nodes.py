"""ONNX's nodes as problems."""

from collections.abc import Iterable, Iterator
from typing import Any

import onnx

from tilewright._listing import Listing
from tilewright.onnx._graph import Graph, Shape, Skip

TYPES = {onnx.TensorProto.FLOAT: "f32", onnx.TensorProto.FLOAT16: "f16", onnx.TensorProto.BFLOAT16: "bf16"}


def joined(numbers: Iterable[int | None], separator: str = ",") -> str:
    return separator.join("?" if number is None else str(number) for number in numbers)


def padding_text(begins: Shape, ends: Shape) -> str:
    return ",".join(joined(pair, ":") for pair in zip(begins, ends, strict=True))


class Node:
    def __init__(self, node: Any, graph: Graph) -> None:
        self.graph = graph
        self.inputs = [*node.input, "", "", ""]
        self.attributes: dict[str, Any] = {}
        for attribute in node.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            self.attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value

    def dtype(self, *names: str) -> str:
        held = next(filter(None, map(self.graph.element_type, names)), onnx.TensorProto.UNDEFINED)
        if held not in TYPES:
            raise Skip(f"its type is {onnx.TensorProto.DataType.Name(held).lower()}")
        return TYPES[held]

    def per_axis(self, name: str, default: int, count: int) -> list[int]:
        values = list(self.attributes.get(name) or [default] * count)
        if len(values) != count:
            raise Skip(f"its {name} has {len(values)} values, not {count}")
        return values

    def convolution(self, is_transposed: bool) -> str:
        weight = self.graph.shape(self.inputs[1])
        if weight is None or len(weight) < 3:
            raise Skip("its weight's shape is unknown")
        axes = len(weight) - 2
        weight[2:] = self.attributes.get("kernel_shape") or weight[2:]
        shape = self.graph.shape(self.inputs[0]) or [None] * len(weight)
        if len(shape) != len(weight):
            raise Skip(f"its input has {len(shape)} axes, and its weight {len(weight)}")
        groups = self.attributes.get("group", 1)
        shape[1] = shape[1] or (weight[0] if is_transposed else weight[1] and weight[1] * groups)

        strides = self.per_axis("strides", 1, axes)
        dilations = self.per_axis("dilations", 1, axes)
        extras = self.per_axis("output_padding", 0, axes)
        auto_pad = self.attributes.get("auto_pad", "NOTSET")
        pads: Shape = [0 if auto_pad == "VALID" else pad for pad in self.per_axis("pads", 0, 2 * axes)]
        wanted = self.attributes.get("output_shape", [])[-axes:]
        for i in range(axes if wanted or auto_pad.startswith("SAME") else 0):
            extent, taps, stride = shape[2 + i], weight[2 + i], strides[i]
            if taps is None or (extent is None and (wanted or (stride > 1 and not is_transposed))):
                pads[i] = pads[axes + i] = None
                continue
            extent = extent or stride
            total = (taps - 1) * dilations[i] + 1
            if is_transposed:
                total += (extent - 1) * stride + extras[i] - (wanted[i] if wanted else extent * stride)
                extras[i] += max(-total, 0)
            else:
                total -= (extent - 1) % stride + 1
            halves = max(total, 0) // 2, (max(total, 0) + 1) // 2
            pads[i], pads[axes + i] = halves if auto_pad == "SAME_UPPER" else halves[::-1]

        text = (
            f"input={joined(shape, 'x')} weight={joined(weight, 'x')} stride={joined(strides)} "
            f"padding={padding_text(pads[:axes], pads[axes:])} dilation={joined(dilations)} groups={groups} "
            f"bias={bool(self.inputs[2])} dtype={self.dtype(*self.inputs[:2])}"
        )
        return f"conv_transpose {text} output_padding={joined(extras)}" if is_transposed else f"conv {text}"

    def pad(self) -> str:
        data, pads_name, value_name, axes_name = self.inputs[:4]
        pads = self.attributes.get("pads") or self.graph.constant(pads_name, "pads")
        shape = self.graph.shape(data)
        if shape is None and axes_name:
            raise Skip("its input's rank is unknown")
        shape = shape or [None] * (len(pads) // 2)
        axes = self.graph.constant(axes_name, "axes") if axes_name else range(len(shape))
        if len(pads) != 2 * len(axes) or any(not -len(shape) <= axis < len(shape) for axis in axes):
            raise Skip("its pads do not match its axes")

        mode = self.attributes.get("mode", "constant")
        if mode not in ("constant", "reflect", "edge", "wrap"):
            raise Skip(f"its mode is {mode}")
        begins: Shape = [0] * len(shape)
        ends = list(begins)
        for axis, begin, end in zip(axes, pads, pads[len(axes) :], strict=False):
            begins[axis], ends[axis] = begin, end
            # ONNX crops first, and we would reflect what it has cropped.
            if mode == "reflect" and begin * end < 0 and abs(begin - end) >= (shape[axis] or 0):
                raise Skip("it may reflect as far as it crops")
        has_value = mode == "constant" and value_name
        value = (
            self.graph.constant(value_name, "fill values")[0]
            if has_value
            else self.attributes.get("value", 0)
        )
        return (
            f"pad input={joined(shape, 'x')} padding={padding_text(begins, ends)} mode={mode} "
            f"value={value if mode == 'constant' else 0} dtype={self.dtype(data)}"
        )


def is_of_interest(node: Any) -> bool:
    return node.op_type == "Pad" or "Conv" in node.op_type


def label_of(node: Any) -> str:
    return str(node.name or next(iter(node.output), node.op_type))


def nested_nodes(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            for inner in graph.node:
                yield inner
                yield from nested_nodes(inner)


def problem_of(node: Any, graph: Graph) -> str:
    if node.domain not in ("", "ai.onnx") or node.op_type not in ("Conv", "ConvTranspose", "Pad"):
        raise Skip(f"it is a {node.op_type}")
    reader = Node(node, graph)
    return reader.pad() if node.op_type == "Pad" else reader.convolution(node.op_type == "ConvTranspose")


def list_problems(model: Any) -> Listing:
    if not model.HasField("graph"):
        raise ValueError("it is not an ONNX model")
    graph = Graph(model)
    listing = Listing()
    for node in graph.nodes:
        for inner in filter(is_of_interest, nested_nodes(node)):
            listing.skip(label_of(inner), f"it is inside a {node.op_type}")
        if is_of_interest(node):
            try:
                listing.add(label_of(node), problem_of(node, graph))
            except Skip as reason:
                listing.skip(label_of(node), str(reason))
    return listing
