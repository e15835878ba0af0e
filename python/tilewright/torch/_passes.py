"""A layer's forward and backward passes on dense CPU tensors: on our kernels, and on PyTorch's."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tilewright.torch._layer import Call
from tilewright.torch._memory import address, in_huge_pages, threads
from tilewright.torch._site import Program, Site

Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]


def empty(shape: Sequence[int], dtype: Any, memory_format: Any) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="cpu", memory_format=memory_format)


def like_input(tensor: Tensor, call: Call) -> Tensor:
    """Gives the tensor in the type and the format of the call's input, as a copy if need be."""
    return tensor.to(call.dtype).resolve_neg().contiguous(memory_format=call.input_format)


def like_output(tensor: Tensor, call: Call) -> Tensor:
    return tensor.to(call.dtype).resolve_neg().contiguous(memory_format=call.output_format)


def gradient_roles(needs: Sequence[bool]) -> list[str]:
    """`needs` says whether the input, the weight and the bias each need a gradient."""
    return ["grad_input"] * needs[0] + ["grad_weight"] * needs[1]


def forward(
    site: Site, program: Program, input: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    (kernel, functions), team, packed = program.kernels["forward"], threads(), []
    if weight is not None:
        packed = [site.weights.packed(kernel, functions, weight, bias, program.call.dtype, team)]
    output = input.new_empty_strided(program.output, program.output_strides)
    if program.is_large:
        in_huge_pages(output)
    functions.call([address(input), *map(address, packed), output.data_ptr()], team)
    site.calls += 1
    return output


def backward(
    site: Site,
    program: Program,
    input: Tensor | None,
    weight: Tensor | None,
    grad_output: Tensor,
    needs: Sequence[bool],
) -> Gradients:
    """A pad's input is not read, and may be None."""
    call = program.call
    site.prepare(program, gradient_roles(needs))
    grad_output = like_output(grad_output, call)
    is_transposed = call.layer.op == "conv_transpose"
    # An output_padding of a whole stride holds windows that begin past the input's end.
    surplus = [
        extra // stride for extra, stride in zip(call.layer.output_padding, call.layer.stride, strict=False)
    ]
    grad_input = grad_weight = grad_bias = None

    if needs[0]:
        grown = [extent + extra for extent, extra in zip(call.input[2:], surplus, strict=False)]
        shape = (*call.input[:2], *grown) if any(surplus) else call.input
        grad_input = in_huge_pages(empty(shape, call.dtype, call.input_format))
        kernel, functions = program.kernels["grad_input"]
        packed = (
            []
            if weight is None
            else [site.weights.packed(kernel, functions, weight, None, call.dtype, threads())]
        )
        functions.call(list(map(address, (grad_output, *packed, grad_input))), threads())
        if any(surplus):
            grad_input = like_input(grad_input[tuple(map(slice, call.input))], call)

    if needs[1]:
        if any(surplus):
            input = functional.pad(input, [end for extra in surplus[::-1] for end in (0, extra)])
        input = like_input(input, call)
        grad_weight = in_huge_pages(input.new_empty(call.weight))
        grad_bias = input.new_empty(program.output[1]) if call.has_bias and not is_transposed else None
        first, second = (grad_output, input) if is_transposed else (input, grad_output)
        program.kernels["grad_weight"][1].call(
            list(map(address, (first, second, grad_weight, grad_bias))), threads()
        )

    if needs[2] and grad_bias is None:
        grad_bias = grad_output.sum([0, *range(2, grad_output.dim())])
    return grad_input, grad_weight, grad_bias if needs[2] else None


def forward_in_pytorch(call: Call, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    weight, bias = (None if tensor is None else tensor.to(call.dtype) for tensor in (weight, bias))
    return like_output(call.layer.in_pytorch(input, weight, bias), call)


def differentiable_alias(tensor: Tensor) -> Tensor:
    """A gradient with respect to it does not flow on into the graph that made the tensor."""
    return tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_()


def backward_in_pytorch(
    call: Call, input: Tensor | None, weight: Tensor | None, grad_output: Tensor, needs: Sequence[bool]
) -> Gradients:
    is_differentiated = torch.is_grad_enabled()
    if input is None:
        input = torch.zeros(call.input, dtype=call.dtype, device="cpu")
    with torch.enable_grad():
        source = differentiable_alias(input)
        padded, arguments = call.layer.padded(source)

    grad_input, grad_weight, grad_bias = grad_output, None, None
    if weight is not None:
        grad_input, grad_weight, grad_bias = torch.ops.aten.convolution_backward(
            grad_output, padded, weight, [grad_output.shape[1]], *arguments, needs
        )
    if needs[0] and padded is not source:
        (grad_input,) = torch.autograd.grad(padded, source, grad_input, create_graph=is_differentiated)
    return (
        grad_input if needs[0] else None,
        grad_weight if needs[1] else None,
        grad_bias if needs[2] else None,
    )
