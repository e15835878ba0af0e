"""What operations need of their run-time sizes.

The network's reader works these rules out for itself, and its library checks them. The importer needs them
before that, to choose typical sizes that work.
"""

from collections.abc import Iterable, Iterator

from .build import Step
from .findings import FIND
from .sizes import LONGEST_AXIS, Assumption, Size, Symbol, both_ways, product
from .values import Constant, Operation, Value
from .windows import Padded

MOST_ELEMENTS = 2**40  # This is for a tensor in bands. The tool limits those that are whole.


def equal_extents(operation: Operation) -> Iterator[tuple[Size, Size]]:
    """Yields the pairs of sizes that must be equal."""
    op, shape, shapes = operation.op, operation.shape, [one.shape for one in operation.arguments]
    if op == "reshape":
        yield product(shapes[0]), product(shape)
    elif op == "concat":
        along = operation.keys["axis"]
        yield from ((one[i], size) for one in shapes for i, size in enumerate(shape) if i != along)
    elif op == "linear":
        yield shapes[0][-1], shapes[1][-1]
    elif op == "conv":
        yield shapes[0][1], shapes[1][1] * operation.keys.get("groups", 1)
    elif op == "conv_transpose":
        yield shapes[0][1], shapes[1][0]
    elif op == "matmul":
        yield shapes[0][-1], shapes[1][-2]
        shape, shapes = shape[:-2], [one[:-2] for one in shapes]
    if op in ("matmul", "expand") or isinstance(operation, Step):
        yield from (
            pair for one in shapes for pair in zip(one[::-1], shape[::-1], strict=False) if pair[0] != 1
        )


def positive_sizes(operation: Operation) -> Iterator[Size]:
    source, keys = operation.arguments[0].shape if operation.arguments else (), operation.keys
    if operation.op == "slice":
        for end in (keys["start"], keys["start"] + (keys["count"] - 1) * keys["step"]):
            yield from (end + 1, source[keys["axis"]] - end)
    elif isinstance(operation, Padded) and keys["mode"] in ("reflect", "circular"):
        reach = int(keys["mode"] == "circular")
        for extent, ends in zip(source, operation.amounts, strict=True):
            yield from (extent + reach - amount for amount in ends)
    elif operation.op == FIND:
        # The bounds that the size carries would make these seem sure.
        size = Symbol(keys["size"].terms)
        yield from (size, keys.get("most", LONGEST_AXIS) + 1 - size)
    elif operation.op == "gather" and isinstance(indices := operation.arguments[1], Constant):
        yield source[keys["axis"]] - int(indices.array.max())


def equalities(operation: Operation) -> list[Size]:
    return [size for a, b in equal_extents(operation) if a != b for size in both_ways(a, b)]


def may_be_scores(value: Value, earlier: set[Value]) -> bool:
    """Attention's scores are never stored, so they may have any number of elements.

    The tool finds which tensors those are, and limits the rest.
    """
    op = value.op if isinstance(value, Operation) else ""
    passes_on = isinstance(value, Step) or op in ("cast", "softmax", "reshape", "transpose")
    return op in ("matmul", "expand") or (passes_on and not earlier.isdisjoint(value.arguments))


def rules_of(values: Iterable[Value]) -> list[Assumption]:
    """Returns the sizes that must be positive for these tensors to be computed, in their order."""
    rules, shapes, scores = [], set(), set[Value]()
    for value in values:
        if may_be_scores(value, scores):
            scores.add(value)
        sizes = [*equalities(value), *positive_sizes(value)] if isinstance(value, Operation) else []
        if value in scores:
            sizes += value.shape
        elif value.shape not in shapes:
            shapes.add(value.shape)
            sizes += [*value.shape, MOST_ELEMENTS + 1 - product(value.shape)]
        rules += [(label_of(value), size) for size in sizes]
    return rules


def label_of(value: Value) -> str:
    return value.name or (value.op if isinstance(value, Operation) else "constant")
