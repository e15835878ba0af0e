"""Other libraries' arrays, to and from the dense tensors of a kernel."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewright import _core

Array = NDArray[Any]

# NumPy has no bfloat16, so we hold its bits.
STORED_TYPES: dict[str, Any] = {"f32": np.float32, "f16": np.float16, "bf16": np.uint16}
TYPE_NAMES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
DLPACK_CPU = 1
ALIGNMENT_BYTES = 64


def shape_text(shape: Any) -> str:
    return "x".join(map(str, shape))


def aligned_bytes(count: int) -> Array:
    memory = np.empty(count + ALIGNMENT_BYTES, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT_BYTES :][:count]


def view(name: str, given: Any, dtype: str) -> Array:
    """The same memory as a NumPy array. Raises unless it is on the CPU and holds `dtype`."""
    if isinstance(given, np.ndarray):
        array, held = given, str(given.dtype)
        if dtype == "bf16" and held in ("uint16", "bfloat16"):
            return array.view(np.uint16)
    elif hasattr(given, "__dlpack__"):
        device = getattr(given, "device", None)
        if str(device) == "meta" or given.__dlpack_device__()[0] != DLPACK_CPU:
            raise ValueError(
                f"{name} is on {device or given.__dlpack_device__()}, and the kernel runs on the cpu"
            )
        if hasattr(given, "resolve_neg"):  # DLPack carries neither PyTorch's graph nor its lazy negation.
            given = given.detach().resolve_neg()
        array, is_bfloat16 = _core.to_numpy(given)
        held = "bfloat16" if is_bfloat16 else str(array.dtype)
    else:
        raise TypeError(f"{name} is a {type(given).__name__}, and the kernel takes a NumPy or DLPack array")
    if held != TYPE_NAMES[dtype]:
        raise TypeError(f"{name} holds {held}, and the kernel takes {TYPE_NAMES[dtype]}")
    return array


def like(example: Any, array: Array) -> Any:
    """The same memory as an array of the example's library."""
    is_bfloat16 = array.dtype == np.uint16
    if isinstance(example, np.ndarray):
        return array.view(example.dtype) if is_bfloat16 else array
    has_namespace = hasattr(example, "__array_namespace__")
    library = (
        example.__array_namespace__()
        if has_namespace
        else sys.modules.get(type(example).__module__.partition(".")[0])
    )
    if library is None or not hasattr(library, "from_dlpack"):
        return array
    return library.from_dlpack(_core.as_bfloat16(array) if is_bfloat16 else array)


class Tensor(NamedTuple):
    """What a kernel expects of one of its tensors."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In elements.
    dtype: str

    def empty(self) -> Array:
        stored = np.dtype(STORED_TYPES[self.dtype])
        memory = aligned_bytes(int(np.prod(self.shape)) * stored.itemsize)
        return np.ndarray(
            self.shape, stored, memory, strides=[step * stored.itemsize for step in self.strides]
        )

    def checked(self, given: Any) -> Array:
        array = view(self.name, given, self.dtype)
        if array.shape != self.shape:
            held, wanted = shape_text(array.shape), shape_text(self.shape)
            raise ValueError(f"{self.name} has shape {held}, and the kernel takes {wanted}")
        return array

    def is_dense(self, array: Array) -> bool:
        steps = zip(self.shape, self.strides, array.strides, strict=True)
        return array.flags.aligned and all(
            extent == 1 or step * array.itemsize == given for extent, step, given in steps
        )

    def dense(self, given: Any) -> Array:
        """Copies only an array that is not laid out as the kernel reads it."""
        array = self.checked(given)
        if self.is_dense(array):
            return array
        copy = self.empty()
        copy[...] = array
        return copy
