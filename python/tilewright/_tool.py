"""Generates kernels with the command-line tool, which keeps them in its cache."""

import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tilewright import _core
from tilewright._progress import has_terminal, run_with_progress

TOOL = Path(_core.__file__).parent / "bin" / "tilewright"
KERNEL_NAME = "kernel"


@dataclass(frozen=True)
class Options:
    """Each field is the tool's flag of the same name."""

    schedule: str | None = None
    tuning: str | None = None
    target: str | None = None
    cores: int | None = None
    cold_weights: bool | None = None

    @staticmethod
    def of(
        schedule: str | None, tuning: str | os.PathLike[str] | None, target: str | None, cores: int | None
    ) -> "Options":
        """Makes the tuning path absolute, since the process may change its folder before reading it again."""
        return Options(schedule, None if tuning is None else str(Path(tuning).absolute()), target, cores)

    def flags(self) -> list[str]:
        return [
            f"--{name.replace('_', '-')}={value}" for name, value in vars(self).items() if value is not None
        ]


class Generated:
    """A loaded kernel. Its file may be deleted: while `functions` lives, the loader knows it by that path."""

    def __init__(self, problem: _core.Problem, library: Path) -> None:
        self.problem = problem
        self.functions = _core.load(library, KERNEL_NAME, problem)
        self._library = library

    def at(self, sized: _core.Problem) -> _core.Functions:
        return _core.load(self._library, KERNEL_NAME, self.problem.at(sized))


def tool_environment() -> dict[str, str]:
    """Tells the tool which Python runs the ONNX importer, and where Halide is unless it lies beside us."""
    environment = {"TILEWRIGHT_PYTHON": sys.executable, **os.environ}
    halide = importlib.util.find_spec("halide")
    if halide is None or halide.origin is None:
        raise RuntimeError("Halide's wheel is missing; run pip install halide==21.0.0")
    folder = Path(halide.origin).parent
    if folder == TOOL.parents[2] / "halide":
        return environment
    paths = [str(folder / "lib64"), os.environ.get("LD_LIBRARY_PATH")]
    return {**environment, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}


def run_silently(command: Sequence[str], environment: dict[str, str], folder: Path) -> tuple[int, str]:
    """Gives the exit status and the messages."""
    # A process that another thread forked meanwhile would hold a pipe open, and we would wait for that
    # process. So messages go to a file, and with `close_fds=False` Python starts the tool with no pipe of its
    # own.
    with (folder / "messages").open("w+", errors="replace") as messages:
        status = subprocess.call(command, env=environment, stdout=messages, stderr=messages, close_fds=False)
        messages.seek(0)
        return status, messages.read().strip()


@contextmanager
def on_allowed_cpus() -> Iterator[None]:
    """Lets this thread use all the process's CPUs for a while.

    A child inherits this thread's CPUs, and OpenMP may have pinned this thread to one of them.
    """
    own, allowed = os.sched_getaffinity(0), set(_core.allowed_cpus())
    if allowed <= own:
        yield
        return
    os.sched_setaffinity(0, allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def run_tool(arguments: Sequence[str], folder: Path, shows_progress: bool = False) -> None:
    """Runs the tool, and passes its warnings on. Raises a Refusal for input that the tool refuses."""
    command = [str(TOOL), *arguments]
    with on_allowed_cpus():
        if shows_progress and has_terminal():
            status, text = run_with_progress(command, tool_environment())
        else:
            status, text = run_silently(command, tool_environment(), folder)
    if status != 0:
        message = text.removeprefix("tilewright: ") or f"the tool ended with status {status}"
        raise (_core.Refusal if status == 2 else RuntimeError)(message)
    if text:
        warnings.warn(text, stacklevel=4)


@contextmanager
def library_folder() -> Iterator[Path]:
    """Makes a temporary folder from which a library can be loaded.

    It is locked and marked as support/files.cpp does it, so the tool removes it if this process is killed.
    """
    # A TemporaryDirectory would also be removed by any process that was forked from us meanwhile.
    folder = Path(tempfile.mkdtemp(prefix=".tilewright-")).absolute()
    lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            folder = folder.rename(f"{folder}-{os.fstat(lock).st_ino}-{os.uname().nodename}")
        _core.require_loadable_in(folder)
        yield folder
    finally:
        shutil.rmtree(folder)
        os.close(lock)


def generate(
    problem: _core.Problem, options: Options, keep: Callable[[bytes], None] | None = None
) -> Generated:
    """Generates and loads a kernel. Its file is then deleted, so `keep` is first given the file's bytes."""
    with library_folder() as folder:
        build = ["build", str(problem), f"--name={KERNEL_NAME}", "--shared", "--quiet", f"--output={folder}"]
        run_tool([*build, *options.flags()], folder)
        library = folder / f"lib{KERNEL_NAME}.so"
        if keep is not None:
            keep(library.read_bytes())
        return Generated(problem, library)
