"""Network files that name the problems' own ops, held to PyTorch and its autograd."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright

torch = pytest.importorskip("torch")
F = torch.nn.functional

EXAMPLE = Path(__file__).parents[2] / "examples" / "saliency"
TRAINING = runpy.run_path(str(EXAMPLE / "train.py"))
TOOL = [sys.executable, "-m", "tilewright"]


def normal(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed + sum(shape))
    return torch.randn(shape, generator=generator).requires_grad_()


def written(folder, version, lines, **weights):
    declared = "".join(
        f"{name} = weight shape={'x'.join(map(str, w.shape))}\n" for name, w in weights.items()
    )
    (folder / "net.network").write_text(f"tilewright network {version}\n{declared}{lines}")
    TRAINING["save"](weights, folder / "net.weights.safetensors")
    return folder / "net.network"


def assert_gives(network, inputs, expected):
    results = network(*(x.detach().numpy() for x in inputs))
    for found, wanted in zip(results, (x.detach().numpy() for x in expected), strict=True):
        np.testing.assert_allclose(found, wanted, 0, 1e-5 * np.abs(wanted).max(), strict=True)


def assert_checks(path, *flags):
    outcome = subprocess.run(
        [*TOOL, "check", "--model", path, *flags], capture_output=True, text=True, check=False
    )
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


def test_a_layers_gradients_are_autograds_at_every_size(tmp_path):
    w, b = normal(6, 2, 3, 3), normal(6)
    lines = """
        n = size typical=2
        H = size typical=9
        x = input shape={n}x4x{H}x9
        dy = input shape={n}x6x{(H+1)/2}x5
        a = conv_grad_input(dy, w) input={n}x4x{H+2}x11 stride=2 groups=2
        dx = pad_grad(a) input={n}x4x{H}x9 padding=1,1 mode=reflect
        p = pad(x) padding=1,1 mode=reflect
        dw, db = conv_grad_weight(p, dy) weight=6x2x3x3 stride=2 groups=2 bias=true
        output dx
        output dw
        output db
    """
    path = written(tmp_path, 1, lines, w=w)
    network = tilewright.load(path)
    for batch, height in ((2, 9), (1, 2), (3, 14)):
        x = normal(batch, 4, height, 9)
        y = F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), w, b, stride=2, groups=2)
        dy = normal(*y.shape)
        assert_gives(network, [x, dy], torch.autograd.grad(y, [x, w, b], dy))
    with pytest.raises(ValueError, match="dy has shape 1x6x4x5, and the network takes 1x6x5x5"):
        network(np.ones((1, 4, 9, 9), np.float32), np.ones((1, 6, 4, 5), np.float32))
    assert_checks(path)


def test_a_convolution_keeps_its_own_keys_among_neighbours_that_could_be_folded_into_it(tmp_path):
    w, b, scale = normal(4, 4, 3), normal(4), normal(4, seed=1)
    lines = """
        x = input shape=2x4x5
        r = input shape=2x4x14
        p = pad(x) padding=1
        a, m = conv(p, w, b, scale, r) padding=1 input_steps=add(channel) upsample=2 activation=silu steps=sub(full) moments=2 epsilon=0.5
        c = conv(a, w) activation=relu
        d = mul(c, -2)
        dw = conv_grad_weight(a, d) weight=4x4x3
        output m
        output d
        output dw
    """  # noqa: E501
    path = written(tmp_path, 2, lines, w=w, b=b, scale=scale)
    x, r = normal(2, 4, 5), normal(2, 4, 14)
    a = F.silu(F.conv1d((F.pad(x, (1, 1)) + scale[:, None]).repeat_interleave(2, 2), w, b, padding=1)) - r
    variance, mean = torch.var_mean(a.reshape(2, 2, -1), 2, correction=0)
    moments = torch.stack([mean, (variance + 0.5).rsqrt()]).repeat_interleave(2, 2)
    c = F.conv1d(a.detach(), w)
    d = -2 * c.relu()
    assert_gives(tilewright.load(path), [x, r], [moments, d, *torch.autograd.grad(c, w, d)])
    assert_checks(path)


def test_the_streaming_ops_take_their_own_keys(tmp_path):
    lines = """
        x = input shape=2x3x8
        k = input shape=5 dtype=i32
        most, total = reduce(x) kind=softmax axes=-1
        turned = transpose(total) order=1,0,2
        g = elementwise(x, k, most) map=same,same,gather(5) steps=sub(image_channel),mul(3) output_dtype=i32
        h = cast(g) dtype=f32
        ignored = elementwise(x, most) steps=mul(1,full)
        p = avg_pool(ignored) kernel=3 padding=1 count_include_pad=false
        output most
        output turned
        output h
        output p
    """
    path = written(tmp_path, 1, lines)
    x, k = normal(2, 3, 8), torch.tensor([7, 0, 3, 3, 1], dtype=torch.int32)
    most = x.amax(2, keepdim=True)
    total = (x - most).exp().sum(2, keepdim=True)
    expected = [most, total.transpose(0, 1), (3 * (x[..., k.long()] - most)).trunc(), most.expand(2, 3, 3)]
    assert_gives(tilewright.load(path), [x, k], expected)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_the_c_example_draws_autograds_saliency_map(tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")

    def there(*command, **options):
        return subprocess.check_output(command, cwd=project, text=True, **options)

    weights = TRAINING["trained"]()
    TRAINING["write_files"](weights, project)
    there("cmake", "-B", "build", "-DTilewright_DIR=" + there(*TOOL, "--cmake-dir").strip())
    there("cmake", "--build", "build")
    text = (project / "picture.txt").read_text()
    answer, drawn = there("build/saliency", "build/net.safetensors", input=text).split("\n", 1)
    assert answer == "a ring"

    picture = torch.tensor([float(word) for word in text.split()], requires_grad=True)
    TRAINING["scores_of"](picture.reshape(1, 1, 24, 24), weights).max().backward()
    levels = 9 * picture.grad.abs() / picture.grad.abs().max()
    np.testing.assert_allclose([int(digit) for digit in drawn.replace(".", "0").split()], levels, 0, 0.501)
