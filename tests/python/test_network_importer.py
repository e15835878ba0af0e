"""What the importer takes, and how it refuses the rest. Nothing here generates a kernel."""

import os
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tilewright
import tilewright.onnx
from onnx_models import imported, model_of, node
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.values import ModelError


def lines_of(model, shapes=None, **cuts):
    return network_text(imported(model, shapes, **cuts))[0].splitlines()[1:]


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


def weights_of(model):
    return list(network_text(imported(model))[1].values())


def test_external_data_may_lie_beside_the_models_real_file(tmp_path):
    """Hugging Face's cache keeps both files as links into one folder."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir(), snapshot.mkdir()
    model = model_of([node("Add", ["x", "w"], ["y"])], {"x": [4]}, {"w": np.float32([1, 2, 3, 4])})
    onnx.save(model, snapshot / "m.onnx", save_as_external_data=True, location="data", size_threshold=0)
    for name, blob in (("m.onnx", "a1"), ("data", "b2")):
        (snapshot / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../blobs/{blob}")
    assert weights_of(snapshot / "m.onnx")[0].tolist() == [1, 2, 3, 4]
    (blobs / "b2").rename(tmp_path / "elsewhere")
    (blobs / "b2").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ModelError, match="not in the model's folder"):
        weights_of(snapshot / "m.onnx")


def test_external_data_needs_no_length(tmp_path):
    (tmp_path / "data").write_bytes(np.arange(8, dtype=np.float32).tobytes())
    model = model_of([node("Add", ["x", "w"], ["y"])], {"x": [4]}, {"w": ones(4)})
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "data", offset=4)
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert weights_of(tmp_path / "m.onnx")[0].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
@pytest.mark.parametrize("is_node", [False, True])
def test_a_sparse_constant_is_read(indices, is_node):
    parts = numpy_helper.from_array(np.float32([2, 3]), "s"), numpy_helper.from_array(np.int64(indices))
    sparse = helper.make_sparse_tensor(*parts, [2, 3])
    nodes = [node("Constant", [], ["s"], sparse_value=sparse)] * is_node + [node("Mul", ["x", "s"], ["y"])]
    model = model_of(nodes, {"x": [2, 3]})
    model.graph.sparse_initializer.extend([] if is_node else [sparse])
    assert weights_of(model)[0].tolist() == [[0, 2, 0], [0, 0, 3]]


def test_a_branch_waits_for_what_it_reads_and_a_cycle_is_refused():
    inner = helper.make_graph([node("Neg", ["a"], ["b"])], "", [], [helper.make_empty_tensor_value_info("b")])
    nodes = [node("If", ["yes"], ["y"], then_branch=inner, else_branch=inner), node("Relu", ["x"], ["a"])]
    assert lines_of(model_of(nodes, {"x": [4]}, {"yes": True}, ["y"]))[1:3] == ["a = relu(x)", "y = neg(a)"]
    nodes[1].input[0] = "y"
    with pytest.raises(ModelError, match="is read before"):
        lines_of(model_of(nodes, {"x": [4]}, {"yes": True}, ["y"]))


def test_a_file_past_the_limit_is_not_read(tmp_path, monkeypatch):
    monkeypatch.delattr(onnx, "load")
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(2**31)
    with pytest.raises(ModelError, match="2 GiB"):
        lines_of(tmp_path / "m.onnx")


def test_only_onnx_runtime_works_out_a_constant_that_we_cannot(monkeypatch):
    nodes = [node("Softmax", ["c"], ["s"]), node("Hardmax", ["s"], ["w"]), node("Add", ["x", "w"], ["y"])]
    model = model_of(nodes, {"x": [3]}, {"c": np.float32([1, 5, 2])})
    assert weights_of(model)[0].tolist() == [0, 1, 0]
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModelError, match="with onnxruntime installed"):
        weights_of(model)


@pytest.mark.parametrize("excess", [0, 1, 100])
def test_a_pipe_is_read_only_up_to_the_limit(excess, monkeypatch):
    model = partly_supported()
    contents = model.SerializeToString()
    monkeypatch.setattr("tilewright.onnx.importer.model.LONGEST_FILE", len(contents) - excess)
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb"), os.fdopen(writer, "wb", buffering=0) as pipe:
        pipe.write(contents)
        if excess:
            with pytest.raises(ModelError, match="less than 2 GiB"):
                Model(f"/dev/fd/{reader}")  # The pipe has not ended.
        else:
            pipe.close()
            assert Model(f"/dev/fd/{reader}").proto == model


@pytest.mark.parametrize(
    ("op", "settings", "attributes"),
    [
        ("Identity", [], {}),
        ("Transpose", [], {}),
        ("Reshape", [[1, 4, 4]], {}),
        ("Expand", [[2, 4, 4]], {}),
        ("Slice", [[0], [2], [1]], {}),
        ("Gather", [[0, 3, 1]], {"axis": 1}),
        ("Cast", [], {"to": onnx.TensorProto.FLOAT}),
    ],
)
def test_a_weight_that_many_nodes_share_is_stored_once(op, settings, attributes):
    constants = {"w": ones(4, 4).astype(np.float16 if op == "Cast" else np.float32)}
    constants |= {f"setting{i}": np.int64(one) for i, one in enumerate(settings)}
    nodes = [node(op, list(constants), [f"w{i}"], **attributes) for i in range(3)]
    nodes += [node("MatMul", ["x", f"w{i}"], [f"y{i}"]) for i in range(3)]
    model = model_of(nodes, {"x": [2, 4]}, constants, ["y0", "y1", "y2"])
    assert len(network_text(imported(model))[1]) == 1
