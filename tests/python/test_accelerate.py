import copy
import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

import tilewright  # noqa: E402
from tilewright.torch import _site, accelerate, report  # noqa: E402


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
        nn.Tanh(),
        nn.ReplicationPad2d((1, 0, 2, 1)),
        nn.ConvTranspose2d(8, 4, 3, stride=2, output_padding=1),
    )


def layer():
    torch.manual_seed(0)
    return nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect")


@pytest.fixture
def x():
    return torch.randn(2, 3, 9, 7)


def passes(model, x):
    x = x.detach().requires_grad_()
    output = model(x)
    return [output, *torch.autograd.grad(output.float().sin().sum(), [x, *model.parameters()])]


def assert_same(ours, theirs, share=2e-4):
    for mine, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(
            mine, other, rtol=0, atol=share * other.float().square().mean().sqrt().item()
        )


def ran_on_ours(model):
    return all(one.calls > 0 and not one.reasons for one in report(model).layers.values())


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_both_passes_and_the_memory_format_are_pytorchs(x, memory_format):
    x = x.contiguous(memory_format=memory_format)
    model = accelerate(network().to(memory_format=memory_format))
    ours, theirs = passes(model, x), passes(network().to(memory_format=memory_format), x)
    assert_same(ours, theirs)
    assert ours[0].stride() == theirs[0].stride()
    assert ran_on_ours(model)


def test_an_optimizer_made_beforehand_takes_the_same_steps(x):
    trained = []
    for change in (accelerate, lambda model: model):
        model = network()
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9, fused=True)
        model = change(model)
        for _ in range(3):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
        trained.append(model.state_dict())
    assert list(trained[0]) == list(trained[1])
    assert_same(trained[0].values(), trained[1].values())


def through_numpy(module):
    alias = module.weight.detach().numpy()
    return lambda: alias.__setitem__((0, 0, 0, 0), 5)


CHANGES = {
    "in place": lambda module: lambda: module.weight.mul_(2),
    "one element of data": lambda module: lambda: module.weight.data.view(-1)[17].add_(1),
    "new data": lambda module: lambda: setattr(module.weight, "data", module.weight * 2),
    "new parameter": lambda module: lambda: setattr(module, "weight", nn.Parameter(module.weight.flip(0))),
    "bias": lambda module: module.bias.data.neg_,
    "state": lambda module: lambda: module.load_state_dict(nn.Conv2d(3, 8, 3).state_dict()),
    "numpy": through_numpy,
    "shared memory": lambda module: module.share_memory().weight.data.neg_,
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_weights_are_packed_when_and_only_when_they_change(x, change):
    module = accelerate(layer())
    apply = CHANGES[change](module)
    module(x)
    module.weight.add_(0)
    module(x)
    assert report(module).layers[""].packings == 1
    apply()
    stock = layer()
    assert_same([module(x), module(x)], [stock._conv_forward(x, module.weight, module.bias)] * 2)
    assert report(module).layers[""].packings == 2


@torch.no_grad()
def test_unchanged_weights_are_not_even_read(x, monkeypatch):
    module = accelerate(layer())
    address = module.weight.data_ptr()
    expected = module(x)
    monkeypatch.setattr(tilewright._core, "fingerprint", None)
    assert torch.equal(module(x), expected)
    assert module.weight.data_ptr() == address


def test_tied_and_computed_weights_stay_fresh(x):
    first, second = accelerate(layer()), accelerate(layer())
    second.weight = first.weight
    normed = accelerate(nn.utils.parametrizations.weight_norm(layer()))
    with torch.inference_mode():
        first(x), second(x), normed(x), normed(x)
    assert report(normed).layers[""].packings == 1
    first.weight.data.mul_(3)
    assert torch.equal(first(x), second(x))
    assert_same(passes(normed, x), passes(nn.utils.parametrizations.weight_norm(layer()), x))


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model)), saved_and_loaded]
)
def test_a_copy_is_accelerated_and_has_its_own_weights(x, duplicate):
    model = accelerate(network())
    expected = model(x)
    other = duplicate(model)
    for parameter in model.parameters():
        parameter.data.zero_()
    assert torch.equal(other(x), expected)
    assert ran_on_ours(other)


def test_autocast_gives_pytorchs_types(x):
    model = accelerate(network())
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = passes(model, x), passes(network(), x)
    assert [one.dtype for one in ours] == [one.dtype for one in theirs]
    assert_same(
        ours,
        [one.to(mine.dtype) for one, mine in zip(passes(network(), x), ours, strict=True)],
        16 * torch.finfo(torch.bfloat16).eps,
    )
    assert ran_on_ours(model)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_it_compiles_to_one_graph_that_holds_our_operators(x, backend):
    torch.compiler.reset()
    compiled = torch.compile(accelerate(network()), fullgraph=True, backend=backend)
    with torch.profiler.profile() as profile:
        ours = passes(compiled, x)
    assert_same(ours, passes(network(), x))
    names = {event.name for event in profile.events()}
    assert {"tilewright::forward", "tilewright::backward"} <= names


def test_exported_and_traced_models_hold_only_pytorchs_operators(x):
    model = accelerate(network())
    other = torch.randn_like(x)
    for made in (torch.export.export(model, (x,)).module(), torch.jit.trace(model, x, check_trace=False)):
        assert torch.equal(made(other), network()(other))


def test_gradients_of_gradients_and_function_transforms_are_right(x):
    def penalised(model):
        source = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(source).square().sum(), source, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(model.parameters()))

    model = accelerate(network())
    assert_same(penalised(model), penalised(network()))
    assert_same([torch.vmap(model)(x)], [network()(x)])


def test_ever_new_sizes_stop_generating(capsys):
    module = accelerate(nn.Conv1d(2, 3, 3, stride=2))
    for length in range(5, 20):
        x = torch.randn(1 + length % 2, 2, length)
        stock = nn.Conv1d(2, 3, 3, stride=2)
        stock.load_state_dict(module.state_dict())
        assert_same(passes(module, x), passes(stock, x))
    assert capsys.readouterr().err.count("tilewright: kernel") == _site.MOST_STATIC_SHAPES + 1
    assert report(module).layers[""].has_open_shapes


def test_kernels_run_on_pytorchs_threads():
    x = torch.randn(1, 32, 100, 100)
    module = accelerate(nn.Conv2d(32, 32, 3))
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        torch.ones(1 << 20).sum()
        names = {task.name for task in Path("/proc/self/task").iterdir()}
        outputs = [module(x)]
        assert {task.name for task in Path("/proc/self/task").iterdir()} <= names
        assert _site.threads() == (3, True)
        torch.set_num_threads(1)
        assert torch.equal(module(x), outputs[0])
    finally:
        torch.set_num_threads(before)


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(nn.functional.pad(x, (2, 0))) + 1


class Standardised(nn.ConvTranspose1d):
    def forward(self, x):
        return nn.functional.conv_transpose1d(x, self.weight - self.weight.mean())


def test_subclasses_keep_their_behaviour_and_the_report_says_who_ran_what():
    model = nn.Sequential(Causal(2, 2, 3), Standardised(2, 2, 2), nn.ZeroPad1d(1))
    x = torch.randn(1, 2, 5)
    expected = model(x)
    assert_same([accelerate(model)(x)], [expected])
    model.double()(x.double())
    assert str(report(model)).splitlines() == [
        "0 (Causal): tilewright, 1 call; PyTorch: a tensor holds torch.float64",
        "1 (Standardised): PyTorch: it overrides forward",
        "2 (ZeroPad1d): PyTorch: we do not replace this class",
    ]


def test_a_wrong_input_gets_pytorchs_own_error():
    with pytest.raises(RuntimeError, match="to have 3 channels"):
        accelerate(layer())(torch.randn(1, 5, 4, 4))


def test_output_size_and_a_wide_output_padding():
    stock = nn.ConvTranspose1d(2, 3, 3, stride=2, dilation=3, output_padding=2)
    module = accelerate(copy.deepcopy(stock))
    x = torch.randn(2, 2, 5)
    assert_same(passes(module, x), passes(stock, x))
    assert_same([module(x[0], output_size=[16])], [stock(x[0], output_size=[16])])
    assert ran_on_ours(module)


def test_problems_lists_a_model_and_leaves_it_as_it_was(x, tmp_path):
    model = accelerate(nn.Sequential(*network(), nn.BatchNorm2d(4), nn.ConstantPad2d(1, 0.5)))
    text = tilewright.problems(model, x, tmp_path / "list.txt")
    assert text.splitlines() == [
        "layer_0: conv input=2x3x9x7 weight=8x3x3x3 padding=1 bias=true padding_mode=reflect",
        "layer_2: pad input=2x8x9x7 padding=2:1,1:0 mode=replicate",
        "layer_3: conv_transpose input=2x8x12x8 weight=8x4x3x3 stride=2 output_padding=1 bias=true",
        "layer_5: pad input=2x4x26x18 padding=1,1 value=0.5",
    ]
    assert (tmp_path / "list.txt").read_text() == text
    assert model.training and model[4].num_batches_tracked == 0
    assert "layer_3_grad_weight: conv_grad_weight input=2x4x26x18 " in tilewright.problems(
        model, x, training=True
    )
    assert tilewright.problems(layer().double(), x.double()) == "# skipped conv: it holds torch.float64\n"


def test_two_processes_train_as_one(tmp_path):
    command = [sys.executable, __file__, str(tmp_path / "rendezvous")]
    workers = [
        subprocess.Popen([*command, str(rank)], env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
        for rank in range(2)
    ]
    assert [worker.wait(200) for worker in workers] == [0, 0]


def train_as_one_of_two(rendezvous, rank):
    torch.distributed.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    ours, stock = nn.parallel.DistributedDataParallel(accelerate(network())), network()
    batch = torch.randn(4, 3, 9, 7)
    for model, share in ((ours, batch[2 * rank :][:2]), (stock, batch)):
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            model(share).square().mean().backward()
            optimizer.step()
    assert_same(ours.parameters(), stock.parameters())
    assert ran_on_ours(ours)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    train_as_one_of_two(sys.argv[1], int(sys.argv[2]))
