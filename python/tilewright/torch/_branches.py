"""Finds the branches on a tensor's values that a model hides from its trace.

The exporter fails on such a branch, but a model may catch that error, or ask first whether it is traced.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from torch import Tensor
from torch.overrides import TorchFunctionMode

from tilewright.torch._aten.walk import leaves
from tilewright.torch._export import refusing, traceable
from tilewright.torch._flat import Flat, seeded
from tilewright.torch._held import contents

QUESTIONS = ("__bool__", "__contains__", "is_nonzero", "equal", "allclose")


class Questions(TorchFunctionMode):
    """Counts the questions that a call asks about its inputs. It can give one of them the wrong answer."""

    def __init__(self, inputs: Sequence[Tensor], wrong: int | None) -> None:
        super().__init__()
        self.count = 0
        self.functions: list[str] = []
        self.has_failed = False  # Whether the last function raised an error.
        self._wrong = wrong
        # This is the memory whose contents may depend on the inputs. It is not kept alive.
        self._reached = WeakSet(one.untyped_storage() for one in inputs)

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_failed = True
        result = function(*args, **kwargs or {})
        self.has_failed = False
        name = getattr(function, "__name__", "")
        if any(one in self._reached for one in storages_in((args, kwargs))):
            self.functions.append(name)
            self._reached.update(storages_in(args[0] if name == "__setitem__" else result))
            if name in QUESTIONS:
                self.count += 1
                return result != (self.count - 1 == self._wrong)
        return result


def storages_in(part: Any) -> list[Any]:
    found = []
    for one in leaves(part):
        with suppress(RuntimeError):  # A sparse tensor has none, nor has one within `vmap`.
            found += [one.untyped_storage()] if isinstance(one, Tensor) else []
    return found


def require_one_path(flat: Flat, inputs: Sequence[Tensor]) -> None:
    """A mere check is allowed: on its other side the model raises an error, or computes just the same."""

    def course(questions: Questions) -> Any:
        twin = traceable(flat)
        with seeded(), questions:
            outputs = twin.outputs(inputs)
        return questions.functions, contents(outputs)

    with refusing(flat, "it fails"):
        usual = course(truthful := Questions(inputs, None))
    for wrong in range(truthful.count):
        questions = Questions(inputs, wrong)
        try:
            is_check = course(questions) == usual
        except (Exception, SystemExit):
            # An error of PyTorch's shows only that these inputs do not suit the other side.
            is_check = not questions.has_failed
        if not is_check:
            raise flat.refusal("it branches on a tensor's values, but not while it is traced")
