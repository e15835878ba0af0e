"""Ahead-of-time CPU code for convolutions, their gradients, pads and whole networks. See docs/python.md."""

import importlib
import os
from types import ModuleType
from typing import Any

from tilewright._core import Refusal
from tilewright._kernel import Kernel, Packed, compile
from tilewright._loading import load
from tilewright._network import Network

__all__ = ["Kernel", "Network", "Packed", "Refusal", "compile", "load", "problems"]


def problems(
    model: Any, example_input: Any, path: str | os.PathLike[str] | None = None, *, training: bool = False
) -> str:
    """The list file for a PyTorch model, which is also written to `path`. A tuple is several inputs.

    With `training`, it has the gradients too. What it leaves out is named in comments.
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
