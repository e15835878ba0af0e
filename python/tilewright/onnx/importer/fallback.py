"""What the `onnx` package can tell of a node by itself: its results on constants, or else their shapes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from .node import Node
from .sizes import Shape, Symbol, unknown
from .values import Constant, Value, arrays_of, constant, has_shape

# These give other results each time, or may run for ever.
NEVER_FOLDED = ("Random", "Bernoulli", "Multinomial", "Loop", "Scan", "If")

# Shape inference reads only constants as small as a shape.
MOST_READ_ELEMENTS = 64


def proto_of(node: Node, attributes: Mapping[str, Any]) -> Any:
    inputs = [f"in{i}" if value else "" for i, value in enumerate(node.inputs)]
    proto = onnx.helper.make_node(node.op, inputs, [f"out{i}" for i in range(node.output_count)])
    for name, attribute in attributes.items():
        proto.attribute.append(attribute)
        proto.attribute[-1].name = name
    return proto


def evaluated(node: Node, attributes: Mapping[str, Any]) -> list[Value]:
    """Empty unless every input is a constant, and ONNX can evaluate the node."""
    if node.op.startswith(NEVER_FOLDED) or not onnx.defs.has(node.op):
        return []
    arrays = arrays_of(node.given())
    if not arrays or any(array.dtype == object for array in arrays):
        return []
    from onnx.reference import ReferenceEvaluator

    proto = proto_of(node, attributes)
    feeds = dict(zip(filter(None, proto.input), arrays, strict=True))
    graph = onnx.helper.make_graph(
        [proto],
        "node",
        *(map(onnx.helper.make_empty_tensor_value_info, names) for names in (feeds, proto.output)),
    )
    try:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds)
    except (RuntimeError, AssertionError, ImportError):
        return []
    return (
        [constant(one) for one in results]
        if all(isinstance(one, np.ndarray | np.generic) for one in results)
        else []
    )


def inferred(node: Node, attributes: Mapping[str, Any]) -> list[tuple[Shape | None, Any]]:
    """The shape and type of each result, either of which may be None."""
    proto = proto_of(node, attributes)
    types, data = {}, {}
    found = {}
    try:
        for name, value in zip(filter(None, proto.input), node.given(), strict=True):
            shape: Any = [None if isinstance(size, Symbol) else size for size in value.shape]
            element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
            types[name] = onnx.helper.make_tensor_type_proto(element, shape if has_shape(value) else None)
            if (
                isinstance(value, Constant)
                and np.prod(shape) <= MOST_READ_ELEMENTS
                and value.array.dtype != object
            ):
                data[name] = onnx.numpy_helper.from_array(value.array, name)
        schema = onnx.defs.get_schema(node.op, node.opset)
        opsets = [onnx.helper.make_opsetid("", node.opset)]
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, data, opset_imports=opsets)
    except Exception:  # The node is already known to be at fault, and ONNX has many ways to say so.
        pass
    return [described(found.get(name, onnx.TypeProto()).tensor_type) for name in proto.output]


def described(tensor: Any) -> tuple[Shape | None, Any]:
    shape = tuple(axis.dim_value if axis.dim_value > 0 else unknown() for axis in tensor.shape.dim)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    return shape if tensor.HasField("shape") else None, dtype
