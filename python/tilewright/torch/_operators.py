"""The passes, as operators that torch.compile can put in its graphs."""

import json
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tilewright._tool import Options
from tilewright.torch import _passes
from tilewright.torch._layer import Call, Layer
from tilewright.torch._site import Site

# A graph holds no Python object, so a site is found by its weight, and by the text that describes its layer.
_sites_by_weight: WeakKeyDictionary[Any, dict[str, Site]] = WeakKeyDictionary()
_pad_sites: dict[str, Site] = {}


@torch.compiler.assume_constant_result
def described(layer: tuple[Any, ...], options: tuple[Any, ...], shows_progress: bool) -> str:
    return json.dumps([layer, options, shows_progress])


def layer_of(text: str) -> Layer:
    return Layer._make(tuple(field) if isinstance(field, list) else field for field in json.loads(text)[0])


def site_of(text: str, weight: Tensor | None) -> Site:
    sites = _pad_sites if weight is None else _sites_by_weight.setdefault(weight.untyped_storage(), {})
    if text not in sites:
        _, options, shows_progress = json.loads(text)
        sites[text] = Site(Options(*options), shows_progress)
    return sites[text]


def call_of(input: Tensor, weight: Tensor | None, bias: Tensor | None, text: str, is_last: bool) -> Call:
    weights = () if weight is None else tuple(weight.shape)
    return Call(layer_of(text), tuple(input.shape), weights, bias is not None, input.dtype, is_last)


@torch.library.custom_op("tilewright::forward", mutates_args=())
def forward(input: Tensor, weight: Tensor | None, bias: Tensor | None, text: str, is_last: bool) -> Tensor:
    site, call = site_of(text, weight), call_of(input, weight, bias, text, is_last)
    return _passes.forward(site, site.program(call, ["forward"]), _passes.dense(input, call), weight, bias)


@torch.library.custom_op("tilewright::backward", mutates_args=())
def backward(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    text: str,
    is_last: bool,
    grad_output: Tensor,
    needs: list[bool],
) -> list[Tensor]:
    call = call_of(input, weight, bias, text, is_last)
    gradients = _passes.backward(
        site_of(text, weight), call, (_passes.dense(input, call), weight, bias), grad_output, needs
    )
    return [gradient for gradient in gradients if gradient is not None]


@forward.register_fake
def _(input: Tensor, weight: Tensor | None, bias: Tensor | None, text: str, is_last: bool) -> Tensor:
    call = call_of(input, weight, bias, text, is_last)
    return _passes.empty(
        call.layer.in_pytorch(input, None if weight is None else weight.to(input.dtype), None).shape, call
    )


@backward.register_fake
def _(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    text: str,
    is_last: bool,
    grad_output: Tensor,
    needs: list[bool],
) -> list[Tensor]:
    call = call_of(input, weight, bias, text, is_last)
    gradients = (
        _passes.empty(input.shape, call),
        input.new_empty(call.weight),
        input.new_empty(grad_output.shape[1]),
    )
    return [gradient for gradient, is_needed in zip(gradients, needs, strict=True) if is_needed]


def keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.text, ctx.is_last = inputs[3:]


def differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    needs = list(ctx.needs_input_grad[:3])
    found = list(backward(*ctx.saved_tensors, ctx.text, ctx.is_last, grad_output, needs))
    return *(found.pop(0) if is_needed else None for is_needed in needs), None, None


forward.register_autograd(differentiate, setup_context=keep_inputs)
