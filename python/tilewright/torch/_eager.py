"""Runs one call of a convolution or a pad, outside torch.compile.

A small layer's kernel takes a few microseconds, so all that follows from the tensors' shapes, strides and
types is decided once, and kept as a `Route`.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import index
from typing import Any

import torch
from torch import Tensor

from tilewright._core import Refusal
from tilewright._memo import remember
from tilewright.torch import _admission, _passes, _private
from tilewright.torch._autograd import Apply
from tilewright.torch._formats import Formats
from tilewright.torch._kernels import LookAhead
from tilewright.torch._layer import LAST_FORMATS, Call, Layer, is_channels_last
from tilewright.torch._site import Program, Site

# Makes a layer of a weight and of the arguments that follow it.
Describe = Callable[..., Layer]

FORWARD = ("forward",)


@dataclass(slots=True)
class Pass:
    """What the layers of one forward pass of a model share."""

    formats: Formats
    look_ahead: LookAhead = tuple
    work: float = 0  # On our kernels.
    work_left: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # To PyTorch, by reason.
    # In a rehearsal, tensors are on the meta device, and each layer reports its problems here and runs no
    # kernel.
    foresee: Callable[[list[str]], None] | None = None


@dataclass(slots=True)
class Route:
    program: Program
    work: float
    is_unbatched: bool
    is_reformatted: bool
    has_last_weights: bool
    needs_copy: bool  # Whether the input is not yet in the kernel's type and layout.


def plan(
    site: Site, layer: Layer, input: Tensor, weight: Tensor | None, bias: Tensor | None, within: Pass | None
) -> Route:
    device = "cpu" if within is None or within.foresee is None else "meta"
    for tensor in (input, weight, bias):
        if tensor is not None and (reason := _admission.why_not_tensor(tensor, device)):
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
    is_last = input.dim() in LAST_FORMATS and layer.keeps_channels_last(input, weight)
    may_reformat = (
        within is not None and within.formats.may_reformat and weight is not None and not is_unbatched
    )
    is_reformatted = may_reformat and not is_last and input.dim() in LAST_FORMATS
    dtype = _admission.result_type(layer, input, weight)
    call = Call.of(layer, input, weight, bias, dtype, is_last or is_reformatted)
    needs_copy = input.dtype != dtype or not input.is_contiguous(memory_format=call.memory_format)
    work = _admission.work_of(layer, input, weight)
    return Route(site.program(call), work, is_unbatched, is_reformatted, is_channels_last(weight), needs_copy)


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
                    within is not None and within.formats.may_reformat,
                    torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"),
                    (type(input), input.shape, input.stride(), input.dtype, input.is_cpu, input.layout),
                    weight is None
                    or (type(weight), weight.shape, weight.stride(), weight.dtype, weight.is_cpu),
                    bias is None or (type(bias), bias.shape, bias.dtype, bias.is_cpu),
                )
                route = site.routes[key]
            except KeyError:
                route = plan(site, described(describe, weight, arguments), input, weight, bias, within)
                if is_constant(arguments):
                    remember(site.routes, key, route)
            except (AttributeError, RuntimeError, TypeError):  # Something has no strides, or no hash.
                route = plan(site, described(describe, weight, arguments), input, weight, bias, within)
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
    roles: Sequence[str] = FORWARD
    is_recorded = False
    if torch.is_grad_enabled():
        needs = [tensor is not None and tensor.requires_grad for tensor in (input, weight, bias)]
        roles, is_recorded = [*FORWARD, *_passes.gradient_roles(needs)], any(needs)

    is_watched = _private.dispatch_modes()
    if within is not None and within.foresee is not None:
        within.foresee(site.problems(program, roles))
        is_watched, is_recorded = True, False
    elif is_watched:
        site.reasons["a dispatch mode watches its operators"] = None
    elif is_recorded or "forward" not in program.kernels:
        site.prepare(program, roles, tuple if within is None else within.look_ahead)
    if within is not None:
        within.work += route.work
        if route.is_reformatted:
            within.formats.has_reformatted = True
        if route.has_last_weights:
            within.formats.has_last_weights = True

    if route.is_unbatched:
        input = input.unsqueeze(0)
    if route.needs_copy or input.is_neg():
        input = _passes.dense(input, program.call)
    if is_recorded:
        weight = None if weight is None else weight.to(program.call.dtype)
        output = Apply.apply(input, weight, bias, site, program, route.is_reformatted)
    elif is_watched:
        output = _passes.forward_in_pytorch(program.call, input, weight, bias)
    else:
        output = _passes.forward(site, program, input, weight, bias)
    return output.squeeze(0) if route.is_unbatched else output
