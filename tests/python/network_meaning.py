"""Works out an imported network with NumPy, so that a test of the importer alone need generate no kernel.

It knows only the operations that move, multiply and add up.
"""

import numpy as np

from tilewright.onnx.importer.points import Point
from tilewright.onnx.importer.values import Constant, Operation, ancestors


def convolved(x, weight, stride):
    windows = np.lib.stride_tricks.sliding_window_view(x, weight.shape[2], 2)[:, :, :: stride[0]]
    return np.einsum("ncft,oct->nof", windows, weight)


def sliced(x, axis, start, count, step):
    positions = start + step * np.arange(count)
    assert positions.min() >= 0
    return np.take(x, positions, axis)


def summed(x, axes, kind):
    assert kind == "sum"
    return x.sum(tuple(axes), keepdims=True)


MEANINGS = {
    **{name: getattr(np, name) for name in ("add", "matmul")},
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "linear": lambda x, weight: x @ weight.T,
    "conv": convolved,
    "reduce": summed,
    "slice": sliced,
    "gather": lambda x, indices, axis: np.take(x, indices, axis),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "transpose": lambda x, order: x.transpose(order),
}


def results_of(network, arrays):
    """Takes the inputs' arrays by their names."""
    known = {one: arrays[one.name] for one in network.inputs}
    axes = (pair for one in network.inputs for pair in zip(one.shape, known[one].shape, strict=True))
    point = Point({size.formula(): extent for size, extent in axes if not isinstance(size, int)})
    assert all(point.is_positive(size) for _, size in network.assumptions)
    for value in ancestors(output for _, output in network.outputs):
        shape, arguments = tuple(map(point.value, value.shape)), [known[one] for one in value.arguments]
        if isinstance(value, Constant):
            known[value] = value.array
        elif isinstance(value, Operation) and value.op in ("reshape", "expand"):
            known[value] = (np.reshape if value.op == "reshape" else np.broadcast_to)(*arguments, shape)
        elif isinstance(value, Operation):
            keys = {key: point.value(setting) for key, setting in value.keys.items()}
            known[value] = MEANINGS[value.op](*arguments, **keys)
        assert known[value].shape == shape
    return [known[output] for _, output in network.outputs]
