"""Quantises models with ONNX Runtime's own tools, and holds a network to what that runtime makes of them."""

import logging

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from onnx_models import as_list, runtime_results

logging.getLogger().setLevel(logging.ERROR)

# On x86 without VNNI, ONNX Runtime's integer products clamp unless the weights have only 7 bits.
WAYS = {
    "qdq_u8": {"per_channel": True, "activation_type": QuantType.QUInt8},
    "qdq_i8": {"activation_type": QuantType.QInt8},
    "qdq_symmetric": {"per_channel": True, "extra_options": {"ActivationSymmetric": True}},
    "qdq_u8_weights": {
        "per_channel": True,
        "activation_type": QuantType.QUInt8,
        "weight_type": QuantType.QUInt8,
        "extra_options": {"QDQKeepRemovableActivations": True, "AddQDQPairToWeight": True},
    },
    "qdq_16_bits": {"activation_type": QuantType.QUInt16, "weight_type": QuantType.QInt4},
    "operators_u8": {
        "quant_format": QuantFormat.QOperator,
        "per_channel": True,
        "reduce_range": True,
        "activation_type": QuantType.QUInt8,
    },
    "operators_i8": {"quant_format": QuantFormat.QOperator, "reduce_range": True},
    "dynamic": {"weight_type": QuantType.QUInt8},
    "dynamic_i8": {"per_channel": True, "reduce_range": True, "op_types_to_quantize": ["MatMul", "Gather"]},
}

# Which of each operator's inputs is the scale of its result.
RESULT_SCALES = {
    **{"QuantizeLinear": 1, "QLinearConcat": 0, "QGemm": 7, "QLinearWhere": 7},
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6),
    **dict.fromkeys(
        ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearAveragePool", "QLinearGlobalAveragePool"), 3
    ),
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = iter([inputs])

    def get_next(self):
        return next(self.left, None)


def quantised(model, inputs, way, folder, **options):
    source, path = folder / "float.onnx", folder / "quantised.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), source)
    if way.startswith("dynamic"):
        quantization.quantize_dynamic(source, path, **WAYS[way], **options)
    else:
        quantization.quantize_static(source, path, Calibration(inputs), **WAYS[way], **options)
    return onnx.load(path)


def with_nudged_blends(node, model, share):
    """A linear Resize of bytes truncates, so its ties are at the whole numbers."""
    if node.op_type != "Resize" or not node.output[0].endswith("_quantized"):
        return [node]
    source, result = node.input[0], node.output[0]
    node.input[0], node.output[0], factor, nudged = (f"{result}_{step}" for step in range(4))
    is_linear = any(one.s == b"linear" for one in node.attribute)
    model.graph.initializer.append(
        numpy_helper.from_array(np.array(1 + share * is_linear, np.float32), factor)
    )
    return [
        helper.make_node("Cast", [source], node.input[:1], to=onnx.TensorProto.FLOAT),
        node,
        helper.make_node("Mul", [node.output[0], factor], [nudged]),
        helper.make_node("CastLike", [nudged, source], [result]),
    ]


def nudged_results(model, inputs, share):
    """What the runtime gives if each value that lies very near a tie is rounded the other way."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    constants = {one.name: one for one in model.graph.initializer}
    for number, node in enumerate(model.graph.node):
        index = RESULT_SCALES.get(node.op_type, len(node.input))
        if index < len(node.input) and node.input[0] not in constants.keys() - {node.input[index]}:
            scale = numpy_helper.to_array(constants[node.input[index]]) * np.float32(1 + share)
            node.input[index] = f"nudged_{number}"
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(scale), node.input[index]))
    nodes = [one for node in model.graph.node for one in with_nudged_blends(node, model, share)]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    noise = np.random.default_rng(int(share > 0))
    shaken = {
        name: x * noise.uniform(1 - abs(share), 1 + abs(share), x.shape).astype(x.dtype)
        if x.dtype.kind == "f"
        else x
        for name, x in inputs.items()
    }
    return runtime_results(model, shaken)


def assert_agrees_but_for_ties(network, model, inputs):
    """Where no value lies near a tie, as is usual, that leaves only the rounding errors of f32."""
    expected = runtime_results(model, inputs)
    others = [nudged_results(model, inputs, share) for share in (4e-6, -4e-6)]
    for found, wanted, *nudged in zip(as_list(network(*inputs.values())), expected, *others, strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        error, *moves = (np.linalg.norm(one - wanted.astype(float)) for one in (found, *nudged))
        assert error <= 1e-4 * np.linalg.norm(wanted) + 2 * sum(moves)
