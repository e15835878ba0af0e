"""Extents that are known only at run time, as SymPy expressions of the functions that a network file has.

A condition on sizes is stated as a *margin*: a size that is positive exactly where the condition holds.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import sympy

Size = Any  # An int, or an expression of symbols.
Shape = tuple[Size, ...]

# A trace compares sizes with the largest 64-bit integer, which ends an open slice.
PAST_ANY_SIZE = 2**62


class Unsupported(Exception):
    """Why one node cannot be translated."""


class Formula(sympy.Function):
    """SymPy leaves it as it is until all its arguments are numbers, and so never reorders its roundings."""

    pattern: ClassVar[str]
    compute: ClassVar[Callable[..., Any]]

    @classmethod
    def eval(cls, *arguments: Any) -> Any:
        if all(one.is_Number for one in arguments):
            return sympy.sympify(
                cls.compute(*(int(one) if one.is_Integer else float(one) for one in arguments))
            )
        return None

    def _eval_is_nonnegative(self) -> bool | None:
        return all(one.is_nonnegative for one in self.args) or None


class Whole(Formula):
    is_integer = True


class Quotient(Whole):
    pattern, compute = "(({})/({}))", operator.floordiv


class Lesser(Whole):
    pattern, compute = "min({},{})", min


class Greater(Whole):
    pattern, compute = "max({},{})", max

    def _eval_is_nonnegative(self) -> bool | None:
        return any(one.is_nonnegative for one in self.args) or None


class Floor(Whole):
    pattern, compute = "floor({})", math.floor


class Real(Formula):
    pattern, compute = "real({})", float


class RealSum(Formula):
    pattern, compute = "({}+{})", operator.add


class RealProduct(Formula):
    pattern, compute = "({}*{})", operator.mul


class RealQuotient(Formula):
    pattern, compute = "({}/{})", operator.truediv


def symbol(name: str) -> Size:
    return sympy.Symbol(name, integer=True, positive=True)


class Found(sympy.Dummy):
    """A size that comes from the data, and so may be 0. `finding` is the value that sets it."""

    finding: Any


def found_in(part: Any) -> set[Found]:
    """The found sizes that a size, a shape or any nest of them mentions."""
    if isinstance(part, list | tuple):
        return set().union(*map(found_in, part))
    return part.atoms(Found) if is_open(part) else set()


def is_open(size: Any) -> bool:
    return isinstance(size, sympy.Basic) and not size.is_Number


def plain(size: Size) -> Size:
    """In this form, equal polynomials compare equal."""
    size = size.expand(deep=False) if is_open(size) else size
    return size if is_open(size) else int(size)


def at(size: Size, values: Mapping[Any, Any]) -> Size:
    return plain(size.xreplace(values)) if is_open(size) else size


def is_never_negative(size: Size) -> bool:
    """An input's extent is at least 1, which SymPy is apt to forget in a sum."""
    if not is_open(size):
        return bool(size >= 0)
    constant, terms = plain(size).as_coeff_add()
    if not all(term.is_nonnegative for term in terms):
        return False
    return bool(constant + sum(term.as_coeff_Mul()[0] for term in terms if term.is_positive) >= 0)


def lesser(a: Size, b: Size) -> Size:
    a, b = plain(a), plain(b)
    return a if is_never_negative(plain(b - a)) else b if is_never_negative(plain(a - b)) else Lesser(a, b)


def greater(a: Size, b: Size) -> Size:
    a, b = plain(a), plain(b)
    return b if is_never_negative(plain(b - a)) else a if is_never_negative(plain(a - b)) else Greater(a, b)


def quotient(dividend: Size, divisor: Size) -> Size:
    """As Python's `//`. A network file divides no negative number, and gives a status for such a divisor."""
    dividend, divisor = plain(dividend), plain(divisor)
    if not is_open(dividend) and not is_open(divisor):
        return dividend // divisor
    if is_never_negative(-divisor):
        return quotient(-dividend, -divisor)
    whole, rest = 0, 0
    for term in sympy.Add.make_args(sympy.sympify(dividend)):
        times = term // divisor if term.is_Integer and not is_open(divisor) else term / divisor
        times = times if times.as_numer_denom()[1] == 1 else 0
        whole, rest = whole + times, plain(rest + term - times * divisor)
    if rest == 0 or is_never_negative(rest):
        return plain(whole + (Quotient(rest, divisor) if rest != 0 else 0))
    below_zero = Quotient(plain(greater(-rest, 0) + divisor - 1), divisor)
    return plain(whole + Quotient(greater(rest, 0), divisor) - below_zero)


def truth(margin: Size) -> Size:
    """1 where the margin is positive, and 0 elsewhere."""
    return 1 if is_never_negative(plain(margin - 1)) else lesser(greater(margin, 0), 1)


def apart(a: Size, b: Size) -> Size:
    """The margin by which two sizes differ."""
    return greater(a - b, b - a)


def text(size: Any) -> str:
    """As a network file has it, without the braces."""
    if not is_open(size):
        return repr(float(size)) if isinstance(size, sympy.Float) else str(size)
    if isinstance(size, Formula):
        return size.pattern.format(*map(text, size.args))
    if size.is_Add:
        return "+".join(map(text, size.as_ordered_terms())).replace("+-", "-")
    if size.is_Pow:
        return "*".join([factor_text(size.base)] * int(size.exp))
    return "*".join(map(factor_text, size.as_ordered_factors())) if size.is_Mul else str(size)


def factor_text(size: Size) -> str:
    return f"({text(size)})" if size.is_Add else text(size)


def ceiling(real: Any) -> Size:
    return -Floor(RealProduct(real, -1.0))


def truncated(real: Any) -> Size:
    return Floor(real) if real.is_nonnegative else greater(Floor(real), 0) + lesser(ceiling(real), 0)


def rounded(real: Any) -> Size:
    """As Python's `round`, which takes a tie to the even neighbour."""
    twice = RealProduct(real, 2.0)
    up = quotient(Floor(twice) + 1, 2)
    is_tie = 1 - truth(ceiling(twice) - 2 * up + 1)
    return up - is_tie * remainder(up, 2)


def remainder(a: Size, b: Size) -> Size:
    return a - quotient(a, b) * b


def any_of(*margins: Size) -> Size:
    return functools.reduce(greater, margins)


def all_of(*margins: Size) -> Size:
    return functools.reduce(lesser, margins)


# What each function of PyTorch's own expressions is, by its name.
OF_WHOLES: dict[str, Callable[..., Size]] = {
    "Add": sympy.Add,
    "Mul": sympy.Mul,
    "FloorDiv": quotient,
    "CleanDiv": quotient,
    "Mod": remainder,
    "PythonMod": remainder,
    "Max": any_of,
    "Min": all_of,
    "Abs": lambda size: apart(size, 0),
    "Identity": lambda size: size,
}
ROUNDINGS = {"FloorToInt": Floor, "CeilToInt": ceiling, "TruncToInt": truncated, "RoundToInt": rounded}
OF_REALS = {"Add": RealSum, "Mul": RealProduct, "IntTrueDiv": RealQuotient, "FloatTrueDiv": RealQuotient}


class Reader:
    """Restates the expressions of a trace. `symbols` says what each of the trace's own symbols stands for."""

    def __init__(self) -> None:
        self.symbols: dict[Any, Size] = {}
        self._known: dict[Any, Size] = {}

    def knows(self, traced: Any) -> bool:
        return traced.free_symbols <= self.symbols.keys()

    def size(self, traced: Any) -> Size:
        if traced not in self._known:
            self._known[traced] = plain(self._whole(traced))
        return self._known[traced]

    def margin(self, traced: Any) -> Size:
        if traced in (sympy.true, sympy.false):
            return int(bool(traced))
        if isinstance(traced, sympy.And | sympy.Or):
            return (all_of if isinstance(traced, sympy.And) else any_of)(*map(self.margin, traced.args))
        if isinstance(traced, sympy.Not):
            return plain(1 - self.margin(traced.args[0]))
        if not traced.is_Relational:
            raise Unsupported(f"a network file cannot state the condition {traced}")
        if all(map(is_whole, traced.args)):
            above = self.size(traced.lhs) - self.size(traced.rhs)
            if is_open(above) and abs(constant := above.as_coeff_Add()[0]) > PAST_ANY_SIZE:
                above = int(sympy.sign(constant))
            below = -above
        else:
            gap = RealSum(self._real(traced.lhs), RealProduct(self._real(traced.rhs), -1.0))
            above, below = ceiling(gap), -Floor(gap)
        if traced.rel_op in ("==", "!="):
            return greater(above, below) if traced.rel_op == "!=" else plain(1 - greater(above, below))
        return plain({">": above, "<": below, "<=": 1 - above, ">=": 1 - below}[traced.rel_op])

    def _whole(self, traced: Any) -> Size:
        name = type(traced).__name__
        if traced.is_Integer or traced in self.symbols:
            return self.symbols.get(traced, traced)
        if traced.is_Symbol:
            raise Unsupported("a size depends on a tensor's values")
        if name in OF_WHOLES:
            return OF_WHOLES[name](*map(self.size, traced.args))
        if name in ROUNDINGS:
            return ROUNDINGS[name](self._real(traced.args[0]))
        if name in ("Pow", "PowByNatural") and traced.args[1].is_Integer and traced.args[1] >= 0:
            return self.size(traced.args[0]) ** int(traced.args[1])
        raise Unsupported(f"a network file cannot state the size {traced}")

    def _real(self, traced: Any) -> Any:
        name = type(traced).__name__
        if traced.is_Number:
            return sympy.Float(float(traced))
        if name == "ToFloat" or is_whole(traced):
            return Real(self.size(traced.args[0] if name == "ToFloat" else traced))
        # SymPy forgets the order of a longer sum or product, and with it the roundings.
        if name in OF_REALS and len(traced.args) == 2:
            return OF_REALS[name](*map(self._real, traced.args))
        raise Unsupported(f"a network file cannot state the number {traced}")


def is_whole(traced: Any) -> bool:
    """SymPy takes a float that has no fraction for an integer."""
    parts = traced.args if traced.is_Add or traced.is_Mul else ()
    return bool(traced.is_integer) and not traced.is_Float and all(map(is_whole, parts))
