"""A whole network's library, as a function of arrays."""

import ctypes
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright import _arrays, _core
from tilewright._memo import remember

Shape = tuple[int, ...]
# This holds the number of threads, or 0 for the default, and whether they are OpenMP's.
Threads = tuple[int, bool]

NAME = "network"
OWN_THREADS = 0, False
OUT_OF_MEMORY = 4
UNSUPPORTED_CPU = 6
SHAPE_STATUSES = {
    8: "an extent is empty, the layers do not fit together, or the model would take another branch",
    9: "the channels do not agree",
    10: "a padding reaches too far",
    11: "a window is larger than its input",
    12: "a tensor would be too large",
}


class Context(ctypes.Structure):
    """Mirrors the start of a `tw_context`. Its `size` tells the library that the memory hooks are absent."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("threads", ctypes.c_int),
        ("user", ctypes.c_void_p),
        ("parallel_for", ctypes.c_void_p),
    )


class Library:
    """Holds a network's C functions. Dropping it unloads them, which `ctypes.CDLL` would never do."""

    def __init__(
        self, path: Path, has_shape: bool, has_derived_input: bool, inputs: int, outputs: int
    ) -> None:
        self._loaded = _core.SharedLibrary(path)
        pointer, size, status = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int

        def function(suffix: str, result: Any, *parameters: Any) -> Any:
            prototype = ctypes.CFUNCTYPE(result, *[pointer] * has_shape, *parameters)
            return prototype(self._loaded.function(NAME + suffix))

        self.packed_size = function("_packed_size", size)
        self.pack = function("_pack", status, pointer, size, pointer, pointer)
        self.workspace_size = function("_workspace_size", size, pointer)
        self.compute = function("", status, *[pointer] * (inputs + outputs + 3))
        if has_shape:
            self.output_shape = function("_output_shape", status, *[pointer] * outputs)
        if has_derived_input:
            self.input_shape = function("_input_shape", status, *[pointer] * inputs)


class Call(NamedTuple):
    """Holds all that depends only on the inputs' shapes and the threads, so that calls can share it."""

    # This is the first argument of the library's functions, or is empty if they take no shape.
    shape: list[Any]
    context: Any
    workspace_bytes: int
    output_shapes: list[Shape]


def context_for(threads: Threads) -> Any:
    count, is_openmp = threads
    parallel_for = _core.openmp_parallel_for() if is_openmp else None
    return ctypes.byref(Context(ctypes.sizeof(Context), count, None, parallel_for))


def shape_argument(sizes: Sequence[int]) -> list[Any]:
    return [(ctypes.c_int64 * len(sizes))(*sizes)] if sizes else []


def require_ok(status: int) -> None:
    if status == UNSUPPORTED_CPU:
        raise RuntimeError("this CPU lacks instructions of the network's target")
    if status != 0:
        raise MemoryError() if status == OUT_OF_MEMORY else RuntimeError(f"the network gave status {status}")


class Network:
    """A whole model as one function, which `load` makes. Any number of threads can call it at once.

    `inputs` and `outputs` list each tensor's `name`, `shape` and `dtype`. An extent that is left to run time
    appears as its name, or as None if it is a formula of others.
    """

    def __init__(
        self, library: Path, description: Mapping[str, Any], weights: _arrays.Array, threads: Threads
    ) -> None:
        self.inputs: list[dict[str, Any]] = description["inputs"]
        self.outputs: list[dict[str, Any]] = description["outputs"]
        self._fields: list[str] = description["shape_fields"]
        self._calls: dict[tuple[tuple[Shape, ...], Threads], Call] = {}
        self._local = threading.local()

        shape = shape_argument(description["typical_sizes"])
        self._has_derived_input = any(None in one["shape"] for one in self.inputs)
        self._library = Library(
            library, bool(shape), self._has_derived_input, len(self.inputs), len(self.outputs)
        )
        self._packed = _arrays.aligned_bytes(self._library.packed_size(*shape))
        self._packed_address = self._packed.ctypes.data
        file = weights.ctypes.data, weights.size
        require_ok(self._library.pack(*shape, *file, self._packed_address, context_for(threads)))

    def __call__(self, *inputs: Any, threads: int = 0) -> Any:
        """Gives the output, or a tuple of several, as arrays of the first input's library."""
        if len(inputs) != len(self.inputs):
            names = ", ".join(one["name"] for one in self.inputs)
            raise TypeError(f"the network takes {len(self.inputs)} ({names}), not {len(inputs)} inputs")
        if not 0 <= threads < 2**31:
            raise ValueError(f"threads={threads}: must be positive, or 0 for the default")
        arrays = [
            np.require(_arrays.view(wanted["name"], given, wanted["dtype"]), requirements=["C", "A"])
            for wanted, given in zip(self.inputs, inputs, strict=True)
        ]
        call = self.prepare(tuple(array.shape for array in arrays), (threads, False))
        results = [
            np.empty(shape, _arrays.STORED_TYPES[output["dtype"]])
            for output, shape in zip(self.outputs, call.output_shapes, strict=True)
        ]
        self.run(call, [one.ctypes.data for one in arrays], [one.ctypes.data for one in results])
        if inputs and not isinstance(inputs[0], np.ndarray):
            results = [_arrays.like(inputs[0], one) for one in results]
        return results[0] if len(results) == 1 else tuple(results)

    def prepare(self, shapes: tuple[Shape, ...], threads: Threads) -> Call:
        """Works out what `run` needs. Raises a ValueError unless the network takes inputs of these shapes."""
        if (call := self._calls.get((shapes, threads))) is None:
            sizes = self._sizes(shapes)
            shape, context = shape_argument([sizes[field] for field in self._fields]), context_for(threads)
            outputs = self._output_shapes(shape, sizes)
            if self._has_derived_input:
                self._check_derived_extents(shape, shapes)
            call = Call(shape, context, self._library.workspace_size(*shape, context), outputs)
            remember(self._calls, (shapes, threads), call)
        return call

    def run(self, call: Call, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        """Runs the network on dense tensors at these addresses, which it does not check."""
        # Each thread keeps its own workspace, at the largest size that it has needed.
        local = self._local
        if getattr(local, "size", -1) < call.workspace_bytes:
            local.workspace = _arrays.aligned_bytes(call.workspace_bytes)
            local.address, local.size = local.workspace.ctypes.data, call.workspace_bytes
        memory = self._packed_address, local.address
        if status := self._library.compute(*call.shape, *inputs, *memory, *outputs, call.context):
            require_ok(status)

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

    def _check_derived_extents(self, shape: list[Any], shapes: Sequence[Shape]) -> None:
        extents = [(ctypes.c_int64 * len(one))() for one in shapes]
        require_ok(self._library.input_shape(*shape, *extents))
        for wanted, given, needed in zip(self.inputs, shapes, map(tuple, extents), strict=True):
            if given != needed:
                held, taken = _arrays.shape_text(given), _arrays.shape_text(needed)
                raise ValueError(f"{wanted['name']} has shape {held}, and the network takes {taken}")

    def _output_shapes(self, shape: list[Any], sizes: Mapping[str, int]) -> list[Shape]:
        if not shape:
            return [tuple(output["shape"]) for output in self.outputs]
        extents = [(ctypes.c_int64 * len(output["shape"]))() for output in self.outputs]
        if status := self._library.output_shape(*shape, *extents):
            given = ", ".join(f"{field}={size}" for field, size in sizes.items())
            raise ValueError(f"the network cannot take {given}: {SHAPE_STATUSES[status]}")
        return [tuple(one) for one in extents]
