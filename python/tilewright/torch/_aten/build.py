"""Makes the lines of a network file. On constants, each is worked out at once."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.evaluation import computed
from tilewright.torch._aten.sizes import Shape, Size, Unsupported
from tilewright.torch._aten.values import TYPE_WORDS, Constant, Number, Operation, Value

MOST_AXES = 8
TESTS = ("eq", "lt", "le", "gt", "ge", "and", "or", "xor", "not", "is_nan", "is_inf")
CHOICES = ("where", "min", "max", "clamp")

Operand = Any  # A value, a number or a size.


def require_storable(value: Value) -> None:
    if value.dtype not in TYPE_WORDS:
        raise Unsupported(f"no kernel takes {value.dtype}")
    if 0 in value.shape:
        raise Unsupported("a tensor has no element")
    if value.rank > MOST_AXES:
        raise Unsupported(f"it needs a tensor of {value.rank} axes, and {MOST_AXES} is the most")


def require_float(*values: Value) -> None:
    for value in values:
        if not value.is_float:
            raise Unsupported(f"kernels do no arithmetic on {value.dtype}")


def has_symbols(part: Any) -> bool:
    return any(map(has_symbols, part)) if isinstance(part, list | tuple) else sizes.is_open(part)


def line(op: str, arguments: Sequence[Value], shape: Iterable[Size], dtype: Any, /, **keys: Any) -> Value:
    value = Operation(op, arguments, tuple(shape), dtype, keys)
    tensors = [one.tensor for one in arguments if isinstance(one, Constant)]
    if len(tensors) == len(arguments) and not has_symbols(list(keys.values())):
        is_number = value.rank == 0 and dtype == torch.float32 and all(type(one) is Number for one in arguments)
        return (Number if is_number else Constant)(computed(op, tensors, keys, dtype))
    for one in (*arguments, value):
        require_storable(one)
    return value


def exact(value: Value, is_exact: bool = True) -> Value:
    """Notes that f32 holds each of its integers."""
    if isinstance(value, Operation):
        value.is_exact = is_exact
    return value


def number(given: Operand) -> Value:
    """A size becomes data as a sum of so many ones."""
    if isinstance(given, Value):
        return given
    if sizes.is_open(given):
        return reshape(reduce(expand(number(1), [given]), "sum", [0]), ())
    return Number(torch.tensor(float(given), dtype=torch.float64).float())


def broadcast(*shapes: Shape) -> Shape:
    """PyTorch has seen that they broadcast, so any extent that is not 1 will do."""
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)


def step(function: str, *given: Operand) -> Value:
    """One elementwise step. As in the file, its type is that of its first datum that is not a constant."""
    arguments = list(map(number, given))
    data = arguments[function == "where" :]
    typed = next((one for one in data if not isinstance(one, Constant)), data[0])
    if function in CHOICES and not all(one.fits_f32 for one in data):
        raise Unsupported(f"kernels choose between numbers in f32, which may not hold those of {typed.dtype}")
    if function not in (*TESTS, *CHOICES):
        require_float(typed)
    shape = broadcast(*(one.shape for one in arguments))
    return exact(line(function, arguments, shape, torch.bool if function in TESTS else typed.dtype))


def cast(x: Value, dtype: Any) -> Value:
    if x.dtype == dtype:
        return x
    if isinstance(x, Constant):
        return Constant(x.tensor.to(dtype))
    require_storable(Value(x.shape, dtype))
    if dtype == torch.bool:
        return step("not", step("not", x))
    if x.is_float and not dtype.is_floating_point:
        x = within(cast(x, torch.float32), dtype)
    return exact(line("cast", [x], x.shape, dtype, dtype=dtype), x.fits_f32)


def within(x: Value, dtype: Any) -> Value:
    """Kernels stick at the ends of an integer type. This gives them what PyTorch makes of the rest."""
    if dtype == torch.uint8:
        whole = step("trunc", x)
        return step("sub", whole, step("mul", step("floor", step("mul", whole, 1 / 256)), 256))
    # That depends on the CPU.
    of_nan, of_huge = torch.tensor([math.nan, math.inf]).to(dtype).tolist()
    held = step("where", step("ge", x, torch.iinfo(dtype).max), of_huge, x)
    return step("where", step("is_nan", x), of_nan, held)


def moved(op: str, arguments: Sequence[Value], result: Iterable[Size], /, **keys: Any) -> Value:
    """A line that only moves elements."""
    value = line(op, arguments, result, arguments[0].dtype, **keys)
    return exact(value, isinstance(value, Operation) and all(one.fits_f32 for one in arguments))


def reshape(x: Value, to: Iterable[Size]) -> Value:
    shape = tuple(map(sizes.plain, to))
    return x if shape == x.shape else moved("reshape", [x], shape, shape=shape)


def transpose(x: Value, order: Sequence[int]) -> Value:
    if list(order) == sorted(order):
        return x
    return moved("transpose", [x], [x.shape[axis] for axis in order], order=tuple(order))


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return transpose(x, order)


def expand(x: Value, to: Iterable[Size]) -> Value:
    shape = tuple(map(sizes.plain, to))
    return x if shape == x.shape else moved("expand", [x], shape, shape=shape)


def with_extent(shape: Shape, axis: int, *extents: Size) -> Shape:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def take(x: Value, axis: int, start: Size, count: Size, stride: int = 1) -> Value:
    """`count` elements along an axis."""
    start, count = sizes.plain(start), sizes.plain(count)
    shape = with_extent(x.shape, axis, count)
    if count == 0:
        return empty(shape, x.dtype)
    if shape == x.shape and (stride == 1 or count == 1):
        return x
    return moved("slice", [x], shape, axis=axis, start=start, count=count, step=1 if count == 1 else stride)


def empty(shape: Shape, dtype: Any) -> Value:
    """A tensor with no element."""
    return Constant(torch.empty([0 if sizes.is_open(size) else size for size in shape], dtype=dtype))


def concatenate(given: Sequence[Value], axis: int) -> Value:
    parts = [part for part in given if 0 not in part.shape]
    shape = with_extent(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return parts[0] if len(parts) == 1 else moved("concat", parts, shape, axis=axis)


def reduce(x: Value, kind: str, axes: Sequence[int]) -> Value:
    """The axes stay, with an extent of 1. With no axes, each element is reduced alone."""
    require_float(x)
    if not axes:
        return reshape(reduce(reshape(x, (*x.shape, 1)), kind, [x.rank]), x.shape)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    dtype = torch.int64 if kind.startswith("arg") else x.dtype
    return line("reduce", [x], shape, dtype, kind=kind, axes=tuple(sorted(axes)))


def axis_of(dim: int, x: Value) -> int:
    return dim % max(x.rank, 1)
