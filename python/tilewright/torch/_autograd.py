"""The passes, as autograd sees them."""

from typing import Any

import torch
from torch import Tensor

from tilewright._core import Refusal
from tilewright.torch import _passes, _private
from tilewright.torch._admission import as_plain, holds_its_elements
from tilewright.torch._site import Program, Site


def is_hidden_from_us(grad_output: Tensor) -> bool:
    """A backward pass must use PyTorch's operators if it is itself differentiated, batched or watched."""
    return bool(torch.is_grad_enabled() or _private.dispatch_modes() or not holds_its_elements(grad_output))


class Apply(torch.autograd.Function):
    """A checkpoint needs its recomputation to save the same tensors as its first run did.

    So this serves under a dispatch mode too, which may cover only one of the two.
    """

    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        site: Site,
        program: Program,
        is_pytorchs: bool,
    ) -> Tensor:
        ctx.site, ctx.program = site, program
        ctx.set_materialize_grads(False)  # An optimizer treats a gradient of None otherwise than zeros.
        ctx.save_for_backward(None if weight is None else input, weight)
        if is_pytorchs:
            return _passes.forward_in_pytorch(program.call, input, weight, bias)
        return _passes.forward(site, program, input, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad_output is None:
            return (None,) * len(ctx.needs_input_grad)
        grad_output = as_plain(grad_output)
        operands = *ctx.saved_tensors, grad_output, ctx.needs_input_grad[:3]
        with _private.without_overrides():
            if not is_hidden_from_us(grad_output):
                try:
                    return *_passes.backward(ctx.site, ctx.program, *operands), None, None, None
                except Refusal as refusal:
                    ctx.site.reasons[str(refusal)] = None
            return *_passes.backward_in_pytorch(ctx.program.call, *operands), None, None, None
