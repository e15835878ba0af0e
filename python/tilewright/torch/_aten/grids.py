"""`grid_sample` and `affine_grid`."""

import functools
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.build import cast, counting, line, require_float, reshape, step, take
from tilewright.torch._aten.sizes import Size
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Value

MODES = ("linear", "nearest", "cubic")
PADDINGS = ("zeros", "border", "reflection")


@translates("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sample(
    result: Result, x: Value, grid: Value, mode: int, padding: int, aligns_corners: bool
) -> Value:
    require_float(x, grid)
    # PyTorch's manual says that NaN counts as -1. Its kernels do that only where they clamp the coordinate.
    if PADDINGS[padding] != "zeros" and MODES[mode] != "cubic":
        grid = cast(step("where", step("is_nan", grid), -1.0, grid), grid.dtype)
    keys = {"mode": MODES[mode], "padding_mode": PADDINGS[padding], "align_corners": aligns_corners}
    return line("grid_sample", [x, grid], result.shape, x.dtype, size=grid.shape[1:-1], **keys)


def positions(extent: Size, aligns_corners: bool) -> Value:
    """Each element's coordinate, where the axis runs from -1 to 1. A lone element is at 0."""
    doubled = step("sub", step("mul", cast(counting(extent), torch.float32), 2), extent - 1)
    return step("div", doubled, sizes.greater(extent - 1, 1) if aligns_corners else extent)


@translates("affine_grid_generator")
def affine_grid(result: Result, theta: Value, _: Any, aligns_corners: bool) -> Value:
    require_float(theta)
    batch, *extents, axes = result.shape
    wide = cast(theta, torch.float32)
    *columns, shift = (reshape(take(wide, 2, i, 1), (batch, *[1] * axes, axes)) for i in range(axes + 1))
    terms = (
        step("mul", column, reshape(positions(extent, aligns_corners), (extent, *[1] * (i + 1))))
        for i, (column, extent) in enumerate(zip(columns, reversed(extents), strict=True))
    )
    return functools.reduce(functools.partial(step, "add"), terms, shift)
