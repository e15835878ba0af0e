"""Makes the lines of a network file. On constants, each is worked out at once."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from tilewright.torch._aten import sizes
from tilewright.torch._aten.evaluation import INTEGER_STEPS, computed
from tilewright.torch._aten.sizes import Shape, Size, Unsupported
from tilewright.torch._aten.values import INTEGER_TYPES, TYPE_WORDS, Constant, Number, Operation, Value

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


def both_results(op: str, arguments: Sequence[Value], *results: tuple[Shape, Any], **keys: Any) -> list[Operation]:
    """A line with two results, of which each is given as its shape and its type."""
    pair = Operation(op, arguments, (), None, keys)
    parts = [Operation("result", [pair], *result, {"index": index}) for index, result in enumerate(results)]
    for one in (*arguments, *parts):
        require_storable(one)
    return parts


def assuming(value: Value, margin: Size, otherwise: str = "it takes no such sizes") -> Value:
    """The value is what PyTorch computes only where the margin is positive."""
    if not sizes.is_open(margin) and margin < 1:
        raise Unsupported(otherwise)
    if isinstance(value, Operation) and sizes.is_open(margin):
        value.margins.append(margin)
    return value


def counting(count: Size, first: Size = 0) -> Value:
    """Consecutive integers, in i64."""
    count, first = sizes.plain(count), sizes.plain(first)
    return line("range", [Constant(torch.tensor([0, 1]))], [count], torch.int64, count=count, first=first)


def integer(given: Operand, dtype: Any = torch.int64) -> Value:
    if isinstance(given, Value):
        return cast(given, dtype)
    return cast(reshape(counting(1, given), ()) if sizes.is_open(given) else Constant(torch.tensor(given)), dtype)


def number(given: Operand) -> Value:
    if isinstance(given, Value):
        return given
    if sizes.is_open(given):
        return integer(given, torch.float32)
    return Number(torch.tensor(float(given), dtype=torch.float64).float())


def broadcast(*shapes: Shape) -> Shape:
    """PyTorch has seen that they broadcast, so any extent that is not 1 will do."""
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)


def integer_type_of(data: Sequence[Operand]) -> Any:
    """The type of the tensors, if they share an integer one and no number is a float; or else None."""
    types = {one.dtype if isinstance(one, Value) else None for one in data if isinstance(one, Value | float)}
    return next(iter(types)) if len(types) == 1 and types <= set(INTEGER_TYPES) else None


def step(function: str, *given: Operand) -> Value:
    """One elementwise step. As in the file, its type is that of its first datum that is not a constant.

    On integers of one type it is exact. Any other step computes in f32.
    """
    conditions, data = given[: function == "where"], given[function == "where" :]
    exact = integer_type_of(data) if function in INTEGER_STEPS else None
    values = [integer(one, exact) if exact else number(one) for one in data]
    typed = next((one for one in values if not isinstance(one, Constant)), values[0])
    if not exact and function not in TESTS and not (function in CHOICES and typed.dtype == torch.bool):
        require_float(typed)
    arguments = [*map(number, conditions), *values]
    shape = broadcast(*(one.shape for one in arguments))
    return line(function, arguments, shape, torch.bool if function in TESTS else typed.dtype)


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
    return line("cast", [x], x.shape, dtype, dtype=dtype)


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
    return line(op, arguments, result, arguments[0].dtype, **keys)


def reshape(x: Value, to: Iterable[Size]) -> Value:
    shape = tuple(map(sizes.plain, to))
    return x if shape == x.shape else moved("reshape", [x], shape, shape=shape)


def flattened(x: Value) -> Value:
    return reshape(x, [math.prod(x.shape)])


def around(x: Value, axis: int) -> Value:
    """With three axes: all those before this one, itself, and all those after it."""
    shape = x.shape or (1,)
    return reshape(x, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])))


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
    if not axes:
        return reshape(reduce(reshape(x, (*x.shape, 1)), kind, [x.rank]), x.shape)
    if kind not in ("sum", "product", "max", "min", "argmax", "argmin"):
        require_float(x)
    dtype = torch.int64 if kind.startswith("arg") else x.dtype
    # A kernel's result would stick at the ends of a smaller type, where PyTorch's wraps around.
    if x.dtype == torch.bool or (kind in ("sum", "product") and x.dtype in (torch.uint8, torch.int32)):
        return cast(reduce(cast(x, torch.int64), kind, axes), dtype)
    # A kernel has no mean of nothing, for which PyTorch gives NaN.
    if kind == "mean" and sizes.found_in(count := math.prod(x.shape[axis] for axis in axes)):
        return cast(step("div", reduce(cast(x, torch.float32), "sum", axes), count), dtype)
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return line("reduce", [x], shape, dtype, kind=kind, axes=tuple(sorted(axes)))


def truth_of(x: Value, kind: str, axes: Sequence[int]) -> Value:
    """With `max`, whether any element is not zero; and with `min`, whether all are. There may be none."""
    return step("gt", reduce(cast(cast(x, torch.bool), torch.float32), kind, axes), 0)


def checked(x: Value, is_wrong: Value, fault: str) -> Value:
    """Gives `x`, but fails the call if any of `is_wrong` is true, by then reading out of range."""
    if isinstance(is_wrong, Constant):
        if is_wrong.tensor.any():
            raise Unsupported(fault)
        return x
    index = cast(truth_of(is_wrong, "max", range(is_wrong.rank)), torch.int32)
    row = reshape(x, (1, 1, math.prod(x.shape)))
    read = Operation("take", [row, reshape(index, (1, 1, 1, 1))], row.shape, x.dtype, {})
    read.fault = fault
    return reshape(read, x.shape)


def axis_of(dim: int, x: Value) -> int:
    return dim % max(x.rank, 1)
