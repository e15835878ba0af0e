"""What the modules of one call of `accelerate` share."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch

from tilewright import _core
from tilewright._tool import Options, generate
from tilewright.torch._layer import Call


@dataclass(frozen=True)
class Settings:
    """Pickled models hold this class and `Options`, so their names and fields must stay."""

    options: Options
    shows_progress: bool
    math: str = "fast"
    is_dynamic: bool = False

    def check(self) -> None:
        """Raises a Refusal now, for what would otherwise leave every layer to PyTorch."""
        _core.Problem(f"conv input=1x1x1 weight=1x1x1 math={self.math}")
        if self.options.target is None and self.options.tuning is None:
            return
        source, result = torch.zeros(2, 1, dtype=torch.float32, device="cpu")
        try:
            copy = generate(_core.Problem("pad input=1"), self.options)
            copy.functions.call([source.data_ptr(), result.data_ptr()], (1, False))
        except RuntimeError as error:
            raise _core.Refusal(
                f"no kernel for target {self.options.target or 'host'} runs here: {error}"
            ) from None

    def math_for(self, call: Call) -> str:
        """hf32 rounds the operands of f32 convolutions, and means direct sums for any other layer."""
        rounds = bool(call.weight) and call.dtype == torch.float32
        return "strict" if self.math == "hf32" and not rounds else self.math


class Model:
    """It gives the model's one warning.

    Pickled models name this class, and hold its constructor's arguments.
    """

    def __init__(self, settings: Settings, convolutions: int) -> None:
        self.settings = settings
        self.convolutions = convolutions
        self.has_warned = False
        self._stayed: dict[int, str] = {}  # Why each site that PyTorch has run was left to it.

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.settings, self.convolutions)

    def warn(self, reason: str) -> None:
        if not self.has_warned:
            self.has_warned = True
            warnings.warn(
                f"tilewright: most of this model's convolution work stays with PyTorch, because {reason}. "
                "tilewright.torch.report(model) lists the layers",
                stacklevel=2,
            )

    def note_unweighed(self, site: object, reason: str) -> None:
        """Where we do not see a whole pass, each convolution that PyTorch runs counts the same."""
        self._stayed[id(site)] = reason
        if 2 * len(self._stayed) > self.convolutions:
            self.warn(Counter(self._stayed.values()).most_common(1)[0][0])
