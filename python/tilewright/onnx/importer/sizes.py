"""Extents that are known only at run time, with the arithmetic that models do on their shapes."""

import itertools
from collections import Counter
from typing import Any, TypeAlias

# A term is a sorted product of atoms. An atom is the text of an input's axis, or of a quotient, minimum,
# maximum or floor.
Term: TypeAlias = tuple[str, ...]

LONGEST_AXIS = 2**30
HUGE = 2**63 - 1  # No size is past this.
LONGEST_FORMULA = 1000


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
        return between(size_of(total), self.least + least(other), self.most + most(other))

    def __mul__(self, other: Any) -> "Size":
        total: Counter[Term] = Counter()
        for (left, a), (right, b) in itertools.product(self.terms.items(), terms_of(other).items()):
            total[tuple(sorted(left + right))] += a * b
        ends = [a * b for a in (self.least, self.most) for b in (least(other), most(other))]
        return between(size_of(total), min(ends), max(ends))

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


Size: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Size, ...]

_numbers = itertools.count()


def least(size: Size) -> int:
    return size.least if isinstance(size, Symbol) else int(size)


def most(size: Size) -> int:
    return size.most if isinstance(size, Symbol) else int(size)


class Quotient(str):
    """The atom for a size divided by a number. It keeps both of them, since `tightened` needs them."""

    dividend: Size
    divisor: int


def between(size: Size, low: int, high: int) -> Size:
    """Returns the same size, with these bounds added to what is known of it."""
    low, high = max(least(size), low), min(most(size), high)
    return size if not isinstance(size, Symbol) else low if low == high else Symbol(size.terms, low, high)


def tightened(size: Size) -> Size:
    """Bounds a size whose variable parts cancel but for remainders, such as `2 * ((n + 1) / 2) - n`.

    It puts `(a - remainder) / d` in the place of each quotient, the outermost first. Throughout,
    `scale * size` is `rest` less something between `low` and `high`.
    """
    rest, scale, low, high = size, 1, 0, 0
    while isinstance(rest, Symbol):
        quotients = [term[0] for term in rest.terms if len(term) == 1 and isinstance(term[0], Quotient)]
        if not quotients:
            return size
        outermost = max(quotients, key=len)
        others, d = dict(rest.terms), outermost.divisor
        factor = others.pop((outermost,))
        rest = size_of(terms_of(size_of(others) * d + factor * outermost.dividend))
        scale, low, high = scale * d, low * d + min(factor, 0) * (d - 1), high * d + max(factor, 0) * (d - 1)
    return between(size, -((high - rest) // scale), (rest - low) // scale)


def symbol(text: str) -> Symbol:
    """Makes the symbol for the extent of an axis."""
    return Symbol({(text,): 1}, 1, LONGEST_AXIS)


def unknown() -> Symbol:
    """Makes an extent that equals no other, such as that of an unsupported node's result."""
    return symbol(f"unknown{next(_numbers)}")


def atom(pattern: str, *sizes: Size) -> Symbol:
    text = pattern.format(*(size.formula() if isinstance(size, Symbol) else size for size in sizes))
    return Symbol({(text if len(text) <= LONGEST_FORMULA else f"unknown{next(_numbers)}_long",): 1})


def checkable(size: Size) -> Size:
    """Returns the size, or raises if it may not be positive and its formula is too long to check that."""
    if least(size) <= 0 and "_long" in str(size):
        raise OverflowError("the formula of a size is too long")
    return size


def terms_of(size: Any) -> dict[Term, int]:
    if isinstance(size, Symbol):
        return size.terms
    if size != int(size):
        raise TypeError("a size that is known only at run time meets a fraction")
    return {(): int(size)}


def size_of(terms: dict[Term, int]) -> Size:
    kept = {term: factor for term, factor in terms.items() if factor != 0}
    return Symbol(kept) if any(kept) else kept.get((), 0)


def quotient(dividend: Size, divisor: Size) -> Size:
    """Divides, rounding down. The network gives a status where it would have to divide a negative number."""
    if most(divisor) < 0:
        return quotient(-dividend, -divisor)
    result = unbounded_quotient(dividend, divisor)
    if least(divisor) < 0:
        return result
    divisors = max(least(divisor), 1), most(divisor)
    ends = [a // b for a in (least(dividend), most(dividend)) for b in divisors]
    return between(result, min(ends), max(ends))


def unbounded_quotient(dividend: Size, divisor: Size) -> Size:
    """Divides without working out bounds. Terms that divide exactly are moved out of the quotient."""
    if len(terms_of(divisor)) > 1:
        return 1 if dividend == divisor else atom("(({})/({}))", dividend, divisor)
    ((atoms, number),) = terms_of(divisor).items()
    whole: dict[Term, int] = {}
    rest: dict[Term, int] = {}
    for term, factor in terms_of(dividend).items():
        if not term and not atoms:
            whole[term], rest[term] = divmod(factor, number)
        elif factor % number == 0 and not Counter(atoms) - Counter(term):
            whole[tuple(sorted((Counter(term) - Counter(atoms)).elements()))] = factor // number
        else:
            rest[term] = factor
    left = size_of(rest)
    if not atoms and is_negative(left - rest.get((), 0)):
        return size_of(whole) - unbounded_quotient(divisor - 1 - left, divisor)
    # What is left could be negative, though the dividend is not.
    if min(rest.values(), default=0) < 0 and (atoms or least(dividend) >= 0):
        whole, left = {}, dividend
    is_whole = isinstance(left, int) and (left == 0 or not atoms)
    if is_whole:
        return size_of(whole)
    part = atom("(({})/({}))", left, size_of({atoms: number}))
    if not atoms:
        name = Quotient(part.formula())
        name.dividend, name.divisor = left, number
        part = Symbol({(name,): 1})
    return size_of(whole) + part


def signed_quotient(dividend: Size, divisor: Size, rounds_down: bool) -> Size:
    """Divides the dividend's positive and negative parts separately, unless the division is exact."""
    if most(divisor) < 0:
        dividend, divisor = -dividend, -divisor
    if (whole := quotient(dividend, divisor)) * divisor == dividend:
        return whole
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


def lesser(a: Size, b: Size) -> Size:
    gap = tightened(a - b)
    if most(gap) <= 0 or least(gap) >= 0:
        return between(a if most(gap) <= 0 else b, -HUGE, min(most(a), most(b)))
    return between(atom("min({},{})", a, b), min(least(a), least(b)), min(most(a), most(b)))


def greater(a: Size, b: Size) -> Size:
    gap = tightened(a - b)
    if most(gap) <= 0 or least(gap) >= 0:
        return between(b if most(gap) <= 0 else a, max(least(a), least(b)), HUGE)
    return between(atom("max({},{})", a, b), max(least(a), least(b)), max(most(a), most(b)))


def magnitude(size: Size) -> Size:
    return between(greater(size, -size), 0, HUGE)


def below(a: Size, b: Size) -> Size:
    """Returns a size that is 1 where `a < b`, and 0 elsewhere."""
    return lesser(greater(b - a, 0), 1)


def equal(a: Size, b: Size) -> Size:
    return 1 - lesser(magnitude(a - b), 1)


def choose(truth: Size, a: Size, b: Size) -> Size:
    return between(b + truth * (a - b), min(least(a), least(b)), max(most(a), most(b)))


def product(sizes: Any) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def differ(a: Size, b: Size) -> bool:
    """Tells whether two sizes surely differ. The network's function checks the rest when it is called."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def shape_text(shape: Any) -> str:
    return "x".join(map(str, shape)) or "scalar"
