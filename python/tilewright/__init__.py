"""Ahead-of-time CPU code for convolutions, their gradients, pads and whole networks. See docs/python.md."""

import importlib
import os
from types import ModuleType
from typing import Any

from tilewright._core import Refusal
from tilewright._kernel import Kernel, Packed, compile
from tilewright._loading import load
from tilewright._network import Network
from tilewright._stream import Stream

__all__ = ["Kernel", "Network", "Packed", "Refusal", "Stream", "compile", "load", "problems"]


def problems(
    model: Any, example_input: Any, path: str | os.PathLike[str] | None = None, *, training: bool = False
) -> str:
    """Returns the list file for a PyTorch model, and also writes it to `path` if that is given.

    Pass several inputs as a tuple. With `training`, the list has the gradients too. Comments in the list name
    the layers that it leaves out.
    """
    from tilewright.torch._problems import list_problems

    listing = list_problems(model, example_input, training)
    if path is not None:
        listing.write(path)
    return listing.text()


def __getattr__(name: str) -> ModuleType:
    """PyTorch and ONNX are optional, so their modules load when they are first named."""
    if name not in ("torch", "onnx"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
