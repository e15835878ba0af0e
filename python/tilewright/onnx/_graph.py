"""What can be known of an ONNX graph's values without running it."""

import math
from typing import Any

import onnx
import onnx.inliner
from onnx.reference import ReferenceEvaluator

Shape = list[int | None]  # None is left to run time.

# Anything larger is a weight, of which only the shape counts.
MOST_CONSTANT_ELEMENTS = 1024


class Skip(Exception):
    """Why a node has no problem."""


class Graph:
    def __init__(self, model: Any) -> None:
        self._model = onnx.ModelProto()
        self._model.CopyFrom(onnx.inliner.inline_local_functions(model) if model.functions else model)
        self._constants: dict[str, Any] = {}
        self._drop_weights()
        self._fold_constants()
        graph = onnx.shape_inference.infer_shapes(self._model, data_prop=True).graph
        self.nodes = list(graph.node)
        self._types = {
            value.name: value.type.tensor_type for value in (*graph.output, *graph.value_info, *graph.input)
        }
        for tensor in graph.initializer:
            self._types[tensor.name] = onnx.helper.make_tensor_type_proto(
                tensor.data_type, tensor.dims
            ).tensor_type

    def element_type(self, name: str) -> int:
        return self._types[name].elem_type if name in self._types else onnx.TensorProto.UNDEFINED

    def shape(self, name: str) -> Shape | None:
        """None if even the rank is unknown."""
        if name not in self._types or not self._types[name].HasField("shape"):
            return None
        return [axis.dim_value if axis.dim_value > 0 else None for axis in self._types[name].shape.dim]

    def constant(self, name: str, what: str) -> list[Any]:
        if name not in self._constants:
            raise Skip(f"its {what} are known only at run time")
        return list(self._constants[name].reshape(-1).tolist())

    def _drop_weights(self) -> None:
        """They become inputs, so that shape inference need not copy them."""
        graph = self._model.graph
        inputs = {value.name for value in graph.input}
        for index, tensor in reversed(list(enumerate(graph.initializer))):
            if math.prod(tensor.dims) <= MOST_CONSTANT_ELEMENTS and tensor.data_location != tensor.EXTERNAL:
                self._constants[tensor.name] = onnx.numpy_helper.to_array(tensor)
                continue
            if tensor.name not in inputs:
                graph.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
            del graph.initializer[index]

    def _fold_constants(self) -> None:
        """Exporters work out a Pad's operands in the graph, where shape inference cannot follow them."""
        graph = self._model.graph
        opsets = {entry.domain: entry.version for entry in self._model.opset_import}
        needed = {name for node in graph.node if node.op_type == "Pad" for name in node.input[1:]}
        makers = []
        for index, node in reversed(list(enumerate(graph.node))):
            if needed.intersection(node.output):
                needed.update(node.input)
                makers.append((index, node))

        folded = []
        for index, node in reversed(makers):
            operands = {name: self._constants.get(name) for name in node.input if name}
            if node.domain not in ("", "ai.onnx") or any(value is None for value in operands.values()):
                continue
            try:
                values = ReferenceEvaluator(node, opsets=opsets).run(None, operands)
            except (RuntimeError, NotImplementedError, TypeError):
                continue
            for name, value in zip(node.output, values, strict=True):
                self._constants[name] = value
                graph.initializer.append(onnx.numpy_helper.from_array(value, name))
            folded.append(index)
        for index in reversed(folded):
            del graph.node[index]
