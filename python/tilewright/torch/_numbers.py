"""Follows the numbers that a model takes out of its tensors: their elements, and extents that come from data.

A Python number could go anywhere unseen. So the model is given a symbol in its place, as it is in a trace,
and must ask us whenever it needs that symbol's value. The tensors stay real, so that it does not know. To
find which numbers come from data, each function is also run on *twins* of its tensors, which hold no data.
"""

from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode, ShapeEnv
from torch.utils.weak import WeakIdKeyDictionary

from tilewright.torch._aten import private
from tilewright.torch._aten.walk import leaves
from tilewright.torch._private import map_leaves

REAL_TYPES: dict[type, type] = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


class Numbers(ShapeEnv):
    """`answer` is given the truth of each comparison that the model makes, and says what it is told."""

    def __init__(self, answer: Callable[[bool], bool], varies: Callable[[Tensor], bool]) -> None:
        super().__init__()
        self.has_lost_one = False  # Whether the model has got a value from the data that we cannot follow.
        self._answer, self._varies = answer, varies
        self._values: dict[Any, Any] = {}
        self._twins = WeakIdKeyDictionary()
        self._on_twins = private.FakeTensorMode(shape_env=self, allow_non_fake_inputs=True)
        self._is_models_turn = True

    def evaluate_expr(self, formula: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().evaluate_expr(formula, *args, **kwargs)
        except GuardOnDataDependentSymNode:
            if not self._is_models_turn:
                raise
        value = formula.xreplace(self._values)
        if isinstance(value, sympy.logic.boolalg.BooleanAtom):
            return sympy.sympify(self._answer(bool(value)))
        self.has_lost_one = True
        return value

    def real(self, part: Any) -> Any:
        """Puts each symbol's value in its place."""
        if isinstance(part, slice):
            return slice(*map(self.real, (part.start, part.stop, part.step)))
        if isinstance(part, private.SYMBOLIC):
            return REAL_TYPES[type(part)](private.expression_of(part).xreplace(self._values))
        if type(part) in (list, tuple, torch.Size):
            return type(part)(map(self.real, part))
        return {key: self.real(one) for key, one in part.items()} if type(part) is dict else part

    def disguised(self, result: Any, function: Any, args: Any, kwargs: Any) -> Any:
        """Gives a function's result, with a symbol for each number in it that comes from the data."""
        self._is_models_turn = False
        try:
            twin_args, twin_kwargs = map_leaves(self._twin, (args, kwargs))
            with self._on_twins:
                twin = function(*twin_args, **twin_kwargs)
        except Exception as error:
            extents = [
                self._twins.get(one, one).shape for one in leaves((args, kwargs)) if torch.is_tensor(one)
            ]
            return self._unfollowed(
                result, isinstance(error, private.NEEDS_DATA) or is_symbolic((args, kwargs, extents))
            )
        finally:
            self._is_models_turn = True
        for real, other in zip(leaves(result), leaves(twin), strict=False):
            self._bind(real, other)
        return twin if is_symbolic(twin) else result

    def _twin(self, part: Any) -> Any:
        if not isinstance(part, Tensor):
            return part
        if part not in self._twins and part.dim() == 0 and not self._varies(part):
            value = part.item()
            with self._on_twins:
                return torch.tensor(value, dtype=part.dtype)  # It keeps its value, which may be a size.
        if part not in self._twins:
            self._twins[part] = self._on_twins.from_tensor(part, static_shapes=True)
        return self._twins[part]

    def _bind(self, real: Any, twin: Any) -> None:
        if isinstance(real, Tensor) and isinstance(twin, Tensor):
            self._twins[real] = twin
            for pair in zip(real.shape, twin.shape, strict=True):
                self._bind(*pair)
        elif isinstance(twin, private.SYMBOLIC):
            formula = private.expression_of(twin)
            # A truth that is read from a tensor is written as a symbol's being 1.
            symbol = formula.lhs if isinstance(formula, sympy.Eq) else formula
            if symbol.is_Symbol:
                self._values.setdefault(symbol, sympy.sympify(real + 0))

    def _unfollowed(self, result: Any, needs_data: bool) -> Any:
        """No twin could be run. Text is only for people to read, but all else may depend on the data."""
        if not isinstance(result, Tensor | str | None) and (needs_data or not isinstance(result, tuple)):
            self.has_lost_one = True
        elif isinstance(result, Tensor) and needs_data:
            with self._on_twins:
                extents = [self.create_unbacked_symint() for _ in result.shape]
                for extent in extents:
                    private.assume(extent >= 0)
                self._bind(result, torch.empty(extents, dtype=result.dtype))
        return result


def is_symbolic(part: Any) -> bool:
    return any(isinstance(one, private.SYMBOLIC) for one in leaves(part))
