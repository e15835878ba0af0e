"""Runs one call of a convolution or a pad, outside torch.compile.

A small layer's kernel takes a few microseconds, so all that follows from the tensors' shapes, strides and
types is decided once, and kept as a `Route`.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from operator import index
from typing import Any

import torch
from torch import Tensor

from tilewright._core import Refusal
from tilewright._memo import remember
from tilewright.torch import _admission, _passes, _private
from tilewright.torch._autograd import Apply
from tilewright.torch._kernels import order
from tilewright.torch._layer import Call, Layer
from tilewright.torch._site import Program, Site

# Makes a layer of a weight and of the arguments that follow it.
Describe = Callable[..., Layer]

FORWARD = ("forward",)

# While a model is called on an example, each layer adds its problems to this list, and runs no kernel.
forecast: ContextVar[list[str] | None] = ContextVar("forecast", default=None)


@dataclass(slots=True)
class Pass:
    """How much of the work of one call of a model ran on our kernels, and how much did not, by reason."""

    work: float = 0
    work_left: dict[str, float] = field(default_factory=lambda: defaultdict(float))


@dataclass(slots=True)
class Route:
    program: Program
    work: float
    is_unbatched: bool
    needs_copy: bool  # Whether the input is not yet in the kernel's type and layout.
    saves_copy: bool


def plan(site: Site, layer: Layer, input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Route:
    for tensor in (input, weight, bias):
        if tensor is not None and (reason := _admission.why_not_tensor(tensor)):
            raise Refusal(reason)
        if tensor is not None and not _admission.holds_its_elements(tensor):
            raise Refusal(
                _admission.TRACED if _private.dispatch_modes() else f"a tensor is a {type(tensor).__name__}"
            )

    is_unbatched = _admission.lacks_batch_axis(layer, input)
    if is_unbatched:
        input = input.unsqueeze(0)
    if reason := _admission.why_not_arguments(layer, input, weight, bias):
        raise Refusal(reason)
    is_last = layer.keeps_channels_last(input, weight)
    dtype = _admission.result_type(layer, input, weight)
    call = Call.of(layer, input, weight, bias, dtype, is_last).reading_in_place(input)
    needs_copy = input.dtype != dtype or not input.is_contiguous(memory_format=call.input_format)
    return Route(
        site.program(call),
        _admission.work_of(layer, input, weight),
        is_unbatched,
        needs_copy,
        layer.pads_a_copy(),
    )


def attempt(
    site: Site,
    within: Pass | None,
    describe: Describe,
    arguments: tuple[Any, ...],
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
) -> Tensor | None:
    """None leaves the call to PyTorch. A subclass of Tensor must already have had its say."""
    with _private.without_overrides():
        try:
            if reason := _admission.why_not_now():
                raise Refusal(reason)
            try:
                key = (
                    arguments,
                    torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"),
                    (type(input), input.shape, input.stride(), input.dtype, input.is_cpu, input.layout),
                    weight is None
                    or (type(weight), weight.shape, weight.stride(), weight.dtype, weight.is_cpu),
                    bias is None or (type(bias), bias.shape, bias.dtype, bias.is_cpu),
                )
                route = site.routes[key]
            except KeyError:
                route = plan(site, described(describe, weight, arguments), input, weight, bias)
                if is_constant(arguments):
                    remember(site.routes, key, route)
            except (AttributeError, RuntimeError, TypeError):  # Something has no strides, or no hash.
                route = plan(site, described(describe, weight, arguments), input, weight, bias)
            return run(site, route, within, input, weight, bias)
        except Refusal as refusal:
            reason = str(refusal)

        site.reasons[reason] = None
        if weight is not None and reason != _admission.TRACED:
            if within is None:
                site.model.note_unweighed(site, reason)
            else:
                with suppress(Refusal):
                    layer = described(describe, weight, arguments)
                    within.work_left[reason] += _admission.work_of(layer, input, weight)
        return None


def is_constant(argument: Any) -> bool:
    """A tensor that stands for a size may hold another number next time."""
    return (
        all(map(is_constant, argument)) if isinstance(argument, tuple) else not isinstance(argument, Tensor)
    )


def described(describe: Describe, weight: Tensor | None, arguments: tuple[Any, ...]) -> Layer:
    try:
        layer = describe(weight, *arguments)
        # NumPy's integers and 0-d tensors may stand for sizes.
        sizes = {
            name: tuple(map(index, getattr(layer, name)))
            for name in ("padding", "stride", "dilation", "output_padding")
        }
        return Layer(layer.op, mode=layer.mode, groups=index(layer.groups), value=layer.value, **sizes)
    except (AttributeError, TypeError) as error:
        raise Refusal("an argument has the wrong type") from error


def run(
    site: Site, route: Route, within: Pass | None, input: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    program = route.program
    needs = [False] * 3
    if torch.is_grad_enabled():
        needs = [tensor is not None and tensor.requires_grad for tensor in (input, weight, bias)]

    is_pytorchs = True
    if (foreseen := forecast.get()) is not None:
        problems = site.problems(program, [*FORWARD, *_passes.gradient_roles(needs)])
        order(problems, site.model.settings)
        foreseen += problems
    elif _private.dispatch_modes():
        site.reasons["a dispatch mode watches its operators"] = None
    else:
        is_pytorchs = False
        if any(needs):
            site.order(program, _passes.gradient_roles(needs))
        if "forward" not in program.kernels:
            site.prepare(program, FORWARD)
    if within is not None:
        within.work += route.work

    if route.is_unbatched:
        input = input.unsqueeze(0)
    if route.needs_copy or input.is_neg():
        input = _passes.like_input(input, program.call)
    elif any(needs) and route.saves_copy:
        input = input.clone()
    if any(needs):
        weight = None if weight is None else weight.to(program.call.dtype)
        output = Apply.apply(input, weight, bias, site, program, is_pytorchs)
    elif is_pytorchs:
        output = _passes.forward_in_pytorch(program.call, input, weight, bias)
    else:
        output = _passes.forward(site, program, input, weight, bias)
    return output.squeeze(0) if route.is_unbatched else output
