"""All that `freeze` takes from PyTorch's private names, for which it has no public ones.

`dev.py test --pytorch VERSION` tests them on any version.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest import mock

import sympy
import torch
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

# Within this mode, operators work out only the shapes of their results.
FakeTensorMode = fake_tensor.FakeTensorMode
# It raises one of these where it cannot go on without a tensor's elements.
NEEDS_DATA = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    GuardOnDataDependentSymNode,
)
# Takes a condition on symbols to be true.
assume = torch._check


def is_operator(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload)


def is_composite(operator: Any) -> bool:
    """Whether PyTorch has no kernel for it, but runs it by calling others, and traces that very code."""
    return (
        is_operator(operator)
        and torch._C._dispatch_has_kernel(operator.name())
        and operator.has_kernel_for_dispatch_key(COMPOSITE)
        and not operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CPU)
    )


@contextmanager
def without_python_twins(operators: Iterable[Any]) -> Iterator[None]:
    """A trace replaces a few of PyTorch's kernels by second versions in Python, whatever it is asked."""
    key = torch._C.DispatchKey.Autograd
    twins = {
        one: one.py_kernels[key]
        for one in filter(is_operator, operators)
        if one.namespace == "aten"
        and key in one.py_kernels
        and one.has_kernel_for_dispatch_key(torch._C.DispatchKey.CPU)
    }
    try:
        for one in twins:
            del one.py_kernels[key]
            one._dispatch_cache.clear()
        yield
    finally:
        for one, twin in twins.items():
            one.py_kernels[key] = twin
            one._dispatch_cache.clear()


def finding_any_size() -> Any:
    """Outside this context, a trace takes torchvision's `nms` to keep at least two boxes."""
    context = torch._library.fake_impl.FakeImplCtx
    return mock.patch.object(context, "create_unbacked_symint", context.new_dynamic_size, create=True)


def composite_code(operator: Any) -> Any:
    """The code that a call runs."""
    return lambda *args, **kwargs: operator._op_dk(COMPOSITE, *args, **kwargs)


def arguments_by_name(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """In the order of the operator's schema, with its defaults."""
    return {
        one.name: args[index] if index < len(args) else kwargs.get(one.name, one.default_value)
        for index, one in enumerate(operator._schema.arguments)
    }


def was_written(tensor: Any) -> bool:
    """Whether an operator has worked in place on it, even if no value changed."""
    return tensor._version > 0


def expression_of(traced: Any) -> Any:
    """Of a whole number, or of a symbolic number of any type."""
    return traced.node.expr if isinstance(traced, SYMBOLIC) else sympy.Integer(traced)


def with_symbolic_builtins() -> Any:
    """In this context `max` and `min` take symbols without comparing them, if they do so in a trace."""
    from torch._export import non_strict_utils

    return getattr(non_strict_utils, "_override_builtin_ops", nullcontext)()


def assumptions(size: Any, known: Container[Any]) -> list[Any]:
    """All that the trace to which this `torch.SymInt` belongs has taken to be true, as SymPy's conditions.

    A condition on a number from the data is left out unless its symbol is `known`, since no result needs it.
    """
    trace = size.node.shape_env
    found = [trace.replace(guard.expr) for guard in trace.guards]
    found += [trace.replace(one.expr) for some in trace.deferred_runtime_asserts.values() for one in some]
    for symbol, ends in trace.var_to_range.items():
        if symbol.is_integer:
            pairs = (ends.lower, trace.replace(symbol)), (trace.replace(symbol), ends.upper)
            found += [
                sympy.Le(*pair, evaluate=False)
                for pair, end in zip(pairs, (ends.lower, ends.upper), strict=True)
                if end.is_Integer
            ]

    def is_needed(symbol: Any) -> bool:
        return symbol in known or (symbol.is_integer and not trace.is_unbacked_symint(symbol))

    return [one for one in found if all(map(is_needed, one.free_symbols))]


def meets_conditions(conditions: str, sizes: list[int]) -> bool:
    """Pickles of version 1 hold their conditions as PyTorch printed them."""
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    return bool(ShapeEnv().evaluate_guards_expression(conditions, sizes))


def tracing_through_compiled_code() -> Any:
    """Outside this context, PyTorch 2.6 refuses to export a module that `torch.compile` has wrapped."""
    return torch._dynamo.config.patch(error_on_nested_fx_trace=False)
