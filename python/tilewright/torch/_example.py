"""Finds all the kernels of a model ahead, by calling a copy of it on the user's example."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tilewright._core import Refusal
from tilewright.torch import _private
from tilewright.torch._eager import forecast


def detached_copy(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.detach().clone().requires_grad_(value.requires_grad).clone()


def copy_of(model: nn.Module) -> nn.Module:
    """PyTorch cannot copy a tensor that has a graph behind it, such as the weight of a weight norm."""
    held = (value for module in model.modules() for value in (*vars(module).values(), *module.buffers(False)))
    memo = {id(one): detached_copy(one) for one in held if isinstance(one, Tensor) and not one.is_leaf}
    try:
        return copy.deepcopy(model, memo)
    except (RuntimeError, TypeError) as error:
        raise Refusal(f"an example is run on a copy of the model, which cannot be made: {error}") from error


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
            args, kwargs = _private.map_leaves(detached_copy, (args, kwargs))
            spare(*args, **kwargs)
    finally:
        forecast.reset(token)
    return found
