"""All that we take from PyTorch's private names, for which it has no public ones.

`dev.py test --pytorch VERSION` tests them on any version.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import _device, _pytree

# Within this context, neither a tensor's subclass nor a `TorchFunctionMode` sees what is called.
without_overrides = torch._C.DisableTorchFunction

# How many `TorchDispatchMode`s are watching operators, as a FLOP counter or a tracer does.
dispatch_modes = torch._C._len_torch_dispatch_stack

# The `TorchFunctionMode` that `torch.device` and `set_default_device` put in force.
DefaultDevice = _device.DeviceContext

# The number of the backward pass that this thread is running, or NO_BACKWARD_PASS.
backward_pass = torch._C._current_graph_task_id
NO_BACKWARD_PASS = -1

# False for a tensor that only stands for others, as a batch of gradients does.
has_storage = torch._C._has_storage

# Applies a function to each leaf of nested containers, including those that libraries have registered.
map_leaves = _pytree.tree_map

_are_transforms_active = torch._C._are_functorch_transforms_active


def is_transforming() -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work."""
    return _are_transforms_active() or forward_ad._current_level >= 0


def is_exporting() -> bool:
    """For code that is being compiled or exported. PyTorch 2.6 has no `torch.compiler.is_exporting`."""
    if hasattr(torch.compiler, "is_exporting"):
        return torch.compiler.is_exporting()
    # An export that is not strict runs the code itself, with no translator.
    translator = getattr(torch._dynamo.symbolic_convert.tls, "current_tx", None)
    return translator is None or bool(translator.export)


def reversed_padding(convolution: Any) -> tuple[int, ...]:
    """What a module with a `padding_mode` gives to `functional.pad`."""
    return tuple(convolution._reversed_padding_repeated_twice)


def output_padding(transposed: Any, input: Tensor, output_size: list[int] | None) -> list[int]:
    window = transposed.stride, transposed.padding, transposed.kernel_size
    return transposed._output_padding(input, output_size, *window, len(window[2]), transposed.dilation)


def function_modes() -> list[Any]:
    """Lists the `TorchFunctionMode`s of this thread, outermost first."""
    return [torch._C._get_function_stack_at(index) for index in range(torch._C._len_torch_function_stack())]


def may_be_checkpointed() -> bool:
    """Whether this code may be either run of a part of a model that is run twice.

    A checkpoint that is not reentrant has saved-tensor hooks in force both times. A reentrant one runs first
    in the `forward` of an `autograd.Function`, which turns forward-mode gradients off, and then in a backward
    pass.
    """
    if backward_pass() != NO_BACKWARD_PASS:
        return True
    if not torch._C._is_fwd_grad_enabled():
        return not torch.is_inference_mode_enabled()
    try:
        # Nothing public tells whether there are hooks, but disabling them fails if there are.
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def is_bare_alias(view: Any, base: Any) -> bool:
    """Whether a view is all of its base, in the same graph, with no hooks of its own."""
    return (
        isinstance(view, Tensor)
        and view._base is base
        and view.grad_fn is not None
        and view.grad_fn.name() == "AliasBackward0"
        and view.grad_fn.next_functions[0][0] is base.grad_fn
        and not (view._backward_hooks or view.retains_grad)
    )
