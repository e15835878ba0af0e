"""Runs a PyTorch model's convolutions and pads on our kernels, forward and backward."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError("tilewright.torch needs PyTorch; run pip install torch") from error

from tilewright.torch._freeze import freeze
from tilewright.torch._modules import accelerate
from tilewright.torch._report import Report, report

__all__ = ["Report", "accelerate", "freeze", "report"]
