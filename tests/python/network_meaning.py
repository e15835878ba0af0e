"""Works out an imported network with NumPy, so that a test of the importer alone need generate no kernel.

It knows only the operations that move, select, multiply and add up.
"""

from functools import partial

import numpy as np

from tilewright.onnx.importer.build import Step
from tilewright.onnx.importer.folding import ON_NUMBERS
from tilewright.onnx.importer.points import Point
from tilewright.onnx.importer.values import SECOND, Constant, Operation


def convolved(x, weight, stride):
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2], 2)[:, :, :: stride[0]]
    return np.einsum("ncft,oct->nof", windows, weight)


def sliced(x, axis, start, count, step):
    positions = start + step * np.arange(count)
    assert count >= 0
    assert (positions >= 0).all()
    return np.take(x, positions, axis)


def reduced(x, axes, kind):
    least = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return {"sum": x.sum, "max": partial(x.max, initial=least)}[kind](tuple(axes), keepdims=True)


def places_of(x, indices):
    outer, _, inner = np.ix_(range(len(x)), [0], range(x.shape[-1]))
    return outer, *np.moveaxis(indices, -1, 0), inner


def put(x, indices, updates, combine="replace"):
    result = x.copy()
    places = np.broadcast_arrays(*places_of(x, indices))
    for *place, update in zip(*(one.flat for one in (*places, updates)), strict=True):
        old = result[tuple(place)]
        result[tuple(place)] = update if combine == "replace" else ON_NUMBERS[combine](old, update)
    return result


def top_k(x, k, largest):
    order = np.argsort(-x if largest else x, 1, kind="stable")[:, :k]
    return np.take_along_axis(x, order, 1), order


def with_count(rows, room, width):
    return np.resize(np.array(rows, np.int64), (room, width)), np.array([len(rows)])


def overlap(a, b, centred):
    corners = [
        [one[:2] - one[2:] / 2, one[:2] + one[2:] / 2] if centred else np.sort([one[:2], one[2:]], 0)
        for one in (a, b)
    ]
    (low, high), (other_low, other_high) = corners
    shared = np.maximum(np.minimum(high, other_high) - np.maximum(low, other_low), 0).prod()
    return shared and shared / ((high - low).prod() + (other_high - other_low).prod() - shared)


def suppress(boxes, order, candidates, threshold, classes, most, centred):
    rows = []
    for image, kind in np.ndindex(len(boxes), classes):
        kept = []
        for i in order[image, kind, : candidates[image, kind]]:
            if all(overlap(boxes[image, i], boxes[image, j], centred) <= threshold for j in kept):
                kept.append(i)
        rows += [(image, kind, i) for i in kept[:most]]
    return with_count(rows, len(boxes) * classes * min(most, boxes.shape[1]), 3)


def cumsum(x, exclusive=False, reverse=False):
    sums = np.flip(np.flip(x, 1).cumsum(1), 1) if reverse else x.cumsum(1)
    return sums - x if exclusive else sums


MEANINGS = {
    "matmul": np.matmul,
    "linear": lambda x, weight: x @ weight.T,
    "conv": convolved,
    "reduce": reduced,
    "slice": sliced,
    "cast": lambda x, dtype: x,
    "gather": lambda x, indices, axis: np.take(x, indices, axis),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "transpose": lambda x, order: x.transpose(order),
    "take": lambda x, indices: x[places_of(x, indices)],
    "put": put,
    "top_k": top_k,
    "nonzero": lambda x: with_count(np.argwhere(x), x.size, x.ndim),
    "suppress": suppress,
    "range": lambda ends, count, first=0: ends[0] + ends[1] * np.arange(first, first + count),
    "cumsum": cumsum,
}


def results_of(network, arrays):
    """Takes the inputs' arrays by their names."""
    known, seconds = {one: arrays[one.name] for one in network.inputs}, {}
    axes = (pair for one in network.inputs for pair in zip(one.shape, known[one].shape, strict=True))
    point = Point(sizes := {size.formula(): extent for size, extent in axes if not isinstance(size, int)})
    for value in network.values():
        shape, arguments = tuple(map(point.value, value.shape)), [known[one] for one in value.arguments]
        if isinstance(value, Constant):
            result = value.array
        elif isinstance(value, Step):
            result = ON_NUMBERS[value.op](*arguments)
        elif not isinstance(value, Operation):
            result = known[value]
        elif value.op in ("reshape", "expand"):
            result = (np.reshape if value.op == "reshape" else np.broadcast_to)(*arguments, shape)
        elif value.op == "find":
            result = sizes[value.keys["size"].formula()] = arguments[0].item()
            assert 0 <= result <= point.value(value.keys.get("most", result))
            point = Point(sizes)
        elif value.op == SECOND:
            result = seconds[value.arguments[0]]
        else:
            keys = {key: point.value(setting) for key, setting in value.keys.items()}
            if isinstance(result := MEANINGS[value.op](*arguments, **keys), tuple):
                result, seconds[value] = result
        known[value] = np.asarray(result).astype(value.dtype)
        assert known[value].shape == shape
    assert all(point.is_positive(size) for _, size in network.assumptions)
    return [known[output] for _, output in network.outputs]
