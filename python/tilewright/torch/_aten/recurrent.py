"""`nn.RNN`, `nn.GRU` and `nn.LSTM`.

PyTorch traces them one time step after another, which is slow and fixes the length. So while it traces, an
operator of ours stands in for each.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tilewright.torch._aten.build import cast, concatenate, line, move_axis, reshape, step, take
from tilewright.torch._aten.products import product
from tilewright.torch._aten.table import Result, translates
from tilewright.torch._aten.values import Constant, Value

# By the name of PyTorch's function, the op and its keys.
OPS = {
    "lstm": ("lstm", {}),
    "gru": ("gru", {}),
    "rnn_tanh": ("rnn", {}),
    "rnn_relu": ("rnn", {"steps": "relu"}),
}


# PyTorch 2.6 cannot infer a schema from these annotations.
@torch.library.custom_op(
    "tilewright::recurrent",
    mutates_args=(),
    schema="(str name, Tensor x, Tensor[] states, Tensor[] weights, SymInt layers, bool batch_first)"
    " -> Tensor[]",
)
def stand_in(
    name: str, x: Tensor, states: Sequence[Tensor], weights: Sequence[Tensor], layers: int, batch_first: bool
) -> list[Tensor]:
    runs = len(states[0])
    given = states if name == "lstm" else states[0]
    results = getattr(torch, name)(
        x, given, weights, len(weights) > 2 * runs, layers, 0.0, False, runs > layers, batch_first
    )
    return [one.clone(memory_format=torch.contiguous_format) for one in results]


@stand_in.register_fake
def _(name: str, x: Tensor, states: Sequence[Tensor], _: Any, layers: int, batch_first: bool) -> list[Tensor]:
    runs, _, units = states[0].shape
    return [x.new_empty(*x.shape[:2], runs // layers * units), *(one.new_empty(one.shape) for one in states)]


class StandingIn(TorchFunctionMode):
    """A layer that projects or drops out, or that takes a packed sequence, is left to PyTorch."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = next((name for name in OPS if func is getattr(torch, name)), None)
        if name and not kwargs and args[0].dim() == 3:
            x, given, weights, _, layers, dropout, trains, _, batch_first = args
            states = list(given) if name == "lstm" else [given]
            if states[0].shape[2] == states[-1].shape[2] and not (trains and dropout > 0 and layers > 1):
                return tuple(stand_in(name, x, states, weights, layers, batch_first))
        return func(*args, **(kwargs or {}))


def layer(name: str, x: Value, states: Sequence[Value], weights: Sequence[Sequence[Value]]) -> Value:
    """Each direction has a list of weights. The result is batch x time x parts x directions x units."""
    (batch, length, _), (directions, _, units) = x.shape, states[0].shape
    weight, hidden_weight, *biases = (concatenate(alike, 0) for alike in zip(*weights, strict=True))
    bias, hidden_bias = biases or (None, Constant(torch.zeros(weight.shape[0])))
    gates = product(x, move_axis(weight, 0, 1))
    initial = concatenate([reshape(move_axis(one, 0, 1), (batch, directions * units)) for one in states], 1)
    arguments = [
        gates if bias is None else step("add", gates, bias),
        reshape(hidden_weight, (directions, weight.shape[0] // directions, units)),
        reshape(hidden_bias, (directions, weight.shape[0] // directions)),
        initial,
    ]
    op, keys = OPS[name]
    direction = "forward" if directions == 1 else "bidirectional"
    wide = [cast(one, torch.float32) for one in arguments]
    whole = line(op, wide, (batch, length, initial.shape[1]), torch.float32, direction=direction, **keys)
    return reshape(cast(whole, x.dtype), (batch, length, len(states), directions, units))


@translates("tilewright.recurrent")
def recurrent(
    result: Result,
    name: str,
    x: Value,
    states: list[Value],
    weights: list[Value],
    layers: int,
    batch_first: bool,
) -> list[Value]:
    runs, batch, units = states[0].shape
    directions, each = runs // layers, len(weights) // runs
    by_run = [weights[first : first + each] for first in range(0, len(weights), each)]
    x = x if batch_first else move_axis(x, 0, 1)
    length, finals = x.shape[1], []
    for first in range(0, runs, directions):
        initial = [take(one, 0, first, directions) for one in states]
        whole = layer(name, x, initial, by_run[first : first + directions])
        finals += [take(take(whole, 3, i, 1), 1, 0 if i else length - 1, 1) for i in range(directions)]
        x = reshape(take(whole, 2, 0, 1), (batch, length, directions * units))
    return [
        x if batch_first else move_axis(x, 0, 1),
        *(
            concatenate([reshape(take(one, 2, part, 1), (1, batch, units)) for one in finals], 0)
            for part in range(len(states))
        ),
    ]
