"""A model as a function from tensors to tensors, which is what the exporter and the trials call."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from tilewright._core import Refusal
from tilewright.torch._arguments import Arguments, leaves_of, mapped
from tilewright.torch._structure import Structure, taken_apart


class Flat(nn.Module):
    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]):
        super().__init__()
        model = function if isinstance(function, nn.Module) else getattr(function, "__self__", None)
        if not isinstance(model, nn.Module):
            raise TypeError(f"freeze takes a module or one of its methods, not a {type(function).__name__}")
        if scripted := [
            path for path, one in model.named_modules() if isinstance(one, torch.jit.ScriptModule)
        ]:
            raise Refusal(f"cannot freeze {scripted[0] or 'the model'}: it is TorchScript")
        self.model = model
        self.arguments = Arguments(
            function.forward if isinstance(function, nn.Module) else function, args, kwargs
        )
        self._method = "__call__" if function is model else function.__name__
        self._example = args, kwargs
        # The exporter undoes what `forward` does to a module's own attributes.
        self.findings = Findings()

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        copies = {name: tensor.clone() for name, tensor in zip(self.arguments.names, tensors, strict=True)}
        bound = self.arguments.bind(*self._example)
        bound.arguments = mapped(copies.get, "", dict(bound.arguments))
        before = leaves_of(bound.arguments)
        result = getattr(self.model, self._method)(*bound.args, **bound.kwargs)

        after = leaves_of(bound.arguments)
        if changed := [name for name in before | after if before.get(name) is not after.get(name)]:
            raise Refusal(f"it changes its argument {changed[0]}, and a network keeps no state")
        self.findings.structure, outputs = taken_apart(result)
        self.findings.inputs_afterwards = list(copies.values())
        if not outputs:
            raise Refusal("it returns no tensor")
        return tuple(outputs)

    def describe(self, path: str) -> str:
        """Names the module at a path from the model."""
        return f"{path or 'the model'} ({type(self.model.get_submodule(path)).__name__})"


class Findings:
    """Of the last call."""

    structure: Structure
    inputs_afterwards: list[Tensor]


def restore(module: nn.Module, attributes: dict[str, Any]) -> None:
    for name in vars(module).keys() - attributes.keys():
        del vars(module)[name]
    vars(module).update(attributes)


@contextmanager
def plain_inference(model: nn.Module) -> Iterator[None]:
    """For a while, the model is in evaluation mode, and runs on PyTorch even if it is accelerated.

    Afterwards its modules have the attributes that they had, whatever its code has assigned.
    """
    # Parameters that were made in inference mode can be exported only in it.
    is_inference = any(not nn.parameter.is_lazy(one) and one.is_inference() for one in model.parameters())
    with ExitStack() as undo, torch.inference_mode(is_inference), torch.no_grad():
        undo.enter_context(torch.autocast("cpu", enabled=False))
        for module in model.modules():
            undo.callback(restore, module, dict(vars(module)))
            vars(module).pop("_tilewright", None)
        model.eval()
        yield
