"""Traces a model with `torch.export`, and translates the trace. Each refusal names the modules at fault."""

import io
import logging
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Interpreter, Node

from tilewright._arrays import shape_text
from tilewright._core import Refusal
from tilewright.torch._aten import private, sizes
from tilewright.torch._aten.recurrent import StandingIn
from tilewright.torch._aten.sizes import Unsupported
from tilewright.torch._aten.typical import always_empty
from tilewright.torch._aten.values import Failure, Graph, Input, Operation, Value, ancestors, findings_of
from tilewright.torch._aten.walk import Walk, decompositions
from tilewright.torch._flat import Flat
from tilewright.torch._transformers import make_traceable

Axes = Sequence[Sequence[int]]  # Some axes of each input.


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter warns of its own insides, and prints whole graphs when it fails."""
    with ExitStack() as undo, warnings.catch_warnings(), redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        undo.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.ERROR)
        yield


@contextmanager
def refusing(flat: Flat, what: str) -> Iterator[None]:
    """Turns any error into a refusal. The innermost frame that runs a module shows which is at fault."""
    try:
        yield
    except Exception as caught:
        paths = {id(module): path for path, module in flat.model.named_modules()}
        error: BaseException = caught
        at_fault = ""
        while True:
            for frame, _ in traceback.walk_tb(error.__traceback__):
                at_fault = paths.get(id(frame.f_locals.get("self")), at_fault)
            if error.__cause__ is None:
                break
            error = error.__cause__
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise flat.refusal(
            reason if isinstance(error, Refusal) else f"{what}: {reason}", at_fault
        ) from caught


def traced(module: torch.nn.Module, example: Sequence[Tensor], axes: Axes) -> Any:
    """The module takes one tuple of tensors. The `axes` are left to run time, unless it fixes them."""
    shapes = (tuple(dict.fromkeys(some, torch.export.Dim.AUTO) for some in axes),) if any(axes) else None
    with quietly(), private.finding_any_size(), StandingIn():
        # The exporter marks the tensors that it is given, and a later trace would heed the marks.
        return torch.export.export(
            module, (tuple(one.clone() for one in example),), dynamic_shapes=shapes, strict=False
        )


def decomposed(program: Any) -> Any:
    operators = [node.target for node in program.graph.nodes]
    with quietly(), private.finding_any_size(), private.without_python_twins(operators):
        return program.run_decompositions(dict(decompositions()))


class Replay(Interpreter):
    """Runs a program in PyTorch, but gives some of its nodes the results that are `decided` for them."""

    def __init__(self, program: Any, decided: Mapping[Node, Tensor]) -> None:
        super().__init__(program.graph_module)
        self._program = program
        self._decided = decided

    def outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        held, given = self._program.state_dict | self._program.constants, iter(inputs)
        specs = self._program.graph_signature.input_specs
        return list(
            self.run(
                *(next(given) if one.kind == InputKind.USER_INPUT else held[one.target] for one in specs)
            )
        )

    def run_node(self, node: Node) -> Any:
        own = super().run_node(node)
        if (decided := self._decided.get(node)) is None:
            return own
        # Later views rely on the strides that PyTorch gave it.
        return torch.empty_like(own).copy_(decided) if own.shape == decided.shape else decided.contiguous()


def traceable(flat: Flat) -> Flat:
    """A copy, since a trace leaves its own tensors wherever the model keeps any."""
    twin = flat.fresh()
    make_traceable(twin.model)
    return twin


class Trace:
    """What a model does on inputs of the example's shapes, or of any others that its assumptions allow."""

    def __init__(self, settled: Flat, example: Sequence[Tensor], axes: Axes) -> None:
        self.example = example
        self._flat = flat = traceable(settled)
        with refusing(flat, "PyTorch cannot export it"):
            self._whole = traced(flat, example, axes)
            self._program = decomposed(self._whole)
        self.decisions: dict[Node, Value] = {}  # `graph` finds them.
        self.structure = flat.findings.structure

        signature = self._program.graph_signature
        for output in signature.output_specs:
            if output.kind != OutputKind.USER_OUTPUT:
                raise flat.refusal_of_state(str(output.target).removeprefix("model."))
        nodes = {node.name: node for node in self._program.graph.find_nodes(op="placeholder")}
        shapes = [map(private.expression_of, nodes[name].meta["val"].shape) for name in signature.user_inputs]
        self.open_axes = [
            [axis for axis, size in enumerate(shape) if sizes.is_open(size)] for shape in shapes
        ]

    def graph(self) -> Graph:
        try:
            walk = Walk(self._program, self._flat.describe)
            graph = walk.graph(self._flat.arguments.names, self.example)
            outputs = self._models_own(graph.outputs)
            assumed = [*graph.margins, *walk.assumptions()]
            values = ancestors([*outputs, *findings_of(assumed)])
            needed = [one for value in values if isinstance(value, Operation) for one in value.margins]
            margins = dict.fromkeys(map(sizes.plain, (*assumed, *needed)))
        except Unsupported as error:
            raise self._flat.refusal(f"{error}; leave fewer axes to run time") from None
        self.decisions = walk.decisions()
        kept = [one for one in margins if sizes.found_in(one) or not sizes.is_never_negative(one - 1)]
        graph = replace(graph, outputs=outputs, margins=kept)
        if always_empty(graph):
            shapes = " and ".join(shape_text(one.shape) for one in self.example)
            raise self._flat.refusal(
                f"inputs of {shapes} hold too little data to leave any element in one of its tensors"
            )
        return graph

    def outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The trace calls the model's very operators, so it rounds, and draws, just as the model does."""
        return self._without_kept(Replay(self._whole, {}).outputs(inputs))

    def outputs_after(self, decided: Mapping[Node, Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
        """What PyTorch computes if its `decisions` have these results."""
        return self._without_kept(Replay(self._program, decided).outputs(inputs))

    def _without_kept(self, outputs: list[Tensor]) -> list[Tensor]:
        return outputs[: len(outputs) - len(self._flat.findings.kept)]

    def _models_own(self, outputs: list[Value]) -> list[Value]:
        """A running maximum, for one, is state even if no call that we make should change it."""
        flat = self._flat
        count = len(outputs) - len(flat.findings.kept)
        for path, value in zip(flat.findings.kept, outputs[count:], strict=True):
            if any(isinstance(one, Input) for one in ancestors([value])):
                raise flat.refusal_of_state(path)
        failures = [one for one in ancestors(outputs[:count]) if isinstance(one, Failure)]
        if reasons := dict.fromkeys(one.reason for one in failures if one.reason):
            raise Refusal(f"cannot freeze {'; '.join(reasons)}")
        return outputs[:count]
