"""Models that compute with their run-time sizes, against ONNX Runtime at several of them."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tilewright
from onnx_models import assert_agrees, loaded, model_of, node, normal

FLOAT, INT = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
NUMBERS = {f"n{value}": np.int64([value]) for value in range(-1, 5)} | {"last": np.int64(-1)}
NUMBERS |= {"end": np.int64([2**62]), "two": np.float32([2]), "four": np.float32([4])}
WIDTH = [node("Shape", ["x"], ["shape"]), node("Gather", ["shape", "n3"], ["width"])]


def model_with(nodes, **constants):
    return model_of(WIDTH + nodes, {"x": [1, 2, "height", "width"]}, NUMBERS | constants)


def rounded_share(rounding):
    return [
        node("Cast", ["width"], ["real"], to=FLOAT),
        node("Div", ["real", "four"], ["share"]),
        node(rounding, ["share"], ["rounded"]),
        node("Cast", ["rounded"], ["count"], to=INT),
        node("Slice", ["x", "n0", "count", "n3"], [rounding]),
    ]


def branch(op):
    return helper.make_graph([node(op, ["x"], [op])], op, [], [helper.make_empty_tensor_value_info(op)])


def test_sizes_are_divided_rounded_and_counted_from_the_end(tmp_path):
    nodes = [
        *rounded_share("Ceil"),
        node("Gather", ["x", "last"], ["column"], axis=3),
        node("Neg", ["width"], ["negated"]),
        node("Mod", ["negated", "n4"], ["lack"]),
        node("Concat", ["zeros", "lack"], ["pads"], axis=0),
        node("Pad", ["x", "pads"], ["padded"]),
        node("Neg", ["count"], ["start"]),
        node("Slice", ["x", "start", "end", "n3"], ["tail"]),
    ]
    constants = NUMBERS | {"zeros": np.zeros(7, np.int64)}
    outputs = ["Ceil", "column", "padded", "tail"]
    model = model_of(WIDTH + nodes, {"x": [1, 2, "height", "width"]}, constants, outputs)
    network = loaded(model, tmp_path)
    for width in (4, 5, 7, 12):
        assert_agrees(network, model, {"x": normal(1, 2, 3, width)})


def test_a_fraction_of_a_size_is_never_rounded_unasked(tmp_path):
    nodes = rounded_share("Floor")
    nodes[2] = node("Mul", ["share", "two"], ["rounded"])
    with pytest.raises(tilewright.Refusal, match="fraction"):
        loaded(model_with(nodes), tmp_path)


@pytest.mark.parametrize(
    "nodes",
    [
        [
            node("Equal", ["width", "n1"], ["is_one"]),
            node("If", ["is_one"], ["y"], then_branch=branch("Relu"), else_branch=branch("Neg")),
        ],
        [node("Squeeze", ["x"], ["y"])],
    ],
    ids=["If", "Squeeze"],
)
def test_a_size_that_the_model_would_treat_otherwise_is_refused(nodes, tmp_path):
    model = model_with(nodes)
    network = loaded(model, tmp_path)
    assert_agrees(network, model, {"x": normal(1, 2, 3, 2)})
    with pytest.raises(ValueError, match="cannot take"):
        network(normal(1, 2, 3, 1))
    with pytest.raises(tilewright.Refusal, match="typical"):
        loaded(model, tmp_path, inputs={"x": "1x2x?x?1"})


def test_a_map_is_resized_to_the_extents_of_another(tmp_path):
    ways = {
        "nearest": {
            "mode": "nearest",
            "coordinate_transformation_mode": "asymmetric",
            "nearest_mode": "floor",
        },
        **{
            way: {"mode": "linear", "coordinate_transformation_mode": way}
            for way in ("half_pixel", "pytorch_half_pixel", "align_corners")
        },
    }
    nodes = [node("Shape", ["like"], ["sizes"])]
    nodes += [node("Resize", ["x", "", "", "sizes"], [name], **keys) for name, keys in ways.items()]
    model = model_of(nodes, {"x": [1, 2, "a", "b"], "like": [1, 2, "c", "d"]}, outputs=list(ways))
    network = loaded(model, tmp_path)
    for source, result in (((3, 4), (8, 9)), ((1, 1), (4, 5)), ((6, 7), (1, 3))):
        assert_agrees(network, model, {"x": normal(1, 2, *source), "like": normal(1, 2, *result)})


def test_a_scale_is_the_fraction_that_it_was_written_as(tmp_path):
    resize = node("Resize", ["x", "", "scales"], ["y"], mode="linear")
    resize.attribute.append(helper.make_attribute("coordinate_transformation_mode", "pytorch_half_pixel"))
    model = model_with([resize], scales=np.float32([1, 1, 0.7, 1.3]))
    network = loaded(model, tmp_path)
    for extents in ((10, 10), (2, 7)):
        assert_agrees(network, model, {"x": normal(1, 2, *extents)})


def test_an_extent_that_is_given_holds_wherever_its_name_does(tmp_path):
    model = model_of([node("Add", ["x", "other"], ["y"])], {"x": ["n", 4], "other": ["n", 4]})
    network = loaded(model, tmp_path, inputs={"x": (3, 4)})
    assert_agrees(network, model, {"x": normal(3, 4), "other": normal(3, 4, seed=1)})
