"""Finds the parts of a model that lie between the nodes that we cannot run.

A tensor's level is the most such nodes on any path to it. The tensors of one level can be computed in one
call, since nothing that they need waits for any of them.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .draft import Draft, stages_before
from .node import Node
from .points import Point
from .sizes import Size, product
from .values import Constant, Failure
from .walk import Stage

CONVOLUTIONS = ("Conv", "ConvInteger", "ConvTranspose")
PRODUCTS = (*CONVOLUTIONS, "MatMul", "MatMulInteger", "Gemm", "Einsum")
MOST_CUTS = 4
FEW_ENDS = 8
MOST_PORTS = 64
LONG_AXIS = 1024


def work_of(node: Node) -> Size:
    """Roughly counts the multiplications of a product, since those take most of a network's time."""
    if node.op not in PRODUCTS or len(node.given()) < 2 or min(node[0].rank, node[1].rank) < 2:
        return 0
    x, weight = node[0].shape, node[1].shape
    if node.op in CONVOLUTIONS:
        strides = product(node.get("strides", ())) if node.op != "ConvTranspose" else 1
        return product((x[0], *x[2:], *weight)) // strides
    return product(x) * weight[0 if node.get("transB") else -1]


def weight_of(stages: Sequence[Stage]) -> tuple[int, int]:
    nodes = [node for stage in stages for node in stage.nodes]
    point = Point({}, otherwise=LONG_AXIS)
    return sum(map(point.value, filter(point.is_positive, map(work_of, nodes)))), len(nodes)


class Flow:
    """The stages of a draft that compute data. Constants and shapes need not be inputs of a part."""

    def __init__(self, draft: Draft) -> None:
        data = {name for name, value in draft.values.items() if not isinstance(value, Constant)}
        stages = (
            Stage(one.reads & data, [*filter(data.__contains__, one.writes)], one.nodes)
            for one in draft.stages
        )
        self.stages = [stage for stage in stages if stage.writes]
        values = draft.values.items()
        self._failed = {name for name, one in values if isinstance(one, Failure) or one in draft.lost}
        self._wanted, self._own_inputs = set(draft.wanted), set(draft.given.called)

    def fails(self, stage: Stage) -> bool:
        return not self._failed.isdisjoint(stage.writes)

    def levels(self) -> list[list[Stage]]:
        level_of: dict[str, int] = {}
        levels = defaultdict(list)
        for stage in self.stages:
            level = max((level_of.get(name, 0) for name in stage.reads), default=0) + self.fails(stage)
            level_of.update(dict.fromkeys(stage.writes, level))
            if not self.fails(stage):
                levels[level].append(stage)
        return list(levels.values())

    def part_for(self, level: Sequence[Stage]) -> list[Stage]:
        """Adds what the level reads, but for that which a failing node before it needs too."""
        before = stages_before(self.stages, (name for stage in level for name in stage.writes))
        failed = (name for stage in before if self.fails(stage) for name in stage.writes)
        earlier = set(stages_before(before, failed))
        return [stage for stage in before if stage not in earlier]

    def read_outside(self, part: Sequence[Stage]) -> set[str]:
        inside = set(part)
        return self._wanted.union(*(stage.reads for stage in self.stages if stage not in inside))

    def ends_of(self, part: Sequence[Stage]) -> list[str]:
        outside = self.read_outside(part)
        return [name for stage in part for name in stage.writes if name in outside]

    def starts_of(self, part: Sequence[Stage]) -> list[str]:
        known = self._own_inputs.union(*(stage.writes for stage in part))
        return list(dict.fromkeys(name for stage in part for name in sorted(stage.reads - known)))

    def narrowed(self, part: Sequence[Stage]) -> Sequence[Stage]:
        """Ends a part that has many ends at its narrowest place after its last product."""
        if len(self.ends_of(part)) <= FEW_ENDS:
            return part
        last_read = {name: i for i, stage in enumerate(part) for name in stage.reads}
        last_read |= dict.fromkeys(self.read_outside(part), len(part))
        changes = [0] * (len(part) + 1)
        for i, stage in enumerate(part):
            for name in stage.writes:
                changes[i] += 1
                changes[last_read.get(name, i)] -= 1
        widths = list(itertools.accumulate(changes))
        first = max((i for i, stage in enumerate(part) if weight_of([stage])[0]), default=0)
        return part[: 1 + min(reversed(range(first, len(part))), key=widths.__getitem__)]


def cuts_of(draft: Draft) -> Iterator[tuple[list[str], list[str]]]:
    """Yields the starts and ends of a few parts, the largest first."""
    flow = Flow(draft)
    levels = sorted(flow.levels(), key=weight_of, reverse=True)[:MOST_CUTS]
    for whole in sorted(map(flow.part_for, levels), key=weight_of, reverse=True):
        ends = flow.ends_of(flow.narrowed(whole))
        starts = flow.starts_of(stages_before(whole, ends))
        # The tool splits its flags at commas, and a leading dash would start another flag.
        can_be_typed = all(
            name.isprintable() and "," not in name and name[0] != "-" for name in (*starts, *ends)
        )
        if ends and can_be_typed and max(len(starts), len(ends)) <= MOST_PORTS:
            yield starts, ends
