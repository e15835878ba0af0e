"""Integer convolutions against NumPy, and the instructions that they are made of."""

import json
import re

import numpy as np
import pytest

import tilewright
from systems import ARM_GCC, QEMU, ROOT, check, needs, tool

RANDOM = np.random.default_rng(8)


def any_of(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def sums_of(x, weight, padding):
    """Both have had their zero points subtracted."""
    padded = np.pad(x.astype(np.int64), [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], axis=(2, 3))
    return np.einsum("nchwyx,ocyx->nohw", windows, weight.astype(np.int64))


def test_zero_points_may_be_tensors_and_sizes_may_be_open():
    kernel = tilewright.compile(
        "conv input=?x?x?x? weight=?x?x3x3 padding=1 bias=true dtype=u8 weight_dtype=u8 "
        "input_zero_point=scalar weight_zero_point=channel"
    )
    for channels in (3, 10):
        x, weight = any_of(np.uint8, 2, channels, 5, 9), any_of(np.uint8, 7, channels, 3, 3)
        bias, zero_points = any_of(np.int32, 7), any_of(np.uint8, 7)
        centred = weight.astype(int) - zero_points[:, None, None, None]
        packed = kernel.pack(weight, bias, zero_points)
        for zero_point in np.array([0, 77, 255], np.uint8):
            expected = (sums_of(x.astype(int) - zero_point, centred, 1) + bias[:, None, None]).astype(
                np.int32
            )
            np.testing.assert_array_equal(kernel(x, packed, zero_point), expected, strict=True)
        unpacked = kernel(x, weight, bias, zero_point, weight_zero_point=zero_points)
        np.testing.assert_array_equal(unpacked, expected)

    with pytest.raises(TypeError, match="no weight_zero_point is given"):
        kernel(x, weight, bias, zero_point)
    with pytest.raises(TypeError, match="not yet packed"):
        kernel(x, packed, zero_point, weight_zero_point=zero_points)


@pytest.mark.parametrize(("name", "dtype", "zero_point"), [("u8", np.uint8, 7), ("i8", np.int8, -3)])
def test_requantising_rounds_to_even_before_it_adds_the_zero_point(name, dtype, zero_point):
    scales = np.array([2, -2, 0.5, 3, 1e-30, 0, np.inf, np.nan], np.float32)
    x = np.arange(-128, 128, dtype=np.int8).reshape(1, 1, 256)
    kernel = tilewright.compile(
        f"conv input=1x1x256 weight=8x1x1 dtype=i8 steps=div(channel),round,add({zero_point}) "
        f"output_dtype={name}"
    )
    with np.errstate(all="ignore"):
        rounded = np.rint(x.astype(np.float32) / scales[:, None]) + zero_point
    expected = np.nan_to_num(rounded).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    np.testing.assert_array_equal(kernel(x, np.ones((8, 1, 1), np.int8), scales), expected, strict=True)


def test_a_filter_is_exact_on_both_sides_of_its_transforms_limit(tmp_path):
    problem = "conv input=1x256x16x16 weight=16x256x3x3 padding=1 dtype=u8 layout=channels_last"
    plan = json.loads(tool("plan", problem, "--schedule=winograd", "--json", folder=tmp_path))
    plan["plan"]["transform"] = {"planes": 1, "rows": 4, "columns": 4}
    plan["plan"]["task"] |= {"rows": 1, "columns": 4}
    path = tmp_path / "plan.json"
    path.write_text(json.dumps(plan))
    limit = int(re.search(r"more than (\d+)", tool("plan", problem, "--schedule", path, folder=tmp_path))[1])
    assert limit == (2**25 - 1) // 255

    kernel = tilewright.compile(problem, schedule=str(path))
    x = np.full((1, 256, 16, 16), 255, np.uint8)
    for load in (limit, limit + 1, -limit, -limit - 1):
        weight = np.zeros((16, 256 * 9), np.int8)
        weight[11] = np.diff(np.linspace(0, load, 256 * 9 + 1).round())
        weight = weight.reshape(16, 256, 3, 3)
        assert weight.sum() == load
        np.testing.assert_array_equal(kernel(x, weight), sums_of(x, weight, 1))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("x86-64-avx2", r"vpmaddwd"),
        ("x86-64-zen4", r"vpdpbusd"),
        ("x86-64-sapphirerapids", r"vpdpbusd"),
        pytest.param("aarch64-dotprod", r"sdot.*4b\[", marks=needs(ARM_GCC)),
    ],
)
def test_each_target_uses_its_dot_product(target, instruction, tmp_path):
    problem = "conv input=1x64x48 weight=64x64x1 dtype=u8 input_zero_point=9 layout=channels_last"
    tool("build", problem, "--target", target, "--name=k", "--emit=asm", folder=tmp_path)
    assert len(re.findall(instruction, (tmp_path / "k.s").read_text())) >= 8


@pytest.mark.parametrize(("weights", "may_clamp"), [("-64:64", False), ("-64:65", True), ("-65:0", True)])
def test_avx2_multiplies_bytes_only_where_no_pair_can_clamp(weights, may_clamp, tmp_path):
    problem = f"conv input=1x64x48 weight=64x64x1 dtype=u8 weight_range={weights} layout=channels_last"
    tool("build", problem, "--target=x86-64-avx2", "--name=k", "--emit=asm", folder=tmp_path)
    assert ("vpmaddubsw" in (tmp_path / "k.s").read_text()) != may_clamp


@pytest.mark.parametrize(
    ("keys", "dtype", "ends"),
    [("weight_range=-64:64", np.int8, (-64, 64)), ("weight_dtype=u8 weight_range=0:64", np.uint8, (0, 64))],
)
def test_packing_refuses_a_weight_outside_its_range(keys, dtype, ends):
    kernel = tilewright.compile(f"conv input=1x64x3x8 weight=16x64x1x1 dtype=u8 {keys}")
    x = np.full((1, 64, 3, 8), 255, np.uint8)
    for end, beyond in zip(ends, (ends[0] - 1, ends[1] + 1), strict=True):
        weight = np.full((16, 64, 1, 1), end, dtype)
        np.testing.assert_array_equal(kernel(x, weight), sums_of(x, weight, 0))
        weight[-1, -1] = np.array(beyond).astype(dtype)
        with pytest.raises(ValueError, match="outside the weight_range"):
            kernel.pack(weight)


# Without the instruction, Halide spells out the same sums.
def test_unsigned_bytes_are_exact_on_any_cpu(tmp_path):
    (tmp_path / "machine.json").write_text('{"kind": "cpu", "u8_dot": 1}')
    kernels = ["--list", ROOT / "tests/kernels/quantised.txt", "--only=matrix,image,narrow,residual"]
    flags = ["--machine=machine.json", "--schedule=direct"]
    assert tool("plan", *kernels, *flags, folder=tmp_path).count("4 u8") == 4
    check(*kernels, *flags, folder=tmp_path)


@needs(ARM_GCC, "qemu-aarch64")
def test_arms_dot_product_is_exact_and_is_refused_where_it_is_missing(tmp_path):
    kernels = ["--list", ROOT / "tests/kernels/quantised.txt", "--target=aarch64-dotprod"]
    check(*kernels, "--only=pointwise,image,transposed", "--emulator", QEMU, folder=tmp_path)
    with pytest.raises(AssertionError, match="CPU"):
        check(*kernels, "--only=pointwise", "--emulator", f"{QEMU} -cpu cortex-a53", folder=tmp_path)


@pytest.mark.parametrize("schedule", ["naive", "plain"])
def test_the_definitions_take_integers(schedule, tmp_path):
    kernels = ["--list", ROOT / "tests/kernels/quantised.txt", "--only=residual,depthwise,transposed"]
    check(*kernels, "--schedule", schedule, folder=tmp_path)
