"""Sequences of tensors. Their lengths and positions are known at import, so a network never holds one."""

from collections.abc import Iterable

import numpy as np

from .build import concatenate, reshape
from .movement import parts_of
from .node import Node, axis_of, imports
from .sizes import Size, Symbol
from .values import Unsupported, Value, constant

LONGEST_SEQUENCE = 10_000


class Tensors(Value):
    """A sequence. Its tensors are its arguments."""

    def __init__(self, tensors: Iterable[Value]) -> None:
        super().__init__((), object, tensors)


def tensors_of(node: Node) -> list[Value]:
    if not isinstance(node[0], Tensors):
        raise Unsupported("its first input is no sequence")
    return list(node[0].arguments)


def position_of(node: Node, index: int, usual: int, is_gap: bool = False) -> int:
    """Reads a position, which counts from the end if it is negative. A gap may lie after the last tensor."""
    length = len(tensors_of(node))
    (position,) = node.numbers(index, "position", "positions") or [usual]
    if not -length <= position < length + is_gap:
        raise Unsupported(f"a sequence of {length} has no position {position}")
    return int(position)


@imports("SequenceConstruct", "SequenceEmpty")
def constructed(node: Node) -> Value:
    return Tensors(node.given())


@imports("SequenceLength")
def length_of(node: Node) -> Value:
    return constant(len(tensors_of(node)), np.int64)


@imports("SequenceAt")
def picked(node: Node) -> Value:
    return tensors_of(node)[position_of(node, 1, 0)]


@imports("SequenceInsert")
def inserted(node: Node) -> Value:
    tensors = tensors_of(node)
    tensors.insert(position_of(node, 2, len(tensors), is_gap=True), node[1])
    return Tensors(tensors)


@imports("SequenceErase")
def erased(node: Node) -> Value:
    tensors = tensors_of(node)
    del tensors[position_of(node, 1, -1)]
    return Tensors(tensors)


def even_counts(node: Node, extent: Size, each: Size) -> list[Size]:
    """Returns the parts' extents. If their number follows the sizes, it is that at the typical ones."""
    if not node.is_positive(each, usually=True):
        raise Unsupported("its parts have no element")
    if isinstance(extent, Symbol) and isinstance(each, int):
        raise Unsupported("the number of its parts is known only at run time")
    whole = 0
    while node.is_positive(extent - (whole + 1) * each):
        if (whole := whole + 1) == LONGEST_SEQUENCE:
            raise Unsupported(f"it makes over {LONGEST_SEQUENCE} parts")
    return [*[each] * whole, extent - whole * each]


@imports("SplitToSequence")
def split(node: Node) -> Value:
    x, given = node[0], node.optional(1)
    axis, counts = axis_of(node.get("axis", 0), x.rank), node.sizes(1, "split", "sizes")
    if given is not None and given.rank > 0:
        return Tensors(parts_of(node, x, axis, counts))
    parts = parts_of(node, x, axis, even_counts(node, x.shape[axis], *counts or [1]))
    # ONNX Runtime heeds `keepdims` beside a scalar too, and PyTorch's `unbind` relies on that.
    if node.get("keepdims", 1):
        return Tensors(parts)
    return Tensors(reshape(part, (*x.shape[:axis], *x.shape[axis + 1 :])) for part in parts)


@imports("ConcatFromSequence")
def joined(node: Node) -> Value:
    tensors, is_stack = tensors_of(node), node.get("new_axis", 0)
    axis = axis_of(node.require("axis"), tensors[0].rank + is_stack)
    if is_stack:
        tensors = [reshape(one, (*one.shape[:axis], 1, *one.shape[axis:])) for one in tensors]
    return concatenate(tensors, axis)
