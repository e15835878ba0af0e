from pathlib import Path
from typing import Any

# This holds the number of threads, or 0 for the default, and whether they are those of `adopt_openmp_of`.
Threads = tuple[int, bool]

# This maps a tensor's name to its shape, strides and type, and whether it is written. Packed weights, and a
# bias that the problem does not have, map to None.
Operands = dict[str, tuple[tuple[int, ...], tuple[int, ...], str, bool] | None]

LONGEST_NETWORK_FILE: int

class Refusal(ValueError): ...

class Problem:
    def __init__(self, text: str) -> None: ...
    @property
    def op(self) -> str: ...
    @property
    def is_dynamic(self) -> bool: ...
    @property
    def call_operands(self) -> Operands:
        """This and `pack_operands` are those of problem/operands.h, at the typical sizes."""
    @property
    def pack_operands(self) -> Operands: ...
    def typical(self) -> Problem: ...
    def at(self, sized: Problem, /) -> Problem: ...

class Functions:
    """Each takes unchecked addresses of dense tensors. Pass 0 for a tensor that the op does not have."""
    def packed_bytes(self) -> int: ...
    def pack(self, weight: int, bias: int, packed: int, threads: Threads, /) -> None: ...
    def call(self, operands: list[int], threads: Threads, /) -> None: ...

class SharedLibrary:
    """The library stays loaded as long as this object exists."""
    def __init__(self, path: Path, /) -> None: ...
    def function(self, name: str, /) -> int: ...

def load(library: Path, name: str, problem: Problem, /) -> Functions: ...
def require_loadable_in(folder: Path, /) -> None: ...
def adopt_openmp_of(library: str, /) -> bool: ...
def openmp_parallel_for() -> int:
    """Returns the address of a `parallel_for` hook that uses the adopted threads, or 0 if there are none."""

def ask_for_huge_pages(address: int, size_bytes: int, /) -> None: ...
def fingerprint(address: int, size_bytes: int, threads: Threads, /) -> int: ...
def allowed_cpus() -> list[int]:
    """This and `usable_cpus` are those of runtime/cpus.h."""

def usable_cpus() -> int: ...

Placed = tuple[int, bool]  # This holds a tensor's address, and whether the tensor is planar.

def sum_channels(
    sizes: tuple[int, int, int], first: Placed, second: Placed, sums: int, threads: Threads, /
) -> None:
    """This and `scale_channels` take addresses that they do not check. python/norms.h describes them."""

def scale_channels(
    sizes: tuple[int, int, int],
    source: Placed,
    addend: Placed,
    factors: int,
    result: Placed,
    threads: Threads,
    /,
) -> None: ...
def to_numpy(array: Any, /) -> tuple[Any, bool]:
    """Returns a NumPy view of any CPU array, and whether it holds the bits of bfloat16."""

def is_writable(array: Any, /) -> bool:
    """Tells whether the array's library allows writes to it, which the view of `to_numpy` does not show."""

def as_bfloat16(bits: Any, /) -> Any:
    """Views the bits as bfloat16. NumPy has no such type, so only DLPack can read the result."""
