"""Generates kernels with the command-line tool, which keeps them in its cache."""

import importlib.util
import os
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tilewright import _core

TOOL = Path(_core.__file__).parent / "bin" / "tilewright"


@dataclass(frozen=True)
class Options:
    """The tool's flags of the same names."""

    schedule: str | None = None
    tuning: str | None = None
    target: str | None = None
    cores: int | None = None
    cold_weights: bool | None = None

    def flags(self) -> list[str]:
        return [
            f"--{name.replace('_', '-')}={value}" for name, value in vars(self).items() if value is not None
        ]


@dataclass(frozen=True, eq=False)
class Generated:
    """A loaded kernel. Its file is gone, but `functions` keeps it known by that path."""

    problem: _core.Problem
    library: Path
    name: str
    functions: _core.Functions

    def at(self, sized: _core.Problem) -> _core.Functions:
        return _core.load(self.library, self.name, self.problem.at(sized))


def tool_environment() -> dict[str, str]:
    """The tool finds Halide's wheel beside our own; this is for one that lies elsewhere."""
    halide = importlib.util.find_spec("halide")
    if halide is None or halide.origin is None:
        raise RuntimeError("Halide's wheel is missing; run pip install halide==21.0.0")
    folder = Path(halide.origin).parent
    if folder == TOOL.parents[2] / "halide":
        return dict(os.environ)
    paths = [str(folder / "lib64"), os.environ.get("LD_LIBRARY_PATH")]
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}


def generate(problems: Sequence[_core.Problem], options: Options) -> list[Generated]:
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        listing = Path(folder, "problems.txt")
        listing.write_text("".join(f"n{i}: {problem}\n" for i, problem in enumerate(problems)))
        command = [str(TOOL), "build", f"--list={listing}", "--name=kernel", "--shared", f"--output={folder}"]
        outcome = subprocess.run(
            [*command, *options.flags()],
            env=tool_environment(),
            capture_output=True,
            text=True,
            errors="replace",
        )
        if outcome.returncode != 0:
            message = outcome.stderr.strip().removeprefix("tilewright: ").replace(f"{listing}:", "problem ")
            raise (_core.Refusal if outcome.returncode == 2 else RuntimeError)(message)
        if outcome.stderr:
            warnings.warn(outcome.stderr.strip(), stacklevel=3)
        library = Path(folder, "libkernel.so")
        return [
            Generated(problem, library, f"kernel_n{i}", _core.load(library, f"kernel_n{i}", problem))
            for i, problem in enumerate(problems)
        ]
