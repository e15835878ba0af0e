"""`freeze`. Exporting takes a second or two, so the tests share their frozen modules."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")

from torch import nn  # noqa: E402

import tilewright  # noqa: E402
from support import assert_same  # noqa: E402
from tilewright import _loading  # noqa: E402
from tilewright.torch import accelerate, freeze, report  # noqa: E402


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
        torch.jit.trace(Code(frozen), x)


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


@pytest.mark.parametrize("code", [lambda x: x - x.flip(0), lambda x: x * (3 if len(x) == 2 else 2)])
def test_a_model_that_mixes_or_counts_its_samples_takes_no_short_batch(code):
    frozen = freeze(Code(code), torch.zeros(5, 4))
    with pytest.raises(ValueError, match="frozen for 5x4"):
        frozen(normal(2, 4))


def test_a_model_that_writes_its_input_gets_a_warning():
    with pytest.warns(UserWarning, match="writes to x"):
        frozen = freeze(Code(torch.Tensor.neg_), x := normal(3, 4))
    assert torch.equal(frozen(x), -x)
    assert torch.equal(x, normal(3, 4))


def test_run_time_sizes_serve_other_shapes():
    model = small().eval()
    frozen = freeze(model, normal(1, 2, 9), dynamic=True)
    for x in (normal(1, 2, 9), normal(20, 2, 5), normal(2, 2, 3000)):
        assert_same([frozen(x)], [model(x)])
    with pytest.raises(ValueError, match=r"frozen for \?x2x\?"):
        frozen(normal(1, 3, 9))


def test_a_size_that_takes_another_branch_is_an_error():
    model = Code(lambda x: x if x.shape[0] == 1 or x.shape[1] % 2 else -x)
    frozen = pickle.loads(pickle.dumps(freeze(model, normal(2, 4), dynamic={"x": [0, 1]})))
    assert torch.equal(frozen(normal(5, 6)), -normal(5, 6))
    for x in (normal(2, 5), normal(1, 4)):
        with pytest.raises(ValueError, match="another path"):
            frozen(x)
    with pytest.raises(tilewright.Refusal, match="an extent of 1"):
        freeze(model, normal(1, 4), dynamic=True)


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
            nn.Sequential(Code(lambda x: x.cumsum(1)), nn.ReLU(), nn.Sequential(Code(torch.atan))),
            r"freeze 0 \(Code\).*CumSum.*; 2\.0 \(Code\).*Atan",
        ),
        (nn.Sequential(nn.ReLU(), Code(lambda x: x if x.sum() > 0 else -x)), r"freeze 1 \(Code\): PyTorch"),
        (nn.Sequential(Code(torch.digamma), nn.ReLU()), r"freeze 0 \(Code\): PyTorch.*digamma"),
        (nn.Sequential(nn.ReLU(), Counting()), r"freeze 1 \(Counting\): a call changes 1\.calls"),
    ],
)
def test_a_refusal_names_the_modules_at_fault(model, words, capfd):
    with pytest.raises(tilewright.Refusal, match=words):
        freeze(model, normal(3, 4))
    assert capfd.readouterr() == ("", "")


def test_a_model_that_keeps_state_in_an_attribute_is_refused_and_left_as_it_was():
    class Echo(nn.Module):
        def forward(self, x):
            self.last = x + getattr(self, "last", 1)
            return self.last

    with pytest.raises(tilewright.Refusal, match="keep state between calls"):
        freeze(model := Echo(), normal(3, 4))
    assert not hasattr(model, "last")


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
