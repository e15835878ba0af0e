"""Converts other libraries' arrays to and from the dense tensors of a kernel."""

import sys
from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tilewright import _core

Array: TypeAlias = NDArray[Any]

# NumPy has no bfloat16, so we hold its bits.
STORED_TYPES: dict[str, Any] = {"f32": np.float32, "f16": np.float16, "bf16": np.uint16}
STORED_TYPES |= {"bool": np.bool_, "u8": np.uint8, "i8": np.int8, "i32": np.int32, "i64": np.int64}
TYPE_NAMES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
TYPE_NAMES |= {"bool": "bool", "u8": "uint8", "i8": "int8", "i32": "int32", "i64": "int64"}
DLPACK_CPU = 1
ALIGNMENT_BYTES = 64


def shape_text(shape: Any) -> str:
    return "x".join(map(str, shape))


def aligned_bytes(count: int) -> Array:
    memory = np.empty(count + ALIGNMENT_BYTES, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT_BYTES :][:count]


def is_pytorch(given: Any) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor)


def exported(given: Any) -> Any:
    """Readies a tensor for DLPack, which carries neither PyTorch's graph nor its lazy negation."""
    return given.detach().resolve_neg() if is_pytorch(given) else given


def why_pytorch_forbids_writing(tensor: Any) -> str | None:
    """Applies the rules of PyTorch's own `out=`, since DLPack carries none of the facts that they test."""
    torch = sys.modules["torch"]
    if tensor.is_neg():
        return "is lazily negated"
    if tensor.requires_grad and torch.is_grad_enabled():
        return "requires a gradient, which the kernel cannot record"
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        return "is read-only outside inference mode"
    return None


def note_write(given: Any) -> None:
    """Lets autograd refuse a backward pass that needs what has been overwritten."""
    if is_pytorch(given):
        sys.modules["torch"].autograd.graph.increment_version(given)


def may_overlap_itself(array: Array) -> bool:
    """Returns False if each axis strides past all the axes with shorter strides, as in a dense array."""
    span = array.itemsize
    for step, extent in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if extent > 1 and step < span:
            return True
        span += step * (extent - 1)
    return False


def view(name: str, given: Any, dtype: str) -> Array:
    """Views the memory as a NumPy array. Raises unless it is on the CPU and holds `dtype`."""
    if isinstance(given, np.ndarray | np.generic):
        array, held = np.asarray(given), str(given.dtype)
        if dtype == "bf16" and held in ("uint16", "bfloat16"):
            return array.view(np.uint16)
    elif hasattr(given, "__dlpack__"):
        device = getattr(given, "device", None)
        if str(device) == "meta" or given.__dlpack_device__()[0] != DLPACK_CPU:
            raise ValueError(
                f"{name} is on {device or given.__dlpack_device__()}, and the kernel runs on the cpu"
            )
        array, is_bfloat16 = _core.to_numpy(exported(given))
        held = "bfloat16" if is_bfloat16 else str(array.dtype)
    else:
        raise TypeError(f"{name} is a {type(given).__name__}, and the kernel takes a NumPy or DLPack array")
    if held != TYPE_NAMES[dtype]:
        raise TypeError(f"{name} holds {held}, and the kernel takes {TYPE_NAMES[dtype]}")
    return array


def like(example: Any, array: Array) -> Any:
    """Views the memory as an array of the library that `example` comes from."""
    is_bfloat16 = array.dtype == np.uint16
    if isinstance(example, np.ndarray):
        return array.view(example.dtype) if is_bfloat16 and example.dtype.name == "bfloat16" else array
    has_namespace = hasattr(example, "__array_namespace__")
    library = (
        example.__array_namespace__()
        if has_namespace
        else sys.modules.get(type(example).__module__.partition(".")[0])
    )
    if library is None or not hasattr(library, "from_dlpack"):
        return array
    return library.from_dlpack(_core.as_bfloat16(array) if is_bfloat16 else array)


def lacks_only_ones(shape: tuple[int, ...], whole: tuple[int, ...]) -> bool:
    """Tells whether `shape` is `whole` with some axes of extent 1 left out."""
    rest = iter(whole)
    return prod(shape) == prod(whole) and all(extent in rest for extent in shape)


class Tensor(NamedTuple):
    """What a kernel expects of one of its tensors."""

    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # These count elements, not bytes.
    dtype: str
    is_written: bool

    def reaches(self) -> list[int]:
        """Returns the offset from each axis's first element to its last. It has the stride's sign."""
        return [(extent - 1) * step for extent, step in zip(self.shape, self.strides, strict=True)]

    def origin_bytes(self) -> int:
        return -sum(min(reach, 0) for reach in self.reaches()) * np.dtype(STORED_TYPES[self.dtype]).itemsize

    def address(self, array: Array) -> int:
        """Returns the array's lowest address, which is the pointer that a kernel takes."""
        return array.ctypes.data - self.origin_bytes()

    def empty(self) -> Array:
        stored = np.dtype(STORED_TYPES[self.dtype])
        memory = aligned_bytes((sum(map(abs, self.reaches())) + 1) * stored.itemsize)
        strides = [step * stored.itemsize for step in self.strides]
        return np.ndarray(self.shape, stored, memory, self.origin_bytes(), strides)

    def checked(self, given: Any) -> Array:
        array = view(self.name, given, self.dtype)
        if ("operand" in self.name or "zero_point" in self.name) and lacks_only_ones(array.shape, self.shape):
            return array.reshape(self.shape)
        if array.shape != self.shape:
            held, wanted = shape_text(array.shape), shape_text(self.shape)
            raise ValueError(f"{self.name} has shape {held}, and the kernel takes {wanted}")
        return array

    def writable(self, given: Any) -> Array:
        array = self.checked(given)
        if not array.flags.writeable or not (
            isinstance(given, np.ndarray) or _core.is_writable(exported(given))
        ):
            raise ValueError(f"{self.name} is read-only")
        if may_overlap_itself(array):
            raise ValueError(f"{self.name} is expanded, so that its elements share memory")
        if is_pytorch(given) and (reason := why_pytorch_forbids_writing(given)):
            raise ValueError(f"{self.name} {reason}")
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
        if may_overlap_itself(copy) and copy.tobytes() != array.tobytes():
            raise ValueError(
                f"{self.name} has other values where the strides {self.strides} give one element"
            )
        return copy


def tensors_of(operands: Mapping[str, Any]) -> dict[str, Tensor]:
    """Describes each tensor in a problem's `call_operands` or `pack_operands`."""
    return {name: Tensor(name, *facts) for name, facts in operands.items() if facts is not None}
