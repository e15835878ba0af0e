"""The passes, as autograd sees them."""

from typing import Any

import torch
from torch import Tensor

from tilewright.torch import _passes
from tilewright.torch._layer import Call
from tilewright.torch._site import Program, Site


class Apply(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input: Tensor, weight: Tensor | None, bias: Tensor | None, site: Site, program: Program
    ) -> Tensor:
        ctx.site, ctx.call = site, program.call
        # A pad keeps nothing, so its input may be overwritten afterwards.
        ctx.save_for_backward(None if weight is None else input, weight, bias)
        return _passes.forward(site, program, input, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, bias = ctx.saved_tensors
        needs = ctx.needs_input_grad[:3]
        if torch.is_grad_enabled() or not is_plain(grad_output):
            gradients = backward_in_pytorch(ctx.call, (input, weight, bias), grad_output, needs)
        else:
            # A hook on saved tensors may have changed the strides.
            input = grad_output if input is None else _passes.dense(input, ctx.call)
            gradients = _passes.backward(ctx.site, ctx.call, (input, weight, bias), grad_output, needs)
        return *gradients, None, None


def is_plain(tensor: Tensor) -> bool:
    return type(tensor) in (Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor)


def backward_in_pytorch(
    call: Call, tensors: tuple[Any, ...], grad_output: Tensor, needs: tuple[bool, ...]
) -> _passes.Gradients:
    """For gradients that will be differentiated in their turn, or that come in a batch."""
    differentiable = torch.is_grad_enabled()
    with torch.enable_grad():
        if tensors[0] is None:
            tensors = (
                torch.zeros(call.input, dtype=call.dtype, device="cpu", requires_grad=True),
                None,
                None,
            )
        # Aliases, so that nothing flows through the graph that made the tensors.
        own = [None if tensor is None else tensor.view_as(tensor) for tensor in tensors]
        output = call.layer.in_pytorch(*(None if tensor is None else tensor.to(call.dtype) for tensor in own))
        wanted = [tensor for tensor, is_needed in zip(own, needs, strict=True) if is_needed]
        found = list(torch.autograd.grad(output, wanted, grad_output, create_graph=differentiable))
    grad_input, grad_weight, grad_bias = (found.pop(0) if is_needed else None for is_needed in needs)
    return grad_input, grad_weight, grad_bias


def run(site: Site, call: Call, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    needs = [tensor is not None and tensor.requires_grad for tensor in (input, weight, bias)]
    if not (torch.is_grad_enabled() and any(needs)):
        return _passes.forward(
            site, site.program(call, ["forward"]), _passes.dense(input, call), weight, bias
        )
    program = site.program(call, ["forward", *_passes.gradient_roles(needs)])
    return Apply.apply(_passes.dense(input, call), weight, bias, site, program)
