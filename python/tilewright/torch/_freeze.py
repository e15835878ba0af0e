"""A PyTorch model as one generated function, by way of PyTorch's ONNX exporter."""

import importlib.util
import tempfile
from pathlib import Path
from typing import Any

import torch

from tilewright._network import Network, load


class Frozen(torch.nn.Module):
    """It has no parameters, and records no gradient."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.network(*inputs, threads=torch.get_num_threads())


def freeze(model: torch.nn.Module, example: Any, **options: Any) -> Frozen:
    """A module that computes what the model does in evaluation mode, for inputs of the example's shapes.

    A tuple is several inputs. `options` are those of `tilewright.load`. The model is left as it was.
    """
    modes = {module: module.training for module in model.modules()}
    # PyTorch's newer exporter knows more operators, but needs a package that does not come with it.
    is_newer = importlib.util.find_spec("onnxscript") is not None
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder, torch.no_grad():
        path = str(Path(folder, "model.onnx"))
        try:
            inputs = example if isinstance(example, tuple) else (example,)
            torch.onnx.export(model.eval(), inputs, path, dynamo=is_newer, verbose=False)
        finally:
            for module, is_training in modes.items():
                module.training = is_training
        return Frozen(load(path, **options))
