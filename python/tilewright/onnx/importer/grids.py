"""Imports GridSample and AffineGrid."""

import functools

import numpy as np

from .build import apply, as_size, cast, counting, reshape, take
from .node import Node, imports
from .sizes import Size, greater, shape_text
from .values import Operation, Unsupported, Value, require_float

MODES = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic", "bicubic": "cubic"}
PADDINGS = ("zeros", "border", "reflection")


@imports("GridSample")
def grid_sample(node: Node) -> Value:
    x, grid = node[0], node[1]
    require_float(x, grid)
    mode, padding = node.get("mode", "linear"), node.get("padding_mode", "zeros")
    if mode not in MODES or padding not in PADDINGS:
        raise Unsupported(f"its mode is {mode}, and its padding_mode {padding}")
    if not 3 <= x.rank == grid.rank <= 5:
        raise Unsupported(f"it samples {shape_text(x.shape)} at {shape_text(grid.shape)}")
    node.agreed(grid.shape[-1], x.rank - 2)
    size = grid.shape[1:-1]
    return Operation(
        "grid_sample",
        [x, grid],
        (node.agreed(x.shape[0], grid.shape[0]), x.shape[1], *size),
        x.dtype,
        size=shape_text(size),
        mode=MODES[mode],
        padding_mode=padding,
        align_corners=bool(node.get("align_corners")),
        **({"round_first": True} if (mode, padding) == ("nearest", "reflection") else {}),
    )


def positions(extent: Size, aligns_corners: bool) -> Value:
    """Gives each element's coordinate, where the axis runs from -1 to 1. A lone corner is at -1."""
    span = greater(extent - 1, 1) if aligns_corners else extent
    doubled = apply("add", apply("mul", counting(extent), 2), 0 if aligns_corners else 1)
    return apply("sub", apply("div", cast(doubled, np.float32), cast(as_size(span), np.float32)), 1)


@imports("AffineGrid")
def affine_grid(node: Node) -> Value:
    theta, size = node[0], node.sizes(1, "size", "sizes")
    require_float(theta)
    axes = len(size) - 2
    batch, *_ = (node.agreed(*pair) for pair in zip(theta.shape, (size[0], axes, axes + 1), strict=True))
    columns = [reshape(take(theta, 2, i, 1), (batch, *[1] * axes, axes)) for i in range(axes + 1)]
    terms = (
        apply(
            "mul",
            column,
            reshape(positions(extent, bool(node.get("align_corners"))), (extent, *[1] * (i + 1))),
        )
        for i, (column, extent) in enumerate(zip(columns, reversed(size[2:]), strict=False))
    )
    return functools.reduce(functools.partial(apply, "add"), terms, columns[-1])
