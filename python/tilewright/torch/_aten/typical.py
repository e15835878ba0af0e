"""Chooses the value that kernels are planned for, for each size that comes from the data.

A network file must be valid at its typical sizes, with no tensor empty. The example cannot give them, since
it may well find nothing.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import sympy

from tilewright.torch._aten import sizes
from tilewright.torch._aten.sizes import Size
from tilewright.torch._aten.values import Finding, Graph, Operation, findings_of

LONGEST_SEARCH = 256  # It also stands for the bound of a size that has none.


def margins_of(value: Operation) -> Iterator[Size]:
    """What the line needs of its sizes, beyond what the trace asserts."""
    yield from value.shape
    before = value.arguments[0].shape if value.arguments else ()
    if value.op == "slice":
        axis, start, count, stride = (value.keys[key] for key in ("axis", "start", "count", "step"))
        for end in (start, start + (count - 1) * stride):
            yield from (end + 1, before[axis] - end)
    elif value.op == "top_k":
        yield before[1] - value.keys["k"] + 1
    elif value.op == "reshape" and sizes.found_in((before, value.shape)):
        yield 1 - sizes.apart(math.prod(before), math.prod(value.shape))
    elif value.op == "expand" and sizes.found_in((before, value.shape)):
        pairs = zip(reversed(before), reversed(value.shape), strict=False)
        yield from (1 - sizes.apart(old, new) for old, new in pairs if old != 1)


def typical_counts(graph: Graph) -> dict[Size, int]:
    """Half of its bound, if that will do. Where no value will, the tool says which line is at fault."""
    values = [one for one in graph.values() if isinstance(one, Operation)]
    findings = [one for one in values if isinstance(one, Finding)]
    needs = defaultdict(set)
    for margin in (*graph.margins, *(one for value in values if findings for one in margins_of(value))):
        needs[findings_of(margin)[-1:]].add(margin)

    known = dict(graph.typical)
    for finding in findings:
        size, bound = finding.size, sizes.at(finding.keys.get("most"), known)
        margins = list(filter(sizes.is_open, (sizes.at(one, known) for one in needs[finding,])))
        most = bound or LONGEST_SEARCH
        named = sorted({abs(int(one)) for margin in margins for one in margin.atoms(sympy.Integer)})
        candidates = [(most + 1) // 2, most, *range(LONGEST_SEARCH, 0, -1)]
        candidates += [one + offset for one in named for offset in (0, -1, 1)]
        fitting = (
            one
            for one in candidates
            if 0 < one <= (bound or one) and all(sizes.at(margin, {size: one}) > 0 for margin in margins)
        )
        known[size] = next(fitting, most)
    return known


def always_empty(graph: Graph) -> Operation | None:
    """The first tensor that has no element even at the best counts that we can find."""
    if not any(isinstance(one, Finding) for one in graph.values()):
        return None
    known = typical_counts(graph)
    operations = (one for one in graph.values() if isinstance(one, Operation))
    return next((one for one in operations if 0 in [sizes.at(size, known) for size in one.shape]), None)
