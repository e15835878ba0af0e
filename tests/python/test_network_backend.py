"""ONNX's own cases for every operator that the importer knows, read from the installed package.

Each runs with inputs of fixed sizes, with run-time sizes, and with constants in their place. Where its
settings, such as indices, may come from data, it runs that way too. It generates a kernel or more each time,
so only a sample runs unless TILEWRIGHT_TEST_ALL is set.
"""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

from onnx_models import as_list, imported, loaded, runtime_results
from sampling import sample
from tilewright.onnx.importer import walk
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.node import IMPORTERS
from tilewright.onnx.importer.values import ModelError, arrays_of

# Their cases hold numbers that no other generator draws.
RANDOM = {op for op in IMPORTERS if op.startswith(("Random", "Bernoulli", "Multinomial"))}

WAYS = ("fixed", "run_time", "constant", "data")

# From this input on, an operator's inputs are settings, which a real model holds as constants.
FIRST_SETTING = {
    "ConstantOfShape": 0,
    "NonMaxSuppression": 2,
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Expand", "Tile", "Split", "Slice", "Pad"), 1),
    **dict.fromkeys(("Gather", "GatherND", "Resize", "Upsample", "Dropout"), 1),
    **dict.fromkeys(("DFT", "SplitToSequence", "AffineGrid", "CumSum", "TopK", "Trilu", "Compress"), 1),
    **dict.fromkeys((op for op in IMPORTERS if op.startswith("Reduce")), 1),
}

# These have data after their settings.
SETTINGS = {"STFT": (1, 3), **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND", "OneHot"), (1,))}
SETTINGS["Range"] = (0, 2)

# These can take so many of their inputs from data.
FROM_DATA = {
    "Slice": 3,
    **dict.fromkeys(("Gather", "GatherND", "Scatter", "ScatterElements", "ScatterND"), 3),
}
FROM_DATA |= dict.fromkeys(("TopK", "Trilu", "Compress", "OneHot", "NonMaxSuppression"), 5)

# Every refusal must be one of these.
REASONS = {
    "a type that no kernel has": "its type is|it casts|not a tensor",
    "a tensor with no element": "has no element|crops away",
    "training": "training mode",
    "a max pool's indices": "only its first",
    "a scatter that takes a mean": "reduction is mean",
}

# These need an extent that the other two ways know.
RUN_TIME_REASONS = "its length is known only|length of its indices|length of one of its lists"

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    SINGLE = [case for case in collect_testcases(None) if case.model and len(case.model.graph.node) == 1]
CASES = [case for case in SINGLE if case.model.graph.node[0].op_type in IMPORTERS.keys() - RANDOM]


def array_of(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def prepared(case, way):
    """The model with its settings as constants, the inputs that are left, and their shapes for `--input`."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    (node,) = model.graph.node
    given = dict(
        zip((one.name for one in model.graph.input), map(array_of, case.data_sets[0][0]), strict=True)
    )
    first = 0 if way == "constant" else FIRST_SETTING.get(node.op_type, len(node.input))
    settings = [
        name for i, name in enumerate(node.input) if i >= first or i in SETTINGS.get(node.op_type, ())
    ]
    settings = node.input[FROM_DATA[node.op_type] :] if way == "data" else settings
    for name in dict.fromkeys(filter(None, settings)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(given.pop(name), name))
    # An extent of 1 stays fixed, since it may be there to broadcast.
    shapes = {
        name: "x".join(f"?{size}" if size > 1 else "1" for size in array.shape)
        for name, array in given.items()
        if way == "run_time" and array.shape
    }
    return model, given, shapes


def refusal_of(case, way):
    model, inputs, shapes = prepared(case, way)
    # Some exporters write an unknown extent as 0, so an empty input is refused only by the call.
    if any(np.size(one) == 0 for one in inputs.values() if isinstance(one, np.ndarray)):
        return "an input has no element"
    try:
        network_text(imported(model, shapes))
    except ModelError as error:
        return str(error)
    return ""


REFUSALS = {case.name: refusal_of(case, "fixed") for case in CASES}
TAKEN = [case for case in CASES if not REFUSALS[case.name]]
RUNS = [
    (case, way)
    for case in TAKEN
    for way in WAYS
    if way != "data" or case.model.graph.node[0].op_type in FROM_DATA
]


def in_single_precision(case):
    """The results of ONNX's own evaluator, with f32 in the place of the case's bf16."""
    model, inputs, _ = prepared(case, "fixed")
    for port in (*model.graph.input, *model.graph.output):
        if port.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
            port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    wide = {name: x.astype(np.float32) if x.dtype.name == "bfloat16" else x for name, x in inputs.items()}
    return ReferenceEvaluator(model).run(None, wide)


def assert_right(results, case):
    """ONNX Runtime is the judge. The case's own result serves only where that has no kernel for it."""
    # Attention's own cases round each of its steps to bf16, where we round only the result.
    if case.model.graph.node[0].op_type == "Attention" and case.name.endswith("bf16"):
        for found, exact, own in zip(results, in_single_precision(case), case.data_sets[0][1], strict=True):
            np.testing.assert_allclose(
                found.view(own.dtype).astype(float), exact, 2**-8, 1e-6, err_msg=case.name
            )
        return
    try:
        model, inputs, _ = prepared(case, "fixed")
        wanted = runtime_results(model, inputs)
    except Exception:  # Its errors have no base class of their own.
        wanted = map(array_of, case.data_sets[0][1])
    # Where the terms of a bin cancel, the runtime leaves more noise than we do, so the exact result judges.
    is_transform = case.model.graph.node[0].op_type in ("DFT", "STFT")
    # In Attention's scores, the runtime shows a causal mask as the lowest number, and the standard as -Inf.
    shows_scores = (
        case.model.graph.node[0].op_type == "Attention" and len(case.model.graph.node[0].output) > 3
    )
    wanted = map(array_of, case.data_sets[0][1]) if is_transform or shows_scores else wanted
    for found, expected in zip(results, wanted, strict=True):
        found = found.view(expected.dtype) if expected.dtype.name == "bfloat16" else found
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype), case.name
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(found, expected, case.name)
        else:
            floor = 1e-6 * np.abs(expected).max() if is_transform else case.atol
            np.testing.assert_allclose(
                found.astype(float), expected.astype(float), case.rtol, floor, err_msg=case.name
            )


def test_each_refusal_has_a_known_reason():
    counts = dict.fromkeys(REASONS, 0)
    for name, refusal in REFUSALS.items():
        reasons = [reason for reason, pattern in REASONS.items() if re.search(pattern, refusal)]
        assert reasons or not refusal, f"{name}: {refusal}"
        for reason in reasons[:1]:
            counts[reason] += 1
    print(f"{len(CASES)} cases, of which {len(TAKEN)} are taken; refused: {counts}")
    assert len(TAKEN) >= 700


def test_a_case_that_is_taken_is_taken_in_the_other_ways(monkeypatch):
    monkeypatch.setattr(walk, "has_runtime", lambda: False)
    assert {case.name: refusal for case in TAKEN if (refusal := refusal_of(case, "constant"))} == {}
    assert {case.name: text for case, way in RUNS if way == "data" and (text := refusal_of(case, way))} == {}
    refusals = {case.name: refusal for case in TAKEN if (refusal := refusal_of(case, "run_time"))}
    print(f"{len(refusals)} are refused at run-time sizes: {list(refusals)}")
    assert all(re.search(RUN_TIME_REASONS, refusal) for refusal in refusals.values())
    assert len(refusals) <= 12


def test_all_that_the_importer_folds_by_itself_is_right(monkeypatch):
    """This takes no kernel, so it covers every case, and those of types that no kernel has."""
    monkeypatch.setattr(walk, "has_runtime", lambda: False)
    folded = 0
    for case in SINGLE:
        are_tensors = all(isinstance(array_of(one), np.ndarray) for one in case.data_sets[0][0])
        if case.model.graph.node[0].op_type in IMPORTERS and are_tensors:
            model = prepared(case, "constant")[0]
            values = walk.Walk(walk.Model(model)).run({})
            outputs = [values[one.name] for one in model.graph.output]
            if arrays := arrays_of(outputs):
                assert_right(
                    [array.astype(one.dtype) for array, one in zip(arrays, outputs, strict=True)], case
                )
                folded += 1
    assert folded >= 400


@pytest.mark.parametrize(("case", "way"), sample(RUNS, 12), ids=lambda one: getattr(one, "name", one))
def test_backend_case(case, way, tmp_path):
    if way == "run_time" and (refusal := refusal_of(case, way)):
        pytest.skip(refusal)
    model, inputs, shapes = prepared(case, way)
    network = loaded(model, tmp_path, inputs=shapes, math="strict")
    assert_right(as_list(network(*inputs.values())), case)
