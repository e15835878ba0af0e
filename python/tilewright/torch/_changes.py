"""Tells whether a weight has changed, mostly without reading it.

A tensor's version misses writes through `.data`, as optimizers and moving averages make them. PyTorch's
copy-on-write mark does not: any access that may write clears it. So we mark a storage that nothing shares,
which costs no copy, and read it again only once the mark is gone.
"""

import threading
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from tilewright import _core

_known: WeakKeyDictionary[Any, dict[tuple[Any, ...], int]] = WeakKeyDictionary()
_lock = threading.Lock()


def content_fingerprint(tensor: Tensor) -> int:
    in_memory_order = tensor.detach().permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
    dense = in_memory_order.resolve_neg().contiguous()
    return _core.fingerprint(dense.data_ptr(), dense.nbytes)


def fingerprint(tensor: Tensor | None) -> tuple[Any, ...]:
    """Equal for equal contents. Calling `data_ptr` counts as a write, which costs one more reading."""
    if tensor is None:
        return ()
    storage = tensor.untyped_storage()
    view = (tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype)
    with _lock:
        # Memory that NumPy or another process can write is not resizable, or is shared.
        can_mark = storage.resizable() and not storage.is_shared()
        views = _known.get(storage, {}) if can_mark and torch._C._is_cow_tensor(tensor) else {}
        if view not in views:
            views[view] = content_fingerprint(tensor)
            if can_mark and mark(tensor):
                _known[storage] = views
        return view[1:], views[view]


def mark(tensor: Tensor) -> bool:
    try:
        torch._lazy_clone(tensor.detach())
    except RuntimeError:  # Its allocator is not the plain one.
        return False
    return True
