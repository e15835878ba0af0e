"""The short-time Fourier transform, and the few things that models do with its complex result."""

import math
from typing import Any

import torch

from tilewright.onnx.importer.rotations import LONGEST_TRANSFORM, fourier_filters
from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import checked, concatenate, line, reshape, step, take, transpose
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.table import TABLE, Result, translates
from tilewright.torch._aten.values import Constant, Value
from tilewright.torch._aten.windows import both_ends

# These move the elements of their first argument, so they can move the two parts one after the other.
MOVES = "clone alias detach permute t transpose.int view squeeze.dim unsqueeze slice.Tensor select.int"


class Complex(Value):
    """No kernel takes complex numbers, so this only holds the real part and the imaginary one."""

    def __init__(self, real: Value, imaginary: Value) -> None:
        super().__init__(real.shape, torch.complex64, (real, imaginary))


def finite(x: Value) -> Value:
    """Which parts of the bins an infinity or a NaN spoils depends on the order of PyTorch's FFT."""
    return checked(x, step("not", step("lt", step("abs", x), math.inf)), "an stft's input is not finite")


@translates("stft")
def stft(result: Result, x: Value, length: Size, hop: Any, taps: Any, window: Any, *others: Any) -> Value:
    is_normalized, _, _, *aligns_to_window = others
    if x.dtype != torch.float32 or (window is not None and window.dtype != torch.float32):
        raise Unsupported("its signal and its window must be f32")
    if any(map(sizes.is_open, (length, hop, taps))) or length > LONGEST_TRANSFORM or any(aligns_to_window):
        raise Unsupported(
            f"its lengths must be fixed and at most {LONGEST_TRANSFORM}, without align_to_window"
        )
    # A window that is shorter than the transform stands in its middle.
    taps = length if taps is None else taps
    before, after = (Constant(torch.zeros((length - taps + extra) // 2)) for extra in (0, 1))
    window = concatenate([before, finite(window or Constant(torch.ones(taps))), after], 0)

    batch, (bins, frames) = x.shape[0] if x.rank == 2 else 1, result.shape[x.rank - 1 : x.rank + 1]
    filters = torch.from_numpy(fourier_filters(length, bins, 1)) / (math.sqrt(length) if is_normalized else 1)
    arguments = [reshape(finite(x), (batch, 1, x.shape[-1])), step("mul", Constant(filters), window)]
    keys = {"stride": (hop or length // 4,), "padding": both_ends([0], 1), "dilation": (1,), "groups": 1}
    spectra = line("conv", arguments, (batch, 2 * bins, frames), x.dtype, **keys)
    if not result.dtype.is_complex:
        return transpose(reshape(spectra, (batch, bins, 2, frames)), (0, 1, 3, 2))
    return Complex(*(reshape(take(spectra, 1, part, bins, 2), result.shape) for part in (0, 1)))


def magnitude(real: Value, imaginary: Value) -> Value:
    """Scales by the larger part, since squares would overflow and vanish long before the result does."""
    a, b = step("abs", real), step("abs", imaginary)
    larger = step("max", a, b)
    ratio = step("div", step("min", a, b), larger)
    scaled = step("mul", larger, step("sqrt", step("add", step("mul", ratio, ratio), 1)))
    return step("where", step("is_nan", ratio), larger, scaled)


def on_complex(name: str, result: Result, z: Any, *others: Any) -> Value:
    """Translates an operator of which some argument is complex."""
    if name == "abs":
        return magnitude(*z.arguments)
    if name == "view_as_real":
        return concatenate([reshape(part, (*z.shape, 1)) for part in z.arguments], z.rank)
    if name not in MOVES.split():
        raise Unsupported("a complex tensor can only be moved, or give its parts or its magnitude")
    wanted = Result(result.shape, torch.float32)
    return Complex(*(reshape(TABLE[name](wanted, part, *others), result.shape) for part in z.arguments))
