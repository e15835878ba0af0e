"""Lists an ONNX model's layers as problems. The command is `python -m tilewright.onnx model.onnx`."""

import importlib.util
import os
from typing import Any

__all__ = ["problems"]


def problems(model: Any, path: str | os.PathLike[str] | None = None) -> str:
    """Returns the list file for a model or its file, and also writes it to `path` if that is given.

    Comments in the list name the nodes that it skips.
    """
    # `freeze` imports a part of this package, and does without ONNX.
    if importlib.util.find_spec("onnx") is None:
        raise ImportError("tilewright.onnx needs ONNX; run pip install onnx")
    from tilewright.onnx._layers import list_problems
    from tilewright.onnx.importer.model import Model

    listing = list_problems(Model(model))
    if path is not None:
        listing.write(path)
    return listing.text()
