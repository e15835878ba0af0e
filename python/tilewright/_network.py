"""Whole networks on arrays."""

import ctypes
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tilewright import _arrays
from tilewright._tool import Options, run_tool

NAME = "network"
OUT_OF_MEMORY = 4
SHAPE_STATUSES = {
    8: "an extent is empty, or the network's layers do not fit together",
    9: "the channels do not agree",
    10: "a padding reaches too far",
    11: "a window is larger than its input",
    12: "a tensor would be too large",
}


class Context(ctypes.Structure):
    """The start of a `tw_context`. Its size says that the hooks are left out."""

    _fields_ = (("size", ctypes.c_size_t), ("threads", ctypes.c_int))


def address(array: _arrays.Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def require_ok(status: int) -> None:
    if status != 0:
        raise MemoryError() if status == OUT_OF_MEMORY else RuntimeError(f"the network gave status {status}")


class Network:
    """A model's one function. Any number of threads can call it at once.

    `inputs` and `outputs` list each tensor's `name`, `shape` and `dtype`. An extent that is left to run time
    is a name, or in an output perhaps None.
    """

    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / f"{NAME}.json").read_text())
        self.inputs: list[dict[str, Any]] = description["inputs"]
        self.outputs: list[dict[str, Any]] = description["outputs"]
        self._fields: list[str] = description["shape_fields"]
        self._library = ctypes.CDLL(str(folder / f"lib{NAME}.so"))
        self._library.network_packed_size.restype = ctypes.c_size_t
        self._library.network_workspace_size.restype = ctypes.c_size_t
        self._local = threading.local()

        weights = np.fromfile(folder / f"{NAME}.safetensors", np.uint8)
        shape = self._shape_argument(description["typical_sizes"])
        self._packed = _arrays.aligned_bytes(self._library.network_packed_size(*shape))
        size = ctypes.c_size_t(weights.size)
        require_ok(self._library.network_pack(*shape, address(weights), size, address(self._packed), None))

    def __call__(self, *inputs: Any, threads: int = 0) -> Any:
        """Gives the output, or a tuple of several, as arrays of the first input's library."""
        if len(inputs) != len(self.inputs):
            names = ", ".join(one["name"] for one in self.inputs)
            raise TypeError(f"the network takes {len(self.inputs)} ({names}), not {len(inputs)} inputs")
        if not 0 <= threads < 2**31:
            raise ValueError(f"threads={threads}: must be positive, or 0 for the default")
        sizes: dict[str, int] = {}
        arrays = [
            self._dense(wanted, given, sizes) for wanted, given in zip(self.inputs, inputs, strict=True)
        ]
        shape = self._shape_argument([sizes[field] for field in self._fields])
        results = [
            np.empty(extents, _arrays.STORED_TYPES[output["dtype"]])
            for output, extents in zip(self.outputs, self._output_shapes(shape, sizes), strict=True)
        ]
        context = ctypes.byref(Context(ctypes.sizeof(Context), threads))
        workspace = self._workspace(self._library.network_workspace_size(*shape, context))
        tensors = map(address, (*arrays, self._packed, workspace, *results))
        require_ok(self._library.network(*shape, *tensors, context))
        example = inputs[0] if inputs else results[0]
        results = [one if isinstance(example, np.ndarray) else _arrays.like(example, one) for one in results]
        return results[0] if len(results) == 1 else tuple(results)

    @staticmethod
    def _shape_argument(sizes: Sequence[int]) -> list[Any]:
        return [(ctypes.c_int64 * len(sizes))(*sizes)] if sizes else []

    @staticmethod
    def _dense(wanted: Mapping[str, Any], given: Any, sizes: dict[str, int]) -> _arrays.Array:
        """Also notes in `sizes` the extents that are left to run time."""
        array = _arrays.view(wanted["name"], given, wanted["dtype"])
        pairs = zip(wanted["shape"], array.shape, strict=False)
        extents = [sizes.setdefault(one, held) if isinstance(one, str) else one for one, held in pairs]
        if array.ndim != len(wanted["shape"]) or tuple(extents) != array.shape:
            held, taken = _arrays.shape_text(array.shape), " x ".join(map(str, wanted["shape"]))
            raise ValueError(f"{wanted['name']} has shape {held}, and the network takes {taken}")
        return np.require(array, requirements=["C", "A"])

    def _output_shapes(self, shape: list[Any], sizes: Mapping[str, int]) -> list[list[int]]:
        if not shape:
            return [output["shape"] for output in self.outputs]
        extents = [(ctypes.c_int64 * len(output["shape"]))() for output in self.outputs]
        if status := self._library.network_output_shape(*shape, *extents):
            given = ", ".join(f"{field}={size}" for field, size in sizes.items())
            raise ValueError(f"the network cannot take {given}: {SHAPE_STATUSES[status]}")
        return [list(one) for one in extents]

    def _workspace(self, size: int) -> _arrays.Array:
        """Each thread keeps its own, at the largest size that it has needed."""
        if len(getattr(self._local, "workspace", ())) < size:
            self._local.workspace = _arrays.aligned_bytes(size)
        return self._local.workspace


def load(
    model: str | os.PathLike[str],
    *,
    inputs: Mapping[str, str | Sequence[int | None]] | None = None,
    starts: Sequence[str] = (),
    ends: Sequence[str] = (),
    dtype: str | None = None,
    math: str | None = None,
    schedule: str | None = None,
    tuning: str | os.PathLike[str] | None = None,
    target: str | None = None,
    cores: int | None = None,
) -> Network:
    """Generates an ONNX or a network file's library. `inputs`, `starts` and `ends` are the tool's `--input`,
    `--from` and `--to`, and in a shape None stands for `?`. The rest are its flags of the same names."""
    flags = Options(schedule, None if tuning is None else os.fspath(tuning), target, cores).flags()
    for name, shape in (inputs or {}).items():
        extents = (
            shape if isinstance(shape, str) else "x".join("?" if one is None else str(one) for one in shape)
        )
        flags.append(f"--input={name}={extents or 'scalar'}")
    for flag, values in (("from", starts), ("to", ends), ("dtype", dtype), ("math", math)):
        flags += [f"--{flag}={value}" for value in ([values] if isinstance(values, str) else values or [])]
    folder = Path(tempfile.mkdtemp(prefix="tilewright-"))
    try:
        build = [
            "build",
            f"--model={os.fspath(model)}",
            f"--name={NAME}",
            "--shared",
            "--emit=json",
            "--quiet",
        ]
        run_tool([*build, f"--output={folder}", *flags], folder)
        return Network(folder)
    finally:
        shutil.rmtree(folder)
