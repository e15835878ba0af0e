"""Data that people really have, on which a model must not change its answer when it is accelerated."""

import copy

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from support import ran_on_ours  # noqa: E402
from tilewright.torch import accelerate  # noqa: E402

IMAGE, VOLUME = (1, 64, 56, 56), (1, 32, 24, 24, 24)


@pytest.fixture
def accelerated():
    """Makes accelerated copies, and afterwards checks that none of them left its work to PyTorch."""
    made = []

    def make(model):
        made.append(accelerate(copy.deepcopy(model)))
        return made[-1]

    torch.manual_seed(0)
    with torch.no_grad():
        yield make
    assert made and all(map(ran_on_ours, made))


def image_layer():
    return nn.Conv2d(64, 64, 3, padding=1, bias=False)


def volume_layer(bias=True):
    return nn.Conv3d(32, 32, 3, padding=1, bias=bias)


def with_weights(layer, weight):
    layer.weight.copy_(torch.as_tensor(weight))
    return layer


def exact(layer, x):
    return copy.deepcopy(layer).double()(x.double())


def assert_errors_follow_windows(output, layer, x):
    """Each is within 2^-8 of its filter's norm times the largest magnitude in its window."""
    axes = x.dim() - 2
    pool = getattr(functional, f"max_pool{axes}d")
    largest = pool(x.abs().amax(1, keepdim=True).double(), layer.kernel_size, 1, layer.padding)
    norms = layer.weight.flatten(1).norm(dim=1).view(-1, *[1] * axes)
    expected = exact(layer, x)
    assert ((output - expected).abs() <= 2**-8 * norms * largest + 2**-22 * expected.abs()).all()


def test_dilating_a_mask_marks_the_same_voxels(accelerated):
    layer = with_weights(nn.Conv3d(1, 1, 3, padding=1, bias=False), 1.0)
    mask = (torch.rand(1, 1, 48, 48, 48) < 0.01).float()
    assert torch.equal(accelerated(layer)(mask) > 0, layer(mask) > 0)


def test_a_partial_convolution_counts_its_valid_inputs_exactly(accelerated):
    layer = with_weights(image_layer(), 1.0)
    mask = functional.interpolate((torch.rand(1, 1, 8, 8) < 0.7).float(), scale_factor=7).repeat(1, 64, 1, 1)
    assert torch.equal(accelerated(layer)(mask), layer(mask))


def test_a_stencil_finds_the_slope_of_air_pressure(accelerated):
    smooth, slope = torch.tensor([1, 2, 1.0]), torch.tensor([-1, 0, 1.0])
    layer = with_weights(nn.Conv3d(1, 1, 3, bias=False), torch.einsum("i,j,k", smooth, smooth, slope) / 32)
    wave = torch.arange(64.0).div(9).sin()
    pascals = 101325 + sum(torch.meshgrid(wave, wave, wave, indexing="ij"))[None, None]
    ours, theirs = ((one(pascals) - exact(layer, pascals)).abs().max() for one in (accelerated(layer), layer))
    assert ours <= 4 * theirs + 0.004


def test_a_masked_kernel_ignores_the_future(accelerated):
    """The later taps of a PixelCNN are zero."""
    layer, x = nn.Conv2d(64, 64, 5, padding=2), torch.randn(1, 64, 32, 32)
    ours = accelerated(with_weights(layer, layer.weight * (torch.arange(25) < 12).view(5, 5)))
    changed = x.clone()
    changed[..., 15:, :] += 1
    assert torch.equal(ours(x)[..., :15, :], ours(changed)[..., :15, :])


def test_a_zero_background_stays_zero(accelerated):
    layer, x = volume_layer(bias=False), torch.zeros(VOLUME)
    x[..., 7:16, 5:14, 9:20].normal_()
    assert torch.equal(accelerated(layer)(x) == 0, layer(x) == 0)


def test_training_on_a_zero_background_gives_the_same_gradients(accelerated):
    """With a skull-stripped scan and zero biases, noise in place of zeros would open the ReLUs."""
    convolutions = nn.Conv3d(1, 16, 3, padding=1), nn.Conv3d(16, 16, 3, padding=1), nn.Conv3d(16, 2, 1)
    for layer in convolutions:
        layer.bias.zero_()
    plain = nn.Sequential(convolutions[0], nn.ReLU(), convolutions[1], nn.ReLU(), convolutions[2])
    radius = torch.stack(torch.meshgrid(*[torch.linspace(-1, 1, 24)] * 3, indexing="ij")).norm(dim=0)
    scan, ours = torch.randn(1, 1, 24, 24, 24) * (radius < 0.6), accelerated(plain)
    with torch.enable_grad():
        for model in (plain, ours):
            functional.cross_entropy(model(scan), (radius < 0.3).long()[None]).backward()
    for mine, other in zip(ours.parameters(), plain.parameters(), strict=True):
        assert (mine.grad - other.grad).norm() <= 5e-3 * other.grad.norm()


def test_missing_values_reach_only_the_outputs_that_depend_on_them(accelerated):
    layer, x = volume_layer(), torch.randn(VOLUME)
    x[0, 3, 9, 9, 9], x[0, 5, 17, 3, 20] = torch.nan, -torch.inf
    ours, theirs = accelerated(layer)(x), layer(x)
    for kind in (torch.isnan, torch.isposinf, torch.isneginf):
        assert torch.equal(kind(ours), kind(theirs))


def test_sentinels_leave_their_neighbours_alone(accelerated):
    layer, x = volume_layer(), torch.randn(VOLUME)
    x[0, 0, 4, 4, 4], x[0, 9, 12, 19, 8], x[0, 31, 20, 9, 17] = 1e9, 1e30, torch.finfo(torch.float32).min
    assert_errors_follow_windows(accelerated(layer)(x), layer, x)


def test_dark_parts_of_a_wide_range_keep_their_precision(accelerated):
    brightness = functional.interpolate(10 ** (8 * torch.rand(1, 1, 12, 12)), IMAGE[2:])
    layer, x = image_layer(), torch.randn(IMAGE) * brightness
    assert_errors_follow_windows(accelerated(layer)(x), layer, x)


def test_large_values_do_not_overflow(accelerated):
    layer, x = volume_layer(), 1e36 * torch.randn(VOLUME)
    assert_errors_follow_windows(accelerated(layer)(x), layer, x)


def test_a_causal_layer_is_right_up_to_a_gap(accelerated):
    layer, x = nn.Conv1d(64, 64, 3), torch.randn(1, 64, 1026)
    ours = accelerated(layer)
    for gap in range(510, 500, -1):
        x[..., gap:] = torch.nan
        torch.testing.assert_close(ours(x)[..., : gap - 2], layer(x)[..., : gap - 2], rtol=1e-5, atol=1e-3)


def test_a_gradient_shows_the_receptive_field(accelerated):
    layer, x = accelerated(nn.Conv2d(64, 64, 3, padding=1)), torch.randn(IMAGE, requires_grad=True)
    with torch.enable_grad():
        layer(x)[0, 0, 27, 27].backward()
    assert (x.grad != 0).any(1).sum() == 9


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (image_layer, IMAGE),
        (volume_layer, VOLUME),
        (lambda: nn.ConvTranspose2d(64, 64, 4, stride=2, padding=1), (1, 64, 28, 28)),
    ],
)
def test_small_gradients_beside_large_ones_keep_the_forward_bound(accelerated, make, shape):
    """A loss is large only where a network is still wrong. Some contrast is just within any guard's limit."""
    plain, x = make(), torch.zeros(shape, requires_grad=True)
    ours, precise, reach = accelerated(plain), copy.deepcopy(plain).double(), copy.deepcopy(plain)
    with_weights(reach, 1.0)
    size, axes = plain(x).shape, x.dim() - 2
    filters = plain.weight if plain.transposed else plain.weight.transpose(0, 1)
    norms = filters.flatten(1).norm(dim=1).view(-1, *[1] * axes)
    is_large = functional.interpolate(torch.rand(1, 1, *[side // 4 + 1 for side in size[2:]]), size[2:]) < 0.5

    @torch.enable_grad()
    def input_gradient(layer, gradient):
        return torch.autograd.grad(layer(x.to(gradient.dtype)), x, gradient)[0]

    is_far = input_gradient(reach, is_large.float().expand(size)) == 0
    assert is_far.any()
    for contrast in (8, 16, 32, 64, 128, 256, 512, 1000, 4000):
        gradient = torch.empty(size).uniform_(0.9, 1) * torch.randn(size).sign()
        gradient *= torch.where(is_large, contrast, 1)
        error = input_gradient(ours, gradient) - input_gradient(precise, gradient.double())
        assert (error.abs() / norms)[is_far].max() <= 2**-8, contrast


def test_a_sentinel_that_the_loss_masks_does_not_disturb_the_weight_gradient(accelerated):
    plain, x = nn.Conv2d(64, 64, 3, padding=1), torch.randn(2, *IMAGE[1:])
    x[..., 20:25, 30:33] = 1e20
    gradient, ours = torch.randn_like(x) * (functional.max_pool2d(x, 3, 1, 1) < 1e9), accelerated(plain)
    with torch.enable_grad():
        for layer in (plain, ours):
            layer(x).backward(gradient)
    assert (ours.weight.grad - plain.weight.grad).norm() <= 1e-3 * plain.weight.grad.norm()


def test_the_bias_gradient_of_a_mean_over_a_large_volume_is_right(accelerated):
    layer = accelerated(nn.Conv3d(4, 3, 1))
    with torch.enable_grad():
        layer(torch.rand(1, 256, 256, 320, 4).movedim(-1, 1)).mean().backward()
    torch.testing.assert_close(3 * layer.bias.grad, torch.ones(3), rtol=0, atol=1e-3)
