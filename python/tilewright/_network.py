"""A whole network's library, as a function of arrays."""

import math
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright import _arrays, _core
from tilewright._memo import remember
from tilewright._packed import NAME as NAME
from tilewright._packed import (
    PackedNetwork,
    Port,
    Shape,
    Threads,
    as_result,
    dense_arrays,
    new_array,
    own_threads,
    ranks_of,
    sizes_of,
)
from tilewright._progress import Bar
from tilewright._stream import Stream

# This gives a new, dense tensor of some library for a shape and a type, and its address.
Allocate = Callable[[Shape, str], tuple[Any, int]]
Progress = Callable[[float], object]

# A call that is shorter than this shows no bar, and never takes the GIL back to look for a signal.
QUIET_SECONDS = 1.0


class Call(NamedTuple):
    """Holds all that depends only on the inputs' shapes and the threads, so that calls can share it."""

    functions: _core.NetworkFunctions
    workspace_bytes: int
    output_shapes: list[Shape]


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


class Network:
    """A whole model as one function, which `load` makes. Any number of threads can call it at once.

    `inputs` and `outputs` list each tensor's `name`, `shape` and `dtype`. An extent that is left to run time
    appears as its name, or as None if it is a formula of others or comes from the data. `metadata` is what
    the model says about itself, such as the names of its classes.
    """

    def __init__(
        self,
        library: Path,
        description: Mapping[str, Any],
        weights: _arrays.Array,
        threads: Threads,
        shows_progress: bool = False,
        with_streams: "Callable[[], Network] | None" = None,
    ) -> None:
        self._packed = packed = PackedNetwork(library, description, weights, threads)
        self.inputs: list[Port] = description["inputs"]
        self.outputs: list[Port] = description["outputs"]
        self.takes_seed: bool = description["takes_seed"]
        self.metadata = {decoded(key): decoded(value) for key, value in packed.library.metadata(NAME).items()}
        self._streaming = packed if "stream" in description else None
        self._with_streams, self._generating = with_streams, threading.Lock()
        self._shows_progress = shows_progress
        self._fields: list[str] = description["shape_fields"]
        self._output_types = [one["dtype"] for one in self.outputs]
        self._finds_sizes: bool = description["finds_sizes"]
        self._capacities = {field: packed.typical_sizes[field] for field in description["capacity_fields"]}
        self._calls: dict[tuple[tuple[Shape, ...], Threads], Call] = {}

    def __call__(
        self, *inputs: Any, threads: int = 0, seed: int | None = None, progress: Progress | None = None
    ) -> Any:
        """Gives the output, or a tuple of several, as arrays of the first input's library.

        A model with random numbers draws them from `seed`, or afresh for each call if there is none.
        `progress` takes the place of the bar: it is told the share that is done, and may raise to cancel.
        """
        arrays = dense_arrays("the network", self.inputs, inputs)
        shapes, addresses = tuple(one.shape for one in arrays), [one.ctypes.data for one in arrays]
        results = self.compute(shapes, addresses, own_threads(threads), seed, progress=progress)
        return as_result(results, inputs[0] if inputs else None)

    def stream(self, *fixed: Any) -> Stream:
        """Starts a stream, which takes the inputs that have a time axis in pieces. `fixed` are the others.

        Unless `load` was given `stream=True`, the first one generates their code. That raises a Refusal,
        which names the layer at fault, if the network cannot stream.
        """
        with self._generating:
            if self._streaming is None:
                if self._with_streams is None:
                    raise _core.Refusal("the library was built without --stream")
                self._streaming = self._with_streams()._packed
        return Stream(self._streaming, fixed)

    def compute(
        self,
        shapes: tuple[Shape, ...],
        inputs: Sequence[int],
        threads: Threads,
        seed: int | None,
        allocate: Allocate = new_array,
        progress: Progress | None = None,
    ) -> Sequence[Any]:
        """Gives the outputs for dense inputs at these addresses, which it does not check."""
        if seed is None:
            seed = secrets.randbits(63) if self.takes_seed else 0
        elif not -(2**63) <= seed < 2**63:
            raise ValueError(f"seed={seed}: must fit in 64 bits, with a sign")
        while True:
            call = self.prepare(shapes, threads)
            results, outputs = zip(*map(allocate, call.output_shapes, self._output_types), strict=True)
            if not self._finds_sizes:
                self._run(call, inputs, outputs, threads, seed, progress)
                return results
            # The `found` struct holds a shape struct, and then each output's extents.
            found = np.zeros(len(self._fields) + sum(max(one.ndim, 1) for one in results), np.int64)
            if self._run(call, inputs, [*outputs, found.ctypes.data], threads, seed, progress):
                return self._trimmed(results, found[len(self._fields) :].tolist(), allocate)
            self._raise_capacities(dict(zip(self._fields, found.tolist(), strict=False)))

    def prepare(self, shapes: tuple[Shape, ...], threads: Threads) -> Call:
        """Works out what a call needs. Raises a ValueError unless the network takes these shapes."""
        if (call := self._calls.get((shapes, threads))) is None:
            sizes = self._capacities | sizes_of(self.inputs, shapes)
            functions = self._packed.functions_at(sizes)
            self._packed.check_derived_extents(sizes, shapes)
            fixed: list[Any] = [one.get("most", one["shape"]) for one in self.outputs]
            outputs = functions.output_shapes(ranks_of(self.outputs)) if self._fields else fixed
            call = Call(functions, functions.workspace_bytes(threads), list(map(tuple, outputs)))
            remember(self._calls, (shapes, threads), call)
        return call

    def _run(
        self,
        call: Call,
        inputs: Sequence[int],
        outputs: Sequence[int],
        threads: Threads,
        seed: int,
        progress: Progress | None,
    ) -> bool:
        """Returns False if a size that comes from the data needs more room than the call has."""
        workspace, bar = self._packed.borrow_workspace(call.workspace_bytes), Bar(self._shows_progress)
        pointers = [*inputs, self._packed.weights.address, workspace.address, *outputs]
        tell, quiet_seconds = (bar.show, QUIET_SECONDS) if progress is None else (progress, 0.0)
        try:
            return call.functions.call(pointers, threads, seed, tell, quiet_seconds)
        finally:
            bar.wipe()
            self._packed.return_workspace(workspace)

    def _trimmed(self, results: Sequence[Any], extents: Sequence[int], allocate: Allocate) -> list[Any]:
        """Each result is dense at the start of a tensor that had room for the most that it could be."""
        exact = list(results)
        for index, room in enumerate(results):
            shape, extents = tuple(extents[: room.ndim]), extents[max(room.ndim, 1) :]
            if shape != room.shape:
                exact[index], _ = allocate(shape, self._output_types[index])
                exact[index][...] = room.ravel()[: math.prod(shape)].reshape(shape)
        return exact

    def _raise_capacities(self, needs: Mapping[str, int]) -> None:
        """Leaves room to spare, so that a run of slightly longer results does not repeat each call."""
        self._capacities = {
            field: most if needs[field] <= most else min(needs[field] * 3 // 2, 2**30)
            for field, most in self._capacities.items()
        }
        self._calls = {}
