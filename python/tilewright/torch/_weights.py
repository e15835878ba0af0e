"""Keeps a layer's weights packed, and never stale.

Nothing that PyTorch tracks sees every write: NumPy, DLPack, a saved address and another process all go around
a tensor's version. So each call reads the weights, as PyTorch's own convolution does, and compares a
fingerprint.
"""

from typing import Any

import torch
from torch import Tensor

from tilewright import _core
from tilewright._tool import Generated
from tilewright.torch._layer import is_dense_channels_last
from tilewright.torch._memory import Threads, address, in_huge_pages


def fingerprint(tensor: Tensor | None, team: Threads) -> Any:
    """Two tensors of one shape have the same fingerprint only if their values are equal."""
    if tensor is None:
        return None
    if tensor.is_neg() or not (tensor.is_contiguous() or is_dense_channels_last(tensor)):
        tensor = snapshot(tensor)
    return _core.fingerprint(address(tensor), tensor.nbytes, team), tensor.dtype, tensor.stride()


def snapshot(tensor: Tensor) -> Tensor:
    """Makes a dense copy, which has the tensor's own strides if the tensor is dense."""
    address(tensor)  # PyTorch's copy would crash on a storage that has been freed.
    return in_huge_pages(torch.empty_like(tensor)).copy_(tensor.detach())


class PackedWeights:
    """Threads can share it without a lock, since an entry and its fingerprints are stored as one."""

    def __init__(self) -> None:
        self.packings = 0
        self._entries: dict[Generated, tuple[Any, Any, Tensor]] = {}

    def packed(
        self,
        kernel: Generated,
        functions: _core.Functions,
        weight: Tensor,
        bias: Tensor | None,
        dtype: Any,
        team: Threads,
    ) -> Tensor:
        entry = self._entries.get(kernel)
        if entry is None or entry[0] != fingerprint(weight, team) or entry[1] != fingerprint(bias, team):
            entry = pack(functions, weight, bias, dtype, team)
            still_fresh = {other: kept for other, kept in self._entries.items() if kept[0] == entry[0]}
            self._entries = {**still_fresh, kernel: entry}
            self.packings += 1
        return entry[2]


def pack(
    functions: _core.Functions, weight: Tensor, bias: Tensor | None, dtype: Any, team: Threads
) -> tuple[Any, Any, Tensor]:
    """Another thread may be writing the weights, so we fingerprint the very copies that we pack."""
    copies = snapshot(weight), None if bias is None else snapshot(bias)
    dense = [None if copy is None else copy.to(dtype).contiguous() for copy in copies]
    packed = in_huge_pages(torch.empty(functions.packed_bytes(), dtype=torch.uint8, device="cpu"))
    functions.pack([address(dense[0]), address(dense[1]), 0], address(packed), team)
    return fingerprint(copies[0], team), fingerprint(copies[1], team), packed
