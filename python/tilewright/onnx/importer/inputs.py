"""A network's inputs, from what the model declares and what the user gives."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .fallback import described
from .model import Model
from .sizes import Shape, Size, Symbol, follows_data, shape_text, unknown
from .values import Failure, Fault, Input, ModelError, Value, constant, has_shape

NO_NAMES = ("", "?")  # Paddle's exporter calls any open axis "?".
TRUTHS = {"true": 1, "false": 0, "1": 1, "0": 0}


@dataclass(frozen=True)
class Request:
    """The tool's `--input`, `--constant`, `--from` and `--to`."""

    shapes: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    starts: Sequence[str] = ()
    ends: Sequence[str] = ()


def parse_shape(text: str, typical: dict[str, int]) -> Shape:
    """Reads a shape. Each `?` is a new symbol, and one such as `?56` also gets an entry in `typical`."""
    shape: list[Size] = []
    for word in [] if text == "scalar" else re.split(r"\s*[xX,]\s*", text.strip().strip("()[]").strip(" ,")):
        if not re.fullmatch(r"\?|\??[1-9][0-9]{0,11}", word):
            raise ModelError(f"--input: '{text}' is no shape; write it as 1x3x224x224, or as ?x3x?x?")
        shape.append(size := unknown() if word.startswith("?") else int(word))
        if isinstance(size, Symbol) and word != "?":
            typical[size.formula()] = int(word[1:])
    return tuple(shape)


def declared_inputs(model: Model) -> dict[str, Value]:
    """Old exporters list the weights among the inputs. Axes that have one name have one extent."""
    graph = model.proto.graph
    weights = {tensor.name for tensor in graph.initializer} | {
        one.values.name for one in graph.sparse_initializer
    }
    symbols: dict[Any, Size] = {}
    inputs: dict[str, Value] = {}
    for declared in (one for one in graph.input if one.name not in weights):
        tensor = declared.type.tensor_type
        shape, dtype = described(tensor)
        if shape is None or dtype is None:
            reason = (
                "it is not a tensor"
                if dtype is None
                else f"it has no shape; give --input {declared.name}=SHAPE"
            )
            inputs[declared.name] = Failure(Fault("an input", declared.name, reason), [], None, dtype)
        else:
            axes = zip(tensor.shape.dim, shape, strict=True)
            named = (
                size if one.dim_param in NO_NAMES else symbols.setdefault(one.dim_param, size)
                for one, size in axes
            )
            inputs[declared.name] = Input(named, dtype)
        inputs[declared.name].name = declared.name
    return inputs


def input_for(name: str, value: Value, shapes: Mapping[str, Shape], keeps_formulas: bool = False) -> Value:
    """Makes an input to take the place of `value`, with the shape that the user gives, if any."""
    if name not in shapes and not has_shape(value):
        raise ModelError(f"the shape of {name} is unknown; give --input {name}=SHAPE")
    if name in shapes and has_shape(value) and len(shapes[name]) != value.rank:
        raise ModelError(f"--input {name}=...: the tensor has {value.rank} axes, not {len(shapes[name])}")
    own = [
        unknown() if isinstance(size, Symbol) and (follows_data(size) or not keeps_formulas) else size
        for size in value.shape
    ]
    result = Input(shapes.get(name, own), "float32" if value.dtype == object else value.dtype)
    result.name = name
    return result


def with_shared_axes(shapes: Mapping[str, Shape], declared: Mapping[str, Value]) -> dict[str, Shape]:
    """An extent that the user gives to a named axis holds in the other inputs that have it."""
    given: dict[Size, Size] = {
        own: size
        for name in declared
        for own, size in zip(declared[name].shape, shapes.get(name, ()), strict=False)
        if isinstance(own, Symbol)
    }
    sharing = {name: one.shape for name, one in declared.items() if not given.keys().isdisjoint(one.shape)}
    return {name: tuple(given.get(size, size) for size in shape) for name, shape in sharing.items()} | dict(
        shapes
    )


def parse_number(word: str, dtype: Any) -> Any:
    """Raises a ValueError unless the type holds the number. A floating type may round it."""
    if dtype == np.bool_:
        if word.lower() not in TRUTHS:
            raise ValueError
        return TRUTHS[word.lower()]
    if dtype.kind in "iu":
        if not np.iinfo(dtype).min <= int(word) <= np.iinfo(dtype).max:
            raise ValueError
        return int(word)
    with np.errstate(over="ignore"):
        if math.isinf(np.array(float(word)).astype(dtype)) != math.isinf(float(word)):
            raise ValueError
    return float(word)


def parse_constant(name: str, text: str, declared: Value, given: Shape | None) -> Value:
    """Reads the value of `--constant`. Its count of elements settles one extent that is left open."""
    flag = f"--constant {name}=..."
    if declared.dtype == object:
        raise ModelError(f"{flag}: the input is not a tensor of numbers")
    numbers = []
    for word in map(str.strip, text.strip().strip("[]").split(",")):
        try:
            numbers.append(parse_number(word, declared.dtype))
        except ValueError:
            raise ModelError(f"{flag}: '{word}' is no {declared.dtype.name}") from None
    if given is None and not has_shape(declared):
        raise ModelError(f"{flag}: the input has no shape; give --input {name}=SHAPE")
    shape = declared.shape if given is None else given
    fixed = math.prod(size for size in shape if isinstance(size, int))
    open_axes = sum(isinstance(size, Symbol) for size in shape)
    if open_axes > 1 and len(numbers) != fixed:
        raise ModelError(f"{flag}: the input has {open_axes} open axes; give --input {name}=SHAPE")
    if len(numbers) == 1 and not open_axes:
        return constant(np.broadcast_to(np.array(numbers[0], declared.dtype), np.array(shape, np.int64)))
    if len(numbers) % fixed or (len(numbers) != fixed and not open_axes):
        wanted = shape_text("?" if isinstance(size, Symbol) else size for size in shape)
        raise ModelError(f"{flag}: {len(numbers)} values do not make a tensor of shape {wanted}")
    extents = [size if isinstance(size, int) else len(numbers) // fixed for size in shape]
    return constant(np.array(numbers, declared.dtype).reshape(extents))


class Inputs:
    """The model's own inputs, as the request changes them."""

    def __init__(self, model: Model, request: Request) -> None:
        declared, starts = declared_inputs(model), request.starts
        for name in request.constants:
            if name not in declared or name in starts:
                others = ", ".join(one for one in declared if one not in starts)
                raise ModelError(f"--constant {name}=...: the inputs that it can pin are {others}")
        names = starts or [name for name in declared if name not in request.constants]
        only = names[0] if len(names) == 1 else ""
        self.texts = {name or only: text for name, text in request.shapes.items()}
        self.typical: dict[str, int] = {}  # These are only the typical sizes that the user gives.
        shapes = {name: parse_shape(text, self.typical) for name, text in self.texts.items()}
        for name in shapes:
            if name not in (*declared, *starts):
                raise ModelError(f"--input {name}=...: the inputs are {', '.join([*declared, *starts])}")

        pinned = {}
        for name, text in request.constants.items():
            shape = with_shared_axes(shapes, declared).get(name)
            pinned[name] = parse_constant(name, text, declared[name], shape)
            pinned[name].name, shapes[name] = name, pinned[name].shape
        self.shapes = with_shared_axes(shapes, declared)
        self.called = {
            name: input_for(name, one, self.shapes) if name in self.shapes else one
            for name, one in declared.items()
        }
        self.values = self.called | pinned
        for name in pinned:
            del self.called[name]
