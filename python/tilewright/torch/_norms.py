"""Batch, instance and group norms, in either memory format.

PyTorch's own are slow beside our convolutions. With channels last, its batch and group norms also add each
channel serially in f32, so that on a volume of 128^3 with a flat background they are off by several per cent.
These add in f64, and give the format that PyTorch's would.

Each function takes the arguments of its namesake in `torch.nn.functional`, and gives None to leave a call to
PyTorch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tilewright import _core
from tilewright.torch import _admission, _passes, _private
from tilewright.torch._autograd import is_hidden_from_us
from tilewright.torch._layer import LAST_FORMATS, is_channels_last, is_dense_channels_last
from tilewright.torch._memory import address, in_huge_pages, threads

# On a tensor with fewer elements, or with smaller planes, PyTorch is accurate and finishes sooner.
LEAST_ELEMENTS = 1 << 16
LEAST_POSITIONS = 64


class Norm(NamedTuple):
    """Which values share their statistics, and how PyTorch would normalise them."""

    groups: int
    spans_batch: bool
    eps: float
    output_format: Any
    in_pytorch: Callable[[Tensor, Tensor | None, Tensor | None], Tensor]

    def pooled(self, values: Tensor) -> Tensor:
        """Gives each of `values[..., image, channel]` the mean of those that share its statistics."""
        if self.groups == values.shape[-1]:
            return values.mean(-2, keepdim=True) if self.spans_batch else values
        grouped = values.unflatten(-1, (self.groups, -1))
        return grouped.mean(-1, keepdim=True).expand_as(grouped).flatten(-2)


def sizes_of(tensor: Tensor) -> tuple[int, int, int]:
    return tensor.shape[0], tensor.shape[2:].numel(), tensor.shape[1]


def format_of(tensor: Tensor) -> Any:
    return LAST_FORMATS[tensor.dim()] if is_dense_channels_last(tensor) else torch.contiguous_format


def dense(tensor: Tensor) -> Tensor:
    return tensor.float().resolve_neg().contiguous(memory_format=format_of(tensor))


def placed(tensor: Tensor | None) -> tuple[int, bool]:
    return address(tensor), tensor is not None and tensor.is_contiguous()


def channel_means(first: Tensor, second: Tensor) -> Tensor:
    """Gives the means over positions of `first` and of `first * second`, at `[0 or 1, image, channel]`."""
    images, positions, channels = sizes = sizes_of(first)
    sums = first.new_empty((2, images, channels), dtype=torch.float64)
    _core.sum_channels(sizes, placed(first), placed(second), address(sums), threads())
    return sums / positions


def scaled(
    memory_format: Any,
    source: Tensor,
    mean: Any,
    scale: Tensor,
    shift: Any,
    addend: Tensor | None = None,
    gain: Any = 0,
) -> Tensor:
    """Gives `(source - mean) * scale + shift + addend * gain`, with factors by image and channel."""
    images, _, channels = sizes = sizes_of(source)
    factors = source.new_empty((4, images, channels))
    factors[0], factors[1], factors[3] = mean, scale, gain
    factors[2] = shift + (factors[0] - mean) * scale  # The shift makes up for the rounding of the mean.
    result = in_huge_pages(_passes.empty(source.shape, torch.float32, memory_format))
    _core.scale_channels(sizes, placed(source), placed(addend), address(factors), placed(result), threads())
    return result


def statistics(norm: Norm, input: Tensor) -> tuple[Tensor, Tensor]:
    """Gives the mean and the biased variance, for each image and channel."""
    mean, mean_square = norm.pooled(channel_means(input, input))
    return mean, (mean_square - mean * mean).clamp_min(0)


class Normalise(torch.autograd.Function):
    """`moments` is None under a dispatch mode, which must see PyTorch's operators.

    `Apply` says why this runs even then.
    """

    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        norm: Norm,
        moments: Any,
        are_fixed: bool,
    ) -> Tensor:
        ctx.save_for_backward(input, weight, bias)
        ctx.set_materialize_grads(False)
        ctx.norm, ctx.are_fixed, ctx.mean = norm, are_fixed, None
        if moments is None:
            # The result may be a view, to which autograd would allow no write.
            return norm.in_pytorch(input.contiguous(), weight, bias).clone(memory_format=norm.output_format)
        ctx.mean, ctx.inverse_deviation = moments[0], (moments[1] + norm.eps).rsqrt()
        scale = ctx.inverse_deviation if weight is None else ctx.inverse_deviation * weight
        return scaled(norm.output_format, input, ctx.mean, scale, 0 if bias is None else bias)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad_output is None:
            return (None,) * len(ctx.needs_input_grad)
        tensors, needs = ctx.saved_tensors, ctx.needs_input_grad[:3]
        grad_output = _admission.as_plain(grad_output)
        with _private.without_overrides():
            if ctx.mean is None or is_hidden_from_us(grad_output):
                return *backward_in_pytorch(ctx.norm, tensors, grad_output, needs), None, None, None

            # With y = (x - mean) / deviation, and h = grad_output * weight, the gradient of x is
            # (h - pooled(h) - y * pooled(h * y)) / deviation. Fixed statistics leave only its first term.
            input, grad_output, inverse = dense(tensors[0]), dense(grad_output), ctx.inverse_deviation
            weight = 1 if tensors[1] is None else tensors[1]
            mean_grad, mean_product = channel_means(grad_output, input)
            mean_grad_y = (mean_product - ctx.mean * mean_grad) * inverse
            grad_input = None
            if needs[0] and ctx.are_fixed:
                grad_input = scaled(format_of(input), grad_output, 0, inverse * weight, 0)
            elif needs[0]:
                shift = -ctx.norm.pooled(mean_grad * weight) * inverse
                scale = -ctx.norm.pooled(mean_grad_y * weight) * inverse * inverse
                grad_input = scaled(
                    format_of(input), input, ctx.mean, scale, shift, grad_output, inverse * weight
                )
            grad_weight, grad_bias = (mean.sum(0) * sizes_of(input)[1] for mean in (mean_grad_y, mean_grad))
        return (
            grad_input,
            grad_weight if needs[1] else None,
            grad_bias if needs[2] else None,
            None,
            None,
            None,
        )


def backward_in_pytorch(
    norm: Norm, tensors: Any, grad_output: Tensor, needs: tuple[bool, ...]
) -> list[Tensor | None]:
    is_differentiated = torch.is_grad_enabled()
    with torch.enable_grad():
        own = [None if tensor is None else _passes.differentiable_alias(tensor) for tensor in tensors]
        input, weight, bias = own
        assert input is not None
        output = norm.in_pytorch(input.contiguous(), weight, bias)
    wanted = [tensor for tensor, is_needed in zip(own, needs, strict=True) if is_needed]
    found = list(torch.autograd.grad(output, wanted, grad_output, create_graph=is_differentiated))
    return [found.pop(0) if is_needed else None for is_needed in needs]


def takes(input: Any, eps: Any, *per_channel: Any) -> bool:
    # A tracer would record our questions about the tensor, so it is ruled out first.
    if _admission.why_not_now() or _admission.why_not_tensor(input):
        return False
    if input.dim() < 3 or input.numel() < LEAST_ELEMENTS:
        return False
    if is_dense_channels_last(input):
        # Where an extent of 1 leaves the format in doubt, PyTorch's norms each have their own answer.
        is_worth_it = is_channels_last(input) and not input.is_contiguous()
    else:
        is_worth_it = (
            input.is_contiguous() and input.dtype == torch.float32 and sizes_of(input)[1] >= LEAST_POSITIONS
        )
    given = [tensor for tensor in per_channel if tensor is not None]
    return (
        is_worth_it
        and isinstance(eps, float)
        and eps > 0
        and all(_admission.why_not_tensor(one) is None and one.shape == input.shape[1:2] for one in given)
        and all(map(_admission.holds_its_elements, (input, *given)))
        and any(all(one.dtype == dtype for one in given) for dtype in (input.dtype, torch.float32))
    )


def normalise(
    norm: Norm, input: Tensor, weight: Tensor | None, bias: Tensor | None, fixed: Any = None
) -> tuple[Tensor, Any]:
    """Gives the result, and the statistics that it used, unless a dispatch mode is watching."""
    source = dense(input)
    moments = None if _private.dispatch_modes() else fixed or statistics(norm, source.detach())
    weight = None if weight is None else weight.float()
    bias = None if bias is None else bias.to(torch.float32, copy=True)  # PyTorch does not save the bias.
    return Normalise.apply(source, weight, bias, norm, moments, fixed is not None).to(input.dtype), moments


def in_groups(groups: int, eps: float, memory_format: Any) -> Norm:
    return Norm(
        groups, False, eps, memory_format, lambda x, w, b: functional.group_norm(x, groups, w, b, eps)
    )


def group_norm(
    input: Tensor, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Tensor | None:
    if not takes(input, eps, weight, bias) or num_groups < 1 or input.shape[1] % num_groups:
        return None
    return normalise(in_groups(num_groups, eps, format_of(input)), input, weight, bias)[0]


def instance_norm(
    input: Tensor,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor | None:
    is_stateless = use_input_stats and running_mean is None and running_var is None
    if not is_stateless or not takes(input, eps, weight, bias):
        return None
    if torch.is_grad_enabled():
        # PyTorch saves copies of these for the gradients, so a model may go on to write to them.
        weight = None if weight is None else weight.clone()
        input = input if input.is_contiguous() else in_huge_pages(torch.empty_like(input)).copy_(input)
    return normalise(in_groups(input.shape[1], eps, torch.contiguous_format), input, weight, bias)[0]


def batch_norm(
    input: Tensor,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor | None:
    learns = torch.is_grad_enabled() and any(one is not None and one.requires_grad for one in (weight, bias))
    if not (training or learns) or not takes(input, eps, running_mean, running_var, weight, bias):
        return None
    count, has_running = input.numel() // input.shape[1], running_mean is not None and running_var is not None
    if not (has_running or (training and running_mean is running_var)):
        return None

    fixed = None if training else (running_mean.double(), running_var.double())
    kept = (None, None) if fixed is None else (fixed[0].float(), fixed[1].float())
    norm = Norm(
        input.shape[1],
        True,
        eps,
        format_of(input),
        lambda x, w, b: functional.batch_norm(x, *kept, w, b, training, 0, eps),
    )
    output, moments = normalise(norm, input, weight, bias, fixed)
    if training and has_running:
        if moments is None:
            variance, mean = torch.var_mean(input.detach().float(), [0, *range(2, input.dim())], correction=0)
        else:
            mean, variance = moments[0][0], moments[1][0]
        # PyTorch does not count this as a write, so that earlier passes can still be differentiated.
        for running, new in ((running_mean, mean), (running_var, variance * count / (count - 1))):
            running.data.copy_((1 - momentum) * running.data.double() + momentum * new)
    return output


NORMS: dict[Any, Callable[..., Tensor | None]] = {
    functional.batch_norm: batch_norm,
    functional.group_norm: group_norm,
    functional.instance_norm: instance_norm,
}
