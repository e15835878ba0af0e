"""The batch, instance and group norms of an accelerated model."""

import copy

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from support import assert_same, needs_torchscript, passes  # noqa: E402
from tilewright.torch import accelerate  # noqa: E402

FORMATS = [torch.contiguous_format, torch.channels_last_3d]
NORMS = {
    "batch": lambda: nn.BatchNorm3d(6),
    "batch, cumulative": lambda: nn.BatchNorm3d(6, momentum=None, affine=False),
    "batch, fixed": lambda: nn.BatchNorm3d(6).eval(),
    "group": lambda: nn.GroupNorm(2, 6),
    "instance": lambda: nn.InstanceNorm3d(6, affine=True),
}


def norm_and_volume(name, side, memory_format):
    """Most of the volume is one value, which a serial sum in f32 gets wrong."""
    torch.manual_seed(0)
    plain = nn.Sequential(NORMS[name]())
    for tensor in plain.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 2)
    volume = torch.randn(2, 6, side, side, side) * (torch.rand(side, side, side) < 0.1)
    return plain, (volume + 3 * torch.randn(6, 1, 1, 1)).contiguous(memory_format=memory_format)


@pytest.mark.parametrize("memory_format", FORMATS)
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_is_accurate_on_a_flat_background_and_gives_pytorchs_format(name, memory_format):
    plain, volume = norm_and_volume(name, 45, memory_format)
    model, exact = accelerate(copy.deepcopy(plain)), plain.double()
    ours, theirs = passes(model, volume), passes(exact, volume.double())
    assert (ours[0].grad_fn.name(), ours[0].stride()) == ("NormaliseBackward", theirs[0].stride())
    for mine, other in zip([*ours, *model.buffers()], [*theirs, *exact.buffers()], strict=True):
        assert (mine - other).double().norm() <= 2e-6 * other.double().norm()


@pytest.mark.parametrize("memory_format", FORMATS)
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_takes_a_gradient_in_the_other_format(name, memory_format):
    plain, volume = norm_and_volume(name, 19, memory_format)
    gradient = torch.randn(volume.shape).contiguous(memory_format=FORMATS[memory_format == FORMATS[0]])
    ours, exact = volume.requires_grad_(), volume.detach().double().contiguous().requires_grad_()
    accelerate(copy.deepcopy(plain))(ours).backward(gradient)
    plain.double()(exact).backward(gradient.double().contiguous())
    assert_same([ours.grad], [exact.grad.float()], 1e-5)


@pytest.mark.parametrize("memory_format", FORMATS)
@pytest.mark.parametrize("name", NORMS)
def test_a_norm_can_be_differentiated_twice_and_watched(name, memory_format):
    def penalised(model):
        source = volume.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(source).sin().sum(), source, create_graph=True)
        results = list(torch.autograd.grad(slope.square().sum(), source))
        with FlopCounterMode(display=False):
            (output := model(source * 1).mul_(2)).sin().sum().backward()
        return [*results, output, source.grad, *(buffer.float() for buffer in model.buffers())]

    plain, volume = norm_and_volume(name, 19, memory_format)
    ours = penalised(accelerate(copy.deepcopy(plain)))
    volume = volume.contiguous()
    assert_same(ours, penalised(plain), 2e-3)


def test_a_norm_of_a_permuted_picture_has_pytorchs_format():
    picture = torch.randn(96, 96, 8).permute(2, 0, 1).unsqueeze(0)
    assert accelerate(nn.GroupNorm(2, 8))(picture).stride() == nn.GroupNorm(2, 8)(picture).stride()


def test_an_infinite_running_variance_stays_infinite():
    plain, volume = norm_and_volume("batch", 19, torch.contiguous_format)
    plain[0].running_var.fill_(torch.inf)
    accelerate(plain)(volume)
    assert plain[0].running_var.isposinf().all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@needs_torchscript
def test_a_norm_is_traced_alike_with_and_without_gradients():
    plain, volume = norm_and_volume("batch, fixed", 19, torch.contiguous_format)
    assert torch.equal(torch.jit.trace(accelerate(copy.deepcopy(plain)), volume)(volume), plain(volume))
