"""Operators that choose among elements. How many they choose is mostly a size that is found."""

import math
from functools import partial

import numpy as np

from .build import apply, around, as_size, cast, concatenate, expand, reshape, take, transpose
from .gathers import gather_along
from .node import Node, axis_of, imports
from .precision import as_result, for_computing
from .reductions import reduce
from .sizes import LONGEST_AXIS, Size, greater, lesser, most, product
from .values import Constant, Operation, Unsupported, Value, constant, empty, is_fixed, second_result

USUALLY_KEPT = 100
# It is not worth counting the candidates among so few boxes, to sort only those.
FEW_BOXES = 64


def best_of(x: Value, count: Size, is_largest: bool = True) -> tuple[Value, Value]:
    """Returns the best along the middle of three axes, and their indices."""
    shape = x.shape[0], count, x.shape[2]
    if 0 in shape:
        return empty(shape, x.dtype), empty(shape, np.int64)
    values = Operation("top_k", [x], shape, x.dtype, k=count, largest=is_largest)
    return values, second_result(values, shape, np.int64)


@imports("TopK")
def top_k(node: Node) -> list[Value]:
    x = node[0]
    axis = axis_of(node.get("axis", -1), x.rank)
    count = node.get("k") if node.opset < 10 else node.findings.size_of(node[1], x.shape[axis])
    node.assumptions += [count + 1, x.shape[axis] - count + 1]
    lines = reshape(for_computing(x), around(x.shape, axis))
    values, indices = best_of(lines, count, bool(node.get("largest", 1)))
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    return [as_result(reshape(values, shape), x.dtype), reshape(indices, shape)]


def found_rows(node: Node, rows: Operation, usual: Size | None = None) -> Value:
    """Cuts off the rows that an op has left unused. Its second result counts the others."""
    count = node.findings.find(second_result(rows, (1,), np.int64), rows.shape[0], usual)
    return take(rows, 0, 0, count)


def places_in(node: Node, x: Value) -> Value:
    """Gives a row of indices for each element that is not zero."""

    def search() -> Value:
        mask = reshape(cast(x, np.bool_), x.shape or (1,))
        if is_fixed(mask):
            return constant(np.argwhere(mask.array), np.int64)
        return found_rows(node, Operation("nonzero", [mask], (product(mask.shape), mask.rank), np.int64))

    return node.findings.once(("nonzero", x), search)


@imports("NonZero")
def nonzero(node: Node) -> Value:
    return transpose(places_in(node, node[0]), (1, 0))


@imports("Compress")
def compressed(node: Node) -> Value:
    """As in ONNX Runtime, a condition that is longer than the axis is cut short."""
    x, condition = node[0], node[1]
    x = x if "axis" in node.attributes else reshape(x, [product(x.shape)])
    axis = axis_of(node.get("axis", 0), x.rank)
    (length,) = condition.shape
    places = places_in(node, take(condition, 0, 0, lesser(length, x.shape[axis])))
    return gather_along(node, x, axis, reshape(places, places.shape[:1]))


def ranking(node: Node, scores: Value, threshold: Value | None) -> tuple[Value, Value]:
    """For each image and class, lists the boxes from the best, and counts those that pass the threshold."""
    *sets, boxes = scores.shape
    if threshold is None:
        candidates, count = expand(as_size(boxes), sets), boxes
    else:
        passes = apply("gt", scores, reshape(threshold, ()))
        candidates = reduce(cast(passes, np.int64), [2], "sum", keeps_axes=False)
        scores, count = apply("where", passes, scores, -math.inf), boxes
        if most(boxes) > FEW_BOXES:
            count = node.findings.find(apply("max", reduce(candidates, [0, 1], "max"), 0), boxes)
    best = reshape(best_of(reshape(scores, around(scores.shape, 2)), count)[1], (*sets, count))
    return concatenate([best, expand(as_size(0), (*sets, boxes - count))], 2), candidates


def most_kept(node: Node, boxes: Size) -> Size:
    given = node.findings.known(node.optional(2) or as_size(0))
    if isinstance(given, Constant):
        return lesser(greater(lesser(given.array.item(), LONGEST_AXIS), 0), boxes)
    return node.findings.find(apply("clamp", given, 0, as_size(boxes)), boxes)


@imports("NonMaxSuppression")
def suppressed(node: Node) -> Value:
    images, classes, boxes = node[1].shape
    shape = [node.agreed(a, b) for a, b in zip(node[0].shape, (images, boxes, 4), strict=True)]
    overlap = reshape(node.optional(3) or constant(0, np.float32), (1,))
    if is_fixed(overlap) and not 0 <= overlap.array.item() <= 1:
        raise Unsupported("its iou_threshold is not from 0 to 1")
    if (kept := most_kept(node, boxes)) == 0:
        return empty((0, 3), np.int64)
    arguments = [reshape(node[0], shape), *ranking(node, node[1], node.optional(4)), overlap]
    keys = {"classes": classes, "centred": bool(node.get("center_point_box"))}

    def with_at_most(each: Size) -> Value:
        room = images * classes * lesser(each, boxes)
        rows = Operation("suppress", arguments, (room, 3), np.int64, most=each, **keys)
        return found_rows(node, rows, lesser((room + 1) // 2, USUALLY_KEPT))

    def shortened(rows: int) -> Value:
        """The time grows with the boxes that are kept, and detectors drop all but the first few hundred."""
        return node.findings.once((result, rows), partial(with_at_most, lesser(kept, rows)))

    result = with_at_most(kept)
    result.shortened = shortened
    return result
