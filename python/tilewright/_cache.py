"""Keeps our own entries in the tool's cache, so that a later process need not run the tool.

An entry is its content followed by a digest. The digest comes last so that a library can be loaded straight
from the cache. An entry has the extension of the tool's own, so the tool counts, evicts and clears it with
them. As in the tool, an entry that cannot be read is a miss, and one that cannot be written is dropped.
"""

import hashlib
import os
import stat
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from tilewright import _core
from tilewright._arrays import Array
from tilewright._tool import TOOL, Options

VERSION = 1  # This is the version of the entries' format. It is part of every key.
EXTENSION = ".tilewright-cached"
DIGEST_BYTES = 8
PIECE_BYTES = 1 << 20  # A file is digested by pieces, so that its size does not decide our memory.
DEFAULT_MIB = 256
CPU_FIELDS = ("vendor_id", "cpu family", "model", "cache size", "flags", "CPU ", "Features")

# Weights are large and quick to make again, so they count as this much older, and do not evict kernels.
BULKY_HANDICAP_SECONDS = 30 * 24 * 3600


def digest(content: bytes | Array) -> bytes:
    """Uses our fast fingerprint, since a cryptographic hash would double a network's loading time."""
    array = np.frombuffer(content, np.uint8)
    return _core.fingerprint(array.ctypes.data, array.size, (1, False)).to_bytes(DIGEST_BYTES, "little")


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
    return hashlib.sha256(repr((VERSION, subject, options, files, tool_and_cpu())).encode()).hexdigest()


def folder() -> Path:
    """Finds the folder that the tool uses, by the rules in docs/command-line.md.

    Raises an OSError unless it is safe to run code from there.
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


def note_use(entry: Path, is_bulky: bool) -> None:
    """Sets the entry's time of last use, since the oldest entries are evicted first."""
    moment = time.time() - is_bulky * BULKY_HANDICAP_SECONDS
    with suppress(OSError):
        os.utime(entry, (moment, moment))


def find(key: str, is_bulky: bool = False) -> tuple[Path, Array]:
    """Returns the entry's file and its content. Raises an OSError for a miss."""
    entry = folder() / (key + EXTENSION)
    whole = np.fromfile(entry, np.uint8)
    content = whole[:-DIGEST_BYTES]
    if digest(content) != whole[-DIGEST_BYTES:].tobytes():
        raise OSError(f"{entry} is damaged")
    note_use(entry, is_bulky)
    return entry, content


def keep(key: str, content: bytes | Array, is_bulky: bool = False) -> None:
    with suppress(OSError):
        # A draft that is left behind has the extension too, so it is evicted in its turn.
        descriptor, draft = tempfile.mkstemp(EXTENSION, dir=folder())
        with os.fdopen(descriptor, "wb") as file:
            file.writelines([np.frombuffer(content, np.uint8).data, digest(content)])
        note_use(Path(draft).replace(folder() / (key + EXTENSION)), is_bulky)
        if is_bulky:
            trim()


def trim() -> None:
    """Evicts the oldest entries until the cache fits its limit.

    The tool does this only when it generates a kernel, and new weights for an old network generate none.
    """
    room = int(os.environ.get("TILEWRIGHT_CACHE_MIB") or DEFAULT_MIB) << 20
    entries = {entry: entry.stat() for entry in folder().glob("*" + EXTENSION)}
    for entry, status in sorted(entries.items(), key=lambda item: -item[1].st_mtime):
        room -= status.st_size
        if room < 0:
            entry.unlink(missing_ok=True)
