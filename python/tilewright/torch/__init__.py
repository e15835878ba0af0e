"""Runs a PyTorch model on our kernels: layer by layer for training, or as one network for inference."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError("tilewright.torch needs PyTorch; run pip install torch") from error

from tilewright.torch._freeze import freeze
from tilewright.torch._frozen import Frozen
from tilewright.torch._modules import accelerate
from tilewright.torch._report import Report, report

__all__ = ["Frozen", "Report", "accelerate", "freeze", "report"]
