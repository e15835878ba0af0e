"""`freeze` on whole models whose indices, sizes or noise come from their data or from chance."""

import pickle
import random

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

import tilewright  # noqa: E402
from support import assert_same  # noqa: E402
from test_freeze import Code, normal  # noqa: E402
from tilewright.torch import freeze  # noqa: E402

# This version refuses some models in its own words, before we can in ours.
EXPORTS_LESS = torch.__version__.startswith("2.6.")


class TextEncoder(nn.Module):
    """It numbers only the tokens that are not padding, and pools at the last of them."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.places = nn.Embedding(50, 8, padding_idx=0), nn.Embedding(20, 8)
        self.norm = nn.LayerNorm(8)

    def forward(self, ids):
        is_token = ids != 0
        x = self.norm(self.words(ids) + self.places(is_token.cumsum(1) * is_token))
        return x[torch.arange(ids.shape[0]), is_token.sum(1) - 1]


def test_a_text_encoder_takes_any_length_and_only_the_words_that_it_has():
    model = TextEncoder()
    frozen = freeze(model, torch.ones(1, 6, dtype=torch.int64), dynamic=[1])
    for ids in torch.tensor([[7, 49, 3, 0, 0]]), torch.arange(1, 20)[None], torch.tensor([[0, 0]]):
        assert_same([frozen(ids)], [model(ids)])
    for ids in torch.tensor([[1, 50]]), torch.tensor([[1, -1]]), torch.ones(1, 20, dtype=torch.int64):
        for function in (model, frozen):
            with pytest.raises(IndexError, match="index"):
                function(ids)


class Shortcut(nn.Module):
    def __init__(self, is_full, factor=1):
        super().__init__()
        self.is_full, self.factor = is_full, factor

    def forward(self, x, mask):
        if not torch.compiler.is_compiling() and self.is_full(mask.bool()):
            return x * self.factor
        return x * mask


@pytest.mark.parametrize("is_full", [torch.all, lambda mask: mask[:, :4].sum() == 4])
def test_a_model_may_skip_a_full_mask_if_that_changes_nothing(is_full):
    x, mask = normal(1, 4), torch.tensor([[1, 0, 1, 1]])
    assert torch.equal(freeze(Shortcut(is_full), (x, mask * 0 + 1))(x, mask), x * mask)
    with pytest.raises(tilewright.Refusal, match="off by"):
        freeze(Shortcut(is_full, 2), (x, mask))


@pytest.mark.parametrize("is_full", [lambda mask: mask[:, 1:].all(), lambda mask: mask.sum() == 3, torch.any])
def test_any_other_question_about_a_mask_is_refused(is_full):
    with pytest.raises(tilewright.Refusal, match="branches on a tensor's values"):
        freeze(Shortcut(is_full), (normal(1, 4), torch.ones(1, 4, dtype=torch.int64)))


def detections(x):
    scores, places = x[:, 4:].flatten().topk(8)
    boxes, labels, is_sure = x[places // 3, :4], places % 3, scores > 1
    return boxes[is_sure], labels[is_sure]


def test_a_detector_gives_as_many_boxes_as_it_finds_or_none(tmp_path):
    """The example finds nothing, and is all ties."""
    frozen = pickle.loads(pickle.dumps(freeze(Code(detections), torch.zeros(1, 7).expand(12, 7))))
    frozen.save(tmp_path / "detector.network")
    saved = tilewright.load(tmp_path / "detector.network")
    counts = set()
    for x in normal(12, 7), normal(12, 7) + 5, normal(12, 7) - 5:
        torch.testing.assert_close([frozen(x), saved(x)], [detections(x)] * 2, rtol=0, atol=0)
        counts.add(len(frozen(x)[1]))
    assert {0, 8} < counts


def test_a_result_with_no_bound_gets_the_room_that_it_needs():
    class Stretch(nn.Module):
        def forward(self, x, durations):
            return x.repeat_interleave(durations, 1)

    x = normal(1, 3).bfloat16()
    frozen = freeze(Stretch(), (x, torch.tensor([1, 2, 3])))
    for durations in torch.tensor([[2, 0, 1], [900, 5000, 7], [0, 0, 0]]):
        assert torch.equal(frozen(x, durations), x.repeat_interleave(durations, 1))
    with pytest.raises(RuntimeError, match="a repeat is negative"):
        frozen(x, torch.tensor([4, -1, 1]))


def test_a_size_at_which_the_model_would_differ_from_its_trace_is_an_error():
    """Of one element, `squeeze` makes a scalar; and of none, there is no maximum."""
    frozen = freeze(Code(lambda x: (x[x > 0].squeeze(), x[x < 0].max())), torch.tensor([[1.0, 2, -3, -4]]))
    assert [one.tolist() for one in frozen(torch.tensor([[-1.0, -2, -3, -4]]))] == [[], -1]
    for x in torch.tensor([[[1.0, -2, -3, -4]], [[1, 2, 3, 4]]]):
        with pytest.raises(RuntimeError, match="a size that comes from the data"):
            frozen(x)


def test_one_sample_may_hold_too_little_to_leave_anything():
    model, x = Code(lambda x: x[x[:, 0] > 0][:-1] * 2), torch.ones(2, 4)
    with pytest.raises(tilewright.Refusal, match="inputs of 1x4 hold too little data"):
        freeze(model, x[:1])
    words = "cannot export it" if EXPORTS_LESS else "inputs of 1x4 hold too little data"
    with pytest.raises(ValueError, match=f"for a shorter batch.*{words}"):
        freeze(model, x)(x[:1])


def test_noise_is_fresh_for_each_call_and_follows_pytorchs_seed():
    x, state = torch.full((1, 20_000), 3.0), torch.get_rng_state()
    with pytest.warns(UserWarning, match="others of the same distributions"):
        frozen = freeze(Code(lambda x: (torch.rand(()), x + 2 * torch.randn_like(x))[1]), x)
    assert torch.equal(torch.get_rng_state(), state)
    runs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        runs += [frozen(x), frozen(x)]
    assert torch.equal(torch.cat(runs[:2]), torch.cat(runs[2:4]))
    assert (torch.cat(runs[2:]).corrcoef() - torch.eye(4)).abs().max() < 0.04
    torch.testing.assert_close(
        torch.stack(torch.std_mean(runs[0])), torch.tensor([2.0, 3]), rtol=0, atol=0.07
    )


def reseeded(x):
    torch.manual_seed(5)
    return x + 1e-4 * torch.randn_like(x)


def hidden_factor():
    return 1.1 if torch.compiler.is_compiling() else 1


@pytest.mark.filterwarnings("ignore:.*draws random numbers")
@pytest.mark.parametrize(
    ("code", "words"),
    [
        (reseeded, "seeds PyTorch's generator"),
        (lambda x: x + 1e-4 * random.random(), "without PyTorch"),
        (
            lambda x: x * 1 if torch.compiler.is_compiling() else x + 1e-4 * torch.rand(4),
            "not while it is traced",
        ),
        (
            lambda x: x + torch.rand(4, generator=torch.Generator()),
            "Generator" if EXPORTS_LESS else "generator",
        ),
        (lambda x: hidden_factor() * x + torch.rand(4), "off by"),
        (lambda x: hidden_factor() * x.topk(2).values, "off by"),
        (lambda x: functional.one_hot(x.argmax(1)), "cannot export"),
    ],
)
def test_chance_and_choices_hide_no_difference(code, words):
    with pytest.raises(tilewright.Refusal, match=words):
        freeze(Code(code), normal(1, 4))


def test_ties_that_a_rounding_decides_do_not_refuse_a_model():
    """Each score is 0 but for its rounding errors, which are not PyTorch's."""

    def code(x):
        return (x.exp().log() - x).topk(50, sorted=False).indices

    indices = freeze(Code(code), normal(1, 200))(normal(1, 200))
    assert len(indices.unique()) == 50
