"""One place in a model: its kernels for each shape that it has seen, and its packed weights."""

import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tilewright import _core
from tilewright._tool import Generated, Options, generate
from tilewright.torch._changes import fingerprint
from tilewright.torch._layer import Call

# A site that is fed more shapes than this moves to run-time shapes.
MOST_STATIC_SHAPES = 4
MOST_REMEMBERED_CALLS = 256

HAS_OPENMP = any(
    map(
        _core.adopt_openmp_of,
        (str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"), "libtorch_cpu.so"),
    )
)

_kernels: dict[tuple[str, Options], Generated] = {}
_lock = threading.RLock()


def threads() -> tuple[int, bool]:
    return torch.get_num_threads(), HAS_OPENMP


def in_huge_pages(unwritten: Tensor) -> Tensor:
    _core.ask_for_huge_pages(unwritten.data_ptr(), unwritten.nbytes)
    return unwritten


def kernels_for(texts: Sequence[str], options: Options, shows_progress: bool) -> list[Generated]:
    problems = {str(problem): problem for problem in map(_core.Problem, texts)}
    if missing := [text for text in problems if (text, options) not in _kernels]:
        if shows_progress:
            others = f" and {len(missing) - 1} more" * (len(missing) > 1)
            print(
                f"tilewright: kernel {len(_kernels) + 1}: {missing[0]}{others}", file=sys.stderr, flush=True
            )
        for text, kernel in zip(
            missing, generate([problems[text] for text in missing], options), strict=True
        ):
            _kernels[text, options] = kernel
    return [_kernels[text, options] for text in problems]


@dataclass
class Program:
    """The kernels of one call, by role, each with its functions at the call's sizes."""

    call: Call
    output: tuple[int, ...]
    kernels: dict[str, tuple[Generated, _core.Functions]] = field(default_factory=dict)


class Site:
    def __init__(self, options: Options, shows_progress: bool) -> None:
        self.options = options
        self.shows_progress = shows_progress
        self.packings = 0
        self._programs: dict[Call, Program] = {}
        self._static: set[Call] = set()
        self._typical: dict[Call, Program] = {}  # Of each run-time kernel, by all of a call but its shape.
        self._weights: tuple[Any, ...] = ()
        self._packed: dict[Generated, Tensor] = {}

    @property
    def has_open_shapes(self) -> bool:
        return bool(self._typical)

    def program(self, call: Call, roles: Sequence[str]) -> Program:
        """Raises a Refusal if we have no kernel for one of the roles."""
        program = self._programs.get(call)
        if program is None or not all(map(program.kernels.__contains__, roles)):
            with _lock:
                program = program or Program(
                    call, _core.Problem(call.problem("forward")).tensors["output"][0]
                )
                self._add_kernels(program, [role for role in roles if role not in program.kernels])
                if len(self._programs) >= MOST_REMEMBERED_CALLS:
                    self._programs.clear()
                self._programs[call] = program
        return program

    def _add_kernels(self, program: Program, roles: Sequence[str]) -> None:
        call = program.call
        if len(self._static) < MOST_STATIC_SHAPES:
            self._static.add(call)
        is_open = call not in self._static
        planned = (
            self._typical.setdefault(call._replace(input=(0,) * len(call.input)), program)
            if is_open
            else program
        )
        texts = [planned.call.problem(role, planned.output, is_open) for role in roles]
        for role, kernel in zip(roles, kernels_for(texts, self.options, self.shows_progress), strict=True):
            program.kernels[role] = kernel, kernel.at(_core.Problem(call.problem(role, program.output)))

    def packed(self, program: Program, role: str, weight: Tensor, bias: Tensor | None) -> Tensor:
        kernel, functions = program.kernels[role]
        weights = fingerprint(weight), fingerprint(bias)
        with _lock:
            if weights != self._weights:
                self._weights, self._packed = weights, {}
            if kernel not in self._packed:
                # Copies, since the address of the originals is only given out for writing.
                operands = [
                    tensor.detach().to(program.call.dtype, memory_format=torch.contiguous_format, copy=True)
                    for tensor in (weight, bias)
                    if tensor is not None
                ]
                packed = in_huge_pages(torch.empty(functions.packed_bytes(), dtype=torch.uint8, device="cpu"))
                bias_address = 0 if bias is None else operands[1].data_ptr()
                functions.pack(operands[0].data_ptr(), bias_address, packed.data_ptr(), threads())
                self._packed[kernel] = packed
                self.packings += 1
            return self._packed[kernel]
