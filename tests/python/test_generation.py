"""When kernels are generated, and what goes on meanwhile."""

import multiprocessing
import os
import threading

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

import tilewright  # noqa: E402
from support import Then, assert_same, assert_same_passes, layer, network, passes, ran_on_ours  # noqa: E402
from tilewright.torch import _kernels, accelerate, report  # noqa: E402

PATIENCE_SECONDS = 120


def finish_background():
    for thread in threading.enumerate():
        if thread.name == "tilewright":
            thread.join()


@pytest.fixture
def cold(monkeypatch):
    """As in a new process that finds no library.

    The tool keeps its own cache, so this costs only the linking.
    """
    finish_background()
    monkeypatch.setattr(_kernels, "_outcomes", {})
    monkeypatch.setattr(_kernels.Job, "find", lambda *_: None)
    yield
    finish_background()


@pytest.fixture
def generating(x, cold, monkeypatch):
    """A thread of this process stays in the middle of generating the kernel of `layer()`."""
    started, may_finish, generate, process = (
        threading.Event(),
        threading.Event(),
        _kernels.generate,
        os.getpid(),
    )

    def held(problem, *others):
        if problem.op == "conv" and os.getpid() == process:
            started.set()
            may_finish.wait(2 * PATIENCE_SECONDS)
        return generate(problem, *others)

    monkeypatch.setattr(_kernels, "generate", held)
    thread = threading.Thread(target=torch.no_grad()(accelerate(layer())), args=(x,))
    thread.start()
    assert started.wait(PATIENCE_SECONDS)
    yield thread
    may_finish.set()
    thread.join()


def test_generating_blocks_no_other_model(generating):
    other = accelerate(network()[3])
    thread = threading.Thread(target=torch.no_grad()(other), args=(torch.ones(2, 8, 12, 8),))
    thread.start()
    thread.join(PATIENCE_SECONDS)
    assert ran_on_ours(other)
    assert generating.is_alive()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_that_is_forked_meanwhile_generates_the_same_kernel(x, generating):
    @torch.no_grad()
    def work():
        torch.set_num_threads(1)
        module = accelerate(layer())
        assert_same([module(x)], [layer()(x)])
        assert ran_on_ours(module)

    worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    worker.start()
    worker.join(PATIENCE_SECONDS)
    assert worker.exitcode == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "x86-64-avx3"}, "unknown target"),
        ({"target": "aarch64" if os.uname().machine == "x86_64" else "x86-64"}, "runs here"),
        ({"tuning": "no/such/file.jsonl"}, "file.jsonl"),
        ({"math": "quick"}, "quick"),
    ],
)
def test_a_bad_option_raises_at_once_and_changes_nothing(options, words):
    module = layer()
    with pytest.raises(tilewright.Refusal, match=words):
        accelerate(module, **options)
    assert type(module) is nn.Conv2d


@torch.no_grad()
def test_the_tool_is_not_asked_again_for_what_it_refused(x, cold, monkeypatch):
    asked = []

    def refuse(problem, *_):
        asked.append(problem)
        raise tilewright.Refusal("it is too large")

    monkeypatch.setattr(_kernels, "generate", refuse)
    module = accelerate(layer())
    with pytest.warns(UserWarning, match="because it is too large"):
        assert_same([module(x), module(x)], [layer()(x)] * 2)
    assert (len(asked), report(module).layers[""].reasons) == (1, ("it is too large",))


def test_a_cold_models_code_runs_once_and_on_real_data(x, cold, capfd, tmp_path):
    def code(y):
        with (tmp_path / "calls").open("a") as calls:
            print(y.device, file=calls)
        return y

    passes(accelerate(Then(code)), x)
    assert (tmp_path / "calls").read_text() == "cpu\n"
    assert "generating kernels" in capfd.readouterr().err


def test_the_forward_pass_does_not_wait_for_the_gradients_kernels(x, cold, monkeypatch):
    begun, may_finish, generate = threading.Event(), threading.Event(), _kernels.generate

    def held(problem, *others):
        if problem.op != "conv":
            begun.set()
            assert may_finish.wait(PATIENCE_SECONDS)
        return generate(problem, *others)

    monkeypatch.setattr(_kernels, "generate", held)
    module = accelerate(layer())
    output = module(x)
    assert begun.wait(PATIENCE_SECONDS)
    may_finish.set()
    assert_same(torch.autograd.grad(output.sin().sum(), list(module.parameters())), passes(layer(), x)[2:])
    assert ran_on_ours(module)


def test_a_gradient_that_the_tool_refuses_is_pytorchs(x, cold, monkeypatch):
    generate = _kernels.generate

    def refuse_gradients(problem, *others):
        if problem.op != "conv":
            raise tilewright.Refusal("it is too large")
        return generate(problem, *others)

    monkeypatch.setattr(_kernels, "generate", refuse_gradients)
    assert str(report(assert_same_passes(layer(), x))).endswith("1 call; PyTorch: it is too large")


@pytest.mark.filterwarnings("ignore:.*weight_norm:FutureWarning")
@pytest.mark.parametrize(("is_training", "kernels"), [(True, 7), (False, 3)])
def test_an_example_gets_all_kernels_ahead_and_changes_nothing_else(
    x, cold, monkeypatch, is_training, kernels
):
    def state():
        return [
            *(one.tolist() for one in model.state_dict().values()),
            torch.get_rng_state().tolist(),
            x.tolist(),
        ]

    model = nn.Sequential(nn.ELU(inplace=True), *network(), nn.Dropout(), nn.BatchNorm2d(4)).train(
        is_training
    )
    nn.utils.weight_norm(model[1])
    before = state()
    accelerate(model, example=x)
    assert (state(), len(_kernels._outcomes)) == (before, kernels)

    monkeypatch.setattr(_kernels, "generate", None)
    with torch.set_grad_enabled(is_training):
        output = model(x)
    if is_training:
        output.sum().backward()
    assert ran_on_ours(model) and len(_kernels._outcomes) == kernels


@pytest.mark.filterwarnings("ignore:tilewright")
def test_an_example_that_the_model_does_not_take_changes_nothing():
    module = layer()
    with pytest.raises(RuntimeError, match="to have 3 channels"):
        accelerate(module, example=torch.zeros(1, 5, 4, 4))
    assert type(module) is nn.Conv2d


@pytest.fixture
def later_process(x, monkeypatch, tmp_path):
    """Keeps the library of `layer()` in a new cache, and gives a function that counts runs of the tool."""
    generate = _kernels.generate

    @torch.no_grad()
    def runs():
        asked = []
        monkeypatch.setattr(_kernels, "_outcomes", {})
        monkeypatch.setattr(_kernels, "generate", lambda *given: asked.append(1) or generate(*given))
        assert_same([accelerate(layer())(x)], [layer()(x)])
        return len(asked)

    finish_background()
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    assert runs() == 1
    return runs


@pytest.mark.filterwarnings("ignore:.*cache folder")
def test_a_warm_process_runs_no_tool_unless_the_cache_cannot_be_trusted(later_process, tmp_path):
    for entry in (tmp_path / "cache").iterdir():
        if (content := entry.read_bytes()).startswith(b"\x7fELF"):
            entry.write_bytes(content[: len(content) // 2])
    assert [later_process(), later_process()] == [1, 0]
    (tmp_path / "cache").chmod(0o770)
    assert later_process() == 1


def test_a_library_belongs_to_the_contents_of_its_tuning_file(tmp_path):
    options = tilewright._tool.Options(tuning=str(tmp_path / "t"))
    keys = set()
    for content in ("one", "two", "one"):
        (tmp_path / "t").write_text(content)
        (job,) = _kernels.keyed(["pad input=4"], options)
        keys.add(job.key)
    assert len(keys) == 2


def test_an_example_leaves_a_lazy_model_lazy(x):
    model = accelerate(nn.Sequential(layer(), nn.LazyBatchNorm2d()), example=x)
    assert model[1].has_uninitialized_params()
