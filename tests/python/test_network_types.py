"""Casts, f16 models, and what counts as a weight."""

import numpy as np
import onnx
import pytest

import tilewright
from onnx_models import (
    as_list,
    assert_agrees,
    loaded,
    model_of,
    node,
    normal,
    runtime_results,
    steps_of,
)

U8, I32, I64 = onnx.TensorProto.UINT8, onnx.TensorProto.INT32, onnx.TensorProto.INT64
F = np.float32


def casts_of(x, types):
    """Casts of an input, and the same of a constant that equals it."""
    nodes = [node("Cast", [name], [f"{name}{to}"], to=to) for name in "xc" for to in types]
    return model_of(nodes, {"x": x}, {"c": x}, [one.output[0] for one in nodes])


def test_a_cast_between_integers_keeps_the_low_bits(tmp_path):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, 64) >> np.arange(64)
    nodes = [node("Cast", [a], [b], to=to) for a, b, to in (("x", "a", I32), ("a", "b", I64), ("a", "c", U8))]
    found = loaded(model_of(nodes, {"x": x}, outputs=["b", "c"]), tmp_path)(x)
    np.testing.assert_array_equal(found[0], x.astype(np.int32).astype(np.int64), strict=True)
    np.testing.assert_array_equal(found[1], x.astype(np.uint8), strict=True)


def test_a_cast_of_a_version_1_file_still_sticks(tmp_path):
    path = tmp_path / "old.network"
    path.write_text("tilewright network 1\nx = input shape=3 dtype=i32\ny = cast(x) dtype=u8\noutput y\n")
    assert tilewright.load(path)(np.int32([-1, 7, 300])).tolist() == [0, 7, 255]


def test_a_float_beyond_an_integers_range_has_one_value(tmp_path):
    x = F([np.nan, np.inf, -np.inf, 300.7, -1.5, -300, 3e9, 0.9])
    found = as_list(loaded(casts_of(x, (U8, I32)), tmp_path)(x))
    least = -(2**31)
    expected = [[0, 0, 0, 44, 255, 212, 0, 0], [least, least, least, 300, -1, -300, least, 0]]
    assert [one.tolist() for one in found] == expected * 2


def test_the_end_of_a_run_time_row_keeps_its_infinities_and_nans(tmp_path):
    nodes = [node("IsInf", ["x"], ["a"]), node("IsNaN", ["x"], ["b"])]
    network = loaded(model_of(nodes, {"x": ["n"]}, outputs=["a", "b"]), tmp_path, inputs={"x": "?6"})
    for x in (np.resize(F([np.inf, np.nan, -np.inf]), length) for length in range(1, 20)):
        np.testing.assert_array_equal(network(x), (np.isinf(x), np.isnan(x)))


def root_mean_square():
    nodes = [
        node("Mul", ["x", "x"], ["a"]),
        node("ReduceMean", ["a", "axes"], ["b"]),
        node("Sqrt", ["b"], ["y"]),
    ]
    return nodes, (normal(2, 8, 4) * 300).astype(np.float16), {"axes": np.int64([1])}


@pytest.mark.parametrize("is_constant", [False, True])
def test_an_f16_model_keeps_f32_between_its_steps(is_constant, tmp_path):
    nodes, x, constants = root_mean_square()
    inputs = {} if is_constant else {"x": x}
    model = model_of(nodes, inputs, constants | ({"x": x} if is_constant else {}))
    assert np.isfinite(runtime_results(model, inputs)[0]).all()
    assert_agrees(loaded(model, tmp_path), model, inputs, share=1e-3)


def test_a_cast_to_f16_rounds_where_onnx_runtime_does(tmp_path):
    for op in ("Sqrt", "Identity"):
        nodes = [node("Cast", ["x"], ["a"], to=10), node(op, ["a"], ["b"]), node("Cast", ["b"], ["y"], to=1)]
        model, x = model_of(nodes, {"x": [2]}), F([1e6, 1.0001])
        np.testing.assert_array_equal(loaded(model, tmp_path)(x), runtime_results(model, {"x": x})[0])


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_tiny_or_a_huge_number_survives_a_cast_to_f16_as_in_onnx_runtime(is_constant, tmp_path):
    readers = {"Add": "x h", "Max": "x h", "Sqrt": "h", "Tile": "h once"}
    readers |= {"Clip": "h low high", "Sign": "h", "Identity": "h", "Expand": "h once"}
    nodes = [node("Cast", ["e"], ["h"], to=onnx.TensorProto.FLOAT16)]
    nodes += [node(op, names.split(), [op]) for op, names in readers.items()]
    nodes += [node("Log", [op], [f"log_{op}"]) for op in readers]
    inputs = {"x": np.float16([0, 1]), "e": F([1e-12, 1e6])}
    constants = {"low": np.float16(0), "high": np.float16(9), "once": np.int64([1])}
    constants |= {"e": inputs.pop("e")} if is_constant else {}
    model = model_of(nodes, inputs, constants, [f"log_{op}" for op in readers])
    expected = runtime_results(model, inputs)
    assert np.isfinite(expected[0]).all()
    np.testing.assert_allclose(loaded(model, tmp_path)(*inputs.values()), expected, 1e-3)


def test_the_convolutions_of_an_f16_model_are_f16_only_if_asked(tmp_path):
    nodes = [node("Conv", ["x", "w"], ["a"]), node("Conv", ["a", "w"], ["y"])]
    x, constants = np.ones((1, 2, 4), np.float16), {"w": np.ones((2, 2, 1), np.float16)}
    for flags, is_f16 in (((), False), (("--dtype=f16",), True)):
        steps = [step for step in steps_of(tmp_path, nodes, x, constants, *flags) if step.startswith("conv")]
        assert [" dtype=f16" in step for step in steps] == [is_f16] * 2


TRAINED = {
    "PRelu": [(1, 1, 1)],
    "Mul": [()],
    "Add": [(4, 1, 1)],
    "Div": [(1,)],
    "Pow": [(1,)],
    "Clip": [(), ()],
    "InstanceNormalization": [(4,), (4,)],
    "BatchNormalization": [(4,)] * 4,
}


@pytest.mark.parametrize("flags", [(), ("--dtype=f16",)])
def test_the_steps_do_not_depend_on_what_a_model_has_learnt(flags, tmp_path):
    def steps_with(value):
        nodes, constants = [], {"w": normal(4, 4, 1, 1)}
        for op, shapes in TRAINED.items():
            own = {f"{op}{i}": np.full(shape, value, F) for i, shape in enumerate(shapes)}
            source = nodes[-1].output[0] if nodes else "x"
            nodes += [node("Conv", [source, "w"], [f"to_{op}"]), node(op, [f"to_{op}", *own], [op])]
            nodes += [node("Relu", [op], [f"a_{op}"]), node(op, [f"a_{op}", *own], [f"again_{op}"])]
            constants |= own
        return steps_of(tmp_path, nodes, [1, 4, 6, 6], constants, *flags)

    assert steps_with(1) == steps_with(2) == steps_with(1e-3)
