"""Runs a frozen model's networks on tensors."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function

from tilewright import _arrays
from tilewright._arrays import shape_text
from tilewright._core import Refusal
from tilewright._loading import open_network, weights_path
from tilewright._memo import remember
from tilewright._network import Network
from tilewright._packed import Shape
from tilewright._tool import Options, library_folder
from tilewright.torch import _private
from tilewright.torch._admission import holds_its_elements
from tilewright.torch._memory import Threads, address, in_huge_pages, threads
from tilewright.torch._shapes import Extents

PICKLE_VERSION = 2
# Under this key, a network's metadata says what else it reports as an index out of range.
OTHER_FAULTS = "other faults"
TYPES = {word: getattr(torch, name) for word, name in _arrays.TYPE_NAMES.items()}


class BadData(IndexError, RuntimeError, ValueError):
    """An operator cannot take the values that a call gave it. PyTorch's own raise any of these errors."""


def drawn_seed() -> int:
    """It comes from PyTorch's generator, so that `torch.manual_seed` repeats a network's random numbers."""
    return int(torch.randint(2**63 - 1, (), device="cpu"))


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


@dataclass(frozen=True)
class Variant:
    """A network, and the shapes that it is right for. Pickled modules hold this class."""

    source: Source
    extents: Extents


class Runner:
    """The first variant serves the example, and any other is built when a call first needs it.

    What it computes never changes, so the copies of a module share it.
    """

    def __init__(self, names: Sequence[str], variants: Sequence[Variant], why_no_short_batch: str) -> None:
        self.names = names
        self.variants = variants
        self.network = variants[0].source.build()
        self._why_no_short_batch = why_no_short_batch
        self._networks = {0: self.network}
        self._building = threading.Lock()
        self._input_types = [TYPES[one["dtype"]] for one in self.network.inputs]
        self._routes: dict[tuple[Shape, ...], Network] = {}

    def __deepcopy__(self, _: Any) -> "Runner":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled_runner, (PICKLE_VERSION, self.names, self.variants, self._why_no_short_batch)

    def run(self, *tensors: Any) -> tuple[Tensor, ...]:
        if has_torch_function(tensors):
            # A subclass calls us again with itself switched off, and wraps our outputs as it does PyTorch's.
            return handle_torch_function(self.run, tensors, *tensors)
        for name, tensor, dtype in zip(self.names, tensors, self._input_types, strict=True):
            require_taken(name, tensor, dtype)
        if torch.jit.is_tracing() or _private.dispatch_modes() or _private.is_transforming():
            raise RuntimeError("a frozen module has no operators to trace, watch or differentiate")

        shapes, team = tuple([tuple(tensor.shape) for tensor in tensors]), threads()
        network = self._routes.get(shapes) or self._route(shapes, team)
        inputs = [tensor.resolve_neg().contiguous() for tensor in tensors]
        addresses, seed = list(map(address, inputs)), drawn_seed() if network.takes_seed else 0
        try:
            return tuple(network.compute(shapes, addresses, team, seed, new_tensor))
        except ValueError as error:
            others = network.metadata.get(OTHER_FAULTS)
            raise BadData(f"{error}, or {others}" if others else str(error)) from None

    def _route(self, shapes: tuple[Shape, ...], team: Threads) -> Network:
        cause = None
        fitting = [at for at, one in enumerate(self.variants) if one.extents.first_misfit(shapes) is None]
        if not fitting:
            raise ValueError(self._why_undeclared(shapes))
        for index in fitting:
            if (old := self.variants[index].extents.old) is None or old.meet_conditions(shapes):
                network = self._built(index)
                try:
                    network.prepare(shapes, team)
                except ValueError as error:
                    cause = error
                else:
                    remember(self._routes, shapes, network)
                    return network
        text = ", ".join(f"{name} of {shape_text(one)}" for name, one in zip(self.names, shapes, strict=True))
        raise ValueError(
            f"the model may take another path for {text} than for its example; freeze it for that shape"
        ) from cause

    def _built(self, index: int) -> Network:
        with self._building:
            if index not in self._networks:
                self._networks[index] = self.variants[index].source.build()
            return self._networks[index]

    def _why_undeclared(self, shapes: Sequence[Shape]) -> str:
        extents = self.variants[0].extents
        index = extents.first_misfit(shapes) or 0
        shape, allowed = shapes[index], extents.allowed[index]
        is_short = len(shape) == len(allowed) > 0 and 0 < shape[0] < allowed[0][0]
        advice = (is_short and self._why_no_short_batch) or "dynamic= leaves axes to run time"
        return (
            f"{self.names[index]} has shape {shape_text(shape) or 'scalar'}, "
            f"and the model was frozen for {extents.text(index)}; {advice}"
        )


def new_tensor(shape: Shape, dtype: str) -> tuple[Tensor, int]:
    tensor = in_huge_pages(torch.empty(shape, dtype=TYPES[dtype], device="cpu"))
    return tensor, tensor.data_ptr()


def unpickled_runner(version: int, *parts: Any) -> Runner:
    """Pickled modules name this function."""
    if version == 1:
        source, old = parts
        extents = replace(Extents.of(old.traced, old.open_axes), old=old)
        why = "an earlier release filled a short batch up, which may change a result; freeze the model again"
        return Runner(old.names, [Variant(source, extents)], why if old.fills_batch else "")
    if version != PICKLE_VERSION:
        raise Refusal(
            f"the frozen module is of version {version}, and this release reads up to {PICKLE_VERSION}"
        )
    return Runner(*parts)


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
