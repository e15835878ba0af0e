"""Says which of a model's layers have run on our kernels, and why the others have not."""

from dataclasses import dataclass

from torch import nn

from tilewright.torch._classes import stock_class
from tilewright.torch._modules import why_not_module


@dataclass(frozen=True)
class LayerReport:
    """Covers a convolution or pad module, or the functional ones that a module's own code calls."""

    name: str
    kind: str
    calls: int = 0  # It counts those that ran on our kernels.
    packings: int = 0
    has_open_shapes: bool = False  # It is true once the layer has moved to run-time shapes.
    reasons: tuple[str, ...] = ()  # They say why PyTorch ran the other calls.

    def __str__(self) -> str:
        ours = [
            f"tilewright, {self.calls} call{'s' * (self.calls > 1)}"
            + ", run-time shapes" * self.has_open_shapes
        ]
        parts = ours * (self.calls > 0) + [f"PyTorch: {reason}" for reason in self.reasons]
        return f"{self.name or '(the model)'} ({self.kind}): {'; '.join(parts) or 'not called yet'}"


@dataclass(frozen=True)
class Report:
    layers: dict[str, LayerReport]

    def __str__(self) -> str:
        return "\n".join(map(str, self.layers.values()))


def layer_report(name: str, module: nn.Module) -> LayerReport | None:
    kind = getattr(module, "original_name", type(module).__name__)  # TorchScript keeps the name there.
    is_layer = stock_class(type(module)) is not None
    account = vars(module).get("_tilewright")
    if account is None:
        if not (is_layer or (("Conv" in kind or "Pad" in kind) and next(module.children(), None) is None)):
            return None
        return LayerReport(name, kind, reasons=(why_not_module(module) or "it is not accelerated",))

    sites = account.sites
    calls = sum(site.calls for site in sites)
    reasons = tuple({reason: None for site in sites for reason in site.reasons})
    if not (is_layer or calls or reasons):
        return None
    packings = sum(site.weights.packings for site in sites)
    return LayerReport(name, kind, calls, packings, any(site.has_dynamic_shapes for site in sites), reasons)


def report(model: nn.Module) -> Report:
    """Of the calls so far. Print it, or read its `layers` by name."""
    found = (layer_report(name, module) for name, module in model.named_modules())
    return Report({layer.name: layer for layer in found if layer is not None})
