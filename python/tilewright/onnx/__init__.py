"""The list file for an ONNX model: `python -m tilewright.onnx model.onnx`."""

import os
from typing import Any

try:
    import onnx
except ImportError as error:
    raise ImportError("tilewright.onnx needs ONNX; run pip install onnx") from error

from tilewright.onnx._nodes import list_problems

__all__ = ["problems"]


def problems(model: Any, path: str | os.PathLike[str] | None = None) -> str:
    """The list for a model or its file, which is also written to `path`. Comments name what it skips."""
    listing = list_problems(
        model if isinstance(model, onnx.ModelProto) else onnx.load(model, load_external_data=False)
    )
    if path is not None:
        listing.write(path)
    return listing.text()
