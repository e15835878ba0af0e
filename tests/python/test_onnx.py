import subprocess
import sys
import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.reference import ReferenceEvaluator

import tilewright
import tilewright.onnx

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [
        case
        for case in collect_testcases(None)
        if case.model
        and [node.op_type for node in case.model.graph.node] in (["Conv"], ["ConvTranspose"], ["Pad"])
    ]
REFUSED = {
    "test_constant_pad_negative_pads": "it crops more than an axis holds, which we refuse as PyTorch does",
    "test_constant_pad_to_empty": "its result has no element, which a problem cannot state",
}


def model_of(nodes, inputs, constants=None, dtype=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(name, dtype, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(nodes[-1].output[0], dtype, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])


def only_problem(model):
    (line,) = tilewright.onnx.problems(model).splitlines()
    assert not line.startswith("#"), line
    return line.partition(": ")[2]


def test_every_backend_case_is_collected():
    assert len(CASES) >= 28


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_backend_case(case):
    """Pads become constants, as in a real model. Cases on small integers run in f32, which is exact."""
    (node,) = case.model.graph.node
    for inputs, (expected,) in case.data_sets:
        given = dict(zip(filter(None, node.input), inputs, strict=True))
        tensors = {
            name: given.pop(name).astype(np.float32)
            for name in node.input[: 1 if node.op_type == "Pad" else 3]
        }
        model = model_of([node], {name: array.shape for name, array in tensors.items()}, given)
        if case.name in REFUSED:
            assert "crops away a whole axis" in tilewright.onnx.problems(model)
            pytest.skip(REFUSED[case.name])
        kernel = tilewright.compile(only_problem(model) + " math=strict")
        np.testing.assert_allclose(kernel(*tensors.values()), expected, case.rtol, case.atol)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_auto_pad_agrees_with_the_reference(op, auto_pad):
    rng = np.random.default_rng(1)
    x, w = (rng.integers(-3, 4, shape).astype(np.float32) for shape in ((1, 2, 7, 8), (2, 2, 4, 3)))
    model = model_of(
        [helper.make_node(op, ["x", "w"], ["y"], auto_pad=auto_pad, strides=[2, 2])], {"x": x.shape}, {"w": w}
    )
    kernel = tilewright.compile(only_problem(model) + " math=strict")
    if auto_pad == "VALID":  # ONNX's reference pads a Conv for it, against its own specification.
        model.graph.node[0].CopyFrom(helper.make_node(op, ["x", "w"], ["y"], strides=[2, 2]))
    assert np.array_equal(kernel(x, w), ReferenceEvaluator(model).run(None, {"x": x})[0])


def test_symbolic_dimensions_are_left_to_run_time():
    def problem(**attributes):
        node = helper.make_node("Conv", ["x", "w"], ["y"], auto_pad="SAME_UPPER", **attributes)
        return only_problem(
            model_of([node], {"x": ["n", "c", "h", 8]}, {"w": np.ones((64, 3, 4, 4), np.float32)})
        )

    assert problem() == "conv input=?x3x?x8 weight=64x3x4x4 padding=1:2"
    assert problem(strides=[2, 2]) == "conv input=?x3x?x8 weight=64x3x4x4 stride=2 padding=?,1"


def test_pads_that_the_graph_works_out_are_followed():
    nodes = [
        helper.make_node(
            "Constant", [], ["pairs"], value=numpy_helper.from_array(np.int64([[0, 0], [0, 0], [2, 1]]))
        ),
        helper.make_node("Transpose", ["pairs"], ["ends"]),
        helper.make_node("Reshape", ["ends", "flat"], ["pads"]),
        helper.make_node("Pad", ["x", "pads"], ["padded"], "/stem/Pad", mode="wrap"),
        helper.make_node("Conv", ["padded", "w"], ["y"], "0"),
    ]
    model = model_of(
        nodes, {"x": [1, 40, 9]}, {"flat": np.int64([-1]), "w": np.ones((40, 40, 3), np.float32)}
    )
    assert tilewright.onnx.problems(model).splitlines() == [
        "stem_Pad: pad input=1x40x9 padding=2:1 mode=circular",
        "layer_0: conv input=1x40x12 weight=40x40x3",
    ]


def run(*arguments):
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)


def test_the_command_writes_a_list_that_builds_and_names_what_it_skips(tmp_path):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], "same"),
        helper.make_node("Conv", ["a", "w"], ["b"], "same_pack"),
        helper.make_node("Cast", ["x"], ["pads"], to=TensorProto.INT64),
        helper.make_node("Pad", ["b", "pads"], ["c"], "evil\nname: pad input=1"),
        helper.make_node("DeformConv", ["c", "w", "x"], ["d"], "deformed"),
    ]
    onnx.save(
        model_of(nodes, {"x": [1, 1, 6]}, {"w": np.ones((1, 1, 1), np.float32)}), tmp_path / "model.onnx"
    )
    outcome = run("tilewright.onnx", tmp_path / "model.onnx", "-o", tmp_path / "list.txt")
    assert outcome.stderr.splitlines() == [
        "tilewright: skipped evil?name: pad input=1: its pads are known only at run time",
        "tilewright: skipped deformed: it is a DeformConv",
    ]
    built = run("tilewright", "build", "--list", tmp_path / "list.txt", "-n", "model", "-o", tmp_path)
    assert "2 kernels" in built.stdout, built.stderr


@pytest.mark.parametrize("content", [b"", b"hello, world", None])
def test_a_bad_file_is_refused_in_one_line(tmp_path, content):
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    outcome = run("tilewright.onnx", tmp_path / "model.onnx", "-o", tmp_path / "list.txt")
    assert (outcome.returncode, outcome.stderr.count("\n")) == (2, 1), outcome.stderr
    assert not (tmp_path / "list.txt").exists()
