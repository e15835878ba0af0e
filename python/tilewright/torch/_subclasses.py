"""Spares a subclass that only carries metadata the price of being a view.

Such a subclass gives its type to a result by taking a view of it. When the next operator writes in place, as
most activations do, autograd then copies the whole gradient back through that view, several times over.
"""

import weakref
from collections.abc import Callable
from typing import Any

from torch import Tensor

from tilewright.torch import _private


def without_the_view(wrap: Callable[[], Any], results: list[Any]) -> Any:
    """Calls `wrap`, during which we add to `results` each tensor that we make for the subclass.

    If it gives a plain view of our one result, and nobody else has either, the result takes the view's place.
    """
    wrapped = wrap()
    with _private.without_overrides():
        if len(results) != 1 or not _private.is_bare_alias(wrapped, results[0]):
            return wrapped
    kind, attributes = type(wrapped), vars(wrapped)
    if any(vars(cls).get("__slots__") or "__del__" in vars(cls) for cls in kind.__mro__):
        return wrapped
    if weakref.getweakrefcount(wrapped):
        return wrapped
    survivor = weakref.ref(wrapped)
    del wrapped
    if (kept := survivor()) is not None:
        return kept
    result: Tensor = results[0]
    result.__class__ = kind
    vars(result).update(attributes)
    return result
