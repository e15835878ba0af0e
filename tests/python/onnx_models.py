"""Small ONNX models for the tests, and what ONNX Runtime makes of them."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tilewright
from tilewright.onnx.importer.files import write_network
from tilewright.onnx.importer.inputs import Request
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.network import import_network

node = helper.make_node
onnxruntime.set_default_logger_severity(4)


def model_of(nodes, inputs, constants=None, outputs=None, opset=19, functions=()):
    """An input is an array, or the shape of an f32 one. The output is the last node's, unless named."""

    def declared(name, given):
        if isinstance(given, np.ndarray):
            return helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(given.dtype), given.shape
            )
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, given)

    graph = helper.make_graph(
        nodes,
        "graph",
        [declared(name, given) for name, given in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output[:1]],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("own", 1)]
    return helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10)


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def loaded(model, folder, **options):
    return tilewright.load(saved(model, folder), **options)


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def runtime_results(model, inputs):
    return session_of(model).run(None, inputs)


def assert_agrees(network, model, inputs, share=1e-4):
    """Each element is within that share of its output's largest."""
    results = as_list(network(*inputs.values()))
    for found, expected in zip(results, runtime_results(model, inputs), strict=True):
        np.testing.assert_allclose(
            found, expected, 0, share * np.abs(expected.astype(float)).max(initial=0), strict=True
        )


def imported(model, shapes=None, **flags):
    return import_network(Model(model), Request(shapes or {}, **flags))


def steps_of(folder, nodes, shape, constants, *flags):
    write_network(imported(model_of(nodes, {"x": shape}, constants)), path := folder / "model.network")
    plan = subprocess.check_output(
        [sys.executable, "-m", "tilewright", "plan", "--json", "--model", path, *flags]
    )
    return [step["problem"] for step in json.loads(plan)["steps"]]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)
