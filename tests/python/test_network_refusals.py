"""What the user is told about a model that we cannot run."""

import random
import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import tilewright
from onnx_models import imported, loaded, model_of, node, normal, saved
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.refusal import Unimportable


def refusal_of(model, shapes=None, **flags):
    with pytest.raises(Unimportable) as refusal:
        imported(model, shapes, **flags)
    return refusal.value


def test_each_kind_has_one_line_and_the_part_that_is_named_runs(tmp_path):
    long = "it's a long name/" * 40
    nodes = [
        node("LRN", ["x"], ["a"], "first", size=3),
        node("Conv", ["a", "w"], [long]),
        node("Hardmax", ["x"], ["unused"], "dead"),
        node("Hardmax", [long], ["b"], "second"),
        node("Hardmax", ["b"], ["c"], "third"),
        node("Tanh", ["c"], ["d"]),
        node("Mystery", ["d"], ["e"], "two\nlines", domain="own"),
        node("Relu", ["e"], ["y"]),
    ]
    model = model_of(nodes, {"x": ["n", 4, 8, 8]}, {"w": normal(4, 4, 1, 1)})
    with pytest.raises(tilewright.Refusal) as refusal:
        loaded(model, tmp_path)
    *lines, flags = str(refusal.value).splitlines()[1:]
    assert lines == [
        "  LRN (1), first: no kernel computes it",
        "  Hardmax (2), such as second: no kernel computes it",
        "  own.Mystery (1), two?lines: no kernel computes it",
        "The largest part that can run is cut out by:",
    ]
    assert shlex.split(flags) == ["--from", "a", "--to", long]
    plan = [sys.executable, "-m", "tilewright", "plan", "--model", saved(model, tmp_path)]
    assert "conv" in subprocess.check_output(plan + shlex.split(flags), text=True)


def test_a_consequence_of_another_fault_is_not_listed():
    nodes = [
        node("Mystery", ["x"], ["a"], domain="own"),
        node("Shape", ["a"], ["shape"]),
        node("Gather", ["shape", "first"], ["extent"]),
        node("Mul", ["extent", "extent"], ["area"]),
        node("Reshape", ["x", "area"], ["b"]),
        node("Hardmax", ["b"], ["y"]),
    ]
    lines = str(refusal_of(model_of(nodes, {"x": [4]}, {"first": [0]}))).splitlines()
    assert [line.split()[0] for line in lines[1:]] == ["own.Mystery", "Hardmax"]


def test_a_refusal_has_each_reason_and_no_formula():
    nodes = [
        node("MaxPool", ["x"], ["a"], kernel_shape=[3], strides=[2]),
        node("Conv", ["a", "w"], ["b"], "wide"),
        node("Conv", ["a", "w"], ["c"], "still", strides=[0]),
    ]
    refusal = refusal_of(model_of(nodes, {"x": ["n", 2, "m"]}, {"w": normal(1, 3, 1)}, ["b", "c"]))
    assert str(refusal).splitlines()[1] == (
        "  Conv (2), such as wide: its input of ?x2x? does not have 3 channels; "
        "and still: one of its strides or dilations is not positive"
    )


def test_a_branch_on_a_small_input_suggests_a_constant():
    same = helper.make_graph([], "same", [], [helper.make_empty_tensor_value_info("x")])
    nodes = [node("If", ["is_on"], ["y"], then_branch=same, else_branch=same)]
    assert "--constant is_on=" in str(refusal_of(model_of(nodes, {"x": [4], "is_on": np.array(True)})))


def test_a_shape_that_the_file_notes_serves_only_to_find_a_part():
    nodes = [
        node("Mystery", ["x"], ["a"], domain="own"),
        node("Conv", ["a", "w"], ["y"]),
        node("Shape", ["a"], ["shape"]),
    ]
    model = model_of(nodes, {"x": [4]}, {"w": normal(2, 3, 1)}, ["y"])
    model.graph.value_info.append(helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, [1, 3, "n"]))
    assert refusal_of(model).cut.starts == ["a"]
    assert "own.Mystery" in str(refusal_of(model, ends=["shape"]))


def test_a_part_gets_the_sizes_that_were_read_before_it():
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Flatten", ["x"], ["flat"], axis=0),
        node("Hardmax", ["x"], ["a"]),
        node("Hardmax", ["flat"], ["b"]),
        node("Reshape", ["b", "shape"], ["c"]),
        node("Add", ["a", "c"], ["y"]),
    ]
    model = model_of(nodes, {"x": ["n", "m"]})
    assert [one.name for one in imported(model, starts=["a", "b"]).inputs] == ["a", "b"]
    assert [one.name for one in imported(model, starts=["b"], ends=["c"]).inputs] == ["b", "x"]


def test_a_part_ends_where_it_is_narrow():
    nodes = [node("Conv", ["x", "w"], ["scores"]), node("Sigmoid", ["scores"], ["shares"])]
    nodes += [node("Split", ["shares"], classes := [f"class{i}" for i in range(80)], axis=1, num_outputs=80)]
    nodes += [node("Hardmax", [name], [f"best_{name}"]) for name in classes]
    nodes += [node("Concat", [f"best_{name}" for name in classes], ["y"], axis=1)]
    assert refusal_of(model_of(nodes, {"x": [1, 2, 9]}, {"w": normal(80, 2, 1)})).cut.ends == ["shares"]


def test_the_part_of_a_chain_is_its_longest_stretch_of_products():
    for dice in map(random.Random, range(30)):
        ops = [*dice.choices(["MatMul", "MatMul", "Relu", "Hardmax"], k=20), "Hardmax", "MatMul"]
        nodes = [node(op, [f"t{i}", "w"][: 1 + (op == "MatMul")], [f"t{i + 1}"]) for i, op in enumerate(ops)]
        model = model_of(nodes, {"t0": ["n", 3]}, {"w": normal(3, 3)})
        cut = refusal_of(model).cut
        text = network_text(imported(model, starts=cut.starts, ends=cut.ends))[0]
        assert text.count("linear") == max(one.count("MatMul") for one in "".join(ops).split("Hardmax"))
