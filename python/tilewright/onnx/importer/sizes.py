"""Extents that are known only at run time, with the arithmetic that models do on their shapes."""

import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

LONGEST_AXIS = 2**30
HUGE = 2**63 - 1  # No size is past this.
LONGEST_ATOM = 120
MOST_TERMS = 256
LARGEST_JOINED_DIVISOR = 2**24  # This is network/polynomial.cpp's, so that both come to the same formulas.

# An atom whose text would be long goes by a name, so that a formula does not double with each layer.
PART_NAMES: dict[str, str] = {}
PART_TEXTS: dict[str, str] = {}
NAME = r"(?:unknown|found|part)\d+"


class Atom(str):
    """The text of a size that algebra does not look into: an input's axis, or a function of other numbers."""

    function: Callable[..., Any] | None
    operands: tuple[Any, ...]
    least: int
    most: int
    depth: int


Term: TypeAlias = tuple[Atom, ...]  # This is a sorted product.


class Symbol:
    """A polynomial with at least one atom. Its form is canonical, so that `n * 512 // n` is 512.

    It lies between `least` and `most` at every size that the network serves.
    """

    def __init__(self, terms: dict[Term, int], least: int = -HUGE, most: int = HUGE) -> None:
        self.terms = terms
        self.least, self.most = max(least, -HUGE), min(most, HUGE)

    def __add__(self, other: Any) -> "Size":
        total = Counter(self.terms)
        total.update(terms_of(other))
        return between(size_of(total), *sum_bounds([(self.least, self.most), (least(other), most(other))]))

    def __mul__(self, other: Any) -> "Size":
        total: Counter[Term] = Counter()
        for (left, a), (right, b) in itertools.product(self.terms.items(), terms_of(other).items()):
            total[tuple(sorted(left + right))] += a * b
        ends = product_bounds([(self.least, self.most), (least(other), most(other))])
        return between(size_of(total), *ends)

    def __floordiv__(self, other: Any) -> "Size":
        return quotient(self, other)

    def __rfloordiv__(self, other: Any) -> "Size":
        return quotient(other, self)

    def __mod__(self, other: Any) -> "Size":
        return floor_remainder(self, other)

    def __rmod__(self, other: Any) -> "Size":
        return floor_remainder(other, self)

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: Any) -> "Size":
        return self + -other

    def __rsub__(self, other: Any) -> "Size":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbol) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __repr__(self) -> str:
        """Spells the size as the network file does."""
        return "{" + self.formula() + "}"

    def formula(self) -> str:
        products = (
            "*".join((str(factor), *term) if factor != 1 or not term else term)
            for term, factor in sorted(self.terms.items(), reverse=True)
        )
        return "+".join(products).replace("+-", "-")

    def lone_atoms(self) -> list[Atom]:
        """Lists the atoms that are a term by themselves, but for a number."""
        return [term[0] for term in self.terms if len(term) == 1]

    def without(self, part: Atom) -> "Size":
        return size_of({term: factor for term, factor in self.terms.items() if term != (part,)})


Size: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Size, ...]
Assumption: TypeAlias = tuple[str, Size]  # This is a node's label, and a size that it needs to be positive.

_numbers = itertools.count()


def least(size: Size) -> int:
    return size.least if isinstance(size, Symbol) else int(size)


def most(size: Size) -> int:
    return size.most if isinstance(size, Symbol) else int(size)


def sum_bounds(parts: list[tuple[int, int]]) -> tuple[int, int]:
    """A bound that has reached `HUGE` stands for none, so nothing that is added to it can tighten it."""
    lows, highs = zip(*parts, strict=True)
    return -HUGE if min(lows) <= -HUGE else sum(lows), HUGE if max(highs) >= HUGE else sum(highs)


def product_bounds(parts: Iterable[tuple[int, int]]) -> tuple[int, int]:
    ends = [1]
    for bounds in parts:
        ends = [a * b for a in (min(ends), max(ends)) for b in bounds]
    return min(ends), max(ends)


def between(size: Size, low: int, high: int) -> Size:
    """Returns the same size, with these bounds added to what is known of it."""
    low, high = max(least(size), low), min(most(size), high)
    return size if not isinstance(size, Symbol) else low if low == high else Symbol(size.terms, low, high)


def tightened(size: Size, effort: int = 16) -> Size:
    """Bounds a size whose parts nearly cancel, such as `2 * ((n + 1) / 2) - n` or `min(n, 9) - n`.

    From the outermost atom in, a quotient is `(a - remainder) / d`, and an extreme is one of its two cases.
    """
    if not isinstance(size, Symbol) or effort == 0 or len(size.terms.keys() - {()}) == 1:
        return size
    parts = [one for one in size.lone_atoms() if one.function in (min, max) or is_share(one)]
    if not parts:
        return size
    outermost = max(parts, key=lambda one: one.depth)
    factor, others = size.terms[outermost,], size.without(outermost)
    if is_share(outermost):
        dividend, d = outermost.operands
        scaled = tightened(others * d + factor * dividend, effort - 1)
        remainder = -max(factor, 0) * (d - 1), -min(factor, 0) * (d - 1)
        low, high = sum_bounds([(least(scaled), most(scaled)), remainder])
        return between(size, low if low <= -HUGE else -(-low // d), high if high >= HUGE else high // d)
    cases = [tightened(others + factor * one, effort // 2) for one in outermost.operands]
    pick = min if (outermost.function is min) == (factor > 0) else max
    return between(size, pick(map(least, cases)), pick(map(most, cases)))


def is_share(part: Atom) -> bool:
    """Tells whether the atom is a quotient by a number, such as the extent after a strided layer."""
    return part.function is operator.floordiv and isinstance(part.operands[1], int)


def atom(
    pattern: str, function: Callable[..., Any] | None, operands: tuple[Any, ...], low: int, high: int
) -> Symbol:
    """Makes the size `function(*operands)`, which `pattern` spells, and which lies within these bounds."""
    text = pattern.format(*(one.formula() if isinstance(one, Symbol) else one for one in operands))
    if len(text) > LONGEST_ATOM:
        name = PART_NAMES.setdefault(text, f"part{len(PART_NAMES)}")
        PART_TEXTS[name], text = text, name
    made = Atom(text)
    made.function, made.operands, made.least, made.most = function, operands, max(low, -HUGE), min(high, HUGE)
    inner = (part for one in operands if isinstance(one, Symbol) for term in one.terms for part in term)
    made.depth = 1 + max((part.depth for part in inner), default=0)
    return Symbol({(made,): 1}, low, high)


def unknown() -> Symbol:
    """Makes an extent that equals no other, such as an input's, or that of an unsupported node's result."""
    return atom(f"unknown{next(_numbers)}", None, (), 1, LONGEST_AXIS)


def found(usual: Size, limit: Size = LONGEST_AXIS) -> Symbol:
    """Makes a size that a call finds in its data, which may be zero. At a `Point` it is the `usual` one."""
    return atom(f"found{next(_numbers)}", operator.pos, (usual,), 0, min(most(limit), LONGEST_AXIS))


def raise_least(size: Symbol, low: int) -> Size:
    """Gives an unknown a bound, before anything is computed from it. Returns what must then be assumed."""
    (part,) = size.lone_atoms()
    size.least = part.least = low
    return Symbol({(part,): 1, (): 1 - low})


def names_in(text: str) -> set[str]:
    """Returns the unknowns and the named parts that the formulas in this text need, however indirectly."""
    names: set[str] = set()
    waiting = [text]
    while waiting:
        fresh = set(re.findall(NAME, waiting.pop())) - names
        names |= fresh
        waiting += [PART_TEXTS[name] for name in fresh if name in PART_TEXTS]
    return names


def unknowns_in(text: str) -> set[str]:
    return {name for name in names_in(text) if name not in PART_TEXTS}


def found_in(text: str) -> set[str]:
    return {name for name in names_in(text) if name.startswith("found")}


def follows_data(*sizes: Any) -> bool:
    """Tells whether any of these depends on a found size. Only such an extent may be zero."""
    return bool(found_in(str(sizes)))


def terms_of(size: Any) -> dict[Term, int]:
    if isinstance(size, Symbol):
        return size.terms
    if size != int(size):
        raise TypeError("a size that is known only at run time meets a fraction")
    return {(): int(size)}


def size_of(terms: dict[Term, int]) -> Size:
    kept = {term: factor for term, factor in terms.items() if factor != 0}
    if not any(kept):
        return kept.get((), 0)
    if len(kept) > MOST_TERMS:
        raise OverflowError(f"the formula of a size has over {MOST_TERMS} terms")
    bounds = [
        product_bounds([(factor, factor), *((one.least, one.most) for one in term)])
        for term, factor in kept.items()
    ]
    return Symbol(kept, *sum_bounds(bounds))


def term_over(term: Term, divisor: Term) -> Term | None:
    left = Counter(term)
    left.subtract(divisor)
    return tuple(sorted(left.elements())) if min(left.values(), default=0) >= 0 else None


def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """Divides one polynomial by another. Returns None if that leaves a remainder."""

    def leading(size: Size) -> tuple[Term, int]:
        return max(terms_of(size).items(), key=lambda item: (len(item[0]), item[0][::-1]))

    if divisor == 0:
        return None
    result: Size = 0
    atoms, number = leading(divisor)
    while dividend != 0:
        term, factor = leading(dividend)
        if factor % number != 0 or (left := term_over(term, atoms)) is None:
            return None
        part = size_of({left: factor // number})
        result, dividend = result + part, dividend - part * divisor
    return result


def quotient(dividend: Size, divisor: Size) -> Size:
    """Divides, rounding down. The network gives a status where it would have to divide a negative number."""
    if most(divisor) < 0:
        return quotient(-dividend, -divisor)
    if isinstance(divisor, int):
        return between(share(dividend, divisor), *quotient_bounds(dividend, divisor))
    exact = exact_quotient(dividend, divisor)
    if exact is not None:
        return between(exact, *quotient_bounds(dividend, divisor))
    # What the two have in common may be all that is not a number in the divisor, as in `3 * n * h / (2 * n)`.
    number = math.gcd(*divisor.terms.values())
    if least(divisor) > 0 and (exact := exact_quotient(dividend, share(divisor, number))) is not None:
        return between(share(exact, number), *quotient_bounds(dividend, divisor))
    return quotient_atom(dividend, divisor)


def quotient_bounds(dividend: Size, divisor: Size) -> tuple[int, int]:
    if least(divisor) < 0:
        return -HUGE, HUGE
    divisors = max(least(divisor), 1), most(divisor)
    low, high = least(dividend), most(dividend)
    return (
        low if low <= -HUGE else min(low // one for one in divisors),
        high if high >= HUGE else max(high // one for one in divisors),
    )


def quotient_atom(dividend: Size, divisor: Size) -> Symbol:
    return atom("(({})/({}))", operator.floordiv, (dividend, divisor), *quotient_bounds(dividend, divisor))


def share(dividend: Size, divisor: int) -> Size:
    """Divides by a positive number. Terms that it divides are moved out of the quotient."""
    whole: dict[Term, int] = {}
    rest: dict[Term, int] = {}
    for term, factor in terms_of(dividend).items():
        if not term or factor % divisor == 0:
            whole[term], rest[term] = divmod(factor, divisor)
        else:
            rest[term] = factor
    left = size_of(rest)
    if not isinstance(left, Symbol):
        return size_of(whole)
    if is_negative(left - rest.get((), 0)) and most(left) < divisor:
        return size_of(whole) - share(divisor - 1 - left, divisor)
    if min(rest.values()) >= 0 and least(left) >= 0:
        return size_of(whole) + proper_share(left, divisor)
    # What is left could be negative, though the dividend is not.
    return quotient_atom(dividend, divisor)


def proper_share(dividend: Symbol, divisor: int) -> Size:
    """Divides terms that the divisor does not divide.

    The quotient is in its lowest terms, and `(a / b + c) / d` becomes `(a + b * c) / (b * d)`, so that the
    formula after many strided layers is as short as that after one.
    """
    common = math.gcd(divisor, *(factor for term, factor in dividend.terms.items() if term))
    if common > 1:
        lowest = {term: factor // common for term, factor in dividend.terms.items()}
        return share(size_of(lowest), divisor // common)
    shares = [one for one in dividend.lone_atoms() if is_share(one) and dividend.terms[one,] == 1]
    if len(shares) == 1 and shares[0].operands[1] * divisor <= LARGEST_JOINED_DIVISOR:
        a, b = shares[0].operands
        return share(a + b * dividend.without(shares[0]), b * divisor)
    return quotient_atom(dividend, divisor)


def signed_quotient(dividend: Size, divisor: Size, rounds_down: bool) -> Size:
    """Divides the dividend's positive and negative parts separately, unless the division is exact."""
    if most(divisor) < 0:
        dividend, divisor = -dividend, -divisor
    if exact_quotient(dividend, divisor) is not None:
        return quotient(dividend, divisor)
    dividend = tightened(dividend)
    above, below_zero = greater(dividend, 0), greater(-dividend, 0)
    if rounds_down and below_zero != 0:
        below_zero += divisor - 1
    return quotient(above, divisor) - quotient(below_zero, divisor)


def floor_quotient(dividend: Size, divisor: Size) -> Size:
    return signed_quotient(dividend, divisor, rounds_down=True)


def truncated_quotient(dividend: Size, divisor: Size) -> Size:
    return signed_quotient(dividend, divisor, rounds_down=False)


def floor_remainder(dividend: Size, divisor: Size) -> Size:
    """Returns the remainder that has the divisor's sign."""
    rest = dividend - floor_quotient(dividend, divisor) * divisor
    return between(rest, min(least(divisor) + 1, 0), max(most(divisor) - 1, 0))


def truncated_remainder(dividend: Size, divisor: Size) -> Size:
    """Returns the remainder that has the dividend's sign."""
    rest = dividend - truncated_quotient(dividend, divisor) * divisor
    return between(rest, min(least(dividend), 0), max(most(dividend), 0))


def is_negative(size: Size) -> bool:
    """Tells whether the size is a symbol whose terms are all subtracted, such as `-width - 1`."""
    return isinstance(size, Symbol) and max(size.terms.values()) < 0


def complexity(size: Size) -> tuple[int, str]:
    return (len(text := size.formula()), text) if isinstance(size, Symbol) else (0, "")


def simplest_last(*sizes: Size) -> tuple[Size, ...]:
    return tuple(sorted(sizes, key=complexity, reverse=True))


def simplest(sizes: Iterable[Size]) -> Size:
    """Picks the size that stands for several which the network requires to be equal."""
    return min(sizes, key=lambda size: (follows_data(size), complexity(size)))


def lesser(a: Size, b: Size) -> Size:
    gap = tightened(a - b)
    if most(gap) <= 0 or least(gap) >= 0:
        return between(a if most(gap) <= 0 else b, -HUGE, min(most(a), most(b)))
    return atom("min({},{})", min, simplest_last(a, b), min(least(a), least(b)), min(most(a), most(b)))


def greater(a: Size, b: Size) -> Size:
    gap = tightened(a - b)
    if most(gap) <= 0 or least(gap) >= 0:
        return between(b if most(gap) <= 0 else a, max(least(a), least(b)), HUGE)
    return atom("max({},{})", max, simplest_last(a, b), max(least(a), least(b)), max(most(a), most(b)))


def magnitude(size: Size) -> Size:
    return between(greater(size, -size), 0, HUGE)


def below(a: Size, b: Size) -> Size:
    """Returns a size that is 1 where `a < b`, and 0 elsewhere."""
    return lesser(greater(b - a, 0), 1)


def equal(a: Size, b: Size) -> Size:
    return 1 - lesser(magnitude(a - b), 1)


def both_ways(a: Size, b: Size) -> tuple[Size, Size]:
    """Returns two sizes that are both positive only where `a` equals `b`."""
    return a - b + 1, b - a + 1


def choose(truth: Size, a: Size, b: Size) -> Size:
    return between(b + truth * (a - b), min(least(a), least(b)), max(most(a), most(b)))


def product(sizes: Any) -> Size:
    return math.prod(sizes)


def total(sizes: Iterable[Size]) -> Size:
    """A detector may find a size for each of its classes. Their sum goes by a name once it is long."""
    result: Size = 0
    for size in sizes:
        result += size
        if len(str(result)) > 2 * LONGEST_ATOM and follows_data(result):
            result = atom("({})", operator.pos, (result,), least(result), most(result))
    return result


def differ(a: Size, b: Size) -> bool:
    """Tells whether two sizes surely differ. The network's function checks the rest when it is called."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def shape_text(shape: Any) -> str:
    return "x".join(map(str, shape)) or "scalar"
