"""Lists the convolutions and pads that a PyTorch model runs, by watching it run."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from tilewright._listing import Listing
from tilewright.torch import _private
from tilewright.torch._admission import is_being_listed
from tilewright.torch._classes import CONVOLUTIONS
from tilewright.torch._functional import READERS
from tilewright.torch._layer import LAST_FORMATS, TYPES, Call, Layer
from tilewright.torch._passes import gradient_roles

Seen = tuple[Layer, Tensor, Tensor | None, Tensor | None]  # A layer, its input, its weight and its bias.


class Lister(TorchFunctionMode):
    def __init__(self, training: bool) -> None:
        super().__init__()
        self.listing = Listing()
        self.modules: list[tuple[str, nn.Module | None]] = [("", None)]
        self._training = training
        self._seen: set[tuple[str, str]] = set()
        self._own_pad: tuple[Seen, Tensor] | None = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = function(*args, **(kwargs or {}))
        name, module = self.modules[-1]
        if function in READERS:
            found = READERS[function](*args, **(kwargs or {}))
            self._add(name, module, (found.layer(), found.input, found.weight, found.bias), output)
        elif (
            getattr(function, "__name__", "")
            .lstrip("_")
            .startswith(("convolution", "conv_", "conv1d", "conv2d", "conv3d"))
        ):
            self.listing.skip(name or "model", f"it calls {function.__name__}")
        return output

    def _add(self, name: str, module: Any, found: Seen, output: Tensor) -> None:
        layer, input, weight, bias = found
        # A module's padding_mode is a pad and then a convolution, which we make one kernel.
        if (
            layer.op == "pad"
            and isinstance(module, CONVOLUTIONS)
            and layer.mode == module.padding_mode
            and layer.padding == _private.reversed_padding(module)
        ):
            self._own_pad = found, output
            return
        if self._own_pad is not None:
            (first, source, _, _), padded = self._own_pad
            self._own_pad = None
            if padded is input and layer.op == "conv" and not any(layer.padding):
                layer, input = layer._replace(padding=first.padding, mode=first.mode), source
            else:
                self._list(name or "pad", (first, source, None, None), padded)
        self._list(name or layer.op, (layer, input, weight, bias), output)

    def _list(self, name: str, found: Seen, output: Tensor) -> None:
        layer, input, weight, bias = found
        if output.dtype not in TYPES:
            self.listing.skip(name, f"it holds {output.dtype}")
            return
        batch = (1,) * (weight is not None and input.dim() < weight.dim())
        weights = () if weight is None else tuple(weight.shape)
        shape = (*batch, *input.shape)
        is_last = layer.keeps_channels_last(input, weight)
        memory_format = LAST_FORMATS[len(shape)] if is_last else torch.contiguous_format
        call = Call(layer, shape, weights, bias is not None, output.dtype, memory_format, memory_format)
        gradients = gradient_roles([self._training, self._training and weight is not None])
        for role in ["forward", *gradients]:
            label = name if role == "forward" else f"{name}_{role}"
            problem = call.problem(role, (*batch, *output.shape))
            if (label, problem) not in self._seen:
                self._seen.add((label, problem))
                self.listing.add(label, problem)


def list_problems(model: nn.Module, example_input: Any, training: bool) -> Listing:
    """The model runs once, in evaluation mode, so that it learns nothing from the example."""
    lister = Lister(training)

    def enter(name: str, module: nn.Module, _: Any) -> None:
        lister.modules.append((name, module))

    def leave(*_: Any) -> None:
        lister.modules.pop()

    with ExitStack() as undo, torch.no_grad():
        undo.callback(is_being_listed.reset, is_being_listed.set(True))
        for name, module in model.named_modules():
            if isinstance(module, torch.jit.ScriptModule):
                lister.listing.skip(name or "model", "it is TorchScript, which cannot be watched")
                continue
            undo.callback(setattr, module, "training", module.training)
            module.training = False
            undo.enter_context(module.register_forward_pre_hook(partial(enter, name)))
            undo.enter_context(module.register_forward_hook(leave))
        with lister:
            model(*(example_input if isinstance(example_input, tuple) else (example_input,)))
    return lister.listing
