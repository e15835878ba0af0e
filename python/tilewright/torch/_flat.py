"""A copy of a model as a function from tensors to tensors, which is what the exporter and the trials call."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from tilewright._core import Refusal
from tilewright.torch._arguments import Arguments, leaves_of, mapped
from tilewright.torch._aten.private import tracing_through_compiled_code
from tilewright.torch._held import copied, tensors_in
from tilewright.torch._structure import Structure, taken_apart

# No model is likely to choose either of these for itself.
SEED, OTHER_SEED = 0x5EED_7113, 0x5EED_7114


class Findings:
    """Of the last call."""

    structure: Structure
    inputs_afterwards: list[Tensor]
    kept: list[str]  # Where the model put the tensors that it has kept.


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
        # The exporter would take tensors in an attribute for the model's own.
        self._example = mapped(
            lambda _, leaf: None if isinstance(leaf, Tensor) else leaf, "", (args, dict(kwargs))
        )
        # The exporter undoes what `forward` does to a module's own attributes.
        self.findings = Findings()

    def fresh(self) -> "Flat":
        """The same on a copy of the model, in evaluation mode and with no acceleration."""
        twin = copy.copy(self)
        twin.__dict__.update(_modules={}, findings=Findings())
        try:
            twin.model = copied(self.model)
        except Exception as error:
            raise self.refusal(f"it cannot be copied: {error}") from error
        for module in twin.model.modules():
            vars(module).pop("_tilewright", None)
        twin.model.eval()
        return twin

    def forward(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Gives the model's outputs, and after them any tensors that it has kept from this call."""
        held = {id(one): one for one in tensors_in(self.model).values()}
        outputs = self.outputs(tensors)
        kept = {path: one for path, one in tensors_in(self.model).items() if id(one) not in held}
        self.findings.kept = list(kept)
        return *outputs, *kept.values()

    def outputs(self, tensors: Sequence[Tensor]) -> list[Tensor]:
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
        return outputs

    def describe(self, path: str) -> str:
        """Names the innermost module on a path from the model."""
        modules = dict(self.model.named_modules(remove_duplicate=False))
        while path not in modules:
            path = path.rpartition(".")[0]
        return f"{path or 'the model'} ({type(modules[path]).__name__})"

    def refusal(self, reason: str, path: str = "") -> Refusal:
        return Refusal(f"cannot freeze {self.describe(path)}: {reason}")

    def refusal_of_state(self, path: str) -> Refusal:
        return self.refusal(f"a call changes {path}, and a network cannot keep state between calls", path)


@contextmanager
def seeded(seed: int = SEED) -> Iterator[None]:
    """Calls in this context draw the same random numbers, and leave the user's generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def plain_inference() -> Iterator[None]:
    """Whatever the caller's modes are, the copies of a model are made and run in these."""
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.compiler.set_stance("force_eager"),
        tracing_through_compiled_code(),
        on_cpu,
    ):
        yield
