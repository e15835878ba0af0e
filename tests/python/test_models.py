"""Models as people write them: with metadata, functional calls, modes and checkpoints."""

import copy
import functools
import warnings
from contextlib import nullcontext

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.overrides import TorchFunctionMode  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

from support import (  # noqa: E402
    Then,
    assert_same,
    assert_same_passes,
    layer,
    needs_torchscript,
    network,
    passes,
    ran_on_ours,
)
from tilewright.torch import _classes, _norms, accelerate, report  # noqa: E402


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


def test_a_subclass_that_keeps_a_result_has_the_one_that_the_model_goes_on_with(x):
    kept = []

    class Keeping(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            kept.extend([result] * (function is torch.conv2d))
            return result

    assert accelerate(Then(lambda y: y))(x.as_subclass(Keeping)) is kept[0]


@pytest.mark.filterwarnings("ignore:tilewright")
@pytest.mark.parametrize("kind", [torch.Tensor, Tagged])
def test_a_mode_that_redefines_a_convolution_is_obeyed(x, kind):
    class Doubling(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            return 2 * result if function is torch.conv2d else result

    plain = Then(lambda y: functional.conv2d(y, torch.ones(8, 8, 1, 1)))
    with Doubling():
        assert_same_passes(plain, x.as_subclass(kind))


def test_a_method_that_was_replaced_on_pytorchs_class_is_obeyed(x, monkeypatch):
    stock = nn.ConvTranspose3d.forward
    monkeypatch.setattr(nn.ConvTranspose3d, "forward", functools.wraps(stock)(lambda *args: -stock(*args)))
    monkeypatch.setattr(_classes, "_subclasses", {})
    plain = nn.ConvTranspose3d(2, 1, 1)
    with torch.no_grad():
        assert_same([accelerate(copy.deepcopy(plain))(x[None])], [plain(x[None])])


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@torch.no_grad()
def test_a_transformer_keeps_its_fast_path_and_so_its_zeros_where_it_is_masked(x):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1)
    is_padding = torch.arange(63) >= torch.tensor([[63], [40]])
    plain = Then(lambda y, encode: encode(y.flatten(2).mT, src_key_padding_mask=is_padding), encoder).eval()
    assert not plain(x)[is_padding].any()
    assert_same([accelerate(copy.deepcopy(plain))(x)], [plain(x)])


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
    # Only newer compilers show us the pad too.
    assert str(report(model)) in (
        "0 (Standardised): tilewright, 1 call",
        "0 (Standardised): tilewright, 2 calls",
    )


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


CHECKPOINTED = {
    "modules": lambda y, norm, conv: functional.dropout(conv(norm(y))),
    "methods": lambda y, norm, conv: functional.dropout(conv.forward(norm.forward(y))),
    "functions": lambda y, norm, conv: functional.dropout(
        functional.conv2d(
            functional.pad(functional.group_norm(y, 2, norm.weight, norm.bias), (1, 0, 2, 1), "replicate"),
            conv.weight,
            padding="same",
        )
    ),
}


class Checkpointed(nn.Module):
    def __init__(self, code, reentrant):
        super().__init__()
        self.norm, self.conv = nn.GroupNorm(2, 8), nn.Conv2d(8, 8, 2)
        self.code, self.reentrant = code, reentrant

    def forward(self, y):
        return checkpoint(self.code, y, self.norm, self.conv, use_reentrant=self.reentrant)


@pytest.mark.filterwarnings("ignore:Using padding=.same.", "ignore:None of the inputs")
@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("code", CHECKPOINTED)
def test_a_checkpoint_with_dropout_gives_pytorchs_gradients(x, monkeypatch, code, reentrant, is_nested):
    def gradients(model):
        torch.manual_seed(1)
        source = x.clone().requires_grad_()
        output = checkpoint(model, source, use_reentrant=False) if is_nested else model(source)
        with torch.no_grad():
            model(x)  # Another call comes between a pass and its recomputation.
        output.sin().sum().backward()
        return [output, source.grad, *(one.grad for one in model.parameters() if one.grad is not None)]

    monkeypatch.setattr(_norms, "LEAST_ELEMENTS", 0)
    monkeypatch.setattr(_norms, "LEAST_POSITIONS", 0)
    plain = Then(lambda y, rest: rest(y), Checkpointed(CHECKPOINTED[code], reentrant))
    model = accelerate(copy.deepcopy(plain))
    assert_same(gradients(model), gradients(plain))
    assert (report(model).layers["others.0.conv"].calls > 0) == (code != "functions")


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
@needs_torchscript
def test_a_scripted_model_is_not_taken_in_silence():
    with pytest.warns(UserWarning, match="because it is TorchScript"):
        model = accelerate(torch.jit.script(network()))
    assert str(report(model)).splitlines()[0] == "0 (Conv2d): PyTorch: it is TorchScript"


@pytest.mark.parametrize(
    "code",
    [
        lambda y: functional.l1_loss(y, y.flip(0), weight=y.detach().square()),
        lambda y: functional.conv2d(x=y, weight=torch.ones(8, 8, 1, 1)),
    ],
)
def test_a_call_keeps_all_its_arguments_under_our_mode(x, code):
    assert_same_passes(Then(code), x)


def penalty_gradients(model, x):
    source = x.clone().requires_grad_()
    (slope,) = torch.autograd.grad(model(source).square().sum(), source, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), list(model.parameters()))


@pytest.mark.filterwarnings("ignore:tilewright", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "use",
    [
        lambda compile, model, x: compile(lambda x: torch.func.jvp(model, (x,), (x,)))(x),
        lambda compile, model, x: [compile(torch.func.grad(lambda x: model(x).sin().sum()))(x)],
        lambda compile, model, x: penalty_gradients(compile(model), x),
    ],
)
def test_other_derivatives_of_a_compiled_model_are_pytorchs(x, use):
    torch.compiler.reset()
    ours = use(functools.partial(torch.compile, backend="eager"), accelerate(layer()), x)
    assert_same(ours, use(lambda function: function, layer(), x))


def test_a_gradient_of_none_stays_none(x, monkeypatch):
    class Blocking(torch.autograd.Function):
        forward = staticmethod(lambda ctx, y: y.clone())
        backward = staticmethod(lambda ctx, gradient: None)

    monkeypatch.setattr(_norms, "LEAST_ELEMENTS", 0)
    monkeypatch.setattr(_norms, "LEAST_POSITIONS", 0)
    plain = Then(lambda y, norm: Blocking.apply(norm(y)), nn.BatchNorm2d(8))
    for model in (plain, accelerate(copy.deepcopy(plain))):
        model(x).sum().backward()
        assert [parameter.grad for parameter in model.parameters()] == [None] * 4
