"""PyTorch's own sample inputs, through the modules that `accelerate` replaces, forward and backward."""

import copy

import pytest

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

import tilewright.torch  # noqa: E402
from tilewright.torch import _functional  # noqa: E402

OPERATORS = {f"nn.functional.{name}{axes}d" for name in ("conv", "conv_transpose") for axes in (1, 2, 3)} | {
    "nn.functional.pad"
}
PAD_KINDS = {"reflect": "Reflection", "replicate": "Replication", "circular": "Circular"}
SAMPLES = [
    pytest.param(info, sample, id=f"{info.full_name}-{number}")
    for info in op_db
    if info.name in OPERATORS
    for number, sample in enumerate(info.sample_inputs("cpu", torch.float32, requires_grad=True))
]


def module_for(info, sample):
    name = info.name.rpartition(".")[2]
    if name == "pad":
        padding, mode = sample.args[:2]
        return getattr(nn, f"{PAD_KINDS[mode]}Pad{len(padding) // 2}d")(padding)
    is_transposed = "transpose" in name
    reader = _functional.conv_transpose if is_transposed else _functional.conv
    *_, weight, bias = reader(sample.input, *sample.args, **sample.kwargs)
    groups = sample.kwargs.get("groups", 1)
    channels = (weight.shape[0], weight.shape[1] * groups)[:: 1 if is_transposed else -1]
    kind = getattr(nn, f"Conv{'Transpose' * is_transposed}{weight.dim() - 2}d")
    module = kind(*channels, weight.shape[2:], bias=bias is not None, **sample.kwargs)
    module.load_state_dict({"weight": weight} if bias is None else {"weight": weight, "bias": bias})
    return module


def passes(module, input):
    input = input.detach().requires_grad_()
    output = module(input)
    grad_output = torch.arange(output.numel()).reshape(output.shape).sin().to(output.dtype)
    return [output, *torch.autograd.grad(output, [input, *module.parameters()], grad_output)]


def assert_close(ours, exact):
    """The bound of math=fast, on the scale of the exact result."""
    scale = exact.norm().item() / max(exact.numel(), 1) ** 0.5
    torch.testing.assert_close(ours.double(), exact, rtol=0, atol=2e-4 * scale)


def check_constant_pad(info, sample):
    """It has no module of ours, so it goes through `compile`."""
    layer = _functional.pad(sample.input, *sample.args).layer()
    shape = sample.input.shape
    input = sample.input.detach().double().requires_grad_()
    exact = info.op(input, *sample.args)
    grad_output = torch.randn(exact.shape)
    assert_close(tilewright.compile(layer.problem("pad", shape, (), ""))(sample.input), exact.detach())
    gradient = tilewright.compile(layer.problem("pad_grad", shape, (), ""))(grad_output)
    assert_close(gradient, torch.autograd.grad(exact, input, grad_output.double())[0])


@pytest.mark.parametrize(("info", "sample"), SAMPLES)
def test_sample(info, sample):
    if info.variant_test_name == "constant":
        if sample.input.dim() == 0 or 0 in (*sample.input.shape, info.op(sample.input, *sample.args).numel()):
            pytest.skip("a tensor has no axis or no element, which a problem cannot state")
        check_constant_pad(info, sample)
        return
    module = module_for(info, sample)
    exact = passes(copy.deepcopy(module).double(), sample.input.double())
    torch.testing.assert_close(
        exact[0].float(), info.op(sample.input, *sample.args, **sample.kwargs), rtol=1e-4, atol=1e-3
    )
    ours = passes(tilewright.torch.accelerate(module, progress=False), sample.input)
    for pair in zip(ours, exact, strict=True):
        assert_close(*pair)
    layer = tilewright.torch.report(module).layers[""]
    if layer.reasons == ("a tensor is empty",):
        pytest.skip("a tensor is empty, so PyTorch runs it")
    assert (layer.calls, layer.reasons) == (1, ())
