import importlib.metadata
import subprocess
import sys
import threading

import numpy as np
import pytest

import tilewright

CONV = "conv input=2x3x6x5 weight=4x3x3x3 bias=true math=strict"


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)


def windows(x, stride=1):
    return np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::stride, ::stride]


def convolved(x, w, b, stride=1):
    return np.einsum("nchwij,ocij->nohw", windows(x, stride), w) + b[:, None, None]


@pytest.fixture(scope="module")
def conv():
    return tilewright.compile(CONV)


@pytest.fixture
def operands():
    return integers(2, 3, 6, 5), integers(4, 3, 3, 3), integers(4)


def test_a_kernel_takes_weights_or_their_packed_form(conv, operands):
    x, w, b = operands
    assert np.array_equal(conv(x, w, b), convolved(x, w, b))
    assert np.array_equal(conv(x, conv.pack(w, b), threads=1), convolved(x, w, b))


def misaligned(x):
    moved = np.ndarray(x.shape, x.dtype, np.empty(x.nbytes + 1, np.uint8), offset=1)
    moved[...] = x
    return moved


@pytest.mark.parametrize(
    "restride",
    [
        np.asfortranarray,
        misaligned,
        lambda x: x[..., ::-1],
        lambda x: np.repeat(x, 2, -1)[..., ::2],
        lambda x: np.broadcast_to(x[:1], x.shape),
    ],
)
def test_other_strides_are_not_misread(conv, operands, restride):
    x, w, b = map(restride, operands)
    assert np.array_equal(conv(x, w, b), convolved(x, w, b))


class Foreign:
    def __init__(self, array, device=1):
        self.array, self.kind = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.kind, 0


def test_anything_with_dlpack_is_read(conv, operands):
    x, w, b = operands
    assert np.array_equal(conv(Foreign(x[:, ::-1]), Foreign(w), b), convolved(x[:, ::-1], w, b))


def test_dense_tensors_are_not_copied(monkeypatch):
    kernel = tilewright.compile("pad input=1x3x4x4 padding=1,1 mode=replicate layout=channels_last")
    x = integers(1, 4, 4, 3).transpose(0, 3, 1, 2)
    out = np.empty((1, 6, 6, 3), np.float32).transpose(0, 3, 1, 2)
    monkeypatch.setattr(tilewright._arrays.Tensor, "empty", None)
    assert kernel(Foreign(x), out=out) is out
    assert np.array_equal(out, np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], "edge"))


def test_out_may_have_any_strides_and_overlap_the_input(conv, operands):
    x, w, b = operands
    expected = convolved(x, w, b)
    assert np.array_equal(conv(x, w, b, out=np.empty((2, 4, 4, 3), np.float32, order="F")), expected)
    assert np.array_equal(conv(x, w, b, out=x.reshape(-1)[:96].reshape(2, 4, 4, 3)), expected)


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (lambda x: x[:1], ValueError, "input has shape 1x3x6x5.*2x3x6x5"),
        (lambda x: x.astype(np.float64), TypeError, "input holds float64.*float32"),
        (lambda x: x.astype(">f4"), TypeError, ">f4.*float32"),
        (lambda x: Foreign(x, device=2), ValueError, r"input is on \(2, 0\).*cpu"),
        (lambda x: x.tolist(), TypeError, "input is a list"),
    ],
)
def test_a_wrong_array_is_named_beside_the_right_one(conv, operands, spoil, error, words):
    with pytest.raises(error, match=words):
        conv(spoil(operands[0]), *operands[1:])


def test_wrong_calls_are_refused(conv, operands):
    x, w, b = operands
    with pytest.raises(TypeError, match="no bias is given"):
        conv(x, w)
    with pytest.raises(ValueError, match="were packed for"):
        conv(x, tilewright.compile(CONV + " activation=relu").pack(w, b))
    with pytest.raises(ValueError, match="read-only"):
        conv(x, w, b, out=np.broadcast_to(np.float32(0), (2, 4, 4, 3)))
    with pytest.raises(tilewright.Refusal, match="did you mean 'stride'"):
        tilewright.compile(CONV + " strid=2")
    with pytest.raises(tilewright.Refusal, match="unknown schedule"):
        tilewright.compile(CONV, schedule="fastest")


def test_open_sizes_come_from_the_arrays_or_from_at(operands):
    _, w, b = operands
    kernel = tilewright.compile("conv input=?x3x?x? weight=4x3x3x3 stride=? bias=true")
    packed = kernel.pack(w, b)
    for x in (integers(1, 3, 3, 3), integers(5, 3, 20, 9)):
        assert np.array_equal(kernel(x, packed), convolved(x, w, b))
    assert np.array_equal(kernel.at(stride=2)(x, w, b), convolved(x, w, b, 2))
    with pytest.raises(tilewright.Refusal, match=r"input=\?x3x.*input=1x5x9x9"):
        kernel(integers(1, 5, 9, 9), integers(4, 5, 3, 3), b)


def test_open_weights_are_packed_at_their_own_shape(operands):
    x, w, b = operands
    kernel = tilewright.compile("conv input=?x?x?x? weight=?x?x?x? bias=true")
    assert np.array_equal(kernel(x, kernel.pack(w, b)), convolved(x, w, b))


def test_an_open_input_gradient_finds_its_input():
    kernel = tilewright.compile("pad_grad input=?x? padding=1:2 mode=circular")
    assert kernel(np.float32([[1, 10, 100, 1000, 10000, 100000]])).tolist() == [[10010, 100100, 1001]]


def test_a_weight_gradient_gives_both_gradients(operands):
    kernel = tilewright.compile(CONV.replace("conv", "conv_grad_weight") + " dtype=f16")
    x, dy = operands[0].astype(np.float16), integers(2, 4, 4, 3, dtype=np.float16)
    dw, db = kernel(x, dy)
    assert np.array_equal(dw, np.einsum("nchwij,nohw->ocij", windows(x), dy))
    assert np.array_equal(db, dy.sum((0, 2, 3)))


def test_a_fused_convolution_takes_its_operands_and_gives_its_moments(operands):
    kernel = tilewright.compile(
        "conv input=?2x3x6x5 weight=4x3x3x3 bias=true input_steps=mul(channel) steps=add(full),gt(scalar)"
        " moments=4 epsilon=1 output_within=7"
    )
    (x, w, b), scale, residual = operands, integers(3), integers(2, 4, 4, 3)
    expected = convolved(x * scale[:, None, None], w, b) + residual > 2
    y, moments = kernel(x, w, b, scale, residual, np.float32(2))
    assert np.array_equal(y, expected)
    assert np.allclose(moments, [expected.mean((2, 3)), (expected.var((2, 3)) + 1) ** -0.5])

    whole = np.full((1, 7, 4, 3), -1, np.float32)
    kernel(
        x[1:], kernel.pack(w, b), scale.reshape(1, 3, 1, 1), residual[1:], np.float32(2), out=whole[:, 2:6]
    )
    assert np.array_equal(whole[:, 2:6], expected[1:]) and (whole[:, [0, 1, 6]] == -1).all()
    with pytest.raises(TypeError, match="takes input, weight, bias, input_operand_1, operand_1, operand_2"):
        kernel(x, w, b)
    with pytest.raises(ValueError, match="input_operand_1 has shape 1x1x1x3"):
        kernel(x, w, b, scale.reshape(1, 1, 1, 3), residual, np.float32(2))


def test_streaming_ops_take_and_give_their_own_types():
    x = integers(3, 4, 6)
    found = tilewright.compile("reduce input=?x4x? axes=2 kind=argmax")(x)
    assert found.dtype == np.int64 and np.array_equal(found, x.argmax(2, keepdims=True))
    pooled = tilewright.compile("max_pool input=3x4x6 kernel=2")(x)
    assert np.array_equal(pooled, x.reshape(3, 4, 3, 2).max(3))
    gather = tilewright.compile("elementwise input=3x4x6 map=same,gather(2),same output_dtype=bf16")
    assert np.array_equal(gather(x, np.int32([3, 1])), x[:, [3, 1]].view(np.uint32) >> 16)


def test_a_view_is_read_from_an_array_with_any_strides():
    kernel = tilewright.compile("elementwise input=3x4 input_strides=0,-2 steps=neg")
    x = np.broadcast_to(integers(8)[::-2], (3, 4))
    assert np.array_equal(kernel(x), -x) and np.array_equal(kernel(x.copy()), -x)
    with pytest.raises(ValueError, match="input has other values where the strides"):
        kernel(integers(3, 4))


def test_pytorch_tensors_come_back_as_such():
    torch = pytest.importorskip("torch")
    kernel = tilewright.compile("pad input=2x3x4 padding=2 mode=reflect dtype=bf16")
    x = torch.randn(4, 3, 2).bfloat16().permute(2, 1, 0).requires_grad_()
    assert torch.equal(kernel(x), torch.nn.functional.pad(x, (2, 2), "reflect"))
    with pytest.raises(ValueError, match=r"on meta.*cpu"):
        kernel(x.to("meta"))


def test_other_threads_run_during_a_call():
    """Only then can this one see the output half written."""
    kernel = tilewright.compile(
        "conv input=1x64x100x100 weight=64x64x3x3 layout=channels_last", schedule="naive"
    )
    x = np.ones((1, 100, 100, 64), np.float32).transpose(0, 3, 1, 2)
    packed = kernel.pack(np.ones((64, 64, 3, 3), np.float32))
    out = np.zeros((1, 98, 98, 64), np.float32).transpose(0, 3, 1, 2)
    caller = threading.Thread(target=kernel, args=(x, packed), kwargs={"out": out, "threads": 1})
    caller.start()
    seen = set()
    while caller.is_alive():
        seen.add((out[0, 0, 0, 0], out[0, -1, -1, -1]))
    assert (576, 0) in seen


def test_a_missing_compiler_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RuntimeError, match="install binutils"):
        tilewright.compile(CONV)


def test_the_tool_has_the_wheels_version():
    printed = subprocess.check_output([sys.executable, "-m", "tilewright", "--version"], text=True)
    assert printed.split() == ["tilewright", importlib.metadata.version("tilewright")]


class Frozen(Foreign):
    """Its library forbids writing, which only the DLPack capsule shows."""

    def __init__(self, array):
        super().__init__(array.view())
        self.array.flags.writeable = False


def test_out_must_be_writable_element_by_element(conv, operands):
    out = np.zeros((2, 4, 4, 3), np.float32)
    with pytest.raises(ValueError, match="read-only"):
        conv(*operands, out=Frozen(out))
    with pytest.raises(ValueError, match="expanded"):
        conv(*operands, out=np.lib.stride_tricks.as_strided(out, strides=(192, 48, 4, 4)))
    assert not out.any()
    conv(*operands, out=Foreign(out))
    assert np.array_equal(out, convolved(*operands))


def test_out_follows_pytorchs_rules(conv, operands):
    torch = pytest.importorskip("torch")
    out = torch.zeros(2, 4, 4, 3)
    spoiled = {
        "expanded": out[:1].expand_as(out),
        "negated": torch.complex(out, out).conj().imag,
        "requires a gradient": out.clone().requires_grad_(),
        "read-only": torch.inference_mode()(out.clone)(),
    }
    for words, tensor in spoiled.items():
        with pytest.raises(ValueError, match=words):
            conv(*operands, out=tensor)

    product = (torch.ones(3, requires_grad=True) * out).sum()
    assert np.array_equal(conv(*operands, out=out).numpy(), convolved(*operands))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


@pytest.mark.parametrize(("steps", "expected"), [("lt(inf)", [1, 0, 0, 1]), ("sub(_),eq(0)", [1, 0, 0, 0])])
def test_steps_that_compare_see_a_sum_that_is_not_finite(steps, expected):
    layer = tilewright.compile(f"conv input=1x2x4 weight=1x2x1 steps={steps}")
    x = np.float32([[[1, np.nan, np.inf, -np.inf], [1, 1, 1, 1]]])
    assert layer(x, layer.pack(np.ones((1, 2, 1), np.float32))).ravel().tolist() == expected
