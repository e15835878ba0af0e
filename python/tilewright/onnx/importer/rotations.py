"""The matrices of Fourier transforms. `freeze` uses them too, so this must not import `onnx`."""

from typing import Any

import numpy as np

LONGEST_TRANSFORM = 8192  # The matrix of a real signal this long takes 256 MiB.


def rotations(length: int, rows: int, columns: int, sign: int) -> Any:
    """Returns the real 2x2 matrix that multiplies by `exp(sign * 2 pi i * row * column / length)`, for each.

    Its axes are the row, its real and imaginary parts, the column, and its parts.
    """
    turns = np.arange(length)
    cos, sin = np.cos(2 * np.pi * turns / length), sign * np.sin(2 * np.pi * turns / length)
    # These zeros are exact, so that the first and last bins of a real signal have no imaginary part.
    cos[4 * turns % (2 * length) == length], sin[2 * turns % length == 0] = 0, 0
    table = np.array([[cos, sin], [-sin, cos]], np.float32).transpose(2, 0, 1)
    return table[np.outer(np.arange(rows), np.arange(columns)) % length].transpose(0, 2, 1, 3)


def fourier_filters(length: int, bins: int, parts: int) -> Any:
    """Returns the weight of a convolution whose channels are each bin's real and imaginary parts in turn."""
    return (
        rotations(length, length, bins, -1)[:, :parts].transpose(2, 3, 1, 0).reshape(2 * bins, parts, length)
    )
