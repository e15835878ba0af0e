"""Goes through a model's nodes in order, and works out each value from the inputs' sizes alone.

A node that cannot be imported does not end the walk, so that all of them can be named at once, and so that
the layers after it can still be listed.
"""

import heapq
import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx

from . import (  # noqa: F401
    attention,
    einsum,
    elementwise,
    fourier,
    gathers,
    grids,
    integer_products,
    movement,
    noise,
    products,
    qlinear,
    quantisers,
    recurrent,
    reductions,
    resize,
    scatters,
    selections,
    sequences,
    series,
    slices,
    windows,
)
from .branches import can_be_joined, either
from .fallback import Deferred, described, evaluated, has_runtime, inferred, is_settled
from .findings import Findings
from .folding import exact_limit
from .model import Model
from .node import IMPORTERS, Node
from .precision import as_read
from .questions import Questions
from .sizes import Size, Symbol, follows_data, most, product
from .values import (
    Constant,
    Failure,
    Fault,
    Input,
    ModelError,
    Unsupported,
    Value,
    ancestors,
    has_shape,
    is_float,
)

OLDEST_OPSET = 7  # Before it, operators broadcast by other rules.
DEEPEST_CALL = 64
MOST_NODES = 1_000_000
MOST_PINNED_ELEMENTS = 8


@dataclass
class Scope:
    """A graph, a branch or one call of a function."""

    values: MutableMapping[str, Value]
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # These are the function call's attributes.
    prefix: str = ""
    depth: int = 0


@dataclass(eq=False)
class Stage:
    """One node of the main graph. It has several `nodes` if it is an If or the call of a function."""

    reads: set[str]
    writes: list[str]
    nodes: list[Node]


def opsets_of(owner: Any) -> dict[str, int]:
    return {"" if one.domain == "ai.onnx" else one.domain: one.version for one in owner.opset_import}


def names_read_by(node: Any) -> set[str]:
    graphs = (attribute.g for attribute in node.attribute if attribute.HasField("g"))
    return set(node.input).union(*map(names_read_within, graphs))


def names_read_within(graph: Any) -> set[str]:
    """Returns the names that a nested graph reads from the graphs around it."""
    names = {output.name for output in graph.output}.union(*map(names_read_by, graph.node))
    own = (one.name for one in (*graph.input, *graph.initializer))
    return names.difference(own, *(node.output for node in graph.node))


def in_order(given: Sequence[Any]) -> list[Any]:
    """Sorts the nodes so that each follows those that it reads.

    Otherwise they keep their order, and any that are in a cycle come last.
    """
    nodes = list(given)
    makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    awaited = [{makers[name] for name in names_read_by(node) if name in makers} for node in nodes]
    readers: list[list[int]] = [[] for _ in nodes]
    for i, earlier in enumerate(awaited):
        for maker in earlier:
            readers[maker].append(i)
    ready, order = [i for i, earlier in enumerate(awaited) if not earlier], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for i in readers[done]:
            awaited[i].remove(done)
            if not awaited[i]:
                heapq.heappush(ready, i)
    return [nodes[i] for i in (*order, *(i for i, earlier in enumerate(awaited) if earlier))]


class Walk:
    def __init__(
        self,
        model: Model,
        substitute: Callable[[str, Value], Value] = lambda _, value: value,
        questions: Questions | None = None,
    ) -> None:
        """`substitute` is shown each value of the main graph, and may return another to take its place."""
        self.model = model
        self.questions = questions or Questions()
        self.nodes: list[Node] = []  # This leaves out function calls, and Ifs whose conditions are constant.
        self.stages: list[Stage] = []
        self._noted = {one.name: one.type.tensor_type for one in model.proto.graph.value_info}
        self.lost: set[Value] = set()  # These would be constants, but for a node that failed.
        self.findings = Findings(self.lost)
        self._substitute = substitute
        self._deferred = Deferred()
        self._numbers = itertools.count()
        self._functions = {(one.domain, one.name, one.overload): one for one in model.proto.functions}

    def run(self, inputs: Mapping[str, Value]) -> Mapping[str, Value]:
        """Gives every value of the main graph."""
        scope = Scope(dict(inputs), opsets_of(self.model.proto))
        self._graph(self.model.proto.graph, scope)
        return scope.values

    def _graph(self, graph: Any, scope: Scope) -> None:
        for tensor in graph.initializer:
            self._define(tensor.name, self.model.constant(tensor), scope)
        for sparse in graph.sparse_initializer:
            self._define(sparse.values.name, self.model.sparse_constant(sparse), scope)
        for node in in_order(graph.node):
            first = len(self.nodes)
            self._node(node, scope)
            if scope.depth == 0:
                writes = list(filter(None, node.output))
                self.stages.append(Stage(names_read_by(node) - {""}, writes, self.nodes[first:]))

    def _define(self, name: str, value: Value, scope: Scope) -> None:
        value.name = value.name or scope.prefix + name
        scope.values[name] = self._substitute(name, value) if scope.depth == 0 else value

    def _node(self, proto: Any, scope: Scope) -> None:
        label = scope.prefix + (proto.name or next(iter(proto.output), proto.op_type))
        if scope.depth > DEEPEST_CALL or len(self.nodes) > MOST_NODES:
            raise ModelError(f"it has over {MOST_NODES} nodes, or calls nested over {DEEPEST_CALL} deep")
        inputs = [value_of(name, scope) if name else None for name in proto.input]
        attributes = {
            one.name: scope.attributes[one.ref_attr_name] if one.ref_attr_name else one
            for one in proto.attribute
            if not one.ref_attr_name or one.ref_attr_name in scope.attributes
        }
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        op = f"{domain}.{proto.op_type}" if domain else proto.op_type
        inner = replace(scope, depth=scope.depth + 1)

        if function := self._functions.get((proto.domain, proto.op_type, proto.overload)):
            inner.attributes = {**{one.name: one for one in function.attribute_proto}, **attributes}
            inner.prefix = f"{label}/"
            results = self._call(function, inputs, inner)
        elif op == "If" and inputs and isinstance(inputs[0], Constant):
            results = self._if(label, inputs[0], attributes, inner)
        else:
            plain = {name: self._plain(attribute) for name, attribute in attributes.items()}
            node = Node(op, label, scope.opsets.get(domain, 0), inputs, plain, len(proto.output))
            node.questions, node.findings, node.number = self.questions, self.findings, next(self._numbers)
            self.nodes.append(node)
            results = self._results(node, attributes, scope)
            if scope.depth == 0:
                results = list(map(self._as_noted, proto.output, results))
        for name, value in zip(proto.output, results, strict=False):
            if name:
                self._define(name, value, scope)

    def _if(
        self, label: str, condition: Constant, attributes: Mapping[str, Any], scope: Scope
    ) -> list[Value]:
        if condition.array.size != 1 or not {"then_branch", "else_branch"} <= attributes.keys():
            raise ModelError(f"{label} (If): it needs one condition and two branches")
        truth = condition.array.item()
        graphs = {True: attributes["then_branch"].g, False: attributes["else_branch"].g}
        tried = {}
        if follows_data(truth):
            tried = {answer: self._branch(graph, scope) for answer, graph in graphs.items()}
            (first, first_nodes), (second, second_nodes) = tried.values()
            if can_be_joined(first, second):
                self.nodes += first_nodes + second_nodes
                return [either(truth, a, b) for a, b in zip(first, second, strict=True)]
        if condition.holds_sizes:
            self.nodes.append(node := Node("If", label, 0, [condition], {}, 0, questions=self.questions))
            truth = node.is_positive(truth)
        results, nodes = tried.get(bool(truth)) or self._branch(graphs[bool(truth)], scope)
        self.nodes += nodes
        return results

    def _branch(self, graph: Any, outer: Scope) -> tuple[list[Value], list[Node]]:
        """Returns the branch's results, and its nodes, which are not yet among the walk's."""
        first, scope = len(self.nodes), replace(outer, values=ChainMap({}, outer.values))
        self._graph(graph, scope)
        nodes, self.nodes[first:] = self.nodes[first:], []
        return [value_of(output.name, scope) for output in graph.output], nodes

    def _as_noted(self, name: str, value: Value) -> Value:
        """Gives a failure the shape that the file notes, so that the nodes after it can be judged."""
        if isinstance(value, Failure) and not value.has_shape and name in self._noted:
            noted = Failure(value.fault, value.arguments, *described(self._noted[name]))
            noted.is_noted = True
            if noted.has_shape and value not in self.lost:
                return noted
        return value

    def _call(self, function: Any, inputs: list[Value | None], scope: Scope) -> list[Value]:
        scope.values = {name: value for name, value in zip(function.input, inputs, strict=False) if value}
        scope.opsets = {**scope.opsets, **opsets_of(function)}
        left_out = set(function.input) - set(scope.values)
        for node in in_order(function.node):
            if left_out.intersection(node.input):
                node = onnx.NodeProto.FromString(node.SerializeToString())
                node.input[:] = ["" if name in left_out else name for name in node.input]
            self._node(node, scope)
        return [value_of(name, scope) for name in function.output]

    def _plain(self, attribute: Any) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self.model.constant(value)
        if isinstance(value, onnx.SparseTensorProto):
            return self.model.sparse_constant(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def _results(self, node: Node, attributes: Mapping[str, Any], scope: Scope) -> list[Value]:
        results: list[Value] = []
        try:
            results = imported(as_read(node))
            reason = f"only its first {len(results)} of {node.output_count} outputs can be computed"
        except Unsupported as error:
            reason = str(error)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            reason = f"its inputs or attributes are not as its operator needs them ({error})"
        if len(results) >= node.output_count:
            results = self._worked_out(node, attributes, results)
            self._deferred.note(node, attributes, results)
            self._note_lost(node, results)
            return results
        if is_settled(node) or self._deferred.are_read_by(node):
            if not has_runtime():
                reason += ", though with onnxruntime installed its constants may be worked out"
            elif (inputs := self._deferred.inputs_of(node)) != node.inputs:
                node.inputs, node.assumptions = inputs, []
                return self._results(node, attributes, scope)
            elif is_settled(node) and (constants := evaluated(node, attributes)):
                node.assumptions = []
                return constants

        arguments = node.given()
        for graph in (one for one in node.attributes.values() if isinstance(one, onnx.GraphProto)):
            arguments += [scope.values[name] for name in names_read_within(graph) if name in scope.values]
        is_blocked = node.op in (*IMPORTERS, "If") and not self.lost.isdisjoint(arguments)
        is_blocked |= node.op in IMPORTERS and not all(map(has_shape, arguments))
        questions = len(self.questions.answers) if node.op in IMPORTERS else 0
        fault = None if is_blocked else Fault(node.op, node.label, reason, questions)
        types = inferred(node, attributes)[len(results) :]
        failures: list[Value] = [Failure(fault, arguments, shape, dtype) for shape, dtype in types]
        self._note_lost(node, failures)
        return results + failures

    def _worked_out(self, node: Node, attributes: Mapping[str, Any], results: list[Value]) -> list[Value]:
        """What follows from constants is not left to the kernels if it may be an index, a mask or a size."""
        is_plain = (
            isinstance(one, Constant) or (is_float(one) and not follows_data(one.shape)) for one in results
        )
        if not self._deferred.settles(node) or all(is_plain) or not has_runtime():
            return results
        known = replace(node, inputs=self._deferred.inputs_of(node))
        if is_settled(known) and (constants := evaluated(known, attributes)):
            node.assumptions = []
            return constants
        return results

    def _note_lost(self, node: Node, results: list[Value]) -> None:
        given = node.given()
        is_foldable = given and all(isinstance(one, Constant) or one in self.lost for one in given)
        is_sized = any(isinstance(one, Constant) and one.holds_sizes for one in given)
        for result in results:
            if isinstance(result, Failure):
                # From sizes, a node may also make data, as a HannWindow does.
                is_data = is_sized and any(isinstance(size, Symbol) for size in result.shape)
                is_lost = node.op in ("Shape", "Size") or (is_foldable and not is_data)
            else:
                is_lost = is_foldable and not isinstance(result, Constant) and not self.lost.isdisjoint(given)
            if is_lost:
                self.lost.add(result)


def value_of(name: str, scope: Scope) -> Value:
    if name not in scope.values:
        raise ModelError(f"'{name}' is read before any node has computed it")
    return scope.values[name]


def has_changed_since(node: Node) -> bool:
    schemas = onnx.defs.get_all_schemas_with_history()
    return any(one.name == node.op and node.opset < one.since_version <= OLDEST_OPSET for one in schemas)


def range_assumptions(value: Value) -> Iterator[Size]:
    """A formula is right only while the constant's type holds its value exactly."""
    if isinstance(value, Constant) and value.holds_sizes and value.dtype != np.int64:
        low, high = exact_limit(value.dtype)
        for size in (one for one in value.array.flat if isinstance(one, Symbol)):
            yield from (size - low + 1, high + 1 - size)


def open_condition(condition: Value) -> str:
    inputs = [one for one in ancestors([condition]) if isinstance(one, Input)]
    if inputs and all(most(product(one.shape)) <= MOST_PINNED_ELEMENTS for one in inputs):
        flags = " ".join(f"--constant {one.name}=VALUE" for one in inputs)
        return f"its condition is known only at run time, unless you give {flags}"
    return "its condition is known only at run time"


def imported(node: Node) -> list[Value]:
    if node.op not in IMPORTERS:
        raise Unsupported(open_condition(node[0]) if node.op == "If" else "no kernel computes it")
    if node.opset < OLDEST_OPSET and onnx.defs.has(node.op) and has_changed_since(node):
        raise Unsupported(f"it is of opset {node.opset}; convert the model to {OLDEST_OPSET} or later")
    if not all(map(has_shape, node.given())):
        raise Unsupported("the shape of an input is unknown")
    with np.errstate(all="ignore"):
        results = IMPORTERS[node.op](node)
    values = [results] if isinstance(results, Value) else list(results)
    node.assumptions += [size for value in values for size in range_assumptions(value)]
    if any(most(size) <= 0 for size in node.assumptions):
        raise Unsupported("one of its sizes is out of range")
    return values
