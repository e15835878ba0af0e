"""Small models and comparisons. The tests share their shapes, so that few kernels are generated."""

import copy

import pytest
import torch
from torch import nn

from tilewright.torch import accelerate, report

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript"
)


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


class Then(nn.Module):
    """`layer()`, and then any code."""

    def __init__(self, code, *others):
        super().__init__()
        self.conv, self.code, self.others = layer(), code, nn.ModuleList(others)

    def forward(self, x):
        return self.code(self.conv(x), *self.others)


def passes(model, x):
    x = x.detach().requires_grad_()
    output = model(x)
    return [output, *torch.autograd.grad(output.float().sin().sum(), [x, *model.parameters()])]


def assert_same(ours, theirs, share=2e-4):
    for mine, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(
            mine, other, rtol=0, atol=share * other.float().square().mean().sqrt().item()
        )


def assert_same_passes(plain, x, share=2e-4):
    model, results = accelerate(copy.deepcopy(plain)), []
    for one in (model, plain):
        torch.manual_seed(1)
        results.append(passes(one, x))
    assert_same(*results, share)
    return model


def ran_on_ours(model):
    return all(one.calls > 0 and not one.reasons for one in report(model).layers.values())
