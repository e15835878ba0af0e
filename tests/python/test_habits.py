"""What people do with a module goes on working once it is accelerated."""

import copy
import gc
import io
import pickle
import weakref
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.nn.utils import parametrize  # noqa: E402

from support import assert_same, layer, needs_torchscript, network, passes, ran_on_ours  # noqa: E402
from tilewright.torch import accelerate, report  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = network()
        self.norm = nn.GroupNorm(2, 4)

    def forward(self, x):
        y = self.body(x)
        return functional.relu(self.norm(y)) + y


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        saved_and_loaded,
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: pickle.loads(pickle.dumps(model, protocol=0)),
    ],
)
def test_a_copy_is_accelerated_and_has_its_own_weights(x, duplicate):
    model = accelerate(Residual())
    expected = model(x)
    other = duplicate(model)
    for parameter in model.parameters():
        parameter.data.zero_()
    assert torch.equal(other(x), expected)
    assert [one.calls for one in report(other).layers.values()] == [1, 1, 1]


def test_a_model_that_the_first_release_pickled_still_loads(x):
    stored = Path(__file__).parents[1] / "data" / "stored" / "accelerated-1.pt"
    model, plain = torch.load(stored, weights_only=False), network()
    plain.load_state_dict(model.state_dict())
    for one in (model, saved_and_loaded(model)):
        assert_same(passes(one, x), passes(plain, x))
        assert ran_on_ours(one)


def by_hand(module):
    twin = object.__new__(type(module))
    vars(twin).update(vars(module))
    return twin


@pytest.mark.parametrize("duplicate", [copy.copy, nn.Module._replicate_for_data_parallel, by_hand])
@pytest.mark.parametrize("index", [0, 2, 3])
@torch.no_grad()
def test_a_shallow_copy_uses_its_own_weights_and_attributes(x, duplicate, index):
    def changed(module):
        twin = duplicate(module)
        twin._parameters = {name: -value for name, value in module.named_parameters()}
        setattr(
            twin, *[("stride", (2, 2)), None, ("padding", (2, 2, 2, 2)), ("output_padding", (0, 0))][index]
        )
        return twin

    source, plain, ours = network()[:index](x), network()[index], accelerate(network()[index])
    ours(source)
    twin = changed(ours)
    assert_same([twin(source), ours(source)], [changed(plain)(source), plain(source)])
    assert ran_on_ours(twin)


@needs_torchscript
def test_a_model_is_scripted_and_stays_accelerated(x):
    model = accelerate(nn.Sequential(Residual(), nn.ZeroPad2d(1)))
    file = io.BytesIO()
    torch.jit.save(torch.jit.script(model), file)
    assert torch.equal(torch.jit.load(io.BytesIO(file.getvalue()))(x), functional.pad(Residual()(x), [1] * 4))
    model[0](x)
    assert ran_on_ours(model[0])


def test_a_symbolic_trace_keeps_the_layers_whole(x):
    traced = torch.fx.symbolic_trace(accelerate(Residual()))
    assert str(traced.graph) == str(torch.fx.symbolic_trace(Residual()).graph)
    assert_same([traced(x)], [Residual()(x)])
    assert ran_on_ours(traced)


def test_a_model_looks_as_it_did(x):
    plain, model = Residual(), accelerate(accelerate(Residual()))
    assert repr(model) == repr(plain)
    assert list(model.state_dict()) == list(plain.state_dict())
    assert all(
        isinstance(ours, type(theirs)) for ours, theirs in zip(model.modules(), plain.modules(), strict=True)
    )
    assert_same([accelerate(network())[:2](x)], [network()[:2](x)])
    assert torch.equal(type(model.body[0])(3, 8, 1, bias=False)(0 * x), torch.zeros(2, 8, 9, 7))


def test_a_library_that_registers_subclasses_sees_none_of_ours():
    registered = []

    class Base(nn.Module):
        def __init_subclass__(cls, *, name):
            registered.append(name)

    class Mine(Base, name="mine"):
        def forward(self, x):
            return x

    assert accelerate(Mine())(1) == 1
    assert registered == ["mine"]


def test_dropping_a_model_frees_it_without_the_cycle_collector(x):
    passes(accelerate(Residual()), x)
    gc.disable()
    try:
        model = accelerate(Residual())
        passes(model, x)
        site = model.body[0]._tilewright.sites[0]
        references = [weakref.ref(part) for part in (*model.modules(), *model.parameters(), site.weights)]
        del model, site
        assert [reference() for reference in references] == [None] * len(references)
    finally:
        gc.enable()


class Negated(nn.Module):
    def forward(self, weight):
        return -weight


@pytest.mark.parametrize("accelerates_first", [False, True])
def test_a_parametrization_comes_and_goes(x, accelerates_first):
    def negated(module):
        return parametrize.register_parametrization(module, "weight", Negated())

    module = negated(accelerate(layer())) if accelerates_first else accelerate(negated(layer()))
    expected = passes(negated(layer()), x)
    assert_same(passes(module, x), expected)
    assert_same(passes(copy.deepcopy(module), x), expected)
    parametrize.remove_parametrizations(module, "weight")
    assert_same([module(x), saved_and_loaded(module)(x)], expected[:1] * 2)
    assert report(module).layers[""].calls == 2


def test_lazy_modules_stay_accelerated_once_they_have_their_shapes(x):
    model = network()
    model[0] = nn.LazyConv2d(8, 3, padding=1, padding_mode="reflect")
    model[3] = nn.LazyConvTranspose2d(4, 3, stride=2, output_padding=1)
    first, plain = accelerate(model)(x), network()
    plain.load_state_dict(model.state_dict())
    assert_same([first, model(x)], [plain(x)] * 2)
    assert [(one.kind, one.calls) for one in report(model).layers.values()] == [
        ("Conv2d", 2),
        ("ReplicationPad2d", 2),
        ("ConvTranspose2d", 2),
    ]
