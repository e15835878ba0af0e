"""A generated kernel, as a function of arrays."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright import _core
from tilewright._arrays import Array, Tensor, aligned_bytes, like, note_write, shape_text, tensors_of, view
from tilewright._tool import Generated, Options, generate


@dataclass(frozen=True, eq=False)
class Packed:
    """A copy of a weight and a bias, in the order that one kernel reads them."""

    kernel: Generated
    weight_shape: tuple[int, ...]
    memory: Array


def thread_count(threads: int | None) -> tuple[int, bool]:
    if threads is not None and threads < 1:
        raise ValueError(f"threads={threads}: must be positive")
    return threads or 0, False


def keys_of(problem: _core.Problem) -> dict[str, str]:
    return dict(pair.split("=") for pair in str(problem.typical()).split()[1:])


def with_keys(problem: _core.Problem, keys: dict[str, Any]) -> _core.Problem:
    texts = keys_of(problem)
    for key, value in keys.items():
        texts[key] = ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return _core.Problem(" ".join([problem.op, *map("=".join, texts.items())]))


class Kernel:
    """A generated kernel that can be called on arrays. `compile` makes it.

    Shapes are always channels first. An array is copied unless its strides match the problem's layout.
    """

    def __init__(self, generated: Generated, keys: dict[str, Any] | None = None) -> None:
        self._generated = generated
        self._keys = keys or {}
        self._problem = with_keys(generated.problem, keys) if keys else generated.problem
        self._functions = generated.at(self._problem) if keys else generated.functions
        self._takes_any_size = generated.problem.is_dynamic and "input" not in self._keys
        self._parameters = list(self._problem.call_operands)  # These are in the C function's order.
        self._weights = tensors_of(self._problem.pack_operands)
        self._tensors = tensors_of(self._problem.call_operands)
        self._read = [tensor for tensor in self._tensors.values() if not tensor.is_written]
        self._written = [tensor for tensor in self._tensors.values() if tensor.is_written]

    @property
    def problem(self) -> str:
        """The problem's text, in its canonical form."""
        return str(self._problem)

    def __repr__(self) -> str:
        return f"<tilewright.Kernel {self.problem}>"

    def at(self, **keys: Any) -> "Kernel":
        """Fills in `?`s that arrays cannot show, as in `at(stride=2)` or `at(input=(1, 8, 20, 20))`."""
        return Kernel(self._generated, self._keys | keys)

    def pack(
        self, weight: Any, bias: Any = None, weight_zero_point: Any = None, *, threads: int | None = None
    ) -> Packed:
        """Packs a weight, its bias and its zero points once, so that the calls which share them need not."""
        if not self._weights:
            raise TypeError(f"{self._problem.op} has no weights to pack")
        given = {"weight": weight, "bias": bias, "weight_zero_point": weight_zero_point}
        for name, array in given.items():
            if (array is None) == (name in self._weights):
                raise TypeError(
                    f"{'no' if array is None else 'a'} {name} is given, and the kernel is for {self.problem}"
                )
        if self._takes_any_size:
            return self._at_weight(self._shape_of(self._weights["weight"], weight)).pack(
                **given, threads=threads
            )
        arrays = {name: tensor.dense(given[name]) for name, tensor in self._weights.items()}
        memory = aligned_bytes(self._functions.packed_bytes())
        addresses = [arrays[name].ctypes.data if name in arrays else 0 for name in given]
        self._functions.pack(addresses, memory.ctypes.data, thread_count(threads))
        return Packed(self._generated, arrays["weight"].shape, memory)

    def __call__(
        self,
        source: Any,
        *others: Any,
        bias: Any = None,
        weight_zero_point: Any = None,
        out: Any = None,
        threads: int | None = None,
    ) -> Any:
        """Takes the tensors that the C function reads, in order, with a weight and a bias or else a `Packed`.

        Gives an array of the first one's library, or a pair of them. `out` is for the first result.
        """
        weight, bias, given = self._sorted_out([one for one in others if one is not None], bias)
        if weight_zero_point is not None:
            if isinstance(weight, Packed):
                raise TypeError("zero points go only with a weight that is not yet packed")
            weight, bias = self.pack(weight, bias, weight_zero_point, threads=threads), None
        if self._takes_any_size:
            return self._sized_for(source, weight, given)(
                source, weight, *given, bias=bias, out=out, threads=threads
            )

        arrays = {one.name: one.dense(array) for one, array in zip(self._read, (source, *given), strict=True)}
        first = self._written[0]
        target = None if out is None else first._replace(name="out").writable(out)
        if (
            target is not None
            and first.is_dense(target)
            and not any(np.may_share_memory(target, read) for read in arrays.values())
        ):
            arrays[first.name] = target
        arrays |= {one.name: one.empty() for one in self._written if one.name not in arrays}

        addresses = {name: self._tensors[name].address(array) for name, array in arrays.items()}
        if weight is not None:
            packed = self._packed(weight, bias, threads)
            addresses["packed"] = packed.memory.ctypes.data
        self._functions.call([addresses.get(name, 0) for name in self._parameters], thread_count(threads))
        if target is not None and target is not arrays[first.name]:
            target[...] = arrays[first.name]
        note_write(out)
        answer = like(source, arrays[first.name]) if out is None else out
        return (answer, like(source, arrays[self._written[1].name])) if self._written[1:] else answer

    def _sorted_out(self, given: list[Any], bias: Any) -> tuple[Any, Any, list[Any]]:
        """Gives the weight and the bias, either of which may be None, and the tensors that follow them."""
        count = len(given) - len(self._read[1:])
        allowed = range(1, 3 if bias is None else 2) if self._weights else range(1 if bias is None else 0)
        if count not in allowed:
            source, *names = (one.name for one in self._read)
            weights = (name for name in self._weights if name != "weight_zero_point")
            raise TypeError(f"{self._problem.op} takes {', '.join([source, *weights, *names])}")
        return given[0] if count else None, given[1] if count == 2 else bias, given[count:]

    def _packed(self, weight: Any, bias: Any, threads: int | None) -> Packed:
        if not isinstance(weight, Packed):
            return self.pack(weight, bias, threads=threads)
        if bias is not None:
            raise TypeError("a bias goes only with a weight that is not yet packed")
        if weight.kernel is not self._generated:
            raise ValueError(
                f"the weights were packed for {weight.kernel.problem}, by another kernel than {self!r}"
            )
        return weight

    def _shape_of(self, typical: Tensor, given: Any) -> tuple[int, ...]:
        shape = (
            given.weight_shape
            if isinstance(given, Packed)
            else view(typical.name, given, typical.dtype).shape
        )
        if len(typical.shape) == 1 and "layout=ascend" in self.problem:
            raise ValueError("a blocked array does not show its shape; call kernel.at(input=...)")
        if len(shape) != len(typical.shape):
            raise ValueError(
                f"{typical.name} has shape {shape_text(shape)}, and the kernel is for {self.problem}"
            )
        return shape

    def _forward_shape(self, name: str) -> tuple[int, ...]:
        """Returns the shape of the forward op's input or output, which is also that of its gradient."""
        return (self._tensors.get(name) or self._tensors[f"grad_{name}"]).shape

    def _input_channels(self, weight: tuple[int, ...]) -> int:
        groups = int(keys_of(self._problem).get("groups", 1))
        return weight[0] if self._problem.op == "conv_transpose" else weight[1] * groups

    def _at_weight(self, shape: tuple[int, ...]) -> "Kernel":
        batch, _, *extents = self._forward_shape("input")
        return self.at(input=(batch, self._input_channels(shape), *extents), weight=shape)

    def _sized_for(self, source: Any, weight: Any, others: list[Any]) -> "Kernel":
        """Returns this kernel with as many of its `?`s filled in as the arrays' shapes show."""
        shape = self._shape_of(self._read[0], source)
        keys = {} if weight is None else {"weight": self._shape_of(self._weights["weight"], weight)}
        for tensor, array in zip(self._read[1:], others, strict=True):
            if tensor.name in keys_of(self._problem) and tensor.name != "input_zero_point":
                keys[tensor.name] = self._shape_of(tensor, array)
        if self._read[0].name == "input":
            return self.at(input=shape, **keys)
        if "stride" in keys_of(self._problem):
            raise ValueError(
                f"several inputs give a grad_output of {shape_text(shape)}; call kernel.at(input=...)"
            )
        usual = self._at_weight(keys["weight"]) if keys else self
        sizes = zip(usual._forward_shape("input"), usual._forward_shape("output"), shape, strict=True)
        return self.at(input=[extent + given - output for extent, output, given in sizes], **keys)


def compile(
    problem: str,
    *,
    schedule: str | None = None,
    tuning: str | os.PathLike[str] | None = None,
    target: str | None = None,
    cores: int | None = None,
) -> Kernel:
    """Generates a kernel, or finds it in the cache. The options are the flags of `tilewright build`."""
    options = Options.of(schedule, tuning, target, cores)
    return Kernel(generate(_core.Problem(problem), options))
