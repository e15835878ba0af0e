"""What the importer takes, and how it refuses the rest. Nothing here generates a kernel."""

import itertools
import math

import numpy as np
import onnx
import pytest
from onnx import helper

import tilewright
import tilewright.onnx
from onnx_models import loaded, model_of, node
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.network import import_network
from tilewright.onnx.importer.sizes import Ratio, symbol
from tilewright.onnx.importer.values import ModelError


def lines_of(model, shapes=None, **cuts):
    return network_text(import_network(Model(model), shapes or {}, **cuts))[0].splitlines()[1:]


def ones(*shape):
    return np.ones(shape, np.float32)


def partly_supported():
    nodes = [
        node("LRN", ["x"], ["a"], "first", size=3),
        node("Relu", ["a"], ["b"]),
        node("Tanh", ["b"], ["c"]),
        node("Mystery", ["c"], ["d"], "second\nline", domain="own"),
        node("Relu", ["d"], ["e"]),
        node("Hardmax", ["x"], ["unused"], "dead"),
        node("Hardmax", ["e"], ["y"], "third"),
    ]
    return model_of(nodes, {"x": [1, 4, 8, 8]})


def test_every_unsupported_node_is_named_at_once_in_one_line(tmp_path):
    with pytest.raises(tilewright.Refusal) as refusal:
        loaded(partly_supported(), tmp_path)
    message = str(refusal.value)
    assert all(name in message for name in ("first (LRN)", "second?line (own.Mystery)", "third (Hardmax)"))
    assert not any(word in message for word in ("dead", "Relu", "\n"))


def test_a_part_is_cut_out_by_its_tensors():
    assert lines_of(partly_supported(), starts=["a"], ends=["c", "b"]) == [
        "a = input shape=1x4x8x8 dtype=f32",
        "b = relu(a)",
        "c = tanh(b)",
        "output c",
        "output b",
    ]
    with pytest.raises(ModelError, match="give --input d=SHAPE"):
        lines_of(partly_supported(), starts=["d"], ends=["e"])
    assert (
        lines_of(partly_supported(), {"d": "5"}, starts=["d"], ends=["e"])[0] == "d = input shape=5 dtype=f32"
    )


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({"z": "1"}, "the inputs are x"), ({"x": "1x4"}, "has 4 axes"), ({"x": "1x0x8x8"}, "is no shape")],
)
def test_a_bad_shape_is_refused(shapes, message):
    with pytest.raises(ModelError, match=message):
        lines_of(partly_supported(), shapes)


def test_shape_arithmetic_follows_sizes_that_are_left_to_run_time():
    nodes = [
        node("MaxPool", ["x"], ["p"], kernel_shape=[2], strides=[2]),
        node("Shape", ["p"], ["s"], end=1),
        node("Concat", ["s", "rest"], ["t"], axis=0),
        node("Reshape", ["p", "t"], ["y"]),
    ]
    model = model_of(nodes, {"x": ["n", 6, "w"]}, {"rest": np.int64([-1])})
    assert "y = reshape(p) shape={size1}x{6*((size2)/(2))}" in lines_of(model)
    assert "y = reshape(p) shape=2x24" in lines_of(model, {"x": "2x6x9"})


def test_a_constant_if_and_a_function_are_inlined():
    def branch(op):
        return helper.make_graph(
            [node(op, ["a"], ["inner"])], op, [], [helper.make_empty_tensor_value_info("inner")]
        )

    leaky = node("LeakyRelu", ["in"], ["out"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    function = helper.make_function(
        "own", "F", ["in"], ["out"], [leaky], [helper.make_opsetid("", 16)], ["alpha"]
    )
    nodes = [
        node("F", ["x"], ["a"], "call", domain="own", alpha=0.25),
        node("Size", ["a"], ["size"]),
        node("Greater", ["size", "three"], ["is_long"]),
        node("If", ["is_long"], ["y"], then_branch=branch("Tanh"), else_branch=branch("Hardmax")),
    ]
    model = model_of(nodes, {"x": [4]}, {"three": np.int64(3)}, functions=[function])
    assert lines_of(model)[1:3] == ["call/out = leaky_relu(x, 0.25)", "y = tanh(call/out)"]
    with pytest.raises(ModelError, match="Hardmax"):
        lines_of(model, {"x": "2"})


@pytest.mark.parametrize("location", ["../secret.bin", "absolute", "link.bin", "missing.bin", "short.bin"])
def test_external_data_is_read_only_from_beside_the_model(location, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "secret.bin").write_bytes(bytes(16))
    (folder / "short.bin").write_bytes(bytes(15))
    (folder / "link.bin").symlink_to(tmp_path / "secret.bin")
    model = model_of([node("Add", ["x", "w"], ["y"])], {"x": [4]}, {"w": ones(4)})
    (weight,) = model.graph.initializer
    onnx.external_data_helper.set_external_data(
        weight, location.replace("absolute", str(tmp_path / "secret.bin")), 0, 16
    )
    weight.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(ModelError, match=r"the model's folder|cut short"):
        lines_of(folder / "model.onnx")


def test_sizes_that_a_file_notes_are_not_trusted():
    nodes = [node("Conv", [a, "w"], [b], pads=[1, 1]) for a, b in ("xa", "ay")]
    model = onnx.shape_inference.infer_shapes(model_of(nodes, {"x": [1, 1, 8]}, {"w": ones(1, 1, 3)}))
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 12
    assert tilewright.onnx.problems(model).count("input=1x1x12 ") == 2


@pytest.mark.parametrize(
    ("first", "extent", "result"),
    [
        (node("MaxPool", ["x"], ["a"], kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1), 7, 4),
        (node("ConvTranspose", ["x", "w"], ["a"], strides=[2], auto_pad="SAME_UPPER"), 3, 5),
        (node("LRN", ["x"], ["a"], size=1), 6, 6),
    ],
)
def test_layers_are_listed_at_the_sizes_of_onnx_runtime(first, extent, result):
    model = model_of(
        [first, node("Conv", ["a", "w"], ["y"])], {"x": [1, 1, extent]}, {"w": ones(1, 1, 1)}, opset=18
    )
    assert f"y: conv input=1x1x{result} " in tilewright.onnx.problems(model)


def test_a_function_of_an_older_opset_is_listed():
    body = [node("Conv", ["a", "b"], ["c"], strides=[2])]
    function = helper.make_function("own", "F", ["a", "b"], ["c"], body, [helper.make_opsetid("", 17)])
    model = model_of(
        [node("F", ["x", "w"], ["y"], domain="own")],
        {"x": [1, 1, 9]},
        {"w": ones(1, 1, 3)},
        functions=[function],
    )
    assert "stride=2" in tilewright.onnx.problems(model)


def test_pads_in_external_data_are_listed(tmp_path):
    model = model_of(
        [node("Pad", ["x", "p"], ["y"], mode="reflect")], {"x": [1, 1, 8]}, {"p": np.int64([0, 0, 1] * 2)}
    )
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert "pad input=1x1x8 padding=1 " in tilewright.onnx.problems(tmp_path / "m.onnx")


def test_quotients_of_sizes_round_as_those_of_numbers_do():
    for factor, addend, divisor in itertools.product((-3, -1, 1, 2), (-5, 0, 4), (2, 4)):
        ratio = Ratio(symbol("n") * factor + addend, divisor)
        for size, rounding in ((ratio.floor, math.floor), (ratio.ceiling, math.ceil)):
            formula = str(size).strip("{}").replace("/", "//")
            assert all(
                eval(formula, {"n": n}) == rounding((n * factor + addend) / divisor) for n in range(1, 9)
            )
