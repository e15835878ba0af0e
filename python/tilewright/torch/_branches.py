"""Finds the branches on a tensor's values that a model hides from its trace.

The exporter fails on such a branch, but a model may catch that error, or ask first whether it is traced.
"""

import itertools
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from torch import Tensor
from torch.overrides import TorchFunctionMode

from tilewright.torch._aten import private
from tilewright.torch._aten.walk import leaves
from tilewright.torch._export import quietly, refusing, traceable
from tilewright.torch._flat import Flat, seeded
from tilewright.torch._held import contents
from tilewright.torch._masks import Masks, with_masks
from tilewright.torch._numbers import Numbers, is_symbolic

QUESTIONS = ("__bool__", "__contains__", "is_nonzero", "equal", "allclose")


class Questions(TorchFunctionMode):
    """Counts the questions that a call asks about its inputs. It can give one of them the wrong answer.

    It does not count those that only ask whether one of the `masks`, which are inputs, is full.
    """

    def __init__(self, inputs: Sequence[Tensor], masks: Collection[int], wrong: int | None) -> None:
        super().__init__()
        self.count = 0
        self.masks = Masks({index: inputs[index] for index in masks})
        self.calls: list[Any] = []  # Each is the name of a function, and where its arguments come from.
        self.has_failed = False  # Whether the last function raised an error.
        self.numbers = Numbers(self._answer, self._varies)
        self._wrong = wrong
        # This is the memory whose contents may depend on the inputs. It is not kept alive. Each has the
        # number of the call that last gave it, or a negative one for an input.
        self._reached = WeakKeyDictionary({one.untyped_storage(): ~at for at, one in enumerate(inputs)})

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = args, kwargs or {}
        args, kwargs = self.numbers.real(given) if is_symbolic(given) else given
        self.has_failed = True
        result = function(*args, **kwargs)
        self.has_failed = False
        if not self._varies(given):
            return result
        name = getattr(function, "__name__", "")
        self.calls.append((name, list(map(self._origin, leaves(given)))))
        written = storages_in(args[0] if name == "__setitem__" else result)
        self._reached.update(dict.fromkeys(written, len(self.calls)))
        self.masks.follow(name, args, result)
        if name not in QUESTIONS:
            return self.numbers.disguised(result, function, *given)
        return result if self.masks.is_asked_by(name, args[0]) else self._answer(result)

    def _answer(self, truth: bool) -> bool:
        self.count += 1
        return truth != (self.count - 1 == self._wrong)

    def _varies(self, part: Any) -> bool:
        return is_symbolic(part) or any(one in self._reached for one in storages_in(part))

    def _origin(self, argument: Any) -> Any:
        if isinstance(argument, (int, float, str, *private.SYMBOLIC)):
            return repr(argument)
        return [self._reached.get(one) for one in storages_in(argument)]


def storages_in(part: Any) -> list[Any]:
    found = []
    for one in leaves(part):
        with suppress(RuntimeError):  # A sparse tensor has none, nor has one within `vmap`.
            found += [one.untyped_storage()] if isinstance(one, Tensor) else []
    return found


def course(flat: Flat, inputs: Sequence[Tensor], questions: Questions) -> Any:
    twin = traceable(flat)
    with seeded(), quietly(), private.finding_any_size(), private.with_symbolic_builtins(), questions:
        outputs = twin.outputs(inputs)
    return questions.calls, contents(outputs)


def asked_masks(flat: Flat, inputs: Sequence[Tensor], masks: Collection[int]) -> set[int]:
    """Gives the masks whose fullness a call asks about, and refuses any other question but a mere check.

    On the other side of a check, the model raises an error, or computes just the same.
    """
    with refusing(flat, "it fails when the numbers that it takes from tensors are symbols"):
        usual = course(flat, inputs, truthful := Questions(inputs, masks, None))
    if truthful.numbers.has_lost_one:
        raise flat.refusal(
            "it takes a tensor's values, or their count, into Python, but not while it is traced"
        )
    for wrong in range(truthful.count):
        questions = Questions(inputs, masks, wrong)
        try:
            is_check = course(flat, inputs, questions) == usual and not questions.numbers.has_lost_one
        except (Exception, SystemExit):
            # An error of PyTorch's shows only that these inputs do not suit the other side.
            is_check = not questions.has_failed
        if not is_check:
            raise flat.refusal("it branches on a tensor's values, but not while it is traced")
    return truthful.masks.asked


def other_paths(flat: Flat, inputs: Sequence[Tensor]) -> list[list[Tensor]]:
    """Inputs for each path that the model takes by whether its masks are full. Other branches are refused."""
    masks = sorted(
        asked_masks(flat, inputs, [at for at, one in enumerate(inputs) if not one.is_floating_point()])
    )
    fullnesses = itertools.product((True, False), repeat=len(masks)) if masks else ()
    paths = [with_masks(inputs, dict(zip(masks, one, strict=True))) for one in fullnesses]
    for path in paths:
        asked_masks(flat, path, masks)
    return paths
