"""Imports Fourier transforms of a fixed length: an STFT as a convolution, and a DFT as a matrix product."""

from typing import Any

import numpy as np

from .build import apply, concatenate, expand, reshape, take, transpose
from .node import Node, axis_of, imports
from .products import multiply
from .rotations import LONGEST_TRANSFORM, fourier_filters, rotations
from .sizes import Size, Symbol
from .values import Operation, Unsupported, Value, constant, require_float


def checked_length(length: Size) -> int:
    if isinstance(length, Symbol):
        raise Unsupported("its length is known only at run time")
    if not 1 <= length <= LONGEST_TRANSFORM:
        raise Unsupported(f"its length is {length}, and not from 1 to {LONGEST_TRANSFORM}")
    return length


def parts_of(node: Node, signal: Value) -> int:
    require_float(signal)
    parts = signal.shape[-1]
    if isinstance(parts, Symbol):
        parts = node.agreed(parts, 2 if node.is_positive(parts - 1) else 1)
    if parts not in (1, 2):
        raise Unsupported("its last axis is neither a real number nor a complex one")
    assert isinstance(parts, int)
    return parts


@imports("STFT")
def short_time_transform(node: Node) -> Value:
    signal = reshape(node[0], (*node[0].shape, 1)) if node[0].rank == 2 else node[0]
    (batch, samples, _), parts, window = signal.shape, parts_of(node, signal), node.optional(2)
    (step,) = node.numbers(1, "frame_step", "steps")
    lengths = [*node.sizes(3, "frame_length", "lengths"), *(window.shape if window else ())]
    length = checked_length(node.agreed(*lengths or [samples]))
    if step < 1:
        raise Unsupported("its step is not positive")
    bins = length // 2 + 1 if node.get("onesided", 1) else length
    weight: Value = constant(fourier_filters(length, bins, parts), signal.dtype)
    weight = apply("mul", weight, window) if window else weight
    frames = (samples - length) // step + 1
    source = transpose(reshape(signal, (batch, samples, parts)), (0, 2, 1))
    spectra = Operation("conv", [source, weight], (batch, 2 * bins, frames), signal.dtype, stride=[step])
    return reshape(transpose(spectra, (0, 2, 1)), (batch, frames, bins, 2))


def real_inverse(length: int, bins: int) -> Any:
    """Each bin stands for its mirror image too, unless it is that itself."""
    copies = np.where(2 * np.arange(bins) % length == 0, 1, 2).astype(np.float32)
    return rotations(length, bins, length, 1)[..., :1] * copies[:, None, None, None]


@imports("DFT")
def transform(node: Node) -> Value:
    x, is_inverse, is_half = node[0], node.get("inverse", 0), node.get("onesided", 0)
    (given,) = node.numbers(2, "axis", "axes") or [-2 if node.opset >= 20 else 1]
    axis, parts = axis_of(given, x.rank), parts_of(node, x)
    if axis == x.rank - 1:
        raise Unsupported("its axis is that of the real and imaginary parts")
    if is_half and parts != (2 if is_inverse else 1):
        raise Unsupported("it is one-sided, and so needs a real signal, or for its inverse a complex one")
    extent = x.shape[axis]
    (stated,) = node.sizes(1, "dft_length", "lengths") or [
        2 * extent - 2 if is_inverse and is_half else extent
    ]
    length = checked_length(stated)
    half = length // 2 + 1

    # A signal is cut to the length, or has zeros after it, which need no rows.
    rows = half if is_inverse and is_half else length
    if isinstance(extent, Symbol):
        zeros = expand(constant(0, x.dtype), (*x.shape[:axis], rows, *x.shape[axis + 1 :]))
        x = concatenate([x, zeros], axis)
    else:
        rows = min(rows, extent)
    if is_inverse and is_half:
        matrix = real_inverse(length, rows)
    else:
        matrix = rotations(length, rows, half if is_half else length, 1 if is_inverse else -1)[:, :parts]

    order = [*(i for i in range(x.rank - 1) if i != axis), axis, x.rank - 1]
    signals = transpose(take(x, axis, 0, rows), order)
    outer = signals.shape[:-2]
    weight = constant(matrix.reshape(rows * parts, -1) / (length if is_inverse else 1), x.dtype)
    spectra = multiply(reshape(signals, (*(outer or [1]), rows * parts)), weight)
    return transpose(reshape(spectra, (*outer, *matrix.shape[2:])), np.argsort(order).tolist())
