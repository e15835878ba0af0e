"""Joins the branches of an If whose condition follows from a size that is found, such as "is it empty?".

No caller can see to such a condition, so the network computes both branches, and picks one's results.
"""

import numpy as np

from .build import apply, concatenate, reshape, take
from .sizes import Size, choose, product
from .slices import up_to
from .values import TYPES, Failure, Value, ancestors, constant


def can_be_joined(first: list[Value], second: list[Value]) -> bool:
    kinds = [[(one.rank, one.dtype) for one in results] for results in (first, second)]
    are_stored = all(one.dtype.name in TYPES for one in first)
    have_failed = any(isinstance(one, Failure) for one in ancestors([*first, *second]))
    return kinds[0] == kinds[1] and are_stored and not have_failed


def either(truth: Size, a: Value, b: Value) -> Value:
    """Gives `a` where the size is 1, and `b` where it is 0."""
    if a.shape == b.shape:
        return apply("where", constant(np.array(truth, object), np.bool_), a, b)
    shape = [choose(truth, *extents) for extents in zip(a.shape, b.shape, strict=True)]
    both = concatenate([reshape(one, [product(one.shape)]) for one in (a, b)], 0)
    result = reshape(take(both, 0, (1 - truth) * product(a.shape), product(shape)), shape)
    result.shortened = lambda rows: either(truth, up_to(a, rows), up_to(b, rows))
    return result
