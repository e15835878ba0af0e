"""Extents that are known only at run time, with the arithmetic that models do on their shapes."""

import itertools
from collections import Counter
from typing import Any, TypeAlias

# A product of atoms, in order. An atom is the text of an input's axis, or of a quotient, minimum or maximum.
Term: TypeAlias = tuple[str, ...]


class Symbol:
    """A polynomial with at least one atom. Its form is canonical, so that `n * 512 // n` is 512."""

    def __init__(self, terms: dict[Term, int]) -> None:
        self.terms = terms

    def __add__(self, other: Any) -> "Size":
        total = Counter(self.terms)
        total.update(terms_of(other))
        return size_of(total)

    def __mul__(self, other: Any) -> "Size":
        total: Counter[Term] = Counter()
        for (left, a), (right, b) in itertools.product(self.terms.items(), terms_of(other).items()):
            total[tuple(sorted(left + right))] += a * b
        return size_of(total)

    def __floordiv__(self, other: Any) -> "Size":
        return quotient(self, other)

    def __rfloordiv__(self, other: Any) -> "Size":
        return quotient(other, self)

    def __mod__(self, other: Any) -> "Size":
        return self - self // other * other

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
        """As the network file writes it."""
        return "{" + self.formula() + "}"

    def formula(self) -> str:
        products = (
            "*".join((str(factor), *term) if factor != 1 or not term else term)
            for term, factor in sorted(self.terms.items(), reverse=True)
        )
        return "+".join(products).replace("+-", "-")


class Ratio(Symbol):
    """A quotient of sizes that is not rounded yet. All that can be done with it is to round it."""

    def __init__(self, dividend: "Size", divisor: "Size") -> None:
        self.floor = quotient(dividend, divisor)
        self.ceiling = quotient(dividend + divisor - 1, divisor)
        self.truncated = self.ceiling if is_negative(dividend) else self.floor

    @property
    def terms(self) -> dict[Term, int]:  # type: ignore[override]
        raise TypeError(FRACTIONAL)


Size: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Size, ...]

LONGEST_FORMULA = 1000
FRACTIONAL = "a size that is known only at run time meets a fraction"

_numbers = itertools.count()


def symbol(text: str) -> Symbol:
    return Symbol({(text,): 1})


def unknown() -> Symbol:
    """An extent that equals no other, such as that of an unsupported node's result."""
    return symbol(f"unknown{next(_numbers)}")


def atom(pattern: str, *sizes: Size) -> Symbol:
    texts = (size.formula() if isinstance(size, Symbol) else str(size) for size in sizes)
    if len(text := pattern.format(*texts)) > LONGEST_FORMULA:
        return unknown()
    return symbol(text)


def terms_of(size: Any) -> dict[Term, int]:
    if isinstance(size, Symbol):
        return size.terms
    if size != int(size):
        raise TypeError(FRACTIONAL)
    return {(): int(size)}


def size_of(terms: dict[Term, int]) -> Size:
    kept = {term: factor for term, factor in terms.items() if factor != 0}
    return Symbol(kept) if any(kept) else kept.get((), 0)


def quotient(dividend: Size, divisor: Size) -> Size:
    """Rounds down. Terms that divide exactly come out of the quotient."""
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
    if is_negative(left - rest.get((), 0)):  # A network file divides no negative number.
        return size_of(whole) - quotient(divisor - 1 - left, divisor)
    is_whole = isinstance(left, int) and (left == 0 or not atoms)
    return size_of(whole) + (0 if is_whole else atom("(({})/({}))", left, size_of({atoms: number})))


def true_quotient(dividend: Any, divisor: Any) -> Any:
    if not isinstance(dividend, Symbol) and not isinstance(divisor, Symbol):
        return dividend / divisor
    whole = quotient(dividend, divisor)
    return whole if whole * divisor == dividend else Ratio(dividend, divisor)


def floor(number: Any) -> Any:
    return (
        number.floor if isinstance(number, Ratio) else number if isinstance(number, Symbol) else number // 1
    )


def ceiling(number: Any) -> Any:
    return number.ceiling if isinstance(number, Ratio) else -floor(-number)


def is_negative(size: Size) -> bool:
    """Whether it is a symbol whose terms are all subtracted, such as `-width - 1`."""
    return isinstance(size, Symbol) and max(size.terms.values()) < 0


def lesser(a: Size, b: Size) -> Size:
    gap = a - b
    return atom("min({},{})", a, b) if isinstance(gap, Symbol) else a if gap < 0 else b


def greater(a: Size, b: Size) -> Size:
    gap = a - b
    return atom("max({},{})", a, b) if isinstance(gap, Symbol) else b if gap < 0 else a


def product(sizes: Any) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def differ(a: Size, b: Size) -> bool:
    """Whether they surely do. The network's function checks the others when it is called."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def shape_text(shape: Any) -> str:
    return "x".join(map(str, shape)) or "scalar"
