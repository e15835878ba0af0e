"""ONNX models whose sizes come from their data, through Python, C and the tool; and their random numbers."""

import math
import subprocess
import sys

import numpy as np
import onnx
import pytest

from onnx_models import assert_agrees, imported, loaded, model_of, node, normal, runtime_results, saved
from tilewright.onnx.importer.files import network_text

F = np.float32


def graph_of(*nodes):
    output = onnx.helper.make_empty_tensor_value_info(nodes[-1].output[0])
    return onnx.helper.make_graph(nodes, "branch", [], [output])


def detector():
    """This is how torchvision's detectors end. Without their If, the greatest of no boxes would be needed."""
    nothing = graph_of(node("Identity", ["no_indices"], ["nothing"]))
    suppression = graph_of(
        node("ReduceMax", ["chosen"], ["side"], keepdims=0),
        node("Div", ["chosen", "side"], ["scaled"]),
        node("Unsqueeze", ["scaled", "n0"], ["image"]),
        node("Unsqueeze", ["chosen_scores", "axes"], ["one_class"]),
        node("NonMaxSuppression", ["image", "one_class", "all", "half"], ["rows"]),
        node("Gather", ["rows", "two"], ["kept"], axis=1),
    )
    nodes = [
        node("Greater", ["scores", "half"], ["passes"]),
        node("Compress", ["boxes", "passes"], ["chosen"], axis=0),
        node("Compress", ["scores", "passes"], ["chosen_scores"], axis=0),
        node("Size", ["chosen"], ["count"]),
        node("Equal", ["count", "n0"], ["is_empty"]),
        node("If", ["is_empty"], ["indices"], then_branch=nothing, else_branch=suppression),
        node("Slice", ["indices", "n0", "n9"], ["best"]),
        node("Gather", ["chosen", "best"], ["y"]),
    ]
    constants = {"no_indices": np.zeros(0, np.int64), "half": F([0.5]), "axes": [0, 1], "two": 2}
    constants |= {"n0": [0], "n9": [9], "all": [2**63 - 1]}
    return model_of(nodes, {"boxes": [200, 4], "scores": [200]}, constants)


def test_a_detector_finds_many_boxes_or_few_or_none(tmp_path):
    network = loaded(model := detector(), tmp_path)
    assert network.outputs[0]["shape"] == [None, 4]
    for shift, count in ((1, 9), (-1.5, 6), (-9, 0)):
        inputs = {"boxes": normal(200, 4), "scores": normal(200) + shift}
        assert_agrees(network, model, inputs, 0)
        assert len(network(*inputs.values())) == count


def test_suppression_stops_at_the_boxes_that_the_model_keeps():
    (line,) = (line for line in network_text(imported(detector()))[0].splitlines() if "suppress(" in line)
    assert "most={min(found1,9)}" in line


def test_the_sizes_of_many_classes_are_added_up(tmp_path):
    nodes = [node("Split", ["x"], rows := [f"row{i}" for i in range(130)], num_outputs=130)]
    nodes += [node("NonZero", [row], [f"in_{row}"]) for row in rows]
    nodes += [node("Concat", [f"in_{row}" for row in rows], ["y"], axis=1)]
    model, x = model_of(nodes, {"x": [130, 3]}), np.maximum(normal(130, 3), 0)
    assert_agrees(loaded(model, tmp_path), model, {"x": x}, 0)


def counter():
    """Nothing bounds the length of its output."""
    nodes = [
        node("ReduceSum", ["durations"], ["frames"], keepdims=0),
        node("Range", ["zero", "frames", "one"], ["time"]),
        node("Unsqueeze", ["frames", "axes"], ["shape"]),
        node("Expand", ["one", "shape"], ["ones"]),
        node("Add", ["time", "ones"], ["y"]),
    ]
    return model_of(nodes, {"durations": np.zeros(3, np.int64)}, {"zero": 0, "one": 1, "axes": [0]})


def tool(*words):
    return subprocess.check_output([sys.executable, "-m", "tilewright", *map(str, words)], text=True)


PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "net.h"

int main(int count, char **words) {
    static char file[4096];
    const size_t bytes = fread(file, 1, sizeof file, stdin);
    void *packed = aligned_alloc(TW_PACKED_ALIGNMENT, net_packed_size(NULL));
    if (count != 2 || net_pack(NULL, file, bytes, packed, NULL) != TW_OK) return 1;
    const int64_t durations[3] = {atoi(words[1]), 2, -2};
    net_shape shape = {0};
    for (tw_status status = TW_NEEDS_MORE; status == TW_NEEDS_MORE;) {
        int64_t most[1];
        if (net_output_shape(&shape, most) != TW_OK) return 1;
        int64_t *output = malloc(sizeof *output * most[0]);
        void *workspace = aligned_alloc(TW_PACKED_ALIGNMENT, net_workspace_size(&shape, NULL));
        net_found found;
        status = net(&shape, durations, packed, workspace, output, &found, NULL);
        long long sum = 0;
        for (int64_t i = 0; i < found.output[0]; ++i) sum += output[i];
        printf("%s %lld;", status == TW_OK ? "ok" : status == TW_NEEDS_MORE ? "more" : "bad", sum);
        shape = found.shape;
    }
    return 0;
}
"""


def test_a_c_program_learns_how_much_room_a_call_needs(tmp_path):
    tool("build", "--model", saved(counter(), tmp_path), "--name", "net", "-o", tmp_path)
    (tmp_path / "main.c").write_text(PROGRAM)
    subprocess.check_call(["cc", "main.c", "libnet.a", "-lpthread", "-lm"], cwd=tmp_path)
    weights = (tmp_path / "net.safetensors").read_bytes()
    for frames, said in ((4, "ok 10;"), (0, "ok 0;"), (5000, "more 0;ok 12502500;"), (-1, "bad 0;")):
        assert subprocess.check_output([tmp_path / "a.out", str(frames)], input=weights).decode() == said


def test_the_tools_verbs_take_sizes_from_data(tmp_path):
    path = saved(counter(), tmp_path)
    assert "output y: {found1} i64, and at most " in tool("plan", "--model", path)
    np.save(tmp_path / "in.npy", durations := np.int64([2000, 1, 7]))
    tool("run", "--model", path, "--input", tmp_path / "in.npy", "--output", tmp_path / "out.npy")
    (expected,) = runtime_results(counter(), {"durations": durations})
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)
    path = saved(detector(), tmp_path)
    assert "output y" in tool("check", "--model", path)
    assert "suppress" in tool("profile", "--model", path, "--rounds", 1)


def test_an_index_out_of_range_gets_a_status(tmp_path):
    nodes = [node("ScatterElements", ["x", "i", "x"], ["a"]), node("Gather", ["a", "j"], ["y"])]
    inside, x = np.int64([2, -3, 1]), normal(3)
    network = loaded(model_of(nodes, {"x": x, "i": inside, "j": inside}), tmp_path)
    np.testing.assert_array_equal(network(x, inside, inside), x)
    for indices in ((inside + 1, inside), (inside, inside - 1)):
        with pytest.raises(ValueError, match="index"):
            network(x, *indices)


def test_random_numbers_have_their_distributions(tmp_path):
    count, odds = 40_000, F([[1, 0, 2, 5]])
    nodes = [
        node("RandomNormalLike", ["x"], ["normal"], mean=3.0, scale=2.0),
        node("RandomNormal", [], ["other"], shape=[count]),
        node("RandomUniformLike", ["x"], ["uniform"], low=-1.0, high=3.0),
        node("Bernoulli", ["x"], ["coins"]),
        node("Multinomial", ["logits"], ["dice"], sample_size=count),
    ]
    with np.errstate(divide="ignore"):
        inputs = {"x": np.full(count, 0.3, F), "logits": np.log(odds) + 500}
    network = loaded(model_of(nodes, inputs, outputs=[one.output[0] for one in nodes]), tmp_path)
    bell, other, uniform, coins, dice = network(*inputs.values(), seed=1)
    for z in (-2, -1, 0, 0.5, 2.5):
        assert np.mean(bell < 3 + 2 * z) == pytest.approx((1 + math.erf(z / 2**0.5)) / 2, abs=0.01)
    assert abs(np.corrcoef([bell, other, uniform, coins, dice[0]]) - np.eye(5)).max() < 0.03
    np.testing.assert_allclose(np.histogram(uniform, 4, (-1, 3))[0], count / 4, 0.04)
    assert coins.mean() == pytest.approx(0.3, abs=0.01)
    np.testing.assert_allclose(np.bincount(dice[0]), count * odds[0] / 8, 0.05)
    np.testing.assert_array_equal(network(*inputs.values(), seed=1)[0], bell)
    assert not np.array_equal(network(*inputs.values(), seed=2)[0], bell)
