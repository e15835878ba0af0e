"""Imports RNN, GRU and LSTM. One product takes the input of all time steps, and one op does the rest."""

from dataclasses import dataclass

import numpy as np

from .build import apply, as_size, cast, concatenate, counting, expand, gather, reshape, take, transpose
from .node import Node, imports
from .products import multiply
from .sizes import Size
from .values import Constant, Number, Operation, Unsupported, Value, constant


@dataclass
class Kind:
    gates: tuple[int, ...]  # Where ONNX keeps each of the gates, which the ops take in PyTorch's order.
    activations: dict[str, str]  # The op's key for each, and ONNX's default.
    states: tuple[int, ...] = (5,)  # The inputs that give the initial state.


KINDS = {
    "RNN": Kind((0,), {"steps": "Tanh"}),
    "GRU": Kind((1, 0, 2), {"gate_steps": "Sigmoid", "steps": "Tanh"}),
    "LSTM": Kind((0, 2, 3, 1), {"gate_steps": "Sigmoid", "steps": "Tanh", "cell_steps": "Tanh"}, (5, 6)),
}
PEEPHOLES = (0, 2, 1)

# Each as steps, in which {start} is the value that it is applied to, and with the numbers that it takes.
# Those without a default have none that ONNX and ONNX Runtime agree on.
ACTIVATIONS: dict[str, tuple[str, dict[str, float | None]]] = {
    **{name: (name, {}) for name in ("relu", "tanh", "sigmoid", "softsign", "softplus")},
    "affine": ("mul({alpha}),add({beta})", {"alpha": None, "beta": None}),
    "scaledtanh": ("mul({beta}),tanh,mul({alpha})", {"alpha": None, "beta": None}),
    "thresholdedrelu": ("gt({alpha}),where({start},0)", {"alpha": None}),
    "leakyrelu": ("leaky_relu({alpha})", {"alpha": 0.01}),
    "elu": ("elu({alpha})", {"alpha": 1.0}),
    "hardsigmoid": ("hardsigmoid({alpha},{beta})", {"alpha": 0.2, "beta": 0.5}),
}


def activations_of(node: Node, directions: int) -> list[dict[str, str]]:
    """Gives the op's keys for each direction. The activations use up their numbers in order."""
    defaults = KINDS[node.op].activations
    names = [one.decode() for one in node.get("activations", [])] or [*defaults.values()] * directions
    names = names[:directions] if node.op == "RNN" else names
    if len(names) != len(defaults) * directions:
        raise Unsupported(f"it has {len(names)} activations, not {len(defaults) * directions}")
    numbers = {name: list(node.get(f"activation_{name}", [])) for name in ("alpha", "beta")}

    def steps(key: str, name: str) -> str:
        if name.lower() not in ACTIVATIONS:
            raise Unsupported(f"it has the activation {name}")
        text, wanted = ACTIVATIONS[name.lower()]
        own = {}
        for number, default in wanted.items():
            if not numbers[number] and (default is None or node.op == "RNN"):
                raise Unsupported(f"its activation {name} is given no {number}")
            own[number] = str(np.float32(numbers[number].pop(0) if numbers[number] else default))
        if node.get("clip") is None or key == "cell_steps":
            return text.format(start="_0", **own)
        limit = np.float32(node.get("clip"))
        return f"clamp({-limit!s},{limit!s})," + text.format(start="_1", **own)

    remaining = iter(names)
    keys = [{key: steps(key, next(remaining)) for key in defaults} for _ in range(directions)]
    # ONNX Runtime gives an RNN's numbers to its directions by their places, whether they need any or not.
    takers = {tuple(ACTIVATIONS[name.lower()][1]) for name in names}
    if node.op == "RNN" and len(takers) > 1 and any(numbers.values()):
        raise Unsupported("it has more numbers than its activations take")
    return keys


def lengths_of(node: Node, batch: Size, longest: Size) -> Value | None:
    """Gives them as a column, unless no sequence is cut short. A wrong one fails the call."""
    given = node.optional(4)
    if given is None:
        return None
    node.agreed(*given.shape, batch)
    if isinstance(given, Constant) and all(one == longest for one in given.array.flat):
        return None
    lengths = reshape(cast(given, np.int64), (batch, 1, 1))
    is_wrong = apply("or", apply("lt", lengths, 0), apply("gt", lengths, as_size(longest)))
    index = reshape(cast(is_wrong, np.int32), (batch, 1, 1, 1))
    return reshape(Operation("take", [lengths, index], lengths.shape, np.int64), (batch, 1))


class Layer:
    """A node's tensors, with the batch first."""

    def __init__(self, node: Node, directions: int) -> None:
        self.node, self.kind = node, KINDS[node.op]
        if node[0].dtype.name not in ("float32", "float16"):
            raise Unsupported(f"its type is {node[0].dtype.name}")
        self.x = self.batch_first(node[0])
        self.batch, self.length, _ = self.x.shape
        units = node.get("hidden_size", node[2].shape[2])
        if not isinstance(units, int):
            raise Unsupported("its hidden size is known only at run time")
        self.directions, self.units = directions, units
        self.lengths = lengths_of(node, self.batch, self.length)
        self.mask = self.lengths and apply("lt", counting(self.length), self.lengths)

    def batch_first(self, x: Value) -> Value:
        return x if self.node.get("layout") else transpose(x, (1, 0, 2))

    def given(self, index: int, *shape: Size) -> Value:
        """An input, which must have this shape. It is zero if it is left out."""
        if (x := self.node.optional(index)) is None:
            return expand(constant(np.zeros([1] * len(shape), self.x.dtype)), shape)
        x = self.batch_first(x) if index in self.kind.states else x
        return reshape(x, [self.node.agreed(*pair) for pair in zip(x.shape, shape, strict=True)])

    def in_order(self, x: Value, order: tuple[int, ...]) -> Value:
        """The second axis has a run of units for each gate."""
        runs = reshape(x, (x.shape[0], len(order), self.units, *x.shape[2:]))
        return reshape(gather(runs, 1, np.array(order)), x.shape)

    def states(self, first: int, direction: str, keys: dict[str, str]) -> Value:
        """Runs one direction or both. The result is batch x time x the state's parts x directions x units."""
        node, gates, count = self.node, self.kind.gates, 2 if direction == "bidirectional" else 1
        rows = len(gates) * self.units

        def weights(index: int, *shape: Size) -> Value:
            return take(self.given(index, self.directions, *shape), 0, first, count)

        biases, width = weights(3, 2 * rows), self.x.shape[2]
        bias, hidden_bias = (self.in_order(take(biases, 1, start, rows), gates) for start in (0, rows))
        weight = reshape(self.in_order(weights(1, rows, width), gates), (count * rows, width))
        product = apply("add", multiply(self.x, transpose(weight, (1, 0))), reshape(bias, [count * rows]))
        parts = [self.given(index, self.batch, self.directions, self.units) for index in self.kind.states]
        initial = concatenate(
            [reshape(take(one, 1, first, count), (self.batch, count * self.units)) for one in parts], 1
        )
        arguments = [product, self.in_order(weights(2, rows, self.units), gates), hidden_bias, initial]
        flags = {}
        if node.op == "GRU":
            flags["reset_first"] = not node.get("linear_before_reset")
        if node.get("input_forget"):
            flags["coupled"] = True
        if node.optional(7):
            arguments.append(self.in_order(weights(7, 3 * self.units), PEEPHOLES))
            flags["peepholes"] = True
        if self.mask:
            arguments.append(self.mask)
            flags["masked"] = True
        shape = (self.batch, self.length, initial.shape[1])
        result = Operation(
            node.op.lower(), arguments, shape, self.x.dtype, direction=direction, **keys, **flags
        )
        return reshape(result, (self.batch, self.length, len(parts), count, self.units))

    def results(self, states: Value, directions: list[str]) -> list[Value]:
        """A sequence keeps its last state past its end, where ONNX's outputs are zero."""
        batch, length, _, count, units = states.shape
        hidden = reshape(take(states, 2, 0, 1), (batch, length, count, units))
        times = [0 if direction == "reverse" else length - 1 for direction in directions]
        last = concatenate([take(take(states, 3, i, 1), 1, time, 1) for i, time in enumerate(times)], 3)
        finals = [
            reshape(take(last, 2, part, 1), (batch, count, units)) for part in range(len(self.kind.states))
        ]
        if self.lengths and self.mask:
            hidden = apply("where", reshape(self.mask, (batch, length, 1, 1)), hidden, Number(0))
            has_run = reshape(apply("gt", self.lengths, 0), (batch, 1, 1))
            finals = [apply("where", has_run, final, Number(0)) for final in finals]
        hidden = hidden if self.node.get("layout") else transpose(hidden, (1, 2, 0, 3))
        return [hidden, *map(self.batch_first, finals)]


@imports(*KINDS)
def recurrent(node: Node) -> list[Value]:
    direction = node.get("direction", "forward")
    if direction not in ("forward", "reverse", "bidirectional"):
        raise Unsupported(f"its direction is {direction}")
    directions = ["forward", "reverse"] if direction == "bidirectional" else [direction]
    layer, keys = Layer(node, len(directions)), activations_of(node, len(directions))
    if keys[0] == keys[-1]:
        states = layer.states(0, direction, keys[0])
    else:
        states = concatenate([layer.states(i, one, keys[i]) for i, one in enumerate(directions)], 3)
    return layer.results(states, directions)
