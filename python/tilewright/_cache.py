"""Makes the keys under which we cache the tool's output, so that a later process need not run it."""

import hashlib
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from tilewright import _core
from tilewright._tool import TOOL, Options

PIECE_BYTES = 1 << 20  # A file is digested by pieces, so that its size does not decide our memory.
CPU_FIELDS = ("vendor_id", "cpu family", "model", "cache size", "flags", "CPU ", "Features")


def digest(content: bytes) -> bytes:
    """Uses our fast fingerprint, since a cryptographic hash would double a network's loading time."""
    array = np.frombuffer(content, np.uint8)
    return _core.fingerprint(array.ctypes.data, array.size, (1, False)).to_bytes(8, "little")


def file_digest(path: str | Path | None) -> bytes | None:
    """Returns None if the path is not a readable file. The tool will then say what is wrong with it."""
    with suppress(OSError):
        if path is not None and Path(path).is_file():
            with Path(path).open("rb") as file:
                return b"".join(map(digest, iter(partial(file.read, PIECE_BYTES), b"")))
    return None


@cache
def tool_and_cpu() -> tuple[object, ...]:
    """Identifies the tool and the CPU, since machines whose kernels differ may share one cache."""
    with Path("/proc/cpuinfo").open() as lines:
        first_cpu = [line for line in takewhile(str.strip, lines) if line.startswith(CPU_FIELDS)]
    return file_digest(TOOL), first_cpu, _core.usable_cpus()


def key_of(subject: object, options: Options) -> str:
    """Digests all that decides a subject's code. The C compiler is left out, since any would serve."""
    files = file_digest(options.tuning), file_digest(options.schedule)
    return hashlib.sha256(repr((subject, options, files, tool_and_cpu())).encode()).hexdigest()
