"""A layer's forward and backward passes on dense CPU tensors, outside autograd."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tilewright.torch._layer import Call
from tilewright.torch._site import Program, Site, in_huge_pages, threads

Gradients = tuple[Tensor | None, Tensor | None, Tensor | None]


def address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def empty(shape: Sequence[int], call: Call) -> Tensor:
    return torch.empty(shape, dtype=call.dtype, device="cpu", memory_format=call.memory_format)


def dense(tensor: Tensor, call: Call) -> Tensor:
    return tensor.to(call.dtype).resolve_neg().contiguous(memory_format=call.memory_format)


def gradient_roles(needs: Sequence[bool]) -> list[str]:
    """From whether the input, the weight and the bias need a gradient."""
    return ["grad_input"] * needs[0] + ["grad_weight"] * needs[1]


def forward(
    site: Site, program: Program, input: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    output = in_huge_pages(empty(program.output, program.call))
    packed = None if weight is None else site.packed(program, "forward", weight, bias)
    program.kernels["forward"][1].compute(input.data_ptr(), address(packed), output.data_ptr(), 0, threads())
    return output


def backward(
    site: Site,
    call: Call,
    tensors: tuple[Tensor, Tensor | None, Tensor | None],
    grad_output: Tensor,
    needs: Sequence[bool],
) -> Gradients:
    """`tensors` are the input, the weight and the bias. A pad's input is not read."""
    input, weight, bias = tensors
    program = site.program(call, gradient_roles(needs))
    grad_output = dense(grad_output, call)
    is_transposed = call.layer.op == "conv_transpose"
    # An output_padding of a whole stride holds windows that begin past the input's end.
    surplus = [
        extra // stride for extra, stride in zip(call.layer.output_padding, call.layer.stride, strict=False)
    ]
    grad_input = grad_weight = grad_bias = None

    if needs[0]:
        grown = [extent + extra for extent, extra in zip(call.input[2:], surplus, strict=False)]
        grad_input = in_huge_pages(empty((*call.input[:2], *grown) if any(surplus) else call.input, call))
        packed = None if weight is None else site.packed(program, "grad_input", weight, bias)
        program.kernels["grad_input"][1].compute(
            grad_output.data_ptr(), address(packed), grad_input.data_ptr(), 0, threads()
        )
        if any(surplus):
            grad_input = dense(grad_input[tuple(map(slice, call.input))], call)

    if needs[1]:
        if any(surplus):
            input = dense(functional.pad(input, [end for extra in surplus[::-1] for end in (0, extra)]), call)
        grad_weight = input.new_empty(call.weight)
        grad_bias = input.new_empty(program.output[1]) if call.has_bias and not is_transposed else None
        first, second = (grad_output, input) if is_transposed else (input, grad_output)
        program.kernels["grad_weight"][1].compute(
            first.data_ptr(), second.data_ptr(), grad_weight.data_ptr(), address(grad_bias), threads()
        )

    if needs[2] and grad_bias is None:
        grad_bias = grad_output.sum([0, *range(2, grad_output.dim())])
    return grad_input, grad_weight, grad_bias if needs[2] else None
