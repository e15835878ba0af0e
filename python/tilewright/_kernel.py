"""A generated kernel, as a function of arrays."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright import _core
from tilewright._arrays import Array, Tensor, aligned_bytes, like, note_write, shape_text, view
from tilewright._tool import Generated, Options, generate


@dataclass(frozen=True, eq=False)
class Packed:
    """A copy of a weight and a bias, in the order that one kernel reads them."""

    kernel: Generated
    weight_shape: tuple[int, ...]
    memory: Array


def address(array: Array | None) -> int:
    return 0 if array is None else array.ctypes.data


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
    """Made by `compile`. Shapes are channels first; the problem's layout says which strides need no copy."""

    def __init__(self, generated: Generated, keys: dict[str, Any] | None = None) -> None:
        self._generated = generated
        self._keys = keys or {}
        self._problem = with_keys(generated.problem, keys) if keys else generated.problem
        self._functions = generated.at(self._problem) if keys else generated.functions
        self._takes_any_size = generated.problem.is_dynamic and "input" not in self._keys
        self._tensors = self._problem.tensors
        self._source, self._second, self._result = self._problem.operand_names

    @property
    def problem(self) -> str:
        """In its canonical form."""
        return str(self._problem)

    def __repr__(self) -> str:
        return f"<tilewright.Kernel {self.problem}>"

    def at(self, **keys: Any) -> "Kernel":
        """Settles `?`s that arrays cannot show, as in `at(stride=2)` or `at(input=(1, 8, 20, 20))`."""
        return Kernel(self._generated, self._keys | keys)

    def pack(self, weight: Any, bias: Any = None, *, threads: int | None = None) -> Packed:
        """For calls that share their weights."""
        if self._second != "weight":
            raise TypeError(f"{self._problem.op} has no weights to pack")
        if (bias is None) == ("bias" in self._tensors):
            raise TypeError(
                f"{'no' if bias is None else 'a'} bias is given, and the kernel is for {self.problem}"
            )
        if self._takes_any_size:
            return self._sized_for_weight(weight).pack(weight, bias, threads=threads)
        weights = self._tensor("weight").dense(weight)
        biases = None if bias is None else self._tensor("bias").dense(bias)
        memory = aligned_bytes(self._functions.packed_bytes())
        self._functions.pack(address(weights), address(biases), address(memory), thread_count(threads))
        return Packed(self._generated, weights.shape, memory)

    def __call__(
        self,
        source: Any,
        second: Any = None,
        bias: Any = None,
        *,
        out: Any = None,
        threads: int | None = None,
    ) -> Any:
        """Takes the tensors of the C function in their order, with a weight and a bias or else a `Packed`.

        Gives an array of the first one's library; or for a weight gradient with a bias, both gradients.
        """
        if (second is None) == bool(self._second):
            raise TypeError(f"{self._problem.op} takes {self._source} and {self._second or 'nothing else'}")
        if self._takes_any_size:
            return self._sized_for(source, second)(source, second, bias, out=out, threads=threads)

        first = self._tensor(self._source).dense(source)
        weights = self._weights(second, bias, threads)
        written = self._tensor(self._result)
        target = None if out is None else written._replace(name="out").writable(out)
        result = target
        if (
            result is None
            or not written.is_dense(result)
            or any(np.may_share_memory(result, read) for read in (first, weights) if read is not None)
        ):
            result = written.empty()
        has_grad_bias = self._result == "grad_weight" and "bias" in self._tensors
        grad_bias = self._tensor("grad_bias").empty() if has_grad_bias else None

        self._functions.compute(
            address(first), address(weights), address(result), address(grad_bias), thread_count(threads)
        )
        if target is not None and target is not result:
            target[...] = result
        note_write(out)
        answer = like(source, result) if out is None else out
        return answer if grad_bias is None else (answer, like(source, grad_bias))

    def _tensor(self, name: str) -> Tensor:
        return Tensor(name, *self._tensors[name.removeprefix("grad_")])

    def _weights(self, second: Any, bias: Any, threads: int | None) -> Array | None:
        if self._second == "weight" and not isinstance(second, Packed):
            return self.pack(second, bias, threads=threads).memory
        if bias is not None:
            raise TypeError("a bias goes only with a weight that is not yet packed")
        if self._second != "weight":
            return None if second is None else self._tensor(self._second).dense(second)
        if second.kernel is not self._generated:
            raise ValueError(
                f"the weights were packed for {second.kernel.problem}, by another kernel than {self!r}"
            )
        return second.memory

    def _shape_of(self, name: str, given: Any) -> tuple[int, ...]:
        typical = self._tensor(name)
        shape = given.weight_shape if isinstance(given, Packed) else view(name, given, typical.dtype).shape
        if len(typical.shape) == 1 and "layout=ascend" in self.problem:
            raise ValueError("a blocked array does not show its shape; call kernel.at(input=...)")
        if len(shape) != len(typical.shape):
            raise ValueError(f"{name} has shape {shape_text(shape)}, and the kernel is for {self.problem}")
        return shape

    def _input_channels(self, weight: tuple[int, ...]) -> int:
        groups = int(keys_of(self._problem).get("groups", 1))
        return weight[0] if self._problem.op == "conv_transpose" else weight[1] * groups

    def _sized_for_weight(self, weight: Any) -> "Kernel":
        shape = self._shape_of("weight", weight)
        batch, _, *extents = self._tensor("input").shape
        return self.at(input=(batch, self._input_channels(shape), *extents), weight=shape)

    def _sized_for(self, source: Any, second: Any) -> "Kernel":
        """Takes what sizes it can from the arrays."""
        shape = self._shape_of(self._source, source)
        keys = {"weight": self._shape_of("weight", second)} if self._second == "weight" else {}
        if self._source == "input":
            return self.at(input=shape, **keys)
        if "stride" in keys_of(self._problem):
            raise ValueError(
                f"several inputs give a grad_output of {shape_text(shape)}; call kernel.at(input=...)"
            )
        usual = self._sized_for_weight(second) if keys else self
        sizes = zip(usual._tensor("input").shape, usual._tensor("output").shape, shape, strict=True)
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
