"""All that we take from PyTorch's private names, for which it has no public ones.

`dev.py test --pytorch VERSION` tests them on any version.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.utils import _pytree

# Within this context, neither a tensor's subclass nor a `TorchFunctionMode` sees what is called.
without_overrides = torch._C.DisableTorchFunction

# Within this one, no `TorchDispatchMode` does.
without_dispatch = torch._C._DisableTorchDispatch

# How many `TorchDispatchMode`s are watching operators, as a FLOP counter or a tracer does.
dispatch_modes = torch._C._len_torch_dispatch_stack

# The number of the backward pass that this thread is running, or NO_BACKWARD_PASS.
backward_pass = torch._C._current_graph_task_id
NO_BACKWARD_PASS = -1

# False for a tensor that only stands for others, as a batch of gradients does.
has_storage = torch._C._has_storage

# Applies a function to each leaf of nested containers, including those that libraries have registered.
map_leaves = _pytree.tree_map

# The operator that an exported graph has for a batch norm in evaluation mode.
inference_batch_norm = torch.ops.aten._native_batch_norm_legit_no_training.default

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


def is_observed(root: nn.Module) -> bool:
    """Whether a hook may keep the activations inside a model, or compiled code takes them.

    It runs at every call of a model, so it avoids `modules()`, which is several times slower.
    """
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return True
    modules, seen = [root], set()
    for module in modules:
        own = module.__dict__
        if own["_forward_hooks"] or own["_backward_hooks"] or own["_backward_pre_hooks"]:
            return True
        if own["_forward_pre_hooks"] and not all(map(is_pytorchs, own["_forward_pre_hooks"].values())):
            return True
        if "_c" in own or "dynamo_ctx" in own or "_compiled_call_impl" in own:
            return True
        if own["_modules"] and id(module) not in seen:
            seen.add(id(module))
            modules += [child for child in own["_modules"].values() if child is not None]
    return False


def is_pytorchs(hook: Any) -> bool:
    """Such hooks compute a weight, or give a lazy module its shape."""
    return str(getattr(hook, "__module__", "")).startswith("torch.nn.")


def remove_foreign_hooks(module: nn.Module) -> None:
    for hooks in (module._forward_hooks, module._forward_pre_hooks):
        for key in [key for key, hook in hooks.items() if not is_pytorchs(hook)]:
            del hooks[key]


def has_saved_tensor_hooks() -> bool:
    """A checkpoint that is not reentrant installs such hooks. Disabling them fails if any are installed."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def attribute_tables(module: nn.Module) -> tuple[dict[str, Any], ...]:
    """Every dictionary in which a module keeps tensors of its own."""
    return module._parameters, module._buffers, vars(module)


def base_of(tensor: Tensor) -> Tensor:
    """Gives the tensor that this is a view of, if there is one of the same type."""
    return tensor if tensor._base is None or tensor._base.dtype != tensor.dtype else tensor._base


def is_bare_alias(view: Tensor, base: Tensor) -> bool:
    """Whether a view is all of its base, in the same graph, with no hooks of its own."""
    return (
        view._base is base
        and view.grad_fn is not None
        and view.grad_fn.name() == "AliasBackward0"
        and view.grad_fn.next_functions[0][0] is base.grad_fn
        and not (view._backward_hooks or view.retains_grad)
    )


def size_conditions(sizes: list[Any]) -> str:
    """An expression for all that a trace has assumed of these sizes, of which some are symbols."""
    symbol = next(size for size in sizes if isinstance(size, torch.SymInt))
    return symbol.node.shape_env.produce_guards_expression(sizes) or "True"


def meets_conditions(conditions: str, sizes: list[int]) -> bool:
    # This module takes a second to import.
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    return bool(ShapeEnv().evaluate_guards_expression(conditions, sizes))
