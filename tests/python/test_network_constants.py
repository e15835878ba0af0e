"""Inputs that `--constant` pins to a value."""

import numpy as np
import pytest
from onnx import helper

from onnx_models import imported, loaded, model_of, node, normal
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.values import ModelError


def branch(*nodes):
    outputs = [helper.make_empty_tensor_value_info(nodes[-1].output[0])]
    return helper.make_graph(nodes, "branch", [], outputs)


def test_a_pinned_input_chooses_nested_branches_and_leaves_the_call(tmp_path):
    scaled, other = branch(node("Mul", ["x", "scales"], ["scaled"])), branch(node("Hardmax", ["x"], ["no"]))
    inner = branch(node("If", ["is_on"], ["inner"], then_branch=scaled, else_branch=other))
    nodes = [
        node("Equal", ["rate", "usual"], ["is_usual"]),
        node("If", ["is_usual"], ["y"], then_branch=inner, else_branch=other),
    ]
    inputs = {"rate": np.array(0), "x": [2, 3], "is_on": np.array([False]), "scales": [3]}
    constants = {"rate": 16000, "is_on": True, "scales": np.float32([0.1, -2, 1e20])}
    network = loaded(model_of(nodes, inputs, {"usual": 16000}), tmp_path, constants=constants)
    assert [one["name"] for one in network.inputs] == ["x"]
    np.testing.assert_array_equal(network(normal(2, 3)), normal(2, 3) * constants["scales"])


def pinned(declared, text, shapes=None):
    model = model_of([node("Identity", ["c"], ["y"])], {"x": ["n", 2], "c": declared})
    return imported(model, shapes, constants={"c": text})


@pytest.mark.parametrize(
    ("declared", "text", "shapes", "expected"),
    [
        ([2, 2], "1,2,3,4", None, np.float32([[1, 2], [3, 4]])),
        ([2, 2], "-inf", None, np.full((2, 2), -np.inf, np.float32)),
        (["a", 2], "[1, 2, 3, 4]", None, np.float32([[1, 2], [3, 4]])),
        (["a", "b"], "1,2", {"c": "2x1"}, np.float32([[1], [2]])),
        (["n"], "7", {"x": "3x2"}, np.float32([7, 7, 7])),
        (np.array(0), str(2**63 - 1), None, np.array(2**63 - 1)),
        (np.array([True, True]), "False,1", None, np.array([False, True])),
    ],
)
def test_a_value_takes_the_inputs_shape_and_type(declared, text, shapes, expected):
    (weight,) = network_text(pinned(declared, text, shapes))[1].values()
    np.testing.assert_array_equal(weight, expected, strict=True)


def test_a_value_fixes_a_named_axis_in_the_other_inputs():
    assert [one.shape for one in pinned(["n"], "1,2,3").inputs] == [(3, 2)]


@pytest.mark.parametrize(
    ("declared", "text", "message"),
    [
        (np.array(0), "1.5", "'1.5' is no int64"),
        (np.array(0, np.uint8), "256", "'256' is no uint8"),
        (np.array(True), "2", "'2' is no bool"),
        ([1], "1e39", "'1e39' is no float32"),
        ([1], "", "'' is no float32"),
        ([3], "1,2", "2 values do not make a tensor of shape 3"),
        (["a", "b"], "1,2", "give --input c=SHAPE"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(declared, text, message):
    with pytest.raises(ModelError, match=message):
        pinned(declared, text)


def test_only_an_input_can_be_pinned():
    with pytest.raises(ModelError, match="the inputs that it can pin are x"):
        imported(model_of([node("Relu", ["x"], ["y"])], {"x": [2]}), constants={"y": "1"})
