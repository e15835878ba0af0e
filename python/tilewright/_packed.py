"""A network's library with its weights packed, which whole calls and streams share."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewright import _arrays, _core

Shape = tuple[int, ...]
Port = dict[str, Any]  # The `name`, `shape` and `dtype` of an input or an output.
# This holds the number of threads, or 0 for the default, and whether they are OpenMP's.
Threads = tuple[int, bool]

NAME = "network"
OWN_THREADS = 0, False


class Block(NamedTuple):
    """Aligned memory. NumPy is slow to tell an address, so it is kept beside."""

    memory: _arrays.Array
    address: int

    @staticmethod
    def of(size: int) -> "Block":
        memory = _arrays.aligned_bytes(size)
        return Block(memory, memory.ctypes.data)


def new_array(shape: Shape, dtype: str) -> tuple[_arrays.Array, int]:
    array = np.empty(shape, _arrays.STORED_TYPES[dtype])
    return array, array.ctypes.data


def own_threads(count: int) -> Threads:
    if not 0 <= count < 2**31:
        raise ValueError(f"threads={count}: must be positive, or 0 for the default")
    return count, False


def ranks_of(ports: Sequence[Port]) -> list[int]:
    return [len(one["shape"]) for one in ports]


def dense_arrays(taker: str, ports: Sequence[Port], inputs: Sequence[Any]) -> list[_arrays.Array]:
    if len(inputs) != len(ports):
        names = f" ({', '.join(one['name'] for one in ports)})" if ports else ""
        raise TypeError(f"{taker} takes {len(ports)}{names}, not {len(inputs)} inputs")
    return [
        np.require(_arrays.view(port["name"], given, port["dtype"]), requirements=["C", "A"])
        for port, given in zip(ports, inputs, strict=True)
    ]


def as_result(arrays: Sequence[_arrays.Array], example: Any) -> Any:
    """Gives the one output, or a tuple of several, as arrays of the example's library."""
    if example is not None and not isinstance(example, np.ndarray):
        arrays = [_arrays.like(example, one) for one in arrays]
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def wrong_shape(port: Port, given: Shape, taken: str) -> ValueError:
    return ValueError(f"{port['name']} has shape {_arrays.shape_text(given)}, and the network takes {taken}")


def sizes_of(ports: Sequence[Port], shapes: Sequence[Shape]) -> dict[str, int]:
    """Reads the extents that are left to run time from some inputs' shapes, and checks the fixed ones."""
    sizes: dict[str, int] = {}
    for port, shape in zip(ports, shapes, strict=True):
        pairs = zip(port["shape"], shape, strict=False)
        extents = [
            sizes.setdefault(one, held) if isinstance(one, str) else one or held for one, held in pairs
        ]
        if len(shape) != len(port["shape"]) or tuple(extents) != shape:
            raise wrong_shape(port, shape, " x ".join(map(str, port["shape"])))
    return sizes


class PackedNetwork:
    """`description` is what the tool's `plan --json` prints."""

    def __init__(
        self, library: Path, description: Mapping[str, Any], weights: _arrays.Array, threads: Threads
    ) -> None:
        self.description = description
        self.library = _core.SharedLibrary(library)
        self.typical_sizes = dict(zip(description["shape_fields"], description["typical_sizes"], strict=True))
        self._spare = threading.local()

        typical = self.functions_at({})
        self.weights = Block.of(typical.packed_bytes())
        typical.pack(weights, self.weights.address, threads)

    def fields(self, sizes: Mapping[str, int]) -> list[int]:
        """Fills the shape struct. A size that is not given has its typical value."""
        return [sizes.get(field, typical) for field, typical in self.typical_sizes.items()]

    def functions_at(self, sizes: Mapping[str, int]) -> _core.NetworkFunctions:
        """Raises a ValueError, which says why, unless the network takes these sizes."""
        return _core.NetworkFunctions(self.library, NAME, self.fields(sizes))

    def check_derived_extents(self, sizes: Mapping[str, int], shapes: Sequence[Shape]) -> None:
        """Checks those of the inputs' extents that are formulas of the others."""
        ports = self.description["inputs"]
        if any(None in one["shape"] for one in ports):
            extents = self.functions_at(sizes).input_shapes(ranks_of(ports))
            for port, given, needed in zip(ports, shapes, map(tuple, extents), strict=True):
                if given != needed:
                    raise wrong_shape(port, given, _arrays.shape_text(needed))

    def borrow_workspace(self, size: int) -> Block:
        """Each thread keeps the largest that it has needed.

        It is taken away for the call, during which a signal's handler may call the network again.
        """
        spare = vars(self._spare).pop("workspace", None)
        return spare if spare is not None and spare.memory.size >= size else Block.of(size)

    def return_workspace(self, workspace: Block) -> None:
        self._spare.workspace = workspace
