"""ONNX's own Attention operator. The tool's graph passes find the attention that models spell out."""

import math
from typing import Any

import numpy as np

from .build import apply, as_size, broadcast_shapes, cast, concatenate, counting, reshape, transpose
from .node import Node, imports
from .products import flipped, multiply
from .sizes import Shape, Size, shape_text
from .values import Operation, Unsupported, Value, is_float, require_float
from .windows import Padded

HEADS_FIRST = (0, 2, 1, 3)


def with_heads(x: Value, heads: int) -> Value:
    batch, positions, channels = x.shape
    return transpose(reshape(x, (batch, positions, heads, channels // heads)), HEADS_FIRST)


def hiding(is_seen: Value) -> Value:
    return apply("where", is_seen, 0.0, -math.inf)


def given_mask(node: Node, mask: Value, keys: Size) -> Value:
    """A mask that is shorter than the keys hides the rest of them."""
    bias = cast(mask, np.float32) if is_float(mask) else hiding(cast(mask, np.bool_))
    if bias.rank == 0 or (rest := keys - bias.shape[-1]) == 0:
        return bias
    node.assumptions.append(rest + 1)
    return Padded(bias, [*[(0, 0)] * (bias.rank - 1), (0, rest)], mode="constant", value=-math.inf)


def biases_of(node: Node, scores: Shape, past: Size, is_causal: bool) -> list[Value]:
    """Returns all that is added to the scores. With `is_causal`, that includes a causal mask."""
    batch, _, queries, keys = scores
    mask, lengths = node.optional(3), node.optional(6)
    biases = [] if mask is None else [given_mask(node, mask, keys)]
    first = as_size(past)
    if lengths is not None:
        lengths = reshape(lengths, (batch, 1, 1, 1))
        biases.append(hiding(apply("lt", counting(keys), lengths)))
        first = apply("sub", lengths, as_size(queries))

    behind, ahead = node.get("left_window_size", -1), 0 if is_causal else node.get("right_window_size", -1)
    position = apply("add", reshape(counting(queries), (queries, 1)), first)
    if behind >= 0:
        biases.append(hiding(apply("ge", counting(keys), apply("sub", position, behind))))
    if ahead >= 0:
        biases.append(hiding(apply("le", counting(keys), apply("add", position, ahead))))
    for bias in biases:
        if len(broadcast_shapes(bias.shape, scores)) > len(scores):
            raise Unsupported(f"a mask of {shape_text(bias.shape)} has more axes than the scores")
        for own, whole in zip(bias.shape[::-1], scores[::-1], strict=False):
            node.agreed(whole if own == 1 else own, whole)
    return biases


def stored_scores(node: Node, query: Value, key: Value, past: Size) -> Value:
    """Spells out the fourth output, which is the scores at one of four stages."""
    batch, heads, queries, channels = query.shape
    _, groups, keys, _ = key.shape
    grouped = reshape(cast(query, np.float32), (batch, groups, heads // groups * queries, channels))
    scale = node.get("scale") or apply("reciprocal", apply("sqrt", cast(as_size(channels), np.float32)))
    scores = multiply(apply("mul", grouped, scale), flipped(cast(key, np.float32)))
    scores = reshape(scores, (batch, heads, queries, keys))
    stage, cap = node.get("qk_matmul_output_mode", 0), node.get("softcap", 0.0)
    if stage >= 1 and cap > 0:
        scores = apply("mul", apply("tanh", apply("div", scores, cap)), cap)
    for bias in biases_of(node, scores.shape, past, bool(node.get("is_causal"))) if stage >= 2 else []:
        scores = apply("add", scores, bias)
    if stage < 3:
        return scores
    greatest = Operation("reduce", [scores], (batch, heads, queries, 1), np.float32, kind="max", axes=[3])
    weights = Operation("softmax", [scores], scores.shape, np.float32, axes=[3])
    return apply("where", apply("eq", greatest, -math.inf), 0.0, weights)


@imports("Attention")
def attention(node: Node) -> list[Value]:
    query, key, value = node[0], node[1], node[2]
    require_float(query, key, value)
    if {query.rank, key.rank, value.rank} not in ({3}, {4}):
        raise Unsupported("its queries, keys and values must all have three axes, or all have four")
    if query.rank == 3:
        query = with_heads(query, node.require("q_num_heads"))
        key, value = (with_heads(one, node.require("kv_num_heads")) for one in (key, value))
    past: Size = 0
    if node.optional(4) is not None:
        past = node[4].shape[2]
        key, value = concatenate([node[4], key], 2), concatenate([node[5], value], 2)

    batch, heads, queries, channels = query.shape
    keys = node.agreed(key.shape[2], value.shape[2])
    node.agreed(batch, key.shape[0], value.shape[0])
    node.agreed(channels, key.shape[3])
    groups = node.agreed(key.shape[1], value.shape[1])
    node.agreed(heads // groups * groups, heads)

    # With a length for each sequence, where the queries start follows from data, so that takes a mask.
    is_causal, has_lengths = bool(node.get("is_causal")), node.optional(6) is not None
    biases = biases_of(node, (batch, heads, queries, keys), past, is_causal and has_lengths)
    cap = np.float32(node.get("softcap", 0.0))
    steps = [f"div({cap!s})", "tanh", f"mul({cap!s})"] * bool(cap > 0) + ["add(full)"] * len(biases)
    settings: dict[str, Any] = {"zero_rows": "masked"}
    settings |= {"scale": scale} if (scale := node.get("scale")) else {}
    settings |= {"steps": steps} if steps else {}
    settings |= {"causal": True, "past": past} if is_causal and not has_lengths else {}
    shape = (batch, heads, queries, value.shape[3])
    result: Value = Operation("attention", [query, key, value, *biases], shape, query.dtype, **settings)
    if node[0].rank == 3:
        result = reshape(transpose(result, HEADS_FIRST), (batch, queries, heads * value.shape[3]))
    scores = [cast(stored_scores(node, query, key, past), query.dtype)] if node.output_count > 3 else []
    return [result, key, value, *scores]
