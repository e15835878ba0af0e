"""The passes, as operators that torch.compile can put in its graphs.

Defining them imports PyTorch's compiler, which takes seconds, so this module is imported only by code that is
being compiled.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from tilewright._core import Refusal
from tilewright.torch import _admission, _passes, _private
from tilewright.torch._account import site_at, sites_by_number
from tilewright.torch._layer import Call, Layer
from tilewright.torch._site import Site

# `words` and `window` hold the rest of a `Layer`, and say which of the handle's sites runs it.
ARGUMENTS = (
    "Tensor input, Tensor? weight, Tensor? bias, Tensor handle, str words, SymInt[] padding, SymInt[] window"
)


def attempt(
    handle: Tensor, index: int, layer: Layer, input: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor | None:
    """Runs while a graph is being traced. None leaves the call to PyTorch.

    A site is named by its module's handle, which is an input of the graph, so like modules share one graph.
    """
    if is_exporting() or is_transforming():
        return None
    for tensor in (input, weight, bias):
        if tensor is not None and (reason := _admission.why_not_tensor(tensor)):
            note_reason(handle, index, reason, weight is not None)
            return None
    is_unbatched = _admission.lacks_batch_axis(layer, input)
    batch = input.unsqueeze(0) if is_unbatched else input
    if reason := _admission.why_not_arguments(layer, batch, weight, bias):
        note_reason(handle, index, reason, weight is not None)
        return None

    is_last = layer.keeps_channels_last(batch, weight)
    words = f"{layer.op} {layer.mode} {layer.value} {'last' if is_last else 'first'} {index}"
    window = [layer.groups, *layer.stride, *layer.dilation, *layer.output_padding]
    batch = batch.to(_admission.result_type(layer, batch, weight))
    output = forward(batch, weight, bias, handle, words, list(layer.padding), window)
    return output.squeeze(0) if is_unbatched else output


is_exporting = torch.compiler.assume_constant_result(_private.is_exporting)
is_transforming = torch.compiler.assume_constant_result(_private.is_transforming)


@torch.compiler.assume_constant_result
def note_reason(handle: Tensor, index: int, reason: str, is_convolution: bool) -> bool:
    """The compiler calls this once, with the real handle, and leaves it out of the graph."""
    site = site_at(sites_by_number[int(handle)], index)
    site.reasons[reason] = None
    if is_convolution:
        site.model.note_unweighed(site, reason)
    return True


def call_of(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    words: str,
    padding: list[int],
    window: list[int],
) -> Call:
    op, mode, value, layout, _ = words.split()
    axes = len(padding) // 2
    stride, dilation, extra = (tuple(window[1 + part * axes :][:axes]) for part in range(3))
    layer = Layer(op, tuple(padding), mode, stride, dilation, extra, window[0], value)
    return Call.of(layer, input, weight, bias, input.dtype, layout == "last")


def site_of(handle: Tensor, words: str) -> Site:
    return site_at(sites_by_number[int(handle)], int(words.rpartition(" ")[2]))


@torch.library.custom_op("tilewright::forward", mutates_args=(), schema=f"({ARGUMENTS}) -> Tensor")
def forward(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    handle: Tensor,
    words: str,
    padding: list[int],
    window: list[int],
) -> Tensor:
    input, weight, bias = map(_admission.as_plain, (input, weight, bias))
    site, call = site_of(handle, words), call_of(input, weight, bias, words, padding, window)
    try:
        program = site.program(call)
        site.prepare(program, ["forward"])
    except Refusal as refusal:
        site.reasons[str(refusal)] = None
        return _passes.forward_in_pytorch(call, input, weight, bias)
    return _passes.forward(site, program, _passes.like_input(input, call), weight, bias)


@torch.library.custom_op(
    "tilewright::backward",
    mutates_args=(),
    schema=f"({ARGUMENTS}, Tensor grad_output, bool[] needs) -> Tensor[]",
)
def backward(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    handle: Tensor,
    words: str,
    padding: list[int],
    window: list[int],
    grad_output: Tensor,
    needs: list[bool],
) -> list[Tensor]:
    input, weight, grad_output = map(_admission.as_plain, (input, weight, grad_output))
    site, call = site_of(handle, words), call_of(input, weight, bias, words, padding, window)
    try:
        gradients = _passes.backward(site, site.program(call), input, weight, grad_output, needs)
    except Refusal:
        # Autograd is switched off inside an operator, and for this thread only.
        with ThreadPoolExecutor(1) as helper:
            weight = None if weight is None else weight.detach().to(call.dtype)
            found = helper.submit(
                torch.no_grad()(_passes.backward_in_pytorch),
                call,
                input.detach(),
                weight,
                grad_output.detach(),
                needs,
            ).result()
        gradients = (
            None if found[0] is None else _passes.like_input(found[0], call),
            None if found[1] is None else found[1].contiguous(),
            found[2],
        )
    return [gradient for gradient in gradients if gradient is not None]


@forward.register_fake
def _(input: Tensor, weight: Tensor | None, bias: Tensor | None, handle: Tensor, *layer: Any) -> Tensor:
    call = call_of(input, weight, bias, *layer)
    shape = call.layer.in_pytorch(input, None if weight is None else weight.to(input.dtype), None).shape
    return _passes.empty(shape, call.dtype, call.output_format)


@backward.register_fake
def _(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, handle: Tensor, *others: Any
) -> list[Tensor]:
    *layer, grad_output, needs = others
    call = call_of(input, weight, bias, *layer)
    gradients = (
        _passes.empty(input.shape, call.dtype, call.input_format),
        input.new_empty(call.weight),
        input.new_empty(grad_output.shape[1]),
    )
    return [gradient for gradient, is_needed in zip(gradients, needs, strict=True) if is_needed]


def keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.layer = inputs[4:]


def differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    needs = list(ctx.needs_input_grad[:3])
    if torch.is_grad_enabled():  # The gradients will be differentiated in their turn.
        input, weight, bias, _ = ctx.saved_tensors
        call = call_of(input, weight, bias, *ctx.layer)
        weight = None if weight is None else weight.to(call.dtype)
        return *_passes.backward_in_pytorch(call, input, weight, grad_output, needs), None, None, None, None
    found = list(backward(*ctx.saved_tensors, *ctx.layer, grad_output, needs))
    return *(found.pop(0) if is_needed else None for is_needed in needs), None, None, None, None


forward.register_autograd(differentiate, setup_context=keep_inputs)
