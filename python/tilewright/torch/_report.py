"""Says which of a model's layers have run on our kernels, and why the others have not."""

from dataclasses import dataclass

from torch import nn

from tilewright.torch._modules import REPLACEMENTS, Replacement, stock_class


@dataclass(frozen=True)
class LayerReport:
    name: str
    kind: str
    calls: int = 0  # On our kernels, outside torch.compile.
    packings: int = 0
    has_open_shapes: bool = False
    reasons: tuple[str, ...] = ()  # Why PyTorch ran it.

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
    kind = type(module).__name__
    stock = stock_class(module)
    if stock is None:
        is_similar = ("Conv" in kind or "Pad" in kind) and not any(module.children())
        return LayerReport(name, kind, reasons=("we do not replace this class",)) if is_similar else None

    method = REPLACEMENTS[stock].method
    ours = vars(module).get(method)
    if not isinstance(ours, Replacement):
        is_stock = ours is None and getattr(type(module), method) is getattr(stock, method)
        return LayerReport(
            name, kind, reasons=("it is not accelerated" if is_stock else f"it overrides {method}",)
        )
    reasons = tuple(ours.fallbacks)
    if not (ours.calls or reasons) and type(module).forward is not stock.forward:
        reasons = (f"it overrides forward, and has not called {method}",)
    return LayerReport(name, kind, ours.calls, ours.site.packings, ours.site.has_open_shapes, reasons)


def report(model: nn.Module) -> Report:
    """Of the calls so far. Print it, or read its `layers` by name."""
    found = (layer_report(name, module) for name, module in model.named_modules())
    return Report({layer.name: layer for layer in found if layer is not None})
