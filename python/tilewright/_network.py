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

Shape = tuple[int, ...]
# This holds the number of threads, or 0 for the default, and whether they are OpenMP's.
Threads = tuple[int, bool]
# This gives a new, dense tensor of some library for a shape and a type, and its address.
Allocate = Callable[[Shape, str], tuple[Any, int]]

NAME = "network"
OWN_THREADS = 0, False


class Call(NamedTuple):
    """Holds all that depends only on the inputs' shapes and the threads, so that calls can share it."""

    functions: _core.NetworkFunctions
    workspace_bytes: int
    output_shapes: list[Shape]


def ranks_of(tensors: Sequence[Mapping[str, Any]]) -> list[int]:
    return [len(one["shape"]) for one in tensors]


def new_array(shape: Shape, dtype: str) -> tuple[_arrays.Array, int]:
    array = np.empty(shape, _arrays.STORED_TYPES[dtype])
    return array, array.ctypes.data


def decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


class Network:
    """A whole model as one function, which `load` makes. Any number of threads can call it at once.

    `inputs` and `outputs` list each tensor's `name`, `shape` and `dtype`. An extent that is left to run time
    appears as its name, or as None if it is a formula of others or comes from the data. `metadata` is what
    the model says about itself, such as the names of its classes.
    """

    def __init__(
        self, library: Path, description: Mapping[str, Any], weights: _arrays.Array, threads: Threads
    ) -> None:
        self.inputs: list[dict[str, Any]] = description["inputs"]
        self.outputs: list[dict[str, Any]] = description["outputs"]
        self._fields: list[str] = description["shape_fields"]
        self._output_types = [one["dtype"] for one in self.outputs]
        self._finds_sizes: bool = description["finds_sizes"]
        self.takes_seed: bool = description["takes_seed"]
        self._capacities: dict[str, int] = {
            field: typical
            for field, typical in zip(self._fields, description["typical_sizes"], strict=True)
            if field in description["capacity_fields"]
        }
        self._calls: dict[tuple[tuple[Shape, ...], Threads], Call] = {}
        self._local = threading.local()
        self._has_derived_input = any(None in one["shape"] for one in self.inputs)
        self._library = _core.SharedLibrary(library)

        typical = _core.NetworkFunctions(self._library, NAME, description["typical_sizes"])
        self.metadata = {decoded(key): decoded(value) for key, value in self._library.metadata(NAME).items()}
        self._packed = _arrays.aligned_bytes(typical.packed_bytes())
        self._packed_address = self._packed.ctypes.data
        typical.pack(weights, self._packed_address, threads)

    def __call__(self, *inputs: Any, threads: int = 0, seed: int | None = None) -> Any:
        """Gives the output, or a tuple of several, as arrays of the first input's library.

        A model with random numbers draws them from `seed`, or afresh for each call if there is none.
        """
        if len(inputs) != len(self.inputs):
            names = ", ".join(one["name"] for one in self.inputs)
            raise TypeError(f"the network takes {len(self.inputs)} ({names}), not {len(inputs)} inputs")
        if not 0 <= threads < 2**31:
            raise ValueError(f"threads={threads}: must be positive, or 0 for the default")
        arrays = [
            np.require(_arrays.view(wanted["name"], given, wanted["dtype"]), requirements=["C", "A"])
            for wanted, given in zip(self.inputs, inputs, strict=True)
        ]
        results = self.compute(
            tuple(array.shape for array in arrays),
            [one.ctypes.data for one in arrays],
            (threads, False),
            seed,
        )
        if inputs and not isinstance(inputs[0], np.ndarray):
            results = [_arrays.like(inputs[0], one) for one in results]
        return results[0] if len(results) == 1 else tuple(results)

    def compute(
        self,
        shapes: tuple[Shape, ...],
        inputs: Sequence[int],
        threads: Threads,
        seed: int | None,
        allocate: Allocate = new_array,
    ) -> Sequence[Any]:
        """Gives the outputs for dense inputs at these addresses, which it does not check."""
        if seed is None:
            seed = secrets.randbits(63) if self.takes_seed else 0
        elif not -(2**63) <= seed < 2**63:
            raise ValueError(f"seed={seed}: must fit in 64 bits, with a sign")
        while True:
            call = self.prepare(shapes, threads)
            results, outputs = zip(*map(allocate, call.output_shapes, self._output_types), strict=True)
            pointers = [*inputs, self._packed_address, self._workspace(call.workspace_bytes), *outputs]
            if not self._finds_sizes:
                call.functions.call(pointers, threads, seed)
                return results
            # The `found` struct holds a shape struct, and then each output's extents.
            found = np.zeros(len(self._fields) + sum(max(one.ndim, 1) for one in results), np.int64)
            if call.functions.call([*pointers, found.ctypes.data], threads, seed):
                return self._trimmed(results, found[len(self._fields) :].tolist(), allocate)
            self._raise_capacities(dict(zip(self._fields, found.tolist(), strict=False)))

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

    def prepare(self, shapes: tuple[Shape, ...], threads: Threads) -> Call:
        """Works out what a call needs. Raises a ValueError unless the network takes these shapes."""
        if (call := self._calls.get((shapes, threads))) is None:
            sizes = self._sizes(shapes)
            functions = _core.NetworkFunctions(
                self._library, NAME, [(self._capacities | sizes)[field] for field in self._fields]
            )
            if self._has_derived_input:
                self._check_derived_extents(functions, shapes)
            fixed = [one.get("most", one["shape"]) for one in self.outputs]
            outputs = functions.output_shapes(ranks_of(self.outputs)) if self._fields else fixed
            call = Call(functions, functions.workspace_bytes(threads), list(map(tuple, outputs)))
            remember(self._calls, (shapes, threads), call)
        return call

    def _workspace(self, size: int) -> int:
        """Each thread keeps its own, at the largest size that it has needed."""
        local = self._local
        if getattr(local, "size", -1) < size:
            local.workspace = _arrays.aligned_bytes(size)
            local.address, local.size = local.workspace.ctypes.data, size
        return local.address

    def _sizes(self, shapes: Sequence[Shape]) -> dict[str, int]:
        """Reads the extents that are left to run time from the inputs' shapes, and checks the fixed ones."""
        sizes: dict[str, int] = {}
        for wanted, shape in zip(self.inputs, shapes, strict=True):
            pairs = zip(wanted["shape"], shape, strict=False)
            extents = [
                sizes.setdefault(one, held) if isinstance(one, str) else one or held for one, held in pairs
            ]
            if len(shape) != len(wanted["shape"]) or tuple(extents) != shape:
                held, taken = _arrays.shape_text(shape), " x ".join(map(str, wanted["shape"]))
                raise ValueError(f"{wanted['name']} has shape {held}, and the network takes {taken}")
        return sizes

    def _check_derived_extents(self, functions: _core.NetworkFunctions, shapes: Sequence[Shape]) -> None:
        extents = functions.input_shapes(ranks_of(self.inputs))
        for wanted, given, needed in zip(self.inputs, shapes, map(tuple, extents), strict=True):
            if given != needed:
                held, taken = _arrays.shape_text(given), _arrays.shape_text(needed)
                raise ValueError(f"{wanted['name']} has shape {held}, and the network takes {taken}")
