"""Typical sizes that the importer chooses, and branches that it chooses by sizes."""

import numpy as np
import pytest
from onnx import helper

from onnx_models import assert_agrees, imported, loaded, model_of, node, normal, steps_of
from tilewright.onnx.importer.points import Point
from tilewright.onnx.importer.values import ModelError, ancestors

WINDOWS = [node("Reshape", ["x", "windows"], ["y"])]
SKIP = [
    node("MaxPool", ["x"], ["small"], kernel_shape=[14, 3], strides=[14, 3]),
    node("Resize", ["small", "", "scales"], ["large"]),
    node("Add", ["x", "large"], ["y"]),
]
SPEECH = [node("MaxPool", ["x"], ["frames"], kernel_shape=[2000], strides=[500])]
PRODUCT = [node("Transpose", ["frames"], ["rows"], perm=[0, 2, 1]), node("MatMul", ["rows", "w"], ["y"])]
SCORES = [node("Reshape", ["x", "column"], ["c"]), node("Einsum", ["c", "c"], ["y"], equation="ik,jk->ij")]
CONSTANTS = {"windows": [0, -1, 49], "scales": np.float32([1, 1, 14, 3]), "w": normal(1, 2)}
CONSTANTS |= {
    "column": [-1, 1],
    "table": normal(48000),
    "patches": [1, 196],
    "zero": [0],
    "one": [1],
    "two": [2],
}


@pytest.mark.parametrize(
    ("nodes", "shape", "typical"),
    [
        ([node("Relu", ["x"], ["y"])], ["n", "c", "h", "w"], [1, 64, 256, 256]),
        (WINDOWS, ["n", 1, "length"], [1, 1029]),
        (SKIP, ["n", 1, "h", "w"], [1, 252, 255]),
        (SPEECH, ["n", 1, "samples"], [1, 2000]),
        (SPEECH + PRODUCT, ["n", 1, "samples"], [1, 64000]),
        ([node("Add", ["x", "table"], ["y"])], ["n", "samples"], [1, 48000]),
        ([node("Reshape", ["x", "patches"], ["y"])], [1, 1, "h", "w"], [14, 14]),
        (SCORES, ["n", 1, "h", "w"], [1, 64, 64]),
        ([node("Squeeze", ["x"], ["y"])], ["n", 3], [2]),
    ],
    ids=["any", "multiple", "skip", "least", "frames", "exact", "both", "too large", "squeezed"],
)
def test_typical_sizes_keep_the_rules(nodes, shape, typical, tmp_path):
    assert list(imported(model_of(nodes, {"x": shape}, CONSTANTS)).typical.values()) == typical
    assert steps_of(tmp_path, nodes, shape, CONSTANTS)


def test_a_size_that_must_equal_the_batch_follows_it():
    model = model_of([node("Add", ["x", "state"], ["y"])], {"x": ["?", 4], "state": [2, "?", 4]})
    assert list(imported(model).typical.values()) == [1, 1]
    assert list(imported(model, {"state": "2x?5x4"}).typical.values()) == [5, 5]


def test_a_batch_grows_until_enough_can_be_found_in_it(tmp_path):
    nodes = [
        node("Slice", ["x", "start", "end"], ["rest"]),
        node("Slice", ["rest", "third_last", "last"], ["y"]),
    ]
    constants = {"end": [2**63 - 1], "third_last": [-3], "last": [-1]}
    model = model_of(nodes, {"x": ["n", 2], "start": np.array([0])}, constants)
    assert imported(model)
    network = loaded(model, tmp_path)
    for rows, start in (1, 0), (7, -2), (7, 1), (7, 9):
        assert_agrees(network, model, {"x": normal(rows, 2), "start": np.array([start])})


def test_a_refusal_names_the_typical_size():
    model = model_of(SKIP, {"x": ["n", 1, "h", "w"]}, CONSTANTS)
    with pytest.raises(ModelError, match=r"^y cannot .* size of 30 for axis 2 of x; 28 for axis 2 of x"):
        imported(model, {"x": "?x1x?30x?30"})
    nodes = [node("Concat", ["x", "x"], ["even"], axis=0), node("Add", ["even", "odd"], ["y"])]
    with pytest.raises(ModelError, match="for axis 0 of x, and no sizes were found"):
        imported(model_of(nodes, {"x": ["n"]}, {"odd": normal(7)}))


def branches(name, condition, **nodes):
    graphs = {
        key: helper.make_graph([one], key, [], [helper.make_empty_tensor_value_info(one.output[0])])
        for key, one in nodes.items()
    }
    return node("If", [condition], [name], **graphs)


def squeezed_if_it_can_be(source, name, axis):
    """PyTorch's tracing exporter writes `squeeze` like this, where the axis is left open."""
    return [
        node("Shape", [source], [f"{name}/shape"]),
        node("Gather", [f"{name}/shape", axis], [f"{name}/extent"]),
        node("Equal", [f"{name}/extent", "one"], [f"{name}/is_one"]),
        branches(
            name,
            f"{name}/is_one",
            then_branch=node("Squeeze", [source, axis], [f"{name}/then"]),
            else_branch=node("Identity", [source], [f"{name}/else"]),
        ),
    ]


def test_an_axis_is_squeezed_where_the_layers_after_it_need_that(tmp_path):
    nodes = [
        node("MaxPool", ["x"], ["frames"], kernel_shape=[8], strides=[4]),
        *squeezed_if_it_can_be("frames", "kept", "zero"),
        *squeezed_if_it_can_be("kept", "flat", "two"),
        node("Gemm", ["flat", "weight"], ["y"]),
    ]
    model = model_of(nodes, {"x": ["n", 3, "samples"]}, CONSTANTS | {"weight": normal(3, 2)})
    network = loaded(model, tmp_path)
    for shape in ((2, 3, 8), (5, 3, 11)):
        assert_agrees(network, model, {"x": normal(*shape)})
    for shape in ((2, 3, 12), (1, 3, 8)):
        with pytest.raises(ValueError, match="cannot take"):
            network(normal(*shape))


@pytest.mark.parametrize(
    ("shapes", "last", "op", "typical"),
    [({}, "Identity", "relu", 64), ({"x": "1x?200"}, "Identity", "neg", 200), ({}, "Add", "neg", 48000)],
)
def test_a_branch_is_that_of_the_typical_sizes_unless_the_rules_forbid_it(shapes, last, op, typical):
    nodes = [
        node("Size", ["x"], ["size"]),
        node("Greater", ["size", "limit"], ["is_long"]),
        branches(
            "z", "is_long", then_branch=node("Neg", ["x"], ["a"]), else_branch=node("Relu", ["x"], ["b"])
        ),
        node(last, ["z", "table"][: 1 + (last == "Add")], ["y"]),
    ]
    network = imported(model_of(nodes, {"x": [1, "n"]}, CONSTANTS | {"limit": 100}), shapes)
    operations = [getattr(one, "op", "") for one in ancestors([network.outputs[0][1]])]
    assert {"relu", "neg"}.intersection(operations) == {op}
    (name,) = network.typical
    assert network.typical[name] == typical
    served = [all(Point({name: n}).is_positive(size) for _, size in network.assumptions) for n in (100, 101)]
    assert served == [op == "relu", op == "neg"]
