import copy
import os
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

import tilewright  # noqa: E402
from support import assert_same, layer, needs_torchscript, network, passes, ran_on_ours  # noqa: E402
from tilewright.torch import _memory, _site, accelerate, report  # noqa: E402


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
    model = accelerate(network())
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    with torch.profiler.profile() as profile:
        ours = passes(compiled, x)
    assert_same(ours, passes(network(), x))
    names = {event.name for event in profile.events()}
    assert {"tilewright::forward", "tilewright::backward"} <= names
    assert ran_on_ours(model)


def test_the_report_says_why_a_compiled_layer_stayed(x):
    torch.compiler.reset()
    model = accelerate(network().double())
    with pytest.warns(UserWarning, match="because a tensor holds torch.float64"):
        torch.compile(model, fullgraph=True, backend="eager")(x.double())
    assert {one.reasons for one in report(model).layers.values()} == {("a tensor holds torch.float64",)}


def test_a_compiled_weight_norm_stops_generating(requested):
    torch.compiler.reset()
    model = accelerate(nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 3, stride=2))))
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    for length in range(5, 20):
        x = torch.randn(1 + length % 2, 2, length)
        with torch.no_grad():
            assert_same([compiled(x)], [nn.functional.conv1d(x, model[0].weight, model[0].bias, 2)])
    assert len(requested) == _site.MOST_STATIC_SHAPES + 1
    assert (report(model).layers["0"].calls, report(model).layers["0"].packings) == (15, len(requested))


@pytest.mark.parametrize(
    "capture",
    [
        lambda model, x: torch.export.export(model, (x,), strict=False).module(),
        lambda model, x: torch.export.export(model, (x,), strict=True).module(),
        pytest.param(lambda model, x: torch.jit.trace(model, x, check_trace=False), marks=needs_torchscript),
    ],
)
def test_exported_and_traced_models_hold_only_pytorchs_operators(x, capture):
    other = torch.randn_like(x)
    assert torch.equal(capture(accelerate(network()), x)(other), network()(other))


def test_gradients_of_gradients_and_function_transforms_are_right(x):
    def penalised(model):
        source = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(source).square().sum(), source, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(model.parameters()))

    model = accelerate(network())
    assert_same(penalised(model), penalised(network()))
    with pytest.warns(UserWarning, match="torch.func"):
        assert_same([torch.vmap(model)(x)], [network()(x)])


@pytest.mark.parametrize("dynamic", [False, True])
def test_ever_new_sizes_stop_generating(dynamic, requested):
    module = accelerate(nn.Conv1d(2, 3, 3, stride=2), dynamic=dynamic)
    for length in range(5, 20):
        x = torch.randn(1 + length % 2, 2, length)
        stock = nn.Conv1d(2, 3, 3, stride=2)
        stock.load_state_dict(module.state_dict())
        assert_same(passes(module, x), passes(stock, x))
    assert len(requested) == 3 * (1 if dynamic else _site.MOST_STATIC_SHAPES + 1)
    assert report(module).layers[""].has_open_shapes


def test_kernels_run_on_pytorchs_threads():
    x = torch.randn(1, 32, 100, 100)
    module = accelerate(nn.Conv2d(32, 32, 3))
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = module(x)  # The thread that generates the kernel may linger after it is joined.
        torch.set_num_threads(3)
        torch.ones(1 << 20).sum()
        names = {task.name for task in Path("/proc/self/task").iterdir()}
        assert torch.equal(module(x), alone)
        assert {task.name for task in Path("/proc/self/task").iterdir()} <= names
        assert _memory.threads() == (3, True)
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
    with pytest.warns(UserWarning, match="because a tensor holds torch.float64"):
        model.double()(x.double())
    assert str(report(model)).splitlines() == [
        "0 (Causal): tilewright, 2 calls; PyTorch: a tensor holds torch.float64",
        "1 (Standardised): tilewright, 1 call; PyTorch: a tensor holds torch.float64",
        "2 (ZeroPad1d): tilewright, 1 call; PyTorch: a tensor holds torch.float64",
    ]


@pytest.mark.filterwarnings("ignore:tilewright")
def test_a_wrong_input_gets_pytorchs_own_error():
    with pytest.raises(RuntimeError, match="to have 3 channels"):
        accelerate(layer())(torch.randn(1, 5, 4, 4))


def test_math_reaches_the_kernels(x, requested):
    """hf32 keeps 11 fraction bits of each operand, and so loses the last term here."""
    model = nn.Sequential(nn.Conv2d(3, 1, 1, bias=False), nn.ReflectionPad2d(1))
    nn.init.ones_(model[0].weight)
    with torch.no_grad():
        assert accelerate(model, math="hf32")(torch.full_like(x, 1 + 2**-14)).unique().tolist() == [3]
    assert [problem.rpartition("=")[2] for problem in requested] == ["hf32", "strict"]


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
