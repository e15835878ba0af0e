"""Finds the arguments that one of PyTorch's Python functions has dropped on its way to a mode.

Such a function hands its call to the mode itself, and may forget a parameter, as `l1_loss` does its `weight`.
The call would then mean something else than it does with no mode in force.
"""

import inspect
from types import FunctionType
from typing import Any

# Between this module and the function lie our mode's own frame and that of `handle_torch_function`.
MOST_FRAMES = 4


def with_dropped_arguments(function: FunctionType, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Gives `kwargs`, with every other parameter that the function's own frame still holds."""
    code = function.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    if len(args) + len(kwargs) >= count:
        return kwargs
    frame = inspect.currentframe()
    for _ in range(MOST_FRAMES):
        frame = frame and frame.f_back
        if frame is not None and frame.f_code is code:
            names = code.co_varnames[min(len(args), code.co_argcount) : count]
            return {name: frame.f_locals[name] for name in names} | kwargs
    return kwargs
