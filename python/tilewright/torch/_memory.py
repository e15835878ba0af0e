"""PyTorch's threads and memory, as our kernels take them."""

from pathlib import Path

import torch
from torch import Tensor

from tilewright import _core
from tilewright._packed import Threads as Threads

HUGE_PAGE_BYTES = 2 << 20

HAS_OPENMP = any(
    map(
        _core.adopt_openmp_of,
        (str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"), "libtorch_cpu.so"),
    )
)


def threads() -> Threads:
    return torch.get_num_threads(), HAS_OPENMP


def address(tensor: Tensor | None) -> int:
    if tensor is None:
        return 0
    if found := tensor.data_ptr():
        return found
    raise RuntimeError("a tensor has elements but no memory, as when its storage has been resized to nothing")


def in_huge_pages(unwritten: Tensor) -> Tensor:
    if unwritten.nbytes >= HUGE_PAGE_BYTES:
        _core.ask_for_huge_pages(unwritten.data_ptr(), unwritten.nbytes)
    return unwritten
