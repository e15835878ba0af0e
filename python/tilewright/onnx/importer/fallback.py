"""Asks others about a node that we cannot import: ONNX Runtime for its values, or ONNX for its shapes."""

import importlib.util
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from .node import Node
from .sizes import Shape, Symbol, unknown
from .values import Constant, Unsupported, Value, constant, has_shape

# These give other results each time, or may run for ever.
NEVER_FOLDED = ("Random", "Bernoulli", "Multinomial", "Loop", "Scan", "If", "Dropout")

# Shape inference reads only constants as small as a shape.
MOST_READ_ELEMENTS = 64


def proto_of(node: Node, attributes: Mapping[str, Any]) -> Any:
    inputs = [f"in{i}" if value else "" for i, value in enumerate(node.inputs)]
    proto = onnx.helper.make_node(node.op, inputs, [f"out{i}" for i in range(node.output_count)])
    for name, attribute in attributes.items():
        proto.attribute.append(attribute)
        proto.attribute[-1].name = name
    return proto


def is_settled(node: Node, others: Container[Value] = ()) -> bool:
    """Tells whether the node's results are the same in every call, given that the `others` are."""
    is_pure = onnx.defs.has(node.op) and not node.op.startswith(NEVER_FOLDED) and bool(node.given())
    return is_pure and all(
        not one.holds_sizes if isinstance(one, Constant) else one in others for one in node.given()
    )


def has_runtime() -> bool:
    return importlib.util.find_spec("onnxruntime") is not None


def evaluated(node: Node, attributes: Mapping[str, Any]) -> list[Value]:
    """Runs a settled node in ONNX Runtime. Returns an empty list if that refuses it too."""
    import onnxruntime

    proto = proto_of(node, attributes)
    try:
        constants = [
            onnx.numpy_helper.from_array(value.array.astype(value.dtype, copy=False), name)
            for name, value in zip(proto.input, node.inputs, strict=True)
            if isinstance(value, Constant)
        ]
    except Unsupported:
        return []
    outputs = list(map(onnx.helper.make_empty_tensor_value_info, proto.output))
    opsets = [onnx.helper.make_opsetid("", node.opset)]
    model = onnx.helper.make_model(
        onnx.helper.make_graph([proto], "node", [], outputs, constants),
        opset_imports=opsets,
        ir_version=max(onnx.helper.find_min_ir_version_for(opsets, ignore_unknown=True), 4),
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        results = session.run(None, {})
    except Exception:  # Its errors have no base class of their own.
        return []
    return [constant(one) for one in results] if all(isinstance(one, np.ndarray) for one in results) else []


class Deferred:
    """Tracks operations on constants that are left to the kernels, until a node needs their values."""

    def __init__(self) -> None:
        self._values: dict[Value, Value] = {}  # Each stands for itself until it has been worked out.
        self._waiting: list[tuple[Node, Mapping[str, Any], list[Value]]] = []

    def note(self, node: Node, attributes: Mapping[str, Any], results: list[Value]) -> None:
        if not all(isinstance(one, Constant) for one in results) and self.settles(node):
            self._waiting.append((node, attributes, results))
            self._values.update({one: one for one in results if one not in self._values})

    def settles(self, node: Node) -> bool:
        return is_settled(node, self._values)

    def are_read_by(self, node: Node) -> bool:
        return any(one in self._values for one in node.given())

    def inputs_of(self, node: Node) -> list[Value | None]:
        """Returns the node's inputs, with each deferred value worked out if ONNX Runtime can do that."""

        def current(reader: Node) -> list[Value | None]:
            return [one and self._values.get(one, one) for one in reader.inputs]

        for earlier, attributes, results in self._waiting:
            if is_settled(known := replace(earlier, inputs=current(earlier))):
                self._values.update(zip(results, evaluated(known, attributes), strict=False))
        self._waiting.clear()
        return current(node)


def inferred(node: Node, attributes: Mapping[str, Any]) -> list[tuple[Shape | None, Any]]:
    """Returns the shape and type of each result, either of which may be None."""
    proto = proto_of(node, attributes)
    types, data = {}, {}
    found = {}
    try:
        for name, value in zip(filter(None, proto.input), node.given(), strict=True):
            shape: Any = [str(size) if isinstance(size, Symbol) else size for size in value.shape]
            element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
            types[name] = onnx.helper.make_tensor_type_proto(element, shape if has_shape(value) else None)
            if (
                isinstance(value, Constant)
                and np.prod(shape) <= MOST_READ_ELEMENTS
                and value.array.dtype != object
            ):
                data[name] = onnx.numpy_helper.from_array(value.array.astype(value.dtype), name)
        schema = onnx.defs.get_schema(node.op, node.opset)
        opsets = [onnx.helper.make_opsetid("", node.opset)]
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, data, opset_imports=opsets)
    except Exception:  # The node is already known to be at fault, and ONNX has many ways to say so.
        pass
    named = {str(size): size for value in node.given() for size in value.shape if isinstance(size, Symbol)}
    return [described(found.get(name, onnx.TypeProto()).tensor_type, named) for name in proto.output]


def described(tensor: Any, named: Mapping[str, Symbol] | None = None) -> tuple[Shape | None, Any]:
    shape = tuple(
        axis.dim_value if axis.dim_value > 0 else (named or {}).get(axis.dim_param) or unknown()
        for axis in tensor.shape.dim
    )
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    return shape if tensor.HasField("shape") else None, dtype
