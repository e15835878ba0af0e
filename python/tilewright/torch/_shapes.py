"""The shapes that a frozen model takes."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from tilewright._arrays import shape_text
from tilewright._core import Refusal
from tilewright._packed import Shape

Dynamic = bool | Sequence[int] | Mapping[str, Sequence[int]]

ANY_EXTENT = range(1, 2**63)


def batched_inputs(example: Sequence[Tensor]) -> list[int]:
    """The batch is the first input's first axis. Other inputs share it if they start with its extent."""
    batch = next((tensor.shape[:1] for tensor in example if tensor.dim() > 0), None)
    return [index for index, tensor in enumerate(example) if tensor.shape[:1] == batch]


def open_axes(dynamic: Dynamic, names: Sequence[str], example: Sequence[Tensor]) -> list[list[int]]:
    """For each input, the axes that `dynamic` leaves to run time."""
    if isinstance(dynamic, bool):
        batched = batched_inputs(example)
        return [
            [0] * (index in batched) + [axis for axis in range(2, tensor.dim()) if tensor.shape[axis] > 1]
            if dynamic
            else []
            for index, tensor in enumerate(example)
        ]
    chosen = dynamic if isinstance(dynamic, Mapping) else dict.fromkeys(names, dynamic)
    ranks = {name: tensor.dim() for name, tensor in zip(names, example, strict=True)}
    for name, axes in chosen.items():
        if name not in ranks:
            raise Refusal(f"dynamic names {name}, and the inputs are {', '.join(names)}")
        if not isinstance(axes, list | tuple | range) or not all(isinstance(axis, int) for axis in axes):
            raise Refusal(f"dynamic={dynamic!r}: give True, a list of axes, or such lists by input")
        if wrong := [axis for axis in axes if not -ranks[name] <= axis < ranks[name]]:
            raise Refusal(f"dynamic: {name} has no axis {wrong[0]}")
    return [sorted({axis % ranks[name] for axis in chosen.get(name, ())}) for name in names]


def require_open(
    dynamic: Dynamic, names: Sequence[str], example: Sequence[Tensor], kept: Sequence[Sequence[int]]
) -> None:
    """Where we chose the axes, the model may fix one; but not one of extent 1, which was traced at 2."""
    for name, tensor, wanted, left in zip(
        names, example, open_axes(dynamic, names, example), kept, strict=True
    ):
        for axis in wanted:
            if axis not in left and (dynamic is not True or tensor.shape[axis] == 1):
                raise Refusal(f"dynamic: the model fixes axis {axis} of {name}; list only the others")


@dataclass(frozen=True)
class Extents:
    """The shapes for which one network was traced. Its file says what else it needs of them.

    Pickled modules hold this class.
    """

    allowed: Sequence[Sequence[range]]  # For each axis of each input.
    old: "Shapes | None" = None  # A pickle of version 1 has its conditions here, and not in its network file.

    @classmethod
    def of(cls, shapes: Sequence[Shape], axes: Sequence[Sequence[int]]) -> "Extents":
        return cls(
            [
                [ANY_EXTENT if axis in some else range(size, size + 1) for axis, size in enumerate(shape)]
                for shape, some in zip(shapes, axes, strict=True)
            ]
        )

    def with_batch(self, inputs: Sequence[int], batches: range) -> "Extents":
        return Extents([[batches, *own[1:]] if at in inputs else own for at, own in enumerate(self.allowed)])

    def first_misfit(self, shapes: Sequence[Shape]) -> int | None:
        """The first input whose shape is not allowed."""
        for index, (shape, allowed) in enumerate(zip(shapes, self.allowed, strict=True)):
            if len(shape) != len(allowed) or not all(map(operator.contains, allowed, shape)):
                return index
        return None

    def text(self, index: int) -> str:
        return shape_text(one[0] if len(one) == 1 else "?" for one in self.allowed[index]) or "a scalar"


@dataclass(frozen=True)
class Shapes:
    """What pickled modules of version 1 hold in the place of `Extents`."""

    names: Sequence[str]
    traced: Sequence[Shape]
    open_axes: Sequence[Sequence[int]]
    conditions: str | None
    batched: Sequence[int]  # The inputs whose first axis is the batch.
    fills_batch: bool
    takes_one_sample: bool  # Then a batch of 1 has to meet the conditions as one of 2 would.

    def meet_conditions(self, shapes: Sequence[Shape]) -> bool:
        from tilewright.torch._aten.private import meets_conditions

        if self.takes_one_sample and all(shapes[index][0] == 1 for index in self.batched):
            shapes = [(2, *shape[1:]) if at in self.batched else shape for at, shape in enumerate(shapes)]
        sizes = [size for shape in shapes for size in shape]
        return self.conditions is None or meets_conditions(self.conditions, sizes)
