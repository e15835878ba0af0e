"""Keeps linked libraries in the tool's cache, so that a later process loads them without running the tool.

The tool keeps a kernel's objects, and takes a tenth of a second to link them, which a model would pay for
every layer. An entry here is a shared library followed by its digest. It has the extension of the tool's own
entries, so the tool counts, evicts and clears it with them. As there, what cannot be read is a miss, and what
cannot be written is dropped.
"""

import hashlib
import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from tilewright import _core
from tilewright._tool import TOOL, Generated, Options

EXTENSION = ".tilewright-cached"
DIGEST_BYTES = hashlib.sha256().digest_size
CPU_FIELDS = ("vendor_id", "cpu family", "model", "cache size", "flags", "CPU ", "Features")


@cache
def tool_and_cpu() -> tuple[object, ...]:
    """A home folder, and the cache in it, may be shared by machines whose kernels differ."""
    with Path("/proc/cpuinfo").open() as lines:
        first_cpu = [line for line in takewhile(str.strip, lines) if line.startswith(CPU_FIELDS)]
    return hashlib.sha256(TOOL.read_bytes()).hexdigest(), first_cpu, _core.usable_cpus()


def key_of(problem: _core.Problem, options: Options) -> str:
    """A digest of everything that the library depends on."""
    records = None
    if options.tuning is not None:
        with suppress(OSError):  # The tool will say what is wrong with the file.
            records = hashlib.sha256(Path(options.tuning).read_bytes()).hexdigest()
    return hashlib.sha256(repr((str(problem), options, records, tool_and_cpu())).encode()).hexdigest()


def folder() -> Path:
    """The tool's choice, as docs/command-line.md states it.

    Raises an OSError unless we may run code from there.
    """
    standard, home = (Path(os.environ.get(name, "")) for name in ("XDG_CACHE_HOME", "HOME"))
    if chosen := os.environ.get("TILEWRIGHT_CACHE_DIR"):
        path = Path(chosen).absolute()
    elif standard.is_absolute() or home.is_absolute():
        path = (standard if standard.is_absolute() else home / ".cache") / "tilewright"
    else:
        raise FileNotFoundError("the user has no home")
    status = path.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"others can write to {path}")
    return path


def find(key: str, problem: _core.Problem) -> Generated | None:
    with suppress(OSError, RuntimeError):
        entry = folder() / (key + EXTENSION)
        content = entry.read_bytes()
        if hashlib.sha256(content[:-DIGEST_BYTES]).digest() == content[-DIGEST_BYTES:]:
            with suppress(OSError):
                os.utime(entry)  # The entries that were used longest ago are evicted first.
            return Generated(problem, entry)
    return None


def keep(key: str, library: bytes) -> None:
    with suppress(OSError):
        # A draft that is left behind has the extension too, so it is evicted in its turn.
        descriptor, draft = tempfile.mkstemp(EXTENSION, dir=folder())
        with os.fdopen(descriptor, "wb") as file:
            file.write(library + hashlib.sha256(library).digest())
        Path(draft).replace(folder() / (key + EXTENSION))
