"""Resize reads the very elements that ONNX Runtime does, at every size."""

import itertools
import random
import tracemalloc

import numpy as np
import pytest

from onnx_models import assert_agrees, imported, loaded, model_of, node, normal, session_of, steps_of
from sampling import sample
from tilewright.onnx.importer.files import network_text
from tilewright.onnx.importer.resize import ROUNDINGS, RULES, fraction_of

# How the result's extents are given.
SETTINGS = {
    "sizes": (["", "to"], {}),
    "scales": (["scales"], {}),
    "whole_scales": (["whole_scales"], {}),
    "quotients": (["quotients"], {}),
    "not_larger": (["", "to"], {"keep_aspect_ratio_policy": "not_larger"}),
    "not_smaller": (["", "to"], {"keep_aspect_ratio_policy": "not_smaller"}),
}
CONSTANTS = {
    "roi": np.float32([0.1, 1.2, 0.9, -0.1]),
    "scales": np.float32([1.1, 0.7]),
    "whole_scales": np.float32([3, 0.5]),
}


def resizing(rule, reading, setting):
    inputs, keys = SETTINGS[setting]
    keys = keys | ({"mode": "linear"} if reading == "linear" else {"nearest_mode": reading})
    nodes = [
        node("Shape", ["like"], ["to"]),
        node("Shape", ["x"], ["from"]),
        *(node("Cast", [name], [f"real_{name}"], to=1) for name in ("to", "from")),
        node("Div", ["real_to", "real_from"], ["quotients"]),
        node(
            "Resize",
            ["x", "roi" if rule == "tf_crop_and_resize" else "", *inputs],
            ["y"],
            coordinate_transformation_mode=rule,
            extrapolation_value=-7.0,
            **keys,
        ),
    ]
    return model_of(nodes, {"x": ["a", "b"], "like": ["c", "d"]}, CONSTANTS)


@pytest.mark.parametrize(
    ("rule", "reading", "setting"), sample(itertools.product(RULES, (*ROUNDINGS, "linear"), SETTINGS), 2)
)
def test_a_run_time_resize_is_onnx_runtimes(rule, reading, setting, tmp_path):
    model, dice = resizing(rule, reading, setting), random.Random(1)
    network, session = loaded(model, tmp_path, inputs={"x": "?30x?40", "like": "?50x?20"}), session_of(model)
    for _ in range(400):
        most = dice.choice(((4, 4), (12, 12), (40, 40), (3, 900), (900, 3)))
        x, like = (normal(*(dice.randint(1, one) for one in most)) for _ in range(2))
        (expected,) = session.run(None, {"x": x, "like": like})
        if expected.size == 0:
            with pytest.raises(ValueError, match="cannot take"):
                network(x, like)
        else:
            slack = 2e-6 if reading == "linear" else 0
            np.testing.assert_allclose(network(x, like), expected, 0, slack, strict=True)


def test_a_scale_is_stated_by_two_integers():
    scales = np.exp2(np.random.default_rng(0).uniform(-12, 12, 300)).astype(np.float32)
    for scale in (*scales, *np.nextafter(np.float32([2**-10, 2**-10, 1]), np.float32([0, 1, 0]))):
        a, d = fraction_of(scale)
        assert np.float32(a) / np.float32(d) == scale
    assert fraction_of(0.7) == (7, 10)


def test_importing_takes_no_memory_for_each_element():
    resize = node("Resize", ["x", "", "by"], ["y"])
    model = model_of([resize], {"x": [1, 1, 2**24]}, {"by": np.float32([1, 1, 1.7])})
    tracemalloc.start()
    text, weights = network_text(imported(model))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    assert not weights
    assert "nearest(28521268,17,10,half_pixel,round_prefer_floor)" in text


def upsampled_convolution(factor, **keys):
    nodes = [node("Resize", ["x", "", "by"], ["a"], **keys), node("Conv", ["a", "w"], ["y"])]
    return nodes, {"by": np.float32([1, 1, factor, factor]), "w": normal(2, 2, 1, 1)}


@pytest.mark.parametrize(("shape", "factor"), [([1, 2, 5, 7], 2), ([1, 2, "h", "w"], 3)])
def test_a_convolution_takes_over_just_the_resizes_that_repeat_elements(shape, factor, tmp_path):
    x = normal(1, 2, 5, 7)
    for rule, rounding in itertools.product(("asymmetric", "half_pixel"), ("floor", "round_prefer_ceil")):
        nodes, constants = upsampled_convolution(
            factor, coordinate_transformation_mode=rule, nearest_mode=rounding
        )
        (resized,) = session_of(model_of(nodes[:1], {"x": shape}, constants)).run(None, {"x": x})
        is_fused = any("upsample=" in step for step in steps_of(tmp_path, nodes, shape, constants))
        assert is_fused == np.array_equal(resized, x.repeat(factor, 2).repeat(factor, 3))


def test_a_long_axis_is_rounded_as_onnx_runtime_rounds_it(tmp_path):
    model = model_of([node("Resize", ["x", "", "by"], ["y"])], {"x": ["n"]}, {"by": np.float32([0.3])})
    x = np.arange(2**24 + 2**20 + 1, dtype=np.int32).view(np.float32) * np.float32(2.0**100)
    assert_agrees(loaded(model, tmp_path, inputs={"x": "?999"}), model, {"x": x}, share=0)
