from collections.abc import Callable
from pathlib import Path
from typing import Any

# This holds the number of threads, or 0 for the default, and whether they are those of `adopt_openmp_of`.
Threads = tuple[int, bool]

# This maps a tensor's name to its shape, strides and type, and whether it is written. Packed weights, and a
# bias that the problem does not have, map to None.
Operands = dict[str, tuple[tuple[int, ...], tuple[int, ...], str, bool] | None]

LONGEST_NETWORK_FILE: int
STREAM_END: int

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
    def pack(self, weight_bias_zero_point: list[int], packed: int, threads: Threads, /) -> None: ...
    def call(self, operands: list[int], threads: Threads, /) -> None: ...

class SharedLibrary:
    """The library stays loaded as long as this object exists."""
    def __init__(self, path: Path, /) -> None: ...
    def metadata(self, network: str, /) -> dict[bytes, bytes]: ...

class ShapedFunctions:
    """This and its two subclasses are those of compiler/loader.h. They do not check their addresses."""
    def workspace_bytes(self, threads: Threads, /) -> int: ...
    def output_shapes(self, ranks: list[int], /) -> list[list[int]]: ...

class NetworkFunctions(ShapedFunctions):
    def __init__(self, library: SharedLibrary, name: str, shape: list[int], /) -> None: ...
    def packed_bytes(self) -> int: ...
    def pack(self, weights_file: Any, packed: int, threads: Threads, /) -> None: ...
    def input_shapes(self, ranks: list[int], /) -> list[list[int]]: ...
    def call(
        self,
        pointers: list[int],
        threads: Threads,
        seed: int,
        tell: Callable[[float], object],
        quiet_seconds: float,
        /,
    ) -> bool:
        """It tells its progress, as python/gil.h describes."""

class StreamFunctions(ShapedFunctions):
    def __init__(self, library: SharedLibrary, name: str, shape: list[int], /) -> None: ...
    def state_bytes(self) -> int: ...
    def start(self, state: int, pointers: list[int], threads: Threads, /) -> None: ...
    def lengths(self, state: int, length: int, outputs: int, /) -> list[int]: ...
    def advance(
        self, state: int, length: int, pointers: list[int], outputs: int, threads: Threads, /
    ) -> None: ...

class Found:
    @property
    def file(self) -> Path: ...
    @property
    def content(self) -> Any:
        """A read-only NumPy array of bytes."""

class Cache:
    """That of compiler/cache/cache.h. Content is any buffer of bytes."""
    def for_weights(self) -> Cache: ...
    def find(self, recipe: str, /) -> Found | None: ...
    def keep(self, recipe: str, content: Any, /) -> None: ...
    def trim(self) -> None: ...

def users_cache() -> Cache:
    """Gives the cache that the tool would use now, or one that keeps nothing."""

def load(library: Path, name: str, problem: Problem, /) -> Functions: ...
def require_loadable_in(folder: Path, /) -> None: ...
def adopt_openmp_of(library: str, /) -> bool: ...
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
