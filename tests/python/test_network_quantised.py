"""Quantised models: what they compute, which steps they become, and how small their weights stay."""

import json
import os
import random
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest

import tilewright
from onnx_models import (
    as_list,
    assert_agrees,
    imported,
    loaded,
    model_of,
    node,
    normal,
    runtime_results,
    saved,
)
from quantising import WAYS, assert_agrees_but_for_ties, quantised
from sampling import sample
from test_network_random import RandomGraph
from tilewright.onnx.importer.values import ModelError

RUNS_ALL = bool(os.environ.get("TILEWRIGHT_TEST_ALL"))
long = pytest.mark.skipif(not RUNS_ALL, reason="it generates many kernels")


def tool(*arguments):
    return subprocess.check_output([sys.executable, "-m", "tilewright", *map(str, arguments)], text=True)


def plan_of(model, folder):
    plan = json.loads(tool("plan", "--json", "--model", saved(model, folder)))
    return [step["problem"] for step in plan["steps"]], plan["notes"]


def integers(dtype, *shape, seed=0):
    limits = ml_dtypes.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max + 1, shape).astype(dtype)


def own(op, inputs, outputs, **attributes):
    return node(op, inputs, outputs, domain="com.microsoft", **attributes)


def with_own_operators(model):
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def assert_equals_runtime(model, inputs, folder):
    found = as_list(loaded(model, folder)(*inputs.values()))
    for ours, theirs in zip(found, runtime_results(model, inputs), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def classifier():
    """It has a residual block, a skip connection over a pool and a resize, a padded layer and a gate."""
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["c1"], pads=[1] * 4),
        node("Relu", ["c1"], ["r1"]),
        node("Conv", ["r1", "w2", "b2"], ["c2"], pads=[1] * 4),
        node("Add", ["c2", "r1"], ["sum"]),
        node("Relu", ["sum"], ["r2"]),
        node("MaxPool", ["r2"], ["small"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Pad", ["small", "pads"], ["padded"]),
        node("Conv", ["padded", "w3"], ["c3"], group=8),
        node("Sigmoid", ["c3"], ["gate"]),
        node("Mul", ["c3", "gate"], ["silu"]),
        node("Resize", ["silu", "", "twice"], ["large"]),
        node("Concat", ["large", "r2"], ["both"], axis=1),
        node("Conv", ["both", "w4"], ["c4"]),
        node("LeakyRelu", ["c4"], ["r4"]),
        node("GlobalAveragePool", ["r4"], ["means"]),
        node("Flatten", ["means"], ["row"]),
        node("Gemm", ["row", "w5", "b5"], ["y"], transB=1),
    ]
    shapes = {
        "w1": (8, 3, 3, 3),
        "w2": (8, 8, 3, 3),
        "w3": (8, 1, 3, 3),
        "w4": (12, 16, 1, 1),
        "w5": (10, 12),
    }
    constants = {
        name: normal(*shape) / np.float32(np.prod(shape[1:]) ** 0.5) for name, shape in shapes.items()
    }
    constants |= {"b1": normal(8), "b2": normal(8, seed=1), "b5": normal(10)}
    constants |= {"pads": np.int64([0, 0, 2, 0, 0, 0, 0, 2]), "twice": np.float32([1, 1, 2, 2])}
    inputs = {"x": normal(2, 3, 8, 8)}
    return model_of(nodes, inputs, constants, opset=21), inputs


@pytest.mark.parametrize("way", WAYS if RUNS_ALL else ["qdq_u8"])
def test_a_classifier_agrees_with_the_runtime_and_passes_check(way, tmp_path):
    model, inputs = classifier()
    model = quantised(model, inputs, way, tmp_path)
    assert_agrees_but_for_ties(loaded(model, tmp_path), model, inputs)
    assert "output y" in tool("check", "--model", tmp_path / "model.onnx")


@pytest.mark.parametrize("way", ["qdq_u8", "qdq_i8", "qdq_u8_weights"])
def test_only_bytes_pass_between_a_classifiers_layers(way, tmp_path):
    steps, notes = plan_of(quantised(*classifier(), way, tmp_path), tmp_path)
    byte = "i8" if way == "qdq_i8" else "u8"
    convolutions = [step for step in steps if step.startswith("conv")]
    assert notes == []
    assert len(convolutions) == 5
    assert all(f" dtype={byte}" in step for step in steps[1:] if "x8x8" in step or "x4x4" in step)
    assert all(f"output_dtype={byte}" in step for step in convolutions[:-1])
    assert f"full:{byte}" in convolutions[1]
    assert "sigmoid" in convolutions[2]
    assert "padding=2:0,0:2" in convolutions[2]
    assert "leaky_relu" in convolutions[3]
    assert "div" not in convolutions[0]


def test_a_decoders_norm_and_upsampling_read_bytes(tmp_path):
    """The group norm is as PyTorch exports it."""
    nodes = [
        node("Conv", ["x", "w"], ["c"], pads=[1] * 4),
        node("Reshape", ["c", "groups"], ["grouped"]),
        node("InstanceNormalization", ["grouped", "ones", "zeros"], ["normal"], epsilon=0.1),
        node("Reshape", ["normal", "shape"], ["n"]),
        node("Resize", ["n", "", "twice"], ["large"]),
        node("Conv", ["large", "w"], ["y"], pads=[1] * 4),
    ]
    constants = {"w": normal(8, 8, 3, 3), "ones": np.ones(2, np.float32), "zeros": np.zeros(2, np.float32)}
    constants |= {
        "groups": np.int64([0, 2, -1]),
        "shape": np.int64([1, 8, 5, 7]),
        "twice": np.float32([1, 1, 2, 2]),
    }
    inputs = {"x": normal(1, 8, 5, 7)}
    model = quantised(model_of(nodes, inputs, constants), inputs, "qdq_u8", tmp_path)
    steps = plan_of(model, tmp_path)[0]
    assert any("kind=moments" in step and " dtype=u8" in step for step in steps)
    assert any("upsample=2" in step and " dtype=u8" in step for step in steps)
    assert not any("x140" in step for step in steps)
    if RUNS_ALL:
        assert_agrees_but_for_ties(loaded(model, tmp_path), model, inputs)


@long
def test_a_depthwise_layer_takes_a_scale_for_each_channel_of_its_input(tmp_path):
    """NNCF writes this. It keeps the activation, too."""
    nodes = [
        node("QuantizeLinear", ["x", "sx", "zx"], ["q"]),
        node("DequantizeLinear", ["q", "sx", "zx"], ["a"]),
        node("DequantizeLinear", ["w", "sw"], ["b"], axis=0),
        node("Conv", ["a", "b"], ["c"], group=4),
        node("Clip", ["c", "low", "high"], ["r"]),
        node("QuantizeLinear", ["r", "sy"], ["y"]),
    ]
    constants = {
        "sx": np.float32([1, 2, 4, 8]) / 64,
        "zx": np.zeros(4, np.int8),
        "w": integers(np.int8, 4, 1, 3),
    }
    constants |= {
        "sw": np.float32([4, 1, 2, 1]) / 64,
        "low": np.float32(0),
        "high": np.float32(6),
        "sy": np.float32(1 / 32),
    }
    model = model_of(nodes, inputs := {"x": normal(2, 4, 50)}, constants)
    assert plan_of(model, tmp_path)[1] == []
    assert_equals_runtime(model, inputs, tmp_path)


@pytest.mark.parametrize("seed", sample(range(120), 1))
def test_random_graph_from_the_runtimes_quantiser(seed, tmp_path):
    """Some nodes are left in f32, so that quantised tensors meet others in every way."""
    graph, dice = RandomGraph(seed), random.Random(seed)
    for number, one in enumerate(graph.model.graph.node):
        one.name = f"node_{number}"
    spared = [one.name for one in graph.model.graph.node if dice.random() < 0.15]
    try:
        model = quantised(
            graph.model, graph.inputs, dice.choice(list(WAYS)), tmp_path, nodes_to_exclude=spared
        )
        runtime_results(model, graph.inputs)
    except Exception as error:  # Its errors have no base class of their own.
        pytest.skip(f"ONNX Runtime cannot quantise it, or run the result: {error}")
    assert_agrees_but_for_ties(loaded(model, tmp_path), model, graph.inputs)


@pytest.mark.parametrize(
    "zero", [np.uint8(3), np.int8(-5), np.int16(301), np.array(3, ml_dtypes.uint4)], ids=repr
)
def test_ties_ends_and_nan_are_quantised_as_the_runtime_does(zero, tmp_path):
    nodes = [node("QuantizeLinear", ["x", "s", "z"], ["q"]), node("DequantizeLinear", ["q", "s", "z"], ["y"])]
    inputs = {"x": np.float32([*np.arange(-300, 300) * 0.15, np.nan, np.inf, -np.inf, 1e30, -1e30, -0.0])}
    model = model_of(nodes, inputs, {"s": np.float32(0.3), "z": zero}, opset=21)
    assert_equals_runtime(model, inputs, tmp_path)


@pytest.mark.parametrize(("there", "back"), [(7, 7), (0, 0), (7, 9), (0, 7), (7, 0)])
def test_a_round_trip_through_bytes_is_one_step_if_the_zero_points_cancel(there, back, tmp_path):
    """The reciprocal shows the sign of a zero, which an integer does not keep."""
    nodes = [
        node("QuantizeLinear", ["x", "s", "there"], ["q"]),
        node("DequantizeLinear", ["q", "s", "back"], ["a"]),
        node("Reciprocal", ["a"], ["y"]),
    ]
    inputs = {"x": np.float32([*np.arange(-700, 700) / 8, np.nan, np.inf, -np.inf])}
    model = model_of(nodes, inputs, {"s": np.float32(0.5), "there": np.int8(there), "back": np.int8(back)})
    (step,) = plan_of(model, tmp_path)[0]
    assert there != back or f"div(scalar),round_within({-128 - there},{127 - there}),mul(scalar)" in step
    assert_equals_runtime(model, inputs, tmp_path)


def test_a_pool_of_bytes_takes_a_batch_of_volumes_of_any_size(tmp_path):
    """The size of its scratch has a divisor that is known only at run time."""
    nodes = [
        node("QuantizeLinear", ["x", "one", "zero"], ["q"]),
        node("QLinearConv", ["q", "one", "zero", "w", "one", "zero", "one", "zero"], ["c"]),
        node("MaxPool", ["c"], ["y"], kernel_shape=[3] * 3, strides=[2] * 3, pads=[1] * 6),
    ]
    constants = {"one": np.float32(1), "zero": np.uint8(0), "w": np.uint8(normal(32, 5, 1, 1, 1) > 0)}
    model = model_of(nodes, {"x": ["n", 5, "d", "h", "w"]}, constants)
    assert_equals_runtime(model, {"x": 20 * normal(2, 5, 7, 9, 40)}, tmp_path)


def test_a_layer_whose_scales_are_powers_of_two_gives_the_runtimes_very_bytes(tmp_path):
    """Nothing rounds but the quantisers, and many values are ties. The zero points are odd."""
    nodes = [
        node("DequantizeLinear", ["x", "sx", "zx"], ["a"]),
        node("DequantizeLinear", ["w", "sw", "zw"], ["b"], axis=1),
        node("ConvTranspose", ["a", "b", "bias"], ["c"], group=2, pads=[1, 0, 1, 1]),
        node("QuantizeLinear", ["c", "sy", "zy"], ["y"]),
    ]
    constants = {
        "w": integers(np.int8, 4, 3, 3, 2) // 32,
        "sw": np.float32([1, 0.5, 2]),
        "zw": np.int8([1, 0, -1]),
    }
    constants |= {"sx": np.float32(0.25), "zx": np.uint8(131), "sy": np.float32(2), "zy": np.int8(7)}
    inputs = {"x": integers(np.uint8, 2, 4, 9, 11)}
    model = model_of(nodes, inputs, constants | {"bias": np.float32(range(6))})
    assert "weight_zero_point=channel" in plan_of(model, tmp_path)[0][-2]
    assert_equals_runtime(model, inputs, tmp_path)


def test_integer_sums_are_exact_beyond_what_f32_holds(tmp_path):
    inputs = {"a": integers(np.uint8, 3, 2001) | 128, "za": np.array(1, np.uint8)}
    constants = {"b": integers(np.uint8, 2001, 5) | 128, "zb": np.uint8([0, 1, 2, 3, 4])}
    model = model_of([node("MatMulInteger", ["a", "b", "za", "zb"], ["y"])], inputs, constants)
    assert runtime_results(model, inputs)[0].min() > 2**25
    assert_equals_runtime(model, inputs, tmp_path)


@pytest.mark.parametrize(("largest", "is_reduced"), [(64, True), (65, False)])
def test_weights_of_7_bits_are_found(largest, is_reduced, tmp_path):
    a, b = np.full((20, 96), 255, np.uint8), np.full((96, 32), -64, np.int8)
    b[-2:, -1] = largest
    model = model_of([node("MatMulInteger", ["a", "b"], ["y"])], {"a": a}, {"b": b})
    assert any("weight_range=-64:64" in step for step in plan_of(model, tmp_path)[0]) == is_reduced
    np.testing.assert_array_equal(loaded(model, tmp_path)(a), a.astype(int) @ b)


@long
@pytest.mark.parametrize(
    ("left", "right"),
    [((5,), (5, 3)), ((4, 5), (5,)), ((2, 1, 4, 5), (3, 5, 2)), ((2, 1, 2, 1, 3, 5), (5, 4))],
)
def test_integer_products_broadcast(left, right, tmp_path):
    inputs = {"a": integers(np.int8, *left), "b": integers(np.int8, *right)}
    nodes = [node("MatMulInteger", ["a", "b", "za", "zb"], ["y"])]
    found = loaded(model_of(nodes, inputs, {"za": np.int8(-9), "zb": np.int8(4)}), tmp_path)(*inputs.values())
    np.testing.assert_array_equal(
        found, (np.int32(inputs["a"]) + 9) @ (np.int32(inputs["b"]) - 4), strict=True
    )


@long
@pytest.mark.parametrize("x", [normal(3, 7), np.abs(normal(3, 7)), np.zeros((3, 7), np.float32)])
def test_dynamic_quantising_gives_the_runtimes_very_bytes(x, tmp_path):
    model = model_of([node("DynamicQuantizeLinear", ["x"], list("qsz"))], {"x": x}, outputs=list("qsz"))
    assert_equals_runtime(model, {"x": x}, tmp_path)


@long
def test_a_linear_resize_of_bytes_truncates_and_keeps_flat_parts_flat(tmp_path):
    x = np.repeat(np.arange(-128, 128, dtype=np.int8), 6).reshape(1, 256, 2, 3)
    x[..., 2] = integers(np.int8, 256, 2)
    nodes = [
        node(
            "Resize",
            ["x", "", "", "sizes"],
            ["y"],
            mode="linear",
            coordinate_transformation_mode="asymmetric",
        )
    ]
    model = model_of(nodes, {"x": x}, {"sizes": np.int64([1, 256, 7, 9])})
    found, (expected,) = loaded(model, tmp_path)(x), runtime_results(model, {"x": x})
    assert (found[..., :4] == x[..., :1, :1]).all()
    assert np.abs(found - np.int32(expected)).max() <= 1
    assert np.mean(found[..., 4:] != expected[..., 4:]) < 0.05


def scaled(*names):
    return [word for name in names for word in (name, f"s{name}", f"z{name}")]


OWN_OPERATORS = {
    "where": own("QLinearWhere", ["mask", *scaled("a", "b"), "sy", "zy"], ["y"]),
    "softmax": own("QLinearSoftmax", [*scaled("a"), "fine", "zero"], ["y"], axis=1, opset=11),
    "pool": own("QLinearAveragePool", [*scaled("a"), "sy", "zy"], ["y"], kernel_shape=[3], channels_last=1),
    "sum": own("QLinearAdd", [*scaled("a", "b"), "sy"], ["y"]),
    "gemm": own("QGemm", [*scaled("m", "w"), "addend"], ["y"], alpha=0.5, transA=1),
    "to_float": own("MatMulIntegerToFloat", ["a", "w", "sa", "sw", "za", "zw", "bias"], ["y"]),
    "dynamic": own("DynamicQuantizeMatMul", ["x", *scaled("w"), "bias"], ["y"]),
    "four_bits": own("MatMulNBits", ["long", "packed", "scales", "zeros"], ["y"], K=40, N=3, block_size=16),
}


@long
@pytest.mark.parametrize("name", OWN_OPERATORS)
def test_the_runtimes_own_operators(name, tmp_path):
    data = {name: integers(np.uint8, 2, 4, 6, seed=seed) for seed, name in enumerate("ab")}
    data |= {
        "m": integers(np.uint8, 6, 5),
        "mask": normal(4, 1) > 0,
        "x": normal(5, 6),
        "long": normal(2, 40),
    }
    numbers = {"sa": 0.031, "sb": 0.047, "sm": 0.02, "sy": 0.059, "fine": 1 / 200.7}
    constants = {name: np.float32(number) for name, number in numbers.items()}
    constants |= {
        name: np.uint8(number)
        for name, number in {"za": 99, "zb": 140, "zm": 7, "zy": 120, "zero": 0}.items()
    }
    constants |= {
        "w": integers(np.uint8, 6, 3),
        "sw": np.float32([0.1, 0.2, 0.3]),
        "zw": np.uint8([1, 128, 200]),
    }
    constants |= {"bias": normal(3), "addend": np.int32(normal(5, 3) * 999), "scales": normal(9)}
    constants |= {"packed": integers(np.uint8, 3, 3, 8), "zeros": integers(np.uint8, 6)}
    inputs = {one: data[one] for one in OWN_OPERATORS[name].input if one in data}
    model = with_own_operators(model_of([OWN_OPERATORS[name]], inputs, constants))
    assert_agrees(loaded(model, tmp_path), model, inputs, 1e-5)


WEIGHTS_ALONE = {
    "by_column": (np.int8, (48,), {"axis": 1}),
    "by_row": (np.uint8, (200,), {"axis": 0}),
    "by_tensor": (np.int8, (), {}),
    "by_block": (ml_dtypes.int4, (4, 48), {"axis": 0, "block_size": 64}),
}


@pytest.mark.parametrize("kind", sample(WEIGHTS_ALONE, 2))
def test_weights_that_alone_are_quantised_stay_small_and_are_decoded_once(kind, tmp_path):
    dtype, shape, attributes = WEIGHTS_ALONE[kind]
    nodes = [
        node("DequantizeLinear", ["q", "s", "z"], ["w"], **attributes),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    constants = {"q": integers(dtype, 200, 48), "s": normal(*shape), "z": integers(dtype, *shape)}
    model = model_of(nodes, inputs := {"x": normal(3, 200)}, constants, opset=21)
    (step,), notes = plan_of(model, tmp_path)
    assert "dtype" not in step
    assert notes == ["in floating point, since the input is not quantised to 8 bits: y"]
    assert_agrees(loaded(model, tmp_path), model, inputs)
    tool("build", "--model", tmp_path / "model.onnx", "--name", "net", "-o", tmp_path / "out")
    assert (tmp_path / "out" / "net.safetensors").stat().st_size < 2.1 * 200 * 48


@pytest.mark.parametrize(
    ("depth", "input_scales", "weight_axis", "reason"),
    [
        (4, (4,), 0, "a sum meets several of the input's scales"),
        (4, (), 1, "a filter has several scales or zero points"),
        (70000, (), 0, "the sums might not fit 32 bits"),
    ],
)
def test_plan_says_why_a_convolution_stays_in_floating_point(
    depth, input_scales, weight_axis, reason, tmp_path
):
    nodes = [
        node("DequantizeLinear", ["x", "sx"], ["a"]),
        node("DequantizeLinear", ["w", "sw"], ["b"], axis=weight_axis),
        node("Conv", ["a", "b"], ["y"]),
    ]
    constants = {"sx": normal(*input_scales), "w": integers(np.int8, 4, depth, 1), "sw": normal(4)}
    model = model_of(nodes, inputs := {"x": integers(np.uint8, 1, depth, 2)}, constants)
    assert f"in floating point, since {reason}: y" in tool("plan", "--model", saved(model, tmp_path))
    if RUNS_ALL:
        assert_agrees(loaded(model, tmp_path), model, inputs)


@long
def test_a_float_that_is_cast_to_i8_keeps_its_low_bits(tmp_path):
    inputs = {"x": np.float32([-300.7, -129, -128, -1.5, 0.9, 127, 128, 1000])}
    model = model_of([node("Cast", ["x"], ["y"], to=onnx.TensorProto.INT8)], inputs)
    assert_equals_runtime(model, inputs, tmp_path)


BYTES = """tilewright network 2
x = input shape=1x2x9 dtype=u8
w = input shape=3x2x1 dtype=i8
f = input shape=3
"""


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("dequantise(f, 1, 0)", "a quantised tensor is u8 or i8, not f32"),
        ("quantise(f, 1, 0) dtype=i32", "a quantised tensor is u8 or i8, not i32"),
        ("quantise(x, 1, 0) dtype=u8", "x is u8, not f32"),
        ("dequantise(x, 1, -1)", "the zero point must be u8"),
        ("dequantise(x, 1, 0.5)", "the zero point must be u8"),
        ("dequantise(x, 1, w)", "the zero point must be u8"),
        ("dequantise(x, f, 0)", "3 must broadcast to 1x2x9"),
        ("conv(x, w) input_zero_point=scalar", "cannot take 2 arguments"),
        ("conv(x, w, f)", "f must be i32"),
    ],
)
def test_a_wrong_line_is_refused(line, reason, tmp_path):
    (path := tmp_path / "model.network").write_text(f"{BYTES}y = {line}\noutput y")
    with pytest.raises(ValueError, match=reason):
        tilewright.load(path)


@long
def test_a_line_that_stores_bytes_truncates_them_before_the_next_reads_them(tmp_path):
    lines = "c = conv(x, w, f) steps=mul(channel) output_dtype=i8\ny = dequantise(c, 2, 1)\noutput y"
    (path := tmp_path / "model.network").write_text(BYTES + lines)
    x, w, factors = integers(np.uint8, 1, 2, 9), integers(np.int8, 3, 2, 1), np.float32([1, 2, 64]) / 256
    sums = w[..., 0].astype(np.float32) @ x
    expected = (np.clip(np.trunc(sums * factors[:, None]), -128, 127) - 1) * 2
    np.testing.assert_array_equal(tilewright.load(path)(x, w, factors), expected)


def test_integers_that_no_kernel_has_can_only_be_dequantised():
    constants = {"s": np.float32(0.5), "z": np.int16(0)}
    quantise = node("QuantizeLinear", ["x", "s", "z"], ["q"])
    for nodes in ([quantise], [quantise, node("Add", ["q", "q"], ["y"])]):
        with pytest.raises(ModelError, match="its type is int16"):
            imported(model_of(nodes, {"x": [4]}, constants, opset=21))


def test_a_pool_whose_last_window_the_runtime_counts_otherwise_is_refused():
    keys = {"kernel_shape": [3], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    pool = node("QLinearAveragePool", ["x", "s", "z", "s", "z"], ["y"], domain="com.microsoft", **keys)
    model = model_of([pool], {"x": np.zeros((1, 1, 4), np.uint8)}, {"s": np.float32(1), "z": np.uint8(0)})
    model.opset_import.add(domain="com.microsoft", version=1)
    with pytest.raises(ModelError, match="ceil_mode and count_include_pad"):
        imported(model)
