"""Imports Einsum as diagonals, sums and matrix products, from the left."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from .build import apply, concatenate, reshape, take, transpose
from .node import Node, imports
from .products import multiply
from .reductions import reduce
from .sizes import Size, product
from .values import MOST_AXES, Constant, Unsupported, Value

# A letter, or for an axis of the ellipsis its place from the end, as in "-2".
Index = str


@dataclass
class Factor:
    value: Value
    indices: list[Index]

    def extents(self, indices: Sequence[Index]) -> list[Size]:
        return [self.value.shape[self.indices.index(one)] for one in indices]

    def arranged(self, *groups: Sequence[Index]) -> Value:
        """Returns the tensor with one axis for each group of its indices."""
        order = [self.indices.index(one) for group in groups for one in group]
        return reshape(transpose(self.value, order), [product(self.extents(group)) for group in groups])


def indices_of(term: str, ellipsis_axes: int) -> list[Index]:
    before, ellipsis, after = term.partition("...")
    return [*before, *map(str, range(-ellipsis_axes if ellipsis else 0, 0)), *after]


def parsed(equation: str, ranks: Sequence[int]) -> tuple[list[list[Index]], list[Index]]:
    """Returns the indices of each operand, and those of the result."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not all(re.fullmatch(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*", term) for term in (*terms, right)):
        raise Unsupported("its equation is malformed")
    spare = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=False)]
    operands = list(map(indices_of, terms, spare))
    if len(terms) != len(ranks) or list(map(len, operands)) != list(ranks):
        raise Unsupported("its equation does not match its inputs' axes")
    if not arrow:
        counts = Counter(left.replace("...", "").replace(",", ""))
        right = "..." + "".join(sorted(letter for letter, count in counts.items() if count == 1))
    result = indices_of(right, max(spare))
    if len(set(result)) < len(result) or not set(result) <= set().union(*operands):
        raise Unsupported("its result repeats an index, or has one that no input has")
    return operands, result


def diagonal(factor: Factor, index: Index) -> Factor:
    """Joins the first two axes that have this index. In a flat square, it steps by a row and one."""
    first = factor.indices.index(index)
    pair = [first, factor.indices.index(index, first + 1)]
    others = [axis for axis in range(factor.value.rank) if axis not in pair]
    square = transpose(factor.value, others + pair)
    *outer, _, side = square.shape
    flat, last = reshape(square, (*outer, side * side)), len(outer)
    if isinstance(side, int):
        line = take(flat, last, 0, side, side + 1)
    else:
        # A slice's step is a number, so we make it the length of a row.
        rows = reshape(concatenate([flat, take(flat, last, 0, side)], last), (*outer, side, side + 1))
        line = reshape(take(rows, last + 1, 0, 1), (*outer, side))
    return Factor(line, [*(factor.indices[axis] for axis in others), index])


def summed(factor: Factor, wanted: set[Index]) -> Factor:
    """Leaves one axis for each of its indices that is still wanted."""
    for index, count in Counter(factor.indices).items():
        for _ in range(count - 1):
            factor = diagonal(factor, index)
    axes = [axis for axis, index in enumerate(factor.indices) if index not in wanted]
    total = reduce(factor.value, axes, "sum", keeps_axes=False) if axes else factor.value
    return Factor(total, [index for index in factor.indices if index in wanted])


def contracted(a: Factor, b: Factor, wanted: set[Index]) -> Factor:
    if isinstance(a.value, Constant):
        a, b = b, a  # A weight on the right is packed once.
    a, b = summed(a, wanted.union(b.indices)), summed(b, wanted.union(a.indices))
    batch = [one for one in a.indices if one in b.indices and one in wanted]
    inner = [one for one in a.indices if one not in wanted]
    rows, columns = ([one for one in x.indices if one not in y.indices] for x, y in ((a, b), (b, a)))
    indices = batch + rows + columns
    if not inner:
        spread = (x.arranged(*([one] * (one in x.indices) for one in indices)) for x in (a, b))
        return Factor(apply("mul", *spread), indices)
    outer = [[one] for one in batch] if len(batch) + 2 <= MOST_AXES else [batch]
    matrices = multiply(a.arranged(*outer, rows, inner), b.arranged(*outer, inner, columns))
    return Factor(reshape(matrices, a.extents(batch + rows) + b.extents(columns)), indices)


@imports("Einsum")
def einsum(node: Node) -> Value:
    values = node.given()
    operands, result = parsed(node.require("equation"), [one.rank for one in values])
    axes = [list(zip(indices, one.shape, strict=True)) for indices, one in zip(operands, values, strict=True)]
    # An axis of extent 1 broadcasts, so we leave it out, and put it back if the result has it.
    wide = [[(index, size) for index, size in own if size != 1] for own in axes]
    extents = {
        index: node.agreed(*(size for own in wide for other, size in own if other == index))
        for index in dict.fromkeys(index for own in wide for index, _ in own)
    }
    factors = []
    for value, own, kept in zip(values, axes, wide, strict=True):
        indices = [index for index, _ in kept]
        if any(size == 1 and index in indices for index, size in own):
            raise Unsupported("it takes the diagonal of axes whose extents differ")
        factors.append(Factor(reshape(value, [extents[index] for index in indices]), indices))

    total, *rest = factors
    for i, factor in enumerate(rest):
        total = contracted(total, factor, set(result).union(*(later.indices for later in rest[i + 1 :])))
    return summed(total, set(result)).arranged(*([index] * (index in extents) for index in result))
