"""Keeps the linked libraries of single kernels.

The tool keeps a kernel's objects, and takes a tenth of a second to link them, which a model would pay for
every layer.
"""

from contextlib import suppress

from tilewright import _cache, _core
from tilewright._tool import Generated, Options


def key_of(problem: _core.Problem, options: Options) -> str:
    return _cache.key_of(str(problem), options)


def find(key: str, problem: _core.Problem) -> Generated | None:
    if found := _core.users_cache().find(key):
        with suppress(RuntimeError):  # It may just have been evicted, or lie where no code may run.
            return Generated(problem, found.file)
    return None


def keep(key: str, library: bytes) -> None:
    _core.users_cache().keep(key, library)
