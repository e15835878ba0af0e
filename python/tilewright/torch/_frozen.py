"""The module that `freeze` returns."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tilewright._core import Refusal
from tilewright.onnx.importer.writing import write_both
from tilewright.torch._arguments import Arguments
from tilewright.torch._runner import Runner
from tilewright.torch._structure import Structure


class Frozen(nn.Module):
    """Made by `freeze`. It has no parameters, and any number of threads can call it at once."""

    def __init__(self, arguments: Arguments, runner: Runner, structure: Structure) -> None:
        super().__init__()
        self._arguments = arguments
        self._runner = runner
        self._structure = structure
        self.training = False

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return torch.compiler.disable(self.forward)(*args, **kwargs)
        return self._structure.around(self._runner.run(*self._arguments.tensors(args, kwargs)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a network file, and its weights beside it, for `tilewright.load` and `--model`."""
        variant = self._runner.variants[0]
        if Path(path).suffix.lower() == ".onnx":
            raise ValueError(f"{path}: a network file is not ONNX; end its name in .network")
        if variant.extents.old is not None and variant.extents.old.conditions is not None:
            raise Refusal(
                "an earlier release left the trace's assumptions out of its file; freeze the model again"
            )
        write_both(Path(path), variant.source.text, [variant.source.weights])

    def extra_repr(self) -> str:
        inputs = zip(self._arguments.names, self._runner.network.inputs, strict=True)
        return ", ".join(
            f"{name}: {' x '.join(map(str, one['shape']))} {one['dtype']}" for name, one in inputs
        )
