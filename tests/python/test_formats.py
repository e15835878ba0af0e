"""An accelerated model's tensors lie in memory as PyTorch's do, so its code cannot tell the two apart."""

import copy
import itertools
import random

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from support import Then, assert_same, assert_same_passes, passes, ran_on_ours  # noqa: E402
from tilewright.torch import _layer, _norms, _passes, accelerate  # noqa: E402

FORMATS = [torch.contiguous_format, torch.channels_last]


def test_we_judge_a_format_as_pytorch_does():
    for shape, order in itertools.product(
        itertools.product((1, 2), repeat=4), itertools.permutations(range(4))
    ):
        tensor = torch.empty(shape).permute(order)
        theirs = functional.pad(tensor, (1, 1, 1, 1)).stride(1) == 1
        assert _layer.is_channels_last(tensor) == theirs, (tensor.shape, tensor.stride())


@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
@pytest.mark.parametrize(("input_format", "weight_format"), list(itertools.product(FORMATS, repeat=2)))
def test_a_result_is_channels_last_if_either_operand_is(x, monkeypatch, kind, input_format, weight_format):
    def uncopied(tensor, call):
        assert like_input(tensor, call) is tensor
        return tensor

    like_input = _passes.like_input
    monkeypatch.setattr(_passes, "like_input", uncopied)
    x = x.contiguous(memory_format=input_format)
    model = assert_same_passes(kind(3, 8, 3, stride=2).to(memory_format=weight_format), x)
    is_last = torch.channels_last in (input_format, weight_format)
    assert model(x).is_contiguous(memory_format=FORMATS[is_last]) and ran_on_ours(model)


def test_a_model_returns_the_very_tensors_that_it_made(x):
    def code(features):
        made.append(features)
        return features.square().sum(), features

    made = []
    score, features = accelerate(Then(code))(x)
    assert features is made[0]
    assert_same(torch.autograd.grad(score, features), [2 * features])


READS = [
    lambda y: y.view(y.shape[0], -1),
    lambda y: y.reshape(y.shape[0], -1),
    lambda y: y.flatten(2).mT.contiguous(),
    lambda y: y.ravel(),
    lambda y: y.contiguous(),
    lambda y: y[:, :4],
    lambda y: y[..., 1:],
    lambda y: y.movedim(1, -1),
    lambda y: y.as_strided((3, 5), (7, 1)),
    lambda y: y * y.stride(1),
    lambda y: y + torch.randn_like(y),
    lambda y: functional.dropout(y, 0.5),
]
WRITES = [
    lambda y: y.mul_(1.5),
    lambda y: y.__setitem__((..., 0), 1),
    lambda y: y.detach().numpy().__imul__(2),
    lambda y: functional.dropout(y, 0.5, inplace=True),
    lambda y: torch.neg(y, out=y),
]


def run_steps(steps, y):
    """A step reads or writes one of the tensors so far. The result shows what became of each."""
    tensors = [y]
    for step, place in steps:
        result = step(tensors[-1 - place % len(tensors)])
        tensors += [result] * (step in READS)
    return torch.cat([tensor.clone().flatten() for tensor in tensors])


@pytest.mark.parametrize("memory_format", FORMATS)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_views_writes_and_random_numbers_are_pytorchs(x, mode, memory_format):
    draw, steps = random.Random(0), []
    plain = Then(lambda y: run_steps(steps, y))
    model, x = accelerate(copy.deepcopy(plain)), x.contiguous(memory_format=memory_format)

    def results(one):
        torch.manual_seed(0)
        with mode():
            return passes(one, x) if mode is torch.enable_grad else [one(x)]

    for _ in range(30):
        steps.clear()
        for choices in [READS, READS, WRITES] * 3:
            steps.append((draw.choice(choices), draw.choice([0, 0, 1, 2, 3])))
            try:
                expected = results(plain)
            except (RuntimeError, IndexError):  # PyTorch does not allow this step here.
                steps.pop()
        assert_same(results(model)[:1], expected[:1])
    assert ran_on_ours(model)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Conv2d(8, 8, 2, padding="same"),
        lambda: nn.Conv2d(8, 8, 3, padding=1, padding_mode="circular"),
        lambda: nn.InstanceNorm2d(8),
    ],
)
def test_an_input_may_be_overwritten_where_pytorch_saves_a_copy_of_it(x, monkeypatch, make):
    monkeypatch.setattr(_norms, "LEAST_ELEMENTS", 0)
    plain = Then(lambda y, other: y.add_(other(y)), make())
    assert_same_passes(plain, x.contiguous(memory_format=torch.channels_last))
