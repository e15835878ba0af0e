"""Goes through an exported program, node by node, and gives the graph of a network."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export.graph_signature import InputKind
from torch.fx import Node
from torch.fx.node import map_aggregate, map_arg

from tilewright.torch._admission import holds_its_elements
from tilewright.torch._aten import private, sizes
from tilewright.torch._aten.build import cast, empty, has_symbols, require_storable, reshape
from tilewright.torch._aten.sizes import Size, Unsupported
from tilewright.torch._aten.spectra import Complex, on_complex
from tilewright.torch._aten.table import IGNORED, SELF_SIZED, TABLE, Result, name_of
from tilewright.torch._aten.values import (
    Constant,
    Failure,
    Finding,
    Graph,
    Input,
    Operation,
    Value,
    ancestors,
)

# These are translated even on constants. Unwritten memory would make a build unrepeatable, and a view needs
# the strides that its tensor had in the trace.
NEVER_RUN = "empty|^(_unsafe_)?view$"
OWN_GENERATOR = "it draws random numbers from a generator of its own"


@functools.cache
def decompositions() -> dict[Any, Any]:
    """Opens only the operators that PyTorch itself runs by calling others, and with that very code.

    Its other decompositions are second versions of its kernels, and do not all agree with them.
    """
    return {
        one: private.composite_code(one)
        for one in torch.export.default_decompositions()
        # The resizes would come to kernels that a trace replaces by such second versions.
        if private.is_composite(one) and name_of(one) not in TABLE and "upsample" not in name_of(one)
    }


def leaves(part: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(part, found.append)
    return found


def are_known(arguments: Sequence[Any]) -> bool:
    values = (one for one in arguments if isinstance(one, Value))
    return all(isinstance(one, Constant) for one in values) and not has_symbols(arguments)


def path_of(node: Node) -> str:
    """From the model to the module that made a node."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    return next((path[len("model.") :] for path in reversed(paths) if path.startswith("model.")), "")


class Walk:
    """A node that cannot be translated gives a Failure, so that all such nodes can be named at once."""

    def __init__(self, program: Any, describe: Callable[[str], str]) -> None:
        self._program = program
        self._describe = describe
        self._reader = sizes.Reader()
        self._results: dict[Node, Any] = {}
        self._margins: list[Size] = []
        self._streams = itertools.count()
        self._decisions: set[Value] = set()

    def graph(self, names: Sequence[str], example: Sequence[Tensor]) -> Graph:
        """Its margins lack the trace's `assumptions`."""
        graph = Graph([], [], {}, [])
        placeholders = self._program.graph.find_nodes(op="placeholder")
        given = []
        for node, spec in zip(placeholders, self._program.graph_signature.input_specs, strict=True):
            if spec.kind == InputKind.USER_INPUT:
                given.append(node)
            else:
                self._results[node] = self._held(spec.target)
        self._declare(graph, given, names, example)

        for node in self._program.graph.nodes:
            if node.op == "output":
                graph.outputs = [self._output(self._results[one]) for one in node.args[0]]
            elif node.op != "placeholder":
                self._results[node] = self._visited(node)

        return graph

    def assumptions(self) -> list[Size]:
        """As margins. Raises Unsupported if a network file cannot state one."""
        fakes = leaves([node.meta.get("val") for node in self._program.graph.nodes])
        numbers = (size for one in fakes for size in getattr(one, "shape", [one]))
        traced = next((size for size in numbers if isinstance(size, torch.SymInt)), None)
        conditions = [] if traced is None else private.assumptions(traced, self._reader.symbols)
        return [*map(self._reader.margin, conditions), *self._margins]

    def decisions(self) -> dict[Node, Value]:
        """The nodes whose results a rounding can change at a stroke, and those that are left to chance."""
        results = self._results.items()
        return {node: one for node, one in results if isinstance(one, Value) and one in self._decisions}

    def _held(self, target: str | None) -> Value:
        held = self._program.state_dict.get(target, self._program.constants.get(target))
        if isinstance(held, torch.Generator):
            return Failure(f"{self._describe('')}: {OWN_GENERATOR}", [])
        is_plain = isinstance(held, Tensor) and holds_its_elements(held)
        if not is_plain or not held.is_cpu or held.layout != torch.strided:
            return Failure(f"{self._describe('')}: {target} is not a dense tensor on the cpu", [])
        value = Constant(held.detach().as_subclass(Tensor))
        value.name = str(target).removeprefix("model.")
        return value

    def _declare(
        self, graph: Graph, nodes: Sequence[Node], names: Sequence[str], example: Sequence[Tensor]
    ) -> None:
        """Each open extent gets a size of its own. If the trace derived it from others, it must agree."""
        traced = [list(map(private.expression_of, node.meta["val"].shape)) for node in nodes]
        own: dict[Any, Size] = {}
        for index, (shape, tensor) in enumerate(zip(traced, example, strict=True)):
            for axis, size in enumerate(shape):
                if sizes.is_open(size) and size not in own:
                    own[size] = sizes.symbol(f"input{index + 1}_axis{axis}")
                    graph.typical[own[size]] = tensor.shape[axis]
        self._reader.symbols.update({size: symbol for size, symbol in own.items() if size.is_Symbol})
        graph.margins += [1 - sizes.apart(symbol, self._reader.size(size)) for size, symbol in own.items()]
        for node, name, shape in zip(nodes, names, traced, strict=True):
            graph.inputs.append(
                value := Input([own.get(size, size) for size in shape], node.meta["val"].dtype)
            )
            value.name = name
            self._results[node] = reshape(value, map(self._reader.size, shape))

    def _output(self, value: Value) -> Value:
        try:
            if not isinstance(value, Failure):
                require_storable(value)
        except Unsupported as error:
            return Failure(f"an output of {self._describe('')}: {error}", [value])
        return value

    def _visited(self, node: Node) -> Any:
        args, kwargs = map_arg((node.args, node.kwargs), self._results.__getitem__)
        if node.target is operator.getitem and isinstance(args[0], list):
            return args[0][args[1]]
        given = [one for one in leaves((args, kwargs)) if isinstance(one, Value)]
        reads_failure = any(isinstance(one, Failure) for one in given)
        traced = node.meta.get("val")
        try:
            if isinstance(traced, (*private.SYMBOLIC, int, float)):
                return self._number(node, args, kwargs)
            if reads_failure:
                # Its own fault, if it has one, is worth naming too.
                is_known = name_of(node.target) in TABLE or not private.is_operator(node.target)
                if is_known or not any(isinstance(one, Input) for one in ancestors(given)):
                    return Failure("", given)
            if not private.is_operator(node.target) or traced is None:
                raise Unsupported("we have no translation of it")
            result = self._computed(node, args, kwargs)
        except Unsupported as error:
            is_consequence = isinstance(traced, private.SYMBOLIC) and reads_failure
            return Failure("", given) if is_consequence else self._failure(node, str(error), given)
        self._note(node, given, leaves(result))
        return result

    def _note(self, node: Node, given: Sequence[Value], results: Sequence[Value]) -> None:
        """Names the values that a node has made, gives each draw its own stream, and notes any decision."""
        fresh = ancestors(results, lambda one: not one.name)
        for value in fresh:
            value.name = "/".join(filter(None, (path_of(node), node.name)))
            if isinstance(value, Operation) and value.op == "random":
                value.keys["stream"] = next(self._streams)
        is_arbitrary = any(isinstance(one, Operation) and one.is_arbitrary for one in fresh)
        reads_floats = any(not isinstance(one, Failure) and one.is_float for one in given)
        self._decisions.update(
            one
            for one in results
            if isinstance(one, Operation) and (is_arbitrary or (reads_floats and not one.is_float))
        )

    def _failure(self, node: Node, reason: str, given: Sequence[Value]) -> Failure:
        what = getattr(node.target, "__name__", str(node.target)).partition(".")[0]
        return Failure(f"{self._describe(path_of(node))} at {what}: {reason}", given)

    def _number(self, node: Node, args: Any, kwargs: Any) -> Any:
        """What the trace could not know of a number, such as a constant tensor's element, is known here."""
        traced, given = node.meta["val"], leaves((args, kwargs))
        if not isinstance(traced, private.SYMBOLIC):
            return traced
        if are_known(given):
            self._learn(traced, number := self._run(node, args, kwargs))
            return number
        if not isinstance(traced, torch.SymInt):
            raise Unsupported("it gives a number that is known only at run time")
        if name_of(node.target) in ("item", "_local_scalar_dense"):
            self._find(traced, args[0])
        return self._reader.size(private.expression_of(traced))

    def _find(self, traced: Any, count: Value) -> None:
        """Formulas rely on a found size's not being negative, so a margin keeps it even if they drop it."""
        require_storable(count)
        size = Finding(count, None).size
        self._learn(traced, size)
        self._margins += [size + 1, 1 - sizes.apart(size, self._reader.size(private.expression_of(traced)))]

    def _learn(self, traced: Any, number: Any) -> None:
        if isinstance(traced, torch.SymInt) and (symbol := private.expression_of(traced)).is_Symbol:
            self._reader.symbols.setdefault(symbol, number)

    def _learn_shape(self, fake: Tensor, value: Value) -> None:
        for size, extent in zip(fake.shape, value.shape, strict=False):
            self._learn(size, extent)

    @staticmethod
    def _run(node: Node, args: Any, kwargs: Any) -> Any:
        args, kwargs = map_aggregate((args, kwargs), lambda one: getattr(one, "tensor", one))
        return node.target(*args, **kwargs)

    def _computed(self, node: Node, args: Any, kwargs: Any) -> Any:
        """PyTorch itself works out whatever depends on no input."""
        name, traced, given = name_of(node.target), node.meta["val"], leaves((args, kwargs))
        is_list = isinstance(traced, list | tuple)
        fakes = list(traced) if is_list else [traced]
        is_random = torch.Tag.nondeterministic_seeded in node.target.tags
        if are_known(given) and not is_random and not re.search(NEVER_RUN, name):
            tensors = self._run(node, args, kwargs)
            values: list[Value] = list(map(Constant, tensors if is_list else [tensors]))
            for fake, value in zip(fakes, values, strict=True):
                self._learn_shape(fake, value)
        elif name not in TABLE and not any(isinstance(one, Complex) for one in given):
            raise Unsupported("it draws random numbers" if is_random else "we have no translation of it")
        else:
            values = self._translated(node, private.arguments_by_name(node.target, args, kwargs), fakes)
        return values if is_list else values[0]

    def _translated(self, node: Node, arguments: dict[str, Any], fakes: Sequence[Tensor]) -> list[Value]:
        given = [one for one in leaves(arguments) if isinstance(one, Value)]
        if any(not fake.is_cpu or fake.layout != torch.strided for fake in fakes):
            raise Unsupported("its result is not a dense tensor on the cpu")
        if any(isinstance(one, complex) for one in leaves(arguments)):
            raise Unsupported("it takes a complex number")
        if arguments.pop("generator", None) is not None:
            raise Unsupported(OWN_GENERATOR)
        name, has_complex = name_of(node.target), any(isinstance(one, Complex) for one in given)
        translation = functools.partial(on_complex, name) if has_complex else TABLE[name]
        taken = [one for key, one in arguments.items() if key not in IGNORED]
        is_sized = all(self._reader.knows(private.expression_of(size)) for size in fakes[0].shape)
        if not is_sized and name in SELF_SIZED and not has_complex:
            self._learn_shape(fakes[0], value := TABLE[name](None, *taken))
            return [fitted(value, self._wanted(fakes)[0])]
        wanted = self._wanted(fakes)
        if all(0 in one.shape for one in wanted):
            return [empty(one.shape, one.dtype) for one in wanted]
        if any(0 in one.shape for one in given) and name not in ("cat", "slice_scatter"):
            raise Unsupported("a tensor has no element")
        made = translation(wanted[0], *taken)
        values = list(map(fitted, made if isinstance(made, list) else [made], wanted))
        lacking = self._failure(node, "we give only its first result", given)
        return values + [lacking] * (len(wanted) - len(values))

    def _wanted(self, fakes: Sequence[Tensor]) -> list[Result]:
        shapes = (
            tuple(self._reader.size(private.expression_of(size)) for size in one.shape) for one in fakes
        )
        return [Result(shape, one.dtype, len(fakes)) for shape, one in zip(shapes, fakes, strict=True)]


def fitted(value: Value, result: Result) -> Value:
    if 0 in result.shape:
        return empty(result.shape, result.dtype)
    if value.dtype != result.dtype and not (value.is_float and result.dtype.is_floating_point):
        raise Unsupported(f"kernels do no arithmetic on {result.dtype}")
    ours, theirs = ([size for size in shape if size != 1] for shape in (value.shape, result.shape))
    if not has_symbols((ours, theirs)) and ours != theirs:
        raise AssertionError(f"a translation gave the shape {value.shape}, and not {result.shape}")
    return reshape(cast(value, result.dtype), result.shape)
