"""Graphs on which optimisers are known to go wrong, and the passes that they tempt."""

import numpy as np
import pytest

from onnx_models import assert_agrees, loaded, model_of, node, normal, steps_of

F = np.float32
SAME = {"pads": [1, 1, 1, 1]}


def norm(x, y, prefix=""):
    return node(
        "BatchNormalization", [x, *(prefix + name for name in ("scale", "shift", "mean", "var"))], [y]
    )


def statistics(scale, prefix=""):
    ones = np.ones(len(scale), F)
    return {
        prefix + name: value
        for name, value in dict(scale=F(scale), shift=ones, mean=0 * ones, var=ones).items()
    }


def transposed_then_norm(groups):
    nodes = [node("ConvTranspose", ["x", "w"], ["a"], strides=[2, 2], group=groups), norm("a", "y")]
    return nodes, normal(1, 4, 3, 3), {"w": normal(4, 4 // groups, 2, 2), **statistics([1, 2, 3, 4])}


def pad_then(pool, x, **keys):
    nodes = [
        node("Pad", ["x", "p"], ["a"]),
        node(pool, ["a"], ["y"], kernel_shape=[2, 2], strides=[2, 2], **keys),
    ]
    return nodes, np.full((1, 1, 2, 2), x, F), {"p": np.int64([0, 0, 1, 1] * 2)}


def resized(*settings, **constants):
    return (
        [node("Resize", ["x", *settings], ["y"], mode="linear")],
        np.arange(7, dtype=F).reshape(1, 1, 1, 7),
        constants,
    )


def constant_rows(op, shape, parameters):
    constants = {"scale": np.ones(parameters, F), "shift": np.zeros(parameters, F)}
    return [node(op, ["x", "scale", "shift"], ["y"])], np.full(shape, 1234, F), constants


# Each has its nodes, its input, its constants, and perhaps the index and value of an element of its result.
GRAPHS = {
    "one convolution and norm used twice": (
        [
            node("Conv", ["x", "w", "b"], ["a"]),
            norm("a", "f"),
            node("Conv", ["f", "w", "b"], ["c"]),
            norm("c", "y"),
        ],
        normal(1, 2, 4, 4),
        {"w": normal(2, 2, 1, 1), "b": normal(2), **statistics([2, 2])},
    ),
    "one weight before two norms": (
        [
            node("Conv", ["x", "w"], ["a"]),
            norm("a", "f"),
            node("Conv", ["f", "w"], ["c"]),
            norm("c", "y", "other_"),
        ],
        normal(1, 2, 4, 4),
        {"w": normal(2, 2, 1, 1), **statistics([2, 2]), **statistics([3, 5], "other_")},
    ),
    "a norm after a transposed convolution": transposed_then_norm(1),
    "a norm after a grouped transposed convolution": transposed_then_norm(2),
    "an addend with a second reader": (
        [
            node("Conv", ["x", "w0"], ["s"], **SAME),
            node("Conv", ["x", "w1", "b"], ["a"], **SAME),
            node("Add", ["a", "s"], ["sum"]),
            node("Relu", ["sum"], ["t"]),
            node("Add", ["t", "s"], ["y"]),
        ],
        normal(1, 4, 6, 6),
        {"w0": normal(4, 4, 3, 3), "w1": normal(4, 4, 3, 3, seed=1), "b": normal(4)},
    ),
    "a concatenation that is both source and addend": (
        [
            node("Split", ["x"], ["a", "b"], axis=1, num_outputs=2),
            node("Relu", ["a"], ["ra"]),
            node("Relu", ["b"], ["rb"]),
            node("Concat", ["ra", "rb"], ["c"], axis=1),
            node("Conv", ["c", "w"], ["d"], **SAME),
            node("Add", ["d", "c"], ["sum"]),
            node("Relu", ["sum"], ["y"]),
        ],
        normal(1, 8, 8, 8),
        {"w": normal(8, 8, 3, 3)},
    ),
    "a scale along the width, as long as the channels": (
        [
            node("Conv", ["x", "w"], ["a"]),
            node("Transpose", ["a"], ["t"], perm=[0, 2, 3, 1]),
            node("Mul", ["t", "k"], ["y"]),
        ],
        normal(1, 1, 4, 4),
        {"w": normal(2, 1, 3, 3), "k": F([1, 10]).reshape(1, 1, 2, 1)},
    ),
    "a resize by a scale": (*resized("", "s", s=F([1, 1, 1, 1.5])), 4, 2.5),
    "a resize to a size": (*resized("", "", "s", s=np.int64([1, 1, 1, 10])), 4, 2.65),
    "a window that overhangs the padding": (
        [
            node(
                "AveragePool",
                ["x"],
                ["y"],
                kernel_shape=[7],
                strides=[3],
                pads=[3, 3],
                ceil_mode=1,
                count_include_pad=1,
            )
        ],
        np.ones((1, 1, 9), F),
        {},
        3,
        3 / 6,
    ),
    **{
        f"{auto_pad} with a stride that is longer than the window": (
            [node("Conv", ["x", "w"], ["y"], strides=[4, 5], auto_pad=auto_pad)],
            normal(1, 2, 8, 10),
            {"w": normal(3, 2, 1, 1)},
        )
        for auto_pad in ("SAME_UPPER", "SAME_LOWER")
    },
    "a dilated pool that keeps its size": (
        [node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], dilations=[2, 2], auto_pad="SAME_UPPER")],
        normal(1, 2, 6, 6),
        {},
    ),
    "a step in f32 after a convolution in f16": (
        [node("Conv", ["x", "w"], ["a"]), node("Cast", ["a"], ["b"], to=1), node("Exp", ["b"], ["y"])],
        np.full((1, 1, 4), 4, np.float16),
        {"w": np.full((1, 1, 1), 4, np.float16)},
    ),
    "an empty auto_pad": (
        [node("Conv", ["x", "w"], ["y"], auto_pad="", **SAME)],
        normal(1, 2, 4, 4),
        {"w": normal(2, 2, 3, 3)},
    ),
    "a window that is wider than its padded input": (
        [node("AveragePool", ["x"], ["y"], kernel_shape=[7], strides=[7], pads=[1, 1], count_include_pad=1)],
        np.ones((1, 1, 4), F),
        {},
        0,
        4 / 6,
    ),
    **{
        f"a dilated {op} that meets only padding": (
            [node(op, ["x"], ["y"], kernel_shape=[2], dilations=[2], pads=[1, 1])],
            normal(1, 2, 1),
            {},
        )
        for op in ("MaxPool", "AveragePool")
    },
    "a max pool of minus infinity": (
        [node("MaxPool", ["x"], ["y"], kernel_shape=[2], strides=[2])],
        F([[[-np.inf, -np.inf, 1, -np.inf]]]),
        {},
    ),
    "a norm and a pool of constants": (
        [
            norm("c", "a"),
            node("MaxPool", ["a"], ["b"], kernel_shape=[3, 3], pads=[0, 1, 2, 1]),
            node("Add", ["x", "b"], ["y"]),
        ],
        normal(1),
        {"c": normal(1, 2, 5, 6), **statistics([2, 3])},
    ),
    "nodes in no order": (
        [node("Neg", ["a"], ["b"]), node("Relu", ["x"], ["a"]), node("Exp", ["b"], ["y"])],
        normal(2, 7),
        {},
    ),
    "a pad before an average pool": (*pad_then("AveragePool", 1), 0, 0.25),
    "a pad before a pool with pads of its own": (*pad_then("AveragePool", 1, **SAME), 4, 1),
    "a pad before a max pool": (*pad_then("MaxPool", -1), 0, 0),
    "a layer norm of a large constant": (*constant_rows("LayerNormalization", (1, 256), 256), slice(None), 0),
    "an instance norm of a large constant": (
        *constant_rows("InstanceNormalization", (1, 1, 16, 16), 1),
        slice(None),
        0,
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph(name, tmp_path):
    nodes, x, constants, *element = GRAPHS[name]
    model = model_of(nodes, {"x": x}, constants)
    network = loaded(model, tmp_path)
    assert_agrees(network, model, {"x": x})
    if element:
        assert network(x).reshape(-1)[element[0]] == pytest.approx(element[1], abs=1e-6)


def test_a_group_norm_of_opset_18_has_a_scale_for_each_group(tmp_path):
    nodes, x = [node("GroupNormalization", ["x", "scale", "shift"], ["y"], num_groups=2)], normal(1, 6, 5)
    model = model_of(nodes, {"x": x}, {"scale": F([2, 3]), "shift": F([1, -1])}, opset=18)
    assert_agrees(loaded(model, tmp_path), model, {"x": x})


def test_a_large_scale_is_not_folded_into_weights_that_become_f16(tmp_path):
    nodes, x = (
        [node("Conv", ["x", "w"], ["a"]), node("Mul", ["a", "s"], ["y"])],
        np.full((1, 1, 4), 2**-10, F),
    )
    model = model_of(nodes, {"x": x}, {"w": np.full((1, 1, 1), 4, F), "s": F(2**15)})
    assert_agrees(loaded(model, tmp_path, dtype="f16"), model, {"x": x})


def test_a_model_with_its_channels_last_is_one_convolution(tmp_path):
    nodes = [
        node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2]),
        node("Pad", ["a", "p"], ["b"], mode="reflect"),
        node("Conv", ["b", "w"], ["c"]),
        norm("c", "d"),
        node("Transpose", ["d"], ["e"], perm=[0, 2, 3, 1]),
        node("Add", ["e", "bias"], ["f"]),
        node("Sigmoid", ["f"], ["g"]),
        node("Mul", ["g", "f"], ["h"]),
        node("Conv", ["a", "w"], ["unused"]),
        node("Add", ["h", "x"], ["y"]),
    ]
    constants = {
        "p": np.int64([0, 0, 1, 1] * 2),
        "w": normal(4, 4, 3, 3),
        "bias": normal(4),
        **statistics([1, 2, 3, 4]),
    }
    (step,) = steps_of(tmp_path, nodes, [1, 6, 6, 4], constants)
    assert all(words in step for words in ("padding_mode=reflect", "activation=silu", "steps=add(full)"))
