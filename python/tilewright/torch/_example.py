"""Finds all the kernels of a model ahead, by calling a copy of it on the user's example."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tilewright.torch import _private
from tilewright.torch._eager import forecast


def with_own_memory(value: Any) -> Any:
    """The model may write to the copy, even if it needs a gradient."""
    return value.clone() if isinstance(value, Tensor) else value


@contextmanager
def keeping_random_states() -> Iterator[None]:
    pythons, numpys = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)


def problems_of_call(spare: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
    """`spare` is an accelerated model that is then thrown away. PyTorch computes its layers meanwhile."""
    found: list[str] = []
    token = forecast.set(found)
    try:
        with keeping_random_states(), torch.set_grad_enabled(torch.is_grad_enabled() and spare.training):
            args, kwargs = _private.map_leaves(with_own_memory, (args, kwargs))
            spare(*args, **kwargs)
    finally:
        forecast.reset(token)
    return found
