"""Models as people write them: with metadata, functional calls, norms, views, dropout and checkpoints."""

import copy
import dataclasses
import itertools
import random
import warnings
from contextlib import nullcontext

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from support import assert_same, layer, network, passes, ran_on_ours  # noqa: E402
from tilewright.torch import _layer, accelerate, report  # noqa: E402


class Then(nn.Module):
    """`layer()`, and then any code."""

    def __init__(self, code, *others):
        super().__init__()
        self.conv, self.code, self.others = layer(), code, nn.ModuleList(others)

    def forward(self, x):
        return self.code(self.conv(x), *self.others)


def assert_same_passes(plain, x, share=2e-4):
    model, results = accelerate(copy.deepcopy(plain)), []
    for one in (model, plain):
        torch.manual_seed(1)
        results.append(passes(one, x))
    assert_same(*results, share)
    return model


class Tagged(torch.Tensor):
    """It hands its tag on, as MONAI's MetaTensor does its metadata."""

    tag = None

    def new_empty(self, size):
        """MetaTensor also redefines this, with fewer forms than PyTorch's."""
        return torch.empty(*size).as_subclass(Tagged)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if isinstance(result, Tagged) and isinstance(args[0], Tagged):
            result.tag = args[0].tag
        return result


def test_a_subclass_keeps_its_type_and_metadata_on_our_kernels(x):
    source = x.as_subclass(Tagged)
    source.tag = "scan"
    model = accelerate(nn.Sequential(network(), nn.InstanceNorm2d(4)))
    output = model(source)
    assert (type(output), output.tag) == (Tagged, "scan")
    assert_same(passes(model, source)[:4], passes(nn.Sequential(network(), nn.InstanceNorm2d(4)), x)[:4])
    assert ran_on_ours(model)


@pytest.mark.parametrize("norm", [nn.Identity(), nn.GroupNorm(2, 8)])
def test_a_write_to_a_subclass_is_no_write_to_a_view(x, norm):
    def activate(y, norm):
        y = norm(y).relu_()
        seen.append((type(y), y.tag, y.grad_fn.name()))
        return y

    source, seen = x.as_subclass(Tagged), []
    source.tag = "scan"
    assert_same_passes(Then(activate, norm), source)
    assert seen[0] == (Tagged, "scan", "ReluBackward0")


@pytest.mark.parametrize(
    "change", [lambda y: y.transpose(2, 3), torch.Tensor.detach, lambda y: y.register_hook(torch.neg) and y]
)
def test_a_subclass_that_does_more_than_wrap_a_result_is_obeyed(x, change):
    class Changing(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            return change(result) if function is functional.instance_norm else result

    plain = Then(lambda y, norm: norm(y).exp().flatten(1) + y.flatten(1), nn.InstanceNorm2d(8))
    assert_same_passes(plain, x.as_subclass(Changing))


def test_a_subclass_that_redefines_a_convolution_is_obeyed(x):
    class Doubling(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            return 2 * result if function is torch.conv2d else result

    with torch.no_grad():
        assert_same([accelerate(network())(x.as_subclass(Doubling))], [network()(x.as_subclass(Doubling))])


class Standardised(nn.Conv2d):
    """As timm's StdConv2dSame is written."""

    def forward(self, x):
        weight = functional.batch_norm(self.weight.reshape(1, 8, -1), None, None, training=True).view_as(
            self.weight
        )
        return functional.conv2d(functional.pad(x, [1, 1, 1, 1], "reflect"), weight=weight, bias=self.bias)


def test_functional_calls_run_on_our_kernels(x):
    model = assert_same_passes(Standardised(3, 8, 3), x)
    assert str(report(model)) == "(the model) (Standardised): tilewright, 2 calls"


def test_functional_convolutions_are_compiled_too(x):
    torch.compiler.reset()
    plain = nn.Sequential(Standardised(3, 8, 3))
    model = accelerate(copy.deepcopy(plain))
    assert_same(passes(torch.compile(model, fullgraph=True, backend="aot_eager"), x), passes(plain, x))
    assert str(report(model)) == "0 (Standardised): tilewright, 1 call"


@torch.no_grad()
def test_each_functional_call_keeps_its_own_packed_weights(x):
    weights = torch.randn(2, 8, 8, 1, 1)
    model = accelerate(Then(lambda y: functional.conv2d(functional.conv2d(y, weights[0]), weights[1])))
    model(x), model(x)
    assert (report(model).layers[""].calls, report(model).layers[""].packings) == (4, 2)


@torch.no_grad()
def test_a_constant_pad_keeps_its_value_and_may_pad_the_channels(x):
    plain = Then(lambda y: functional.pad(y, (1, -2, 0, 0, 0, 3), value=-torch.inf))
    model = accelerate(copy.deepcopy(plain))
    torch.testing.assert_close(model(x), plain(x))
    assert ran_on_ours(model) and "" in report(model).layers


@pytest.mark.filterwarnings("ignore:tilewright")
@pytest.mark.parametrize(
    "code",
    [
        lambda y: functional.conv1d(y, torch.ones(8, 8, 1, 1)),
        lambda y: functional.conv2d(y, torch.ones(8, 8, 1, 1), padding="full"),
        lambda y: functional.conv2d(y, torch.ones(8, 8, 1, 1), padding="same", stride=2),
        lambda y: functional.conv2d(y, torch.ones(8, 8, 1, 1), padding=-1),
        lambda y: functional.conv2d(y, torch.ones(8, 8, 1, 1), stride=0),
        lambda y: functional.pad(y, (1, 1, 1)),
        lambda y: functional.pad(y, (1, 1), "reflect"),
        lambda y: functional.pad(y, (1, 1, 1, 1), "symmetric"),
        lambda y: functional.pad(y, (1, 1, 1, 1), "reflect", 2),
        lambda y: functional.pad(y, (1.5, 1)),
        lambda y: functional.group_norm(y, 3),
        lambda y: y.view(5, -1),
    ],
)
@torch.no_grad()
def test_a_wrong_call_gets_pytorchs_own_error(x, code):
    with pytest.raises((RuntimeError, TypeError)) as expected:
        Then(code)(x)
    with pytest.raises(expected.type) as found:
        accelerate(Then(code))(x)
    assert str(found.value) == str(expected.value)


def test_we_judge_a_format_as_pytorch_does():
    for shape, order in itertools.product(
        itertools.product((1, 2), repeat=4), itertools.permutations(range(4))
    ):
        tensor = torch.empty(shape).permute(order)
        theirs = functional.pad(tensor, (1, 1, 1, 1)).stride(1) == 1
        assert _layer.is_channels_last(tensor) == theirs, (tensor.shape, tensor.stride())


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_either_format_runs_the_same_kernels_and_gets_its_own_back(x, requested, memory_format):
    plain = nn.Sequential(layer(), nn.InstanceNorm2d(8), *network()[2:]).to(memory_format=memory_format)
    x = x.contiguous(memory_format=memory_format)
    ours, theirs = passes(accelerate(copy.deepcopy(plain)), x), passes(plain, x)
    assert_same(ours[:3], theirs[:3])
    assert all(one.is_contiguous(memory_format=memory_format) for one in ours[:2])
    assert len(requested) == 8 and all("channels_last" in problem for problem in requested)


@pytest.mark.parametrize(
    "code",
    [
        lambda y: y.view(2, -1),
        lambda y: y[:, :4].view(2, -1),
        lambda y: y.as_strided((3, 5), (7, 1)),
        lambda y: y * y.stride(1),
        lambda y: y + torch.randn_like(y),
        lambda y: functional.dropout(y, 0.5),
        lambda y: (functional.dropout(y[:, :4], 0.5, inplace=True), y)[1],
    ],
)
def test_code_that_expects_contiguous_activations_cannot_tell(x, code):
    assert_same_passes(Then(code), x)


READS = [
    lambda y: y.view(y.shape[0], -1),
    lambda y: y.reshape(y.shape[0], -1),
    lambda y: torch.flatten(y, 1),
    lambda y: y.flatten(-2),
    lambda y: y.ravel(),
    lambda y: y.contiguous(),
    lambda y: y[:1],
    lambda y: y[:, :4],
    lambda y: y[..., 1:],
    lambda y: y.select(0, -1),
    lambda y: y.chunk(2, 1)[0],
    lambda y: y.movedim(source=1, destination=-1),
    lambda y: y.transpose(1, 2),
    lambda y: 2 * y,
]
WRITES = [
    lambda y: y.mul_(1.5),
    lambda y: y.__iadd__(0.25),
    lambda y: y.__setitem__((..., 0), 1),
    lambda y: functional.elu(y, inplace=True),
    lambda y: torch.neg(y, out=y),
]


def run_steps(steps, y):
    """A step reads or writes one of the tensors so far. The result shows what became of each."""
    tensors = [y]
    for step, place in steps:
        result = step(tensors[-1 - place % len(tensors)])
        tensors += [result] * (step in READS)
    return torch.cat([tensor.clone().flatten() for tensor in tensors])


@pytest.mark.parametrize("kind", [torch.Tensor, Tagged])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_write_reaches_the_tensors_that_it_does_in_pytorch(x, mode, kind):
    draw, steps = random.Random(0), []
    plain = Then(lambda y: run_steps(steps, y))
    model, x = accelerate(copy.deepcopy(plain)), x.as_subclass(kind)

    def results(one):
        with mode():
            return passes(one, x) if mode is torch.enable_grad else [one(x)]

    for _ in range(60):
        steps.clear()
        for choices in [READS, READS, WRITES] * 3:
            steps.append((draw.choice(choices), draw.choice([0, 0, 1, 2, 3])))
            try:
                expected = results(plain)
            except (RuntimeError, IndexError):  # PyTorch does not allow this step here.
                steps.pop()
        assert_same(results(model), expected)
    assert ran_on_ours(model)


def test_an_activation_that_is_channels_last_in_pytorch_too_is_copied_as_it_is_there(x):
    def code(y):
        own = y.movedim(1, -1).contiguous().movedim(-1, 1) * 2
        own.flatten(1).zero_()
        return own

    assert_same_passes(Then(code), x)


@dataclasses.dataclass(frozen=True)
class Boxed:
    value: object


def test_whatever_leaves_a_contiguous_model_is_contiguous(x):
    model = accelerate(Then(lambda y: {"plain": [y], "boxed": Boxed(y > 0), "other": 3}))
    output = model(x)
    assert (
        output["plain"][0].is_contiguous() and output["boxed"].value.is_contiguous() and output["other"] == 3
    )
    seen = []
    model.conv.register_forward_hook(lambda module, inputs, output: seen.append(output))
    model(x)
    assert seen[0].is_contiguous()


NORMS = {
    "batch": lambda: nn.BatchNorm3d(6),
    "batch, cumulative": lambda: nn.BatchNorm3d(6, momentum=None, affine=False),
    "batch, fixed": lambda: nn.BatchNorm3d(6).eval(),
    "group": lambda: nn.GroupNorm(2, 6),
    "instance": lambda: nn.InstanceNorm3d(6, affine=True),
}


def norm_and_volume(name, side):
    """Most of the volume is one value, which a serial sum in f32 gets wrong."""
    torch.manual_seed(0)
    plain = nn.Sequential(NORMS[name]())
    for tensor in plain.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 2)
    volume = torch.randn(2, 6, side, side, side) * (torch.rand(side, side, side) < 0.1) + 3 * torch.randn(
        6, 1, 1, 1
    )
    return plain, volume.contiguous(memory_format=torch.channels_last_3d)


@pytest.mark.parametrize("name", NORMS)
def test_a_channels_last_norm_is_accurate_on_a_flat_background(name):
    plain, volume = norm_and_volume(name, 45)
    model, exact = accelerate(copy.deepcopy(plain)), plain.double()
    ours, theirs = passes(model, volume), passes(exact, volume.double())
    for mine, other in zip([*ours, *model.buffers()], [*theirs, *exact.buffers()], strict=True):
        assert (mine - other).double().norm() <= 2e-6 * other.double().norm()


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_can_be_differentiated_twice_and_watched(name):
    def penalised(model):
        source = volume.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(source).sin().sum(), source, create_graph=True)
        results = list(torch.autograd.grad(slope.square().sum(), source))
        with FlopCounterMode(display=False):
            (output := model(source * 1)).sin().sum().backward()
        return [*results, output, source.grad, *(buffer.float() for buffer in model.buffers())]

    plain, volume = norm_and_volume(name, 13)
    ours = penalised(accelerate(copy.deepcopy(plain)))
    volume = volume.contiguous()
    assert_same(ours, penalised(plain), 2e-3)


def block():
    torch.manual_seed(0)
    return nn.Sequential(nn.GroupNorm(2, 8), nn.Dropout(), *network()[2:])


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_recomputes_the_same_formats_and_random_numbers(x, reentrant):
    """With a given mask the model is homogeneous in the last weight, which a second mask would spoil."""
    model = accelerate(Then(lambda y, rest: checkpoint(rest, y, use_reentrant=reentrant), block()))
    last = model.others[0][-1]
    output = model(x)
    output.square().sum().backward()
    through_gradients = sum((parameter * parameter.grad).sum() for parameter in last.parameters())
    torch.testing.assert_close(through_gradients, 2 * output.square().sum(), rtol=1e-4, atol=0)
    assert report(model).layers["others.0.3"].calls == 2


def test_a_checkpointed_closure_may_hold_functional_calls(x):
    weight = torch.randn(8, 8, 1, 1, requires_grad=True)

    def closure(y):
        return functional.conv2d(
            functional.pad(y, (1, 0, 2, 1), "replicate")[..., :9, :7], weight, None
        ).sin()

    assert_same_passes(Then(lambda y: checkpoint(closure, y, use_reentrant=False)), x)


@pytest.mark.parametrize("watched", ["forward", "backward"])
def test_a_checkpoint_works_with_a_dispatch_mode_over_one_pass(x, watched):
    def gradients(model):
        counters = {
            name: FlopCounterMode(display=False) if name == watched else nullcontext()
            for name in ("forward", "backward")
        }
        with counters["forward"]:
            loss = checkpoint(model, x, use_reentrant=False).sin().sum()
        with counters["backward"]:
            found = torch.autograd.grad(loss, list(model.parameters()))
        return found, counters[watched].get_total_flops()

    plain = nn.Sequential(network(), nn.GroupNorm(2, 4))
    ours, theirs = gradients(accelerate(copy.deepcopy(plain))), gradients(plain)
    assert_same(ours[0], theirs[0])
    assert ours[1] == theirs[1] > 0


@pytest.mark.parametrize(("taps", "warns"), [(1, False), (7, True)])
@torch.no_grad()
def test_one_warning_says_why_most_of_the_work_stays_with_pytorch(x, taps, warns):
    model = accelerate(Then(lambda y, wide: wide(y.double()), nn.Conv2d(8, 8, taps, padding="same").double()))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model(x), model(x)
    assert ["because a tensor holds torch.float64" in str(one.message) for one in caught] == [True] * warns


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_model_is_not_taken_in_silence():
    with pytest.warns(UserWarning, match="because it is TorchScript"):
        model = accelerate(torch.jit.script(network()))
    assert str(report(model)).splitlines()[0] == "0 (Conv2d): PyTorch: it is TorchScript"
