"""One convolution or pad of a model: its kernels for each shape that it has seen, and its packed weights."""

from collections.abc import Sequence
from math import prod
from typing import Any

import torch

from tilewright import _core
from tilewright._arrays import tensors_of
from tilewright._memo import remember
from tilewright._tool import Generated
from tilewright.torch._kernels import kernels_for, order
from tilewright.torch._layer import Call
from tilewright.torch._memory import HUGE_PAGE_BYTES
from tilewright.torch._model import Model
from tilewright.torch._weights import PackedWeights

# A site that is fed more shapes than this moves to run-time shapes.
MOST_STATIC_SHAPES = 4
# A site whose other arguments take more values than this, as a pad to a given length does, gives up.
MOST_DYNAMIC_KERNELS = 8


class Program:
    """The kernels of one call, by role, each with its functions at the call's sizes."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.output = tensors_of(_core.Problem(call.problem("forward")).call_operands)["output"].shape
        self.output_strides = torch.empty(
            self.output, device="meta", memory_format=call.output_format
        ).stride()
        self.is_large = prod(self.output) * call.dtype.itemsize >= HUGE_PAGE_BYTES
        self.kernels: dict[str, tuple[Generated, _core.Functions]] = {}
        self.ordered: set[str] = set()  # The roles whose kernels are on their way, or here.


class Site:
    """It needs no lock: two threads that meet a new shape at once only repeat a little work."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.weights = PackedWeights()
        self.calls = 0
        self.reasons: dict[str, None] = {}  # Why PyTorch has run it, in the order in which they arose.
        self.routes: dict[Any, Any] = {}  # What `_eager` has decided for each kind of call.
        self._programs: dict[Call, Program] = {}
        self._static: set[Call] = set()
        # Each kernel with run-time shapes is planned for the first call that needed it, whose shape is left
        # out of the key.
        self._typical: dict[Call, Program] = {}

    @property
    def has_dynamic_shapes(self) -> bool:
        return bool(self._typical)

    def program(self, call: Call) -> Program:
        """Raises a Refusal for a call that no problem can state. A new program has no kernels yet."""
        program = self._programs.get(call)
        if program is None:
            remember(self._programs, call, program := Program(call))
        return program

    def problems(self, program: Program, roles: Sequence[str]) -> list[str]:
        """Lists what must be generated to run a program."""
        call = program.call
        if len(self._static) < MOST_STATIC_SHAPES and not self.model.settings.is_dynamic:
            self._static.add(call)
        is_dynamic = call not in self._static
        if is_dynamic:
            # A pad's channels are left to run time too, and a convolution's follow from its weight.
            shapeless = call._replace(input=(0,) * len(call.input))
            if shapeless not in self._typical and len(self._typical) >= MOST_DYNAMIC_KERNELS:
                raise _core.Refusal("its padding, its window or its weight's shape keeps changing")
            program = self._typical.setdefault(shapeless, program)
        return [self._text(program, role, is_dynamic) for role in roles]

    def order(self, program: Program, roles: Sequence[str]) -> None:
        """Has the kernels of these roles generated in the background, or raises a Refusal."""
        if not program.ordered.issuperset(roles):
            order(self.problems(program, roles), self.model.settings)
            program.ordered.update(roles)

    def prepare(self, program: Program, roles: Sequence[str]) -> None:
        """Gives the program a kernel for each role, or raises a Refusal."""
        if missing := [role for role in roles if role not in program.kernels]:
            kernels = kernels_for(self.problems(program, missing), self.model.settings)
            for role, kernel in zip(missing, kernels, strict=True):
                program.kernels[role] = kernel, kernel.at(_core.Problem(self._text(program, role, False)))

    def _text(self, program: Program, role: str, is_dynamic: bool) -> str:
        math = self.model.settings.math_for(program.call)
        return f"{program.call.problem(role, program.output, is_dynamic)} math={math}"
