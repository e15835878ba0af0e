"""Runs a frozen model's network on tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function

from tilewright import _arrays
from tilewright._core import Refusal
from tilewright._loading import open_network, weights_path
from tilewright._memo import remember
from tilewright._network import Call, Network, Shape
from tilewright._tool import Options, library_folder
from tilewright.torch import _private
from tilewright.torch._admission import holds_its_elements
from tilewright.torch._memory import Threads, address, in_huge_pages, threads
from tilewright.torch._shapes import Shapes

PICKLE_VERSION = 1
TYPES = {word: getattr(torch, name) for word, name in _arrays.TYPE_NAMES.items()}


@dataclass(frozen=True, repr=False)
class Source:
    """A network file, its weights, and how to build them. Pickled modules hold this class."""

    text: str
    weights: bytes
    flags: Sequence[str]
    options: Options
    shows_progress: bool

    def build(self) -> Network:
        with library_folder() as folder:
            path = folder / "model.network"
            path.write_text(self.text)
            weights_path(path).write_bytes(self.weights)
            try:
                return open_network(path, self.flags, self.options, self.shows_progress, threads())
            except Refusal as refusal:
                # The file is about to go, and the tensor that the message names says more than its line.
                place, _, reason = str(refusal).partition(": ")
                raise Refusal(f"cannot freeze {reason}") if place.startswith(str(path)) else refusal from None


class Runner:
    """It never changes, so the copies of a module share it."""

    def __init__(self, source: Source, shapes: Shapes, network: Network) -> None:
        self.source = source
        self.shapes = shapes
        self.network = network
        self._input_types = [TYPES[one["dtype"]] for one in network.inputs]
        self._output_types = [TYPES[one["dtype"]] for one in network.outputs]
        self._routes: dict[Any, tuple[Call, bool]] = {}

    def __deepcopy__(self, _: Any) -> "Runner":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled_runner, (PICKLE_VERSION, self.source, self.shapes)

    def run(self, *tensors: Any) -> tuple[Tensor, ...]:
        if has_torch_function(tensors):
            # A subclass calls us again with itself switched off, and wraps our outputs as it does PyTorch's.
            return handle_torch_function(self.run, tensors, *tensors)
        for name, tensor, dtype in zip(self.shapes.names, tensors, self._input_types, strict=True):
            require_taken(name, tensor, dtype)
        if torch.jit.is_tracing() or _private.dispatch_modes() or _private.is_transforming():
            raise RuntimeError("a frozen module has no operators to trace, watch or differentiate")

        key = tuple([tensor.shape for tensor in tensors]), threads()
        call, is_short = self._routes.get(key) or self._route(*key)
        if is_short:
            batch = len(tensors[self.shapes.batched[0]])
            tensors = self._filled(tensors, batch)
        inputs = [tensor.resolve_neg().contiguous() for tensor in tensors]
        outputs = [
            in_huge_pages(torch.empty(shape, dtype=dtype, device="cpu"))
            for shape, dtype in zip(call.output_shapes, self._output_types, strict=True)
        ]
        self.network.run(call, list(map(address, inputs)), list(map(address, outputs)))
        return tuple([output[:batch] for output in outputs] if is_short else outputs)

    def _route(self, given: tuple[Shape, ...], team: Threads) -> tuple[Call, bool]:
        shapes = self.shapes.to_run(tuple(map(tuple, given)))
        route = self.network.prepare(shapes, team), shapes != given
        remember(self._routes, (given, team), route)
        return route

    def _filled(self, tensors: Sequence[Tensor], batch: int) -> tuple[Tensor, ...]:
        """The last sample is repeated, since zeros might be data that the model never meets."""
        rows = torch.arange(self.shapes.traced[self.shapes.batched[0]][0], device="cpu").clamp(max=batch - 1)
        return tuple(one[rows] if index in self.shapes.batched else one for index, one in enumerate(tensors))


def unpickled_runner(version: int, source: Source, shapes: Shapes) -> Runner:
    """Pickled modules name this function."""
    if version != PICKLE_VERSION:
        raise Refusal(f"the frozen module is of version {version}, and this release reads {PICKLE_VERSION}")
    return Runner(source, shapes, source.build())


def require_taken(name: str, tensor: Any, dtype: Any) -> None:
    if type(tensor) is not Tensor and not (isinstance(tensor, Tensor) and holds_its_elements(tensor)):
        raise TypeError(f"{name} is a {type(tensor).__name__}, and a frozen module takes an ordinary tensor")
    if tensor.dtype != dtype:
        raise TypeError(f"{name} holds {tensor.dtype}, and the model was frozen for {dtype}")
    if not tensor.is_cpu or tensor.layout != torch.strided or tensor.is_nested:
        raise ValueError(f"{name} must be a dense tensor on the cpu")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(
            f"{name} requires a gradient, which a frozen module cannot give; "
            "call it under torch.no_grad(), or train with tilewright.torch.accelerate"
        )
