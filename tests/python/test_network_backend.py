"""ONNX's own cases for every operator that the importer knows, read from the installed package.

Each case generates a kernel or more, so only a seeded sample runs unless TILEWRIGHT_TEST_ALL is set.
"""

import os
import random
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from onnx_models import as_list, assert_agrees, loaded
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.network import import_network
from tilewright.onnx.importer.node import IMPORTERS
from tilewright.onnx.importer.values import ModelError

SAMPLE = 12

# From this input on, an operator's inputs are settings, which a real model holds as constants.
FIRST_SETTING = {
    "ConstantOfShape": 0,
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Expand", "Tile", "Split", "Slice", "Pad"), 1),
    **dict.fromkeys(("Gather", "GatherND", "Resize", "Upsample", "Dropout"), 1),
    **dict.fromkeys((op for op in IMPORTERS if op.startswith("Reduce")), 1),
}

# Every refusal must be one of these.
REASONS = {
    "a type that no kernel has, or arithmetic on integers": "its type is|it casts|not a tensor",
    "a tensor with no element": "has no element|crops away",
    "cubic or antialiased resizing": "mode is cubic|antialiases",
    "training": "training mode",
    "a max pool's indices": "only its first",
}

# ONNX Runtime does not give what these cases expect, and we follow it. docs/networks.md says how they differ.
DISPUTED = (
    "test_averagepool_1d_dilations_same",
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_logsoftmax_small_log_probability_float32",
)

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [
        case
        for case in collect_testcases(None)
        if case.model and len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in IMPORTERS
    ]


def array_of(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def prepared(case):
    """The model with its settings as constants, and the inputs that are left."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    (node,) = model.graph.node
    given = dict(
        zip((one.name for one in model.graph.input), map(array_of, case.data_sets[0][0]), strict=True)
    )
    for name in filter(None, node.input[FIRST_SETTING.get(node.op_type, len(node.input)) :]):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(given.pop(name)), name))
    return model, [np.asarray(one) if isinstance(one, np.generic) else one for one in given.values()]


def refusal_of(case):
    model, inputs = prepared(case)
    # Some exporters write an unknown extent as 0, so an empty input is refused only by the call.
    if any(np.size(one) == 0 for one in inputs if isinstance(one, np.ndarray)):
        return "an input has no element"
    try:
        network_text(import_network(Model(model), {}))
    except ModelError as error:
        return str(error)
    return ""


REFUSALS = {case.name: refusal_of(case) for case in CASES}
TAKEN = [case for case in CASES if not REFUSALS[case.name]]


def test_each_refusal_has_a_known_reason():
    counts = dict.fromkeys(REASONS, 0)
    for name, refusal in REFUSALS.items():
        reasons = [reason for reason, pattern in REASONS.items() if re.search(pattern, refusal)]
        assert reasons or not refusal, f"{name}: {refusal}"
        for reason in reasons[:1]:
            counts[reason] += 1
    print(f"{len(CASES)} cases, of which {len(TAKEN)} are taken; refused: {counts}")
    assert len(TAKEN) >= 500


@pytest.mark.parametrize(
    "case",
    TAKEN if os.environ.get("TILEWRIGHT_TEST_ALL") else random.Random(1).sample(TAKEN, SAMPLE),
    ids=lambda case: case.name,
)
def test_backend_case(case, tmp_path):
    model, inputs = prepared(case)
    network = loaded(model, tmp_path, math="strict")
    if case.name.startswith(DISPUTED):
        assert_agrees(network, model, {model.graph.input[0].name: inputs[0]}, share=1e-6)
        return
    results = as_list(network(*inputs))
    for found, expected in zip(results, map(array_of, case.data_sets[0][1]), strict=True):
        found = found.view(expected.dtype) if expected.dtype.name == "bfloat16" else found
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found.astype(float), expected.astype(float), case.rtol, case.atol)
