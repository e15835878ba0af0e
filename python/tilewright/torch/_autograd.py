"""The passes, as autograd sees them."""

from typing import Any

import torch
from torch import Tensor

from tilewright.torch import _passes, _private
from tilewright.torch._admission import as_plain, holds_its_elements
from tilewright.torch._site import Program, Site


def is_hidden_from_us(grad_output: Tensor) -> bool:
    """Whether a backward pass must use PyTorch's operators: it is differentiated, batched or watched."""
    return bool(torch.is_grad_enabled() or _private.dispatch_modes() or not holds_its_elements(grad_output))


class Apply(torch.autograd.Function):
    """A checkpoint fails unless its recomputation saves the same tensors as its first pass did.

    So this serves under a dispatch mode too, which may cover only one of the two. And it saves what PyTorch's
    own operator would, since a checkpointed closure is recomputed where we do not see its functional calls.
    """

    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        site: Site,
        program: Program,
        is_reformatted: bool,
    ) -> Tensor:
        ctx.site, ctx.program, ctx.is_reformatted = site, program, is_reformatted
        saves_input = weight is not None or program.call.layer.mode in ("reflect", "replicate")
        ctx.save_for_backward(input if saves_input else None, weight)
        if _private.dispatch_modes():
            return _passes.forward_in_pytorch(program.call, input, weight, bias)
        return _passes.forward(site, program, input, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        (input, weight), needs = ctx.saved_tensors, ctx.needs_input_grad[:3]
        grad_output = as_plain(grad_output)
        with _private.without_overrides():
            if is_hidden_from_us(grad_output):
                grad_input, *others = _passes.backward_in_pytorch(
                    ctx.program.call, input, weight, grad_output, needs
                )
            else:
                grad_input, *others = _passes.backward(
                    ctx.site, ctx.program, input, weight, grad_output, needs
                )
            if grad_input is not None and ctx.is_reformatted:
                grad_input = grad_input.contiguous()
        return grad_input, *others, None, None, None
