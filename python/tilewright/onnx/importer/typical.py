"""Chooses the sizes that a network's kernels are planned for. They must keep all of its rules."""

import bisect
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .findings import FIND, name_found_by
from .points import USUAL_EXTENT, Point
from .sizes import (
    LONGEST_AXIS,
    Assumption,
    Shape,
    Size,
    Symbol,
    follows_data,
    least,
    product,
    terms_of,
    unknowns_in,
)
from .values import MOST_FOLDED_ELEMENTS, ModelError, Operation, Value

Numbers = dict[str, int]  # These are keyed by the unknowns' names, in the order of the inputs' axes.
Place = tuple[str, int]  # This is the name of an input, and one of its axes.

HIGHEST_FLOOR = 4096
REACH = 1024  # So many numbers are tried on each side of a likely one.
MOST_DOUBLINGS = 7
MODEST_ELEMENTS = 2**26
LEAST_HALVED = 16


class NoSizesWork(ModelError):
    """The model could not run at any sizes that were tried, be they the user's or not."""


def usual_extent(axis: int, rank: int) -> int:
    """These are round numbers, because a U-Net takes only extents that it can halve again and again."""
    return 1 if axis == 0 else USUAL_EXTENT if axis == 1 else {3: 1024, 4: 256}.get(rank, USUAL_EXTENT)


def open_axes(inputs: Iterable[Value]) -> dict[str, tuple[Value, int]]:
    """Returns, for each unknown, the first input and axis whose extent it is."""
    axes: dict[str, tuple[Value, int]] = {}
    for value in inputs:
        for axis, size in enumerate(value.shape):
            if isinstance(size, Symbol) and size.formula() in unknowns_in(size.formula()):
                axes.setdefault(size.formula(), (value, axis))
    return axes


def usual_sizes(inputs: Iterable[Value], given: Mapping[str, int]) -> Numbers:
    return {
        name: given.get(name, usual_extent(axis, x.rank)) for name, (x, axis) in open_axes(inputs).items()
    }


def first_broken(rules: Sequence[Size], numbers: Numbers) -> int | None:
    point = Point(numbers)
    return next((i for i, rule in enumerate(rules) if not point.is_positive(rule)), None)


def turning_points(size: Size, numbers: Numbers, names: Sequence[str]) -> Iterator[int]:
    """Finds where a size, or a case of it, changes its sign as these unknowns grow together."""
    extremes = (
        [one for one in size.lone_atoms() if one.function in (min, max)] if isinstance(size, Symbol) else []
    )
    for case in (size, *(operand for one in extremes for operand in one.operands)):

        def sign(number: int, case: Size = case) -> bool:
            return Point(numbers | dict.fromkeys(names, number)).is_positive(case)

        span, first = range(1, LONGEST_AXIS + 1), sign(1)
        if first != sign(LONGEST_AXIS):
            yield span[bisect.bisect_left(span, True, key=lambda number: sign(number) != first)]


def mended(rules: Sequence[Size], numbers: Numbers, usual: Numbers, free: Sequence[str]) -> Numbers | None:
    """Changes unknowns of the last rule so that all the rules hold, keeping them near their usual values.

    It changes one, the later the better, since a batch comes first. Failing that, it changes one along with
    all that have its value, which may have to; and last it gives all of the rule's one value.
    """
    involved = unknowns_in(str(rules[-1]))
    names = [name for name in free if name in involved]
    alike = [
        (*(one for one in free if one != name and numbers[one] == numbers[name]), name) for name in names
    ]
    for moved in filter(
        None, dict.fromkeys([*((name,) for name in names[::-1]), *alike[::-1], tuple(names)])
    ):
        likely = usual[moved[-1]], numbers[moved[-1]], *turning_points(rules[-1], numbers, moved)
        tried = {one for middle in likely for one in range(max(middle - REACH, 1), middle + REACH)}
        order = list(reversed(rules))
        for _, number in sorted(
            (abs(math.log(one / likely[0])), one) for one in tried if one <= LONGEST_AXIS
        ):
            if (broken := first_broken(order, changed := numbers | dict.fromkeys(moved, number))) is None:
                return changed
            order.insert(0, order.pop(broken))  # The next number will most likely break the same rule.
    return None


def working_sizes(rules: Sequence[Size], usual: Numbers, free: Sequence[str]) -> Numbers:
    """Changes the free sizes where a rule needs it. If some rule cannot be kept, those before it are."""
    numbers = usual
    while (broken := first_broken(rules, numbers)) is not None:
        if (better := mended(rules[: broken + 1], numbers, usual, free)) is None:
            break
        numbers = better
    return numbers


def lengthened(numbers: Numbers, name: str, extents: Iterable[Size], rules: Sequence[Size]) -> Numbers:
    """Doubles a size until those of these extents that follow it are of a usual length, if the rules allow.

    The least sound that a speech model takes leaves it one frame, and plans for that would suit no other.
    """
    own = [size for size in extents if name in unknowns_in(str(size))]
    for _ in range(MOST_DOUBLINGS):
        longer = numbers | {name: 2 * numbers[name]}
        if all(Point(numbers).value(size) >= USUAL_EXTENT for size in own):
            break
        if longer[name] > LONGEST_AXIS or first_broken(rules, longer) is not None:
            break
        numbers = longer
    return numbers


def modest(numbers: Numbers, free: Sequence[str], shapes: Iterable[Shape]) -> Numbers:
    """Halves the free sizes if a tensor is past the limit, and then until none is anywhere near it."""
    elements = set(map(product, shapes))

    def any_exceeds(limit: int) -> bool:
        point = Point(numbers)
        return any(point.is_positive(size - limit) for size in elements)

    if any_exceeds(MOST_FOLDED_ELEMENTS):
        while any_exceeds(MODEST_ELEMENTS) and any(numbers[name] > LEAST_HALVED for name in free):
            numbers = numbers | {name: numbers[name] // 2 for name in free if numbers[name] > LEAST_HALVED}
    return numbers


def strictest(needs: Iterable[Assumption]) -> dict[Size, str]:
    """Labels the rules that are not sure to hold. Of those that differ by a number, one implies the rest."""
    kept: dict[Size, tuple[int, str]] = {}
    for label, size in (need for need in needs if least(need[1]) <= 0):
        number = terms_of(size).get((), 0)
        if (rest := size - number) not in kept or number < kept[rest][0]:
            kept[rest] = number, label
    return {rest + number: label for rest, (number, label) in kept.items()}


def floors_of(inputs: Sequence[Value], needs: Iterable[Assumption]) -> dict[Place, int]:
    """Finds the least extent that the rules allow for each open axis, where that is more than 1."""
    rules, floors = strictest(needs), {}
    for name, (x, axis) in open_axes(inputs).items():
        own = [rule for rule in rules if unknowns_in(str(rule)) == {name}]
        served = (one for one in range(1, HIGHEST_FLOOR) if first_broken(own, {name: one}) is None)
        if (low := next(served, HIGHEST_FLOOR)) > 1:
            floors[x.name, axis] = low
    return floors


def typical_sizes(
    inputs: Sequence[Value], given: Mapping[str, int], needs: Iterable[Assumption], values: Sequence[Value]
) -> Numbers:
    """Returns a value for each unknown, be it found or an input's. Those that are `given` stay so."""
    labels = strictest(needs)
    plain = {size: label for size, label in labels.items() if not follows_data(size)}
    lines = [one for one in values if isinstance(one, Operation) and one.op == FIND]
    rules = list(labels) if lines else []
    usual = usual_sizes(inputs, given)
    # At most one row is found in a batch of 1, which is too few for a model that then drops a row.
    roomy = {name: given.get(name, max(number, USUAL_EXTENT)) for name, number in usual.items()}
    for start in (usual, roomy):
        numbers = sizes_of_inputs(inputs, start, given, plain, values)
        point = Point(numbers)
        found = {name_found_by(line): max(point.value(line.keys["size"]), 1) for line in lines}
        numbers = modest(numbers | found, list(found), {one.shape for one in values})
        numbers = working_sizes(rules, numbers, [name for name in numbers if name not in given])
        if (broken := first_broken(rules, numbers)) is None:
            return numbers
        fault = labels[rules[broken]]
    raise NoSizesWork(f"{fault} cannot run at any of the sizes that were tried for its data")


def sizes_of_inputs(
    inputs: Sequence[Value],
    usual: Numbers,
    given: Mapping[str, int],
    labels: Mapping[Size, str],
    values: Sequence[Value],
) -> Numbers:
    # A rule of many unknowns often follows from those of few, so it comes later.
    rules = sorted(labels, key=lambda size: len(unknowns_in(str(size))))
    axes = open_axes(inputs)

    def spelled(numbers: Numbers, names: Iterable[str]) -> str:
        return ", ".join(
            f"{numbers[name]} for axis {axes[name][1]} of {axes[name][0].name}" for name in names
        )

    free = [name for name in usual if name not in given]
    usual = modest(usual, free, {one.shape for one in values})
    numbers = working_sizes(rules, usual, free)
    if (broken := first_broken(rules, numbers)) is not None:
        involved = unknowns_in(str(rules[broken]))
        sizes = spelled(numbers, (name for name in usual if name in involved))
        fault = f"{labels[rules[broken]]} cannot run at " + (
            f"a typical size of {sizes}" if sizes else "any size"
        )
        others = working_sizes(rules, usual, list(usual)) if given else numbers
        if first_broken(rules, others) is not None:
            raise NoSizesWork(f"{fault}, and no sizes were found that suit it; give some with --input")
        changed = (name for name in usual if others[name] != usual[name])
        raise ModelError(f"{fault}; {spelled(others, changed)} would do")

    products = (one for one in values if isinstance(one, Operation) and one.op in ("linear", "matmul"))
    extents = {size for one in products for size in one.shape if not follows_data(size)}
    for name, (x, axis) in axes.items():
        if numbers[name] > usual[name] and axis > 0 and x.rank <= 3:
            numbers = lengthened(numbers, name, extents, rules)
    return numbers
