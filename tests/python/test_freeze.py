"""`freeze`. Exporting takes a second or two, so the tests share their frozen modules."""

import copy
import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

import tilewright  # noqa: E402
from support import assert_same  # noqa: E402
from tilewright import _loading  # noqa: E402
from tilewright.torch import accelerate, freeze, report  # noqa: E402
from tilewright.torch._aten.evaluation import evaluate  # noqa: E402
from tilewright.torch._export import Trace  # noqa: E402
from tilewright.torch._flat import Flat  # noqa: E402


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def small():
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv1d(2, 4, 3), nn.BatchNorm1d(4), nn.Dropout(), nn.BatchNorm1d(4, affine=False), nn.ReLU()
    )
    model(normal(3, 2, 9) + 1)
    return model


class Code(nn.Module):
    def __init__(self, code):
        super().__init__()
        self.code = code

    def forward(self, x):
        return self.code(x)


@pytest.fixture(scope="module")
def frozen():
    """From an accelerated model in training mode, whose weights are then spoilt."""
    model = accelerate(small())
    made = freeze(model, torch.zeros(3, 2, 9))
    assert all(module.training for module in model.modules())
    assert str(report(model)) == "0 (Conv1d): not called yet"
    for parameter in model.parameters():
        parameter.data.zero_()
    return made


@pytest.mark.parametrize("batch", [3, 2, 1])
def test_it_is_a_copy_of_the_model_in_evaluation_mode_for_any_batch_up_to_the_examples(frozen, batch):
    x = normal(batch, 9, 2).transpose(1, 2)
    assert_same([frozen(x), frozen(input=x)], [small().eval()(x)] * 2)


@pytest.mark.parametrize(
    ("x", "error", "words"),
    [
        (normal(4, 2, 9), ValueError, "input has shape 4x2x9, and the model was frozen for 3x2x9"),
        (normal(3, 2, 8), ValueError, "3x2x8"),
        (normal(0, 2, 9), ValueError, "0x2x9"),
        (normal(3, 18), ValueError, "3x18"),
        (normal(3, 2, 9).double(), TypeError, "holds torch.float64"),
        (normal(3, 2, 9).to("meta"), ValueError, "on the cpu"),
        (normal(3, 2, 9).numpy(), TypeError, "ndarray"),
        (normal(3, 2, 9).requires_grad_(), RuntimeError, "requires a gradient"),
    ],
)
def test_an_input_that_it_cannot_serve_is_an_error(frozen, x, error, words):
    with pytest.raises(error, match=words):
        frozen(x)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_it_is_compiled_around_but_never_traced_as_a_constant(frozen):
    x = normal(3, 2, 9)
    compiled = torch.compile(nn.Sequential(frozen, nn.Tanh()), backend="eager")
    assert_same([compiled(x), compiled(-x)], [frozen(x).tanh(), frozen(-x).tanh()])
    with pytest.raises(RuntimeError, match="no operators to trace"):
        torch.func.vmap(frozen)(x[None])
    if hasattr(torch.jit, "trace"):
        with pytest.raises(RuntimeError, match="no operators to trace"):
            torch.jit.trace(Code(frozen), x)


def test_a_compiled_model_is_frozen_as_it_is_written():
    x = normal(1, 4)
    assert torch.equal(freeze(torch.compile(Code(torch.neg), backend="eager"), x)(x), -x)


def test_a_subclass_gives_the_outputs_its_type_and_metadata(frozen):
    class Tagged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            result = super().__torch_function__(function, types, args, kwargs)
            for output in result if isinstance(result, tuple) else (result,):
                if isinstance(output, cls):
                    output.tag = args[0].tag
            return result

    x = normal(2, 2, 9)
    tagged = x.as_subclass(Tagged)
    tagged.tag = "patient"
    y = frozen(tagged)
    assert (type(y), y.tag) == (Tagged, "patient")
    assert y.tolist() == frozen(x).tolist()


def test_threads_share_it(frozen):
    inputs = [normal(3, 2, 9, seed=seed) for seed in range(64)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(frozen, inputs), list(map(frozen, inputs))))


def test_saved_pickled_and_copied_it_gives_the_same_without_the_tool(frozen, tmp_path, monkeypatch):
    x, path = normal(3, 2, 9), tmp_path / "small.network"
    frozen.save(path)
    monkeypatch.setattr(_loading, "run_tool", None)
    for other in (tilewright.load(path), pickle.loads(pickle.dumps(frozen)), copy.deepcopy(frozen)):
        assert torch.equal(other(x), frozen(x))
    build = ["build", "--model", path, "--name", "net", "-o", tmp_path]
    subprocess.run([sys.executable, "-m", "tilewright", *build], check=True)
    assert "net_INPUT_ELEMENTS ((size_t)54)" in (tmp_path / "net.h").read_text()


def test_it_runs_on_pytorchs_threads_in_the_type_that_is_asked_for():
    torch.manual_seed(0)
    model, x = nn.Conv2d(32, 32, 3), normal(1, 32, 100, 100)
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        frozen = freeze(model, x, dtype=torch.bfloat16, math="strict", cores=3)
        torch.set_num_threads(3)
        torch.ones(1 << 20).sum()
        threads = set(Path("/proc/self/task").iterdir())
        y = frozen(x)
        assert set(Path("/proc/self/task").iterdir()) <= threads
    finally:
        torch.set_num_threads(before)
    assert y.dtype == torch.float32
    assert 1e-4 < (y - model(x)).norm() / y.norm() < 1e-2


def test_arguments_and_results_keep_the_models_structure():
    @dataclass
    class Result:
        sample: torch.Tensor
        extras: dict

    class Model(nn.Module):
        def decode(self, x, skips, *, shift=None, gain=1.0, mode="plain"):
            y = x * gain + skips[0] - shift
            return Result(y, {"same": y, "parts": [skips[1], None], "mode": mode})

    model, zeros = Model(), torch.zeros(2, 3)
    frozen = freeze(model.decode, (zeros, [zeros, zeros]), {"shift": zeros[0], "gain": 2.0})
    x, a, b, shift = normal(1, 3), normal(1, 3, seed=1), normal(1, 3, seed=2), normal(3, seed=3)
    result = frozen(gain=2.0, skips=[a, b], mode="plain", shift=shift, x=x)
    assert type(result) is Result
    assert result.extras["same"] is result.sample
    assert (result.extras["parts"][1], result.extras["mode"]) == (None, "plain")
    assert_same([result.sample, result.extras["parts"][0]], [2 * x + a - shift, b])
    with pytest.raises(ValueError, match=r"frozen for gain=2\.0, not for 3\.0"):
        frozen(x, [a, b], shift=shift, gain=3.0)
    with pytest.raises(TypeError, match=r"frozen for \(x, skips\.0, skips\.1, shift, gain=2\.0\)"):
        frozen(x, [a, b], shift=shift)


@pytest.mark.parametrize(
    "code",
    [
        lambda x: x - x.flip(0),
        lambda x: x * (10 / x.norm()).clamp(max=1),
        lambda x: x / x.shape[0] if x.shape[0] > 1 else -x,
    ],
)
def test_a_shorter_batch_gets_what_the_model_gives_for_it(code):
    frozen = freeze(Code(code), torch.zeros(5, 4))
    for x in (normal(5, 4) * 5, normal(3, 4) * 5, normal(1, 4) * 5):
        assert_same([frozen(x)], [code(x)])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (lambda x: x * (3 if len(x) == 2 else 2), "frozen for 5x4; its code fixes the batch"),
        (lambda x: x + torch.eye(x.shape[0], 4), "frozen for 5x4; for a shorter batch, .* eye"),
        (lambda x: x if x.shape[0] > 3 else -x, "another path"),
    ],
)
def test_a_shorter_batch_that_no_trace_covers_is_an_error(code, words):
    with pytest.raises(ValueError, match=words):
        freeze(Code(code), torch.zeros(5, 4))(normal(2, 4))


def test_pickles_of_version_1_open_but_fill_up_no_batch(tmp_path):
    stored = Path(__file__).parents[1] / "data" / "stored" / "frozen-1.pt"
    modules = torch.load(stored, weights_only=False)
    for scales, negates_even_rows in (modules, pickle.loads(pickle.dumps(modules))):
        x = normal(3, 4)
        assert torch.equal(scales(x)["y"], (x * torch.arange(1, 5)).relu())
        with pytest.raises(ValueError, match="freeze the model again"):
            scales(x[:2])
        for x in (normal(1, 4), normal(5, 6)):
            assert torch.equal(negates_even_rows(x), -x)
        with pytest.raises(ValueError, match="another path"):
            negates_even_rows(normal(2, 5))
        with pytest.raises(tilewright.Refusal, match="freeze the model again"):
            negates_even_rows.save(tmp_path / "old.network")


@pytest.mark.parametrize(
    ("code", "x"),
    [
        (lambda x: (x - x.mean(1, True)) / (x.std(1, keepdim=True) + 1e-8), torch.zeros(1, 4)),
        (functional.logsigmoid, torch.full((1, 4), -120.0)),
        (lambda x: torch.log1p(x * x), torch.full((1, 4), 1e-4)),
        (lambda x: x // 0.1, torch.ones(1, 4)),
    ],
)
def test_data_that_is_unlike_the_example_gets_pytorchs_result(code, x):
    assert_same([freeze(Code(code), normal(1, 4))(x)], [code(x)])


def test_a_wholly_masked_row_attends_to_nothing():
    class Attend(nn.Module):
        def forward(self, x, mask):
            return functional.scaled_dot_product_attention(x, x, x, attn_mask=mask)

    x, mask = normal(1, 2, 5, 4), torch.ones(5, 5, dtype=torch.bool).tril()
    frozen = freeze(Attend(), (x, mask))
    mask[:, :2] = False
    assert_same([frozen(x, mask)], [Attend()(x, mask)])


def test_a_model_that_writes_its_input_gets_a_warning():
    with pytest.warns(UserWarning, match="writes to x"):
        frozen = freeze(Code(torch.Tensor.neg_), x := normal(3, 4))
    assert torch.equal(frozen(x), -x)
    assert torch.equal(x, normal(3, 4))


def test_the_warning_does_not_depend_on_the_examples_values():
    with pytest.warns(UserWarning, match="writes to input"):
        freeze(nn.ReLU(inplace=True), torch.ones(1, 4))


def test_run_time_sizes_serve_other_shapes(tmp_path):
    model = small().eval()
    frozen = freeze(model, normal(1, 2, 9), dynamic=True)
    frozen.save(tmp_path / "small.network")
    for x in (normal(1, 2, 9), normal(20, 2, 5), normal(2, 2, 3000)):
        assert_same([frozen(x), tilewright.load(tmp_path / "small.network")(x)], [model(x)] * 2)
    with pytest.raises(ValueError, match=r"frozen for \?x2x\?"):
        frozen(normal(1, 3, 9))


def test_a_size_that_takes_another_branch_is_an_error_even_for_the_saved_file(tmp_path):
    model = Code(lambda x: x if x.shape[0] == 1 or x.shape[1] % 2 else -x)
    frozen = pickle.loads(pickle.dumps(freeze(model, normal(2, 4), dynamic={"x": [0, 1]})))
    frozen.save(tmp_path / "even.network")
    saved = tilewright.load(tmp_path / "even.network")
    for function in (frozen, saved):
        assert torch.equal(function(normal(5, 6)), -normal(5, 6))
        with pytest.raises(ValueError, match=r"another path|channels must be a multiple of 2"):
            function(normal(2, 5))
    assert torch.equal(frozen(normal(1, 4)), normal(1, 4))
    with pytest.raises(ValueError, match="batch must be at least 2"):
        saved(normal(1, 4))
    with pytest.raises(tilewright.Refusal, match="an extent of 1"):
        freeze(model, normal(2, 1), dynamic=[1])


@pytest.mark.parametrize(
    "code",
    [
        lambda x: functional.interpolate(x, scale_factor=0.7),
        lambda x: functional.pad(x, (math.trunc((12 - x.shape[2]) / 2), 0)),
    ],
)
def test_run_time_sizes_are_rounded_as_python_rounds_them(code):
    frozen = freeze(Code(code), normal(1, 2, 16), dynamic=True)
    if "?" not in repr(frozen) and "width" not in repr(frozen):
        pytest.skip("this version of PyTorch fixes the axis")
    for x in (normal(1, 2, 15), normal(2, 2, 90)):
        assert torch.equal(frozen(x), code(x))


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return x + self.calls.add_(1)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (
            nn.Sequential(Code(lambda x: x.cumprod(1)), nn.ReLU(), nn.Sequential(Code(torch.lgamma))),
            r"freeze 0 \(Code\).*cumprod.*; 2\.0 \(Code\).*lgamma",
        ),
        (nn.Sequential(nn.ReLU(), Code(lambda x: x if x.sum() > 0 else -x)), r"freeze 1 \(Code\): PyTorch"),
        (nn.Sequential(Code(torch.digamma), nn.ReLU()), r"freeze 0 \(Code\) at digamma"),
        (Code(lambda x: x + torch.poisson(x.abs())), "random numbers"),
        (nn.Sequential(nn.ReLU(), Counting()), r"freeze 1 \(Counting\): a call changes 1\.calls"),
    ],
)
def test_a_refusal_names_the_modules_at_fault(model, words, capfd):
    with pytest.raises(tilewright.Refusal, match=words):
        freeze(model, normal(3, 4))
    assert capfd.readouterr() == ("", "")


def scaled_unless_traced(x):
    return x / 255 if not torch.compiler.is_compiling() and x.max() > 100 else x * 1


def clamped_if_possible(x):
    seen = torch.zeros(3, 4)
    seen[:] = x
    try:
        return x.clamp(max=100) if (seen > 100).any() else x * 1
    except Exception:
        return x * 1


def mended_unless_traced(x):
    if not torch.compiler.is_compiling() and x.isnan().any():
        return x.nan_to_num(x.isnan().nonzero()[0, 0])
    return x * 1


@pytest.mark.parametrize("code", [scaled_unless_traced, clamped_if_possible, mended_unless_traced])
def test_a_branch_on_values_that_the_trace_does_not_show_is_refused(code):
    with pytest.raises(tilewright.Refusal, match="branches on a tensor's values"):
        freeze(Code(code), normal(3, 4))


@pytest.mark.parametrize(
    "is_rare",
    [
        lambda x: x.max().item() > 100,
        lambda x: 2 * x.argmax().item() + 1 > 100,
        lambda x: x.isnan().any().item(),
        lambda x: float(x.max()) > 100,
        lambda x: x[0].tolist()[1] > 100,
        lambda x: x.numpy().max() > 100,
        lambda x: len(x[x > 100]) > 0,
        lambda x: (x[x > 100] * 2).shape[0] > 0,
        lambda x: x.gt(100).nonzero().numel() != 0,
        lambda x: torch.ones(x.gt(100).sum().item()).size(0) > 0,
        lambda x: len(x.round().unique()) > 10,
        lambda x: any(True for _ in x[x > 100]),
    ],
)
def test_a_branch_on_a_number_from_the_data_that_the_trace_does_not_show_is_refused(is_rare):
    with pytest.raises(tilewright.Refusal, match="but not while it is traced"):
        freeze(
            Code(lambda x: x / 255 if not torch.compiler.is_compiling() and is_rare(x) else -x), normal(1, 4)
        )


def test_a_check_of_values_that_the_trace_does_not_show_is_allowed():
    def checked(x):
        if not torch.compiler.is_compiling():
            assert x.isfinite().all()
            assert x.min().item() > -100, f"{x} is out of range"
            assert x[x > 100].numel() == 0
            if x.max() > 100:
                print("large")
            if len(x) != 1 or x.nonzero().shape[1] != 2:  # Neither comes from the data.
                return x
        return -x

    x = normal(1, 4)
    assert torch.equal(freeze(Code(checked), x)(x), -x)


def test_a_limit_on_memory_runs_it_in_bands_or_is_refused():
    model, x = nn.Sequential(nn.Conv1d(1, 8, 3), nn.Tanh(), nn.Conv1d(8, 1, 3)), normal(1, 1, 4000)
    assert_same([freeze(model, x, memory=20_000)(x)], [model(x)])
    with pytest.raises(tilewright.Refusal, match=r"limit of 10 bytes cannot be met; the least is \d+"):
        freeze(model, x, memory=10)


def test_a_lone_factor_or_divisor_is_not_rounded_to_f16():
    def code(x):
        return x / x.float().square().sum(), x * x.float().pow(4).sum().rsqrt().div(100)

    x = torch.tensor([[300.0, -400, 500, 600]]).half()
    torch.testing.assert_close(freeze(Code(code), x / 300)(x), code(x), rtol=2e-3, atol=1e-7)


def evaluated(model, *example):
    """The model's graph as a function, which needs no kernels."""
    with torch.no_grad():
        graph = Trace(Flat(model, example, {}), example, [[] for _ in example]).graph()
    return lambda *inputs: evaluate(graph, inputs)


class OwnEncoder(nn.TransformerEncoder):
    def forward(self, x, padding):
        return super().forward(x, src_key_padding_mask=padding)


@pytest.mark.filterwarnings("ignore:.*nested tensors")
@pytest.mark.parametrize("mask_check", [True, False])
def test_an_encoder_gives_pytorchs_values_at_the_padding_too(mask_check):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = OwnEncoder(layer, 1, nn.Linear(8, 8), mask_check=mask_check).eval()
    x, at_ends = normal(3, 5, 8), torch.arange(5) >= torch.tensor([[5], [2], [0]])
    run = evaluated(model, x, torch.zeros(3, 5, dtype=torch.bool))
    for inputs in (x.masked_fill(at_ends[..., None], math.nan), at_ends), (x, torch.eye(3, 5) > 0):
        with torch.no_grad():
            torch.testing.assert_close(run(*inputs), [model(*inputs)])


def test_a_sequence_that_is_all_padding_attends_to_nothing():
    class Padded(nn.MultiheadAttention):
        def forward(self, x, padding):
            return super().forward(x, x, x, padding, need_weights=False)[0]

    model, x = Padded(8, 2, batch_first=True).eval(), normal(2, 5, 8)
    padding = torch.arange(5) >= torch.tensor([[3], [0]])
    with torch.enable_grad():
        expected = model(x, padding).detach()
    assert expected.isfinite().all()
    torch.testing.assert_close(evaluated(model, x, padding)(x, padding), [expected])


def test_a_transformer_takes_causal_masks_with_no_hint():
    class Causal(nn.Transformer):
        def forward(self, x):
            mask = self.generate_square_subsequent_mask(5)
            return super().forward(x, x, mask, mask)

    model, x = Causal(8, 2, 1, 1, 16, batch_first=True).eval(), normal(2, 5, 8)
    torch.testing.assert_close(evaluated(model, x)(x), [model(x)])


class Stateful(nn.Module):
    def __init__(self, update):
        super().__init__()
        self.update = update
        self.level = torch.zeros(())
        self.seen, self.notes = [], SimpleNamespace(calls=0)

    def forward(self, x):
        self.update(self, x)
        return x - self.level


def counter():
    calls = 0

    def count(model, x):
        nonlocal calls
        calls += 1

    return count


@pytest.mark.parametrize(
    ("update", "words"),
    [
        (lambda model, x: setattr(model, "level", model.level + 1e-30 * x.sum()), "changes level"),
        (lambda model, x: model.level.add_(1e-30), "changes level"),
        (lambda model, x: model.seen.append(x * 2), r"changes seen\.1"),
        (lambda model, x: vars(model.notes).update(calls=model.notes.calls + 1), r"changes notes\.calls"),
        (counter(), r"changes update\.calls"),
        # No data of the example's sign changes these two.
        (lambda model, x: setattr(model, "level", model.level.minimum(x.min())), "level"),
        (lambda model, x: model.level.clamp_(max=x.min()), "cannot freeze"),
        (lambda model, x: model.seen or model.seen.append(x.mean()), r"first call sets seen\.0"),
    ],
)
def test_a_model_that_keeps_state_is_refused_and_left_as_it_was(update, words):
    with pytest.raises(tilewright.Refusal, match=words):
        freeze(model := Stateful(update), torch.ones(3, 4))
    assert (model.level.item(), model.seen, model.notes.calls) == (0, [], 0)


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_a_cache_a_lock_a_computed_weight_and_a_hook_are_no_state():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.cache, self.lock, self.passed = {}, threading.Lock(), []
            self.layer = nn.utils.weight_norm(nn.Conv1d(2, 4, 3))
            self.layer.register_forward_hook(lambda _, __, output: self.passed.append(output))

        def forward(self, x):
            with self.lock:
                if "ramp" not in self.cache:
                    self.cache["ramp"] = torch.arange(7.0).cumsum(0)
            self.layer(x)
            return self.passed.pop() + self.cache["ramp"]

    frozen = freeze(model := Model(), torch.zeros(1, 2, 9))
    assert not model.cache
    assert_same([frozen(normal(1, 2, 9))], [model(normal(1, 2, 9))])


@pytest.mark.parametrize(
    ("own", "asked"), [(torch.float32, None), (torch.float32, "bf16"), (torch.bfloat16, None)]
)
def test_the_last_trial_is_as_sharp_in_a_narrow_type(own, asked):
    model = Code(lambda x: x * (1.02 if torch.compiler.is_compiling() else 1))
    with pytest.raises(tilewright.Refusal, match=r"off by 0\.02 of its norm"):
        freeze(model, normal(1, 400).to(own), dtype=asked)


def test_a_model_that_keeps_state_in_an_argument_is_refused():
    class Caching(nn.Module):
        def forward(self, x, cache):
            cache[0] = x
            return -x

    with pytest.raises(tilewright.Refusal, match=r"changes its argument cache\.0"):
        freeze(Caching(), (normal(3), [None]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dynamic": {"y": [0]}}, "the inputs are x"),
        ({"dynamic": [2]}, "x has no axis 2"),
        ({"dynamic": "batch"}, "a list of axes"),
        ({"dynamic": [1]}, "fixes axis 1 of x"),
        ({"dtype": "f8"}, "f8"),
        ({"math": "quick"}, "quick"),
    ],
)
def test_a_bad_option_is_refused(options, words):
    with pytest.raises(tilewright.Refusal, match=words):
        freeze(Code(lambda x: x * torch.arange(4.0)), normal(3, 4), **options)
