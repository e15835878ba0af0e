"""Spares a subclass that only carries metadata the price of being a view.

Such a subclass gives its type to a result by taking a view of it. When the next operator writes in place, as
most activations do, autograd then copies the whole gradient back through that view, several times over.
"""

from typing import Any

from torch import Tensor

from tilewright.torch import _private


def without_the_view(wrapped: Any, fresh: Tensor | None) -> Any:
    """We have just made `fresh`, so nothing else knows it, and it can take the type itself."""
    with _private.without_overrides():
        if fresh is None or not isinstance(wrapped, Tensor) or not _private.is_bare_alias(wrapped, fresh):
            return wrapped
        if any(vars(cls).get("__slots__") for cls in type(wrapped).__mro__):
            return wrapped
        fresh.__class__ = type(wrapped)
        vars(fresh).update(vars(wrapped))
    return fresh
