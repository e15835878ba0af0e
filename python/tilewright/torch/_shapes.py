"""The shapes that a frozen model takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from tilewright._arrays import shape_text
from tilewright._core import Refusal
from tilewright._network import Shape
from tilewright.torch import _private

Dynamic = bool | Sequence[int] | Mapping[str, Sequence[int]]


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
class Shapes:
    """Pickled modules hold this class."""

    names: Sequence[str]
    traced: Sequence[Shape]
    open_axes: Sequence[Sequence[int]]
    conditions: str | None  # What the trace assumed of the open axes.
    batched: Sequence[int]  # The inputs whose first axis is the batch.
    fills_batch: bool = False  # Whether a short batch may be filled up to the traced one.
    takes_one_sample: bool = False  # A trace assumes that no open axis has an extent of 1.

    def to_run(self, shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
        """The shapes at which the network serves these. Raises a ValueError unless they were declared."""
        batch = self._batch_of(shapes)
        if self.fills_batch and batch is not None and 0 < batch < self.traced[self.batched[0]][0]:
            shapes = self._with_batch(shapes, self.traced[self.batched[0]][0])
        for name, shape, traced, axes in zip(self.names, shapes, self.traced, self.open_axes, strict=True):
            if len(shape) != len(traced) or any(
                shape[axis] != extent for axis, extent in enumerate(traced) if axis not in axes
            ):
                taken = shape_text("?" if axis in axes else extent for axis, extent in enumerate(traced))
                raise ValueError(
                    f"{name} has shape {shape_text(shape) or 'scalar'}, and the model was frozen for "
                    f"{taken or 'a scalar'}; dynamic= leaves axes to run time"
                )
        judged = self._with_batch(shapes, 2) if batch == 1 and self.takes_one_sample else shapes
        sizes = [size for shape in judged for size in shape]
        if self.conditions is not None and not _private.meets_conditions(self.conditions, sizes):
            given = ", ".join(
                f"{name} of {shape_text(one)}" for name, one in zip(self.names, shapes, strict=True)
            )
            raise ValueError(
                f"the model may take another path for {given} than for its example; freeze it for that shape"
            )
        return shapes

    def _batch_of(self, shapes: Sequence[Shape]) -> int | None:
        """None unless the inputs agree on it."""
        batches = {shapes[index][0] if shapes[index] else None for index in self.batched}
        return batches.pop() if len(batches) == 1 else None

    def _with_batch(self, shapes: Sequence[Shape], batch: int) -> tuple[Shape, ...]:
        return tuple((batch, *one[1:]) if index in self.batched else one for index, one in enumerate(shapes))
