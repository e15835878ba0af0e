"""One walk through a model, with one set of answers to its questions, and the part of it that is wanted."""

from collections.abc import Iterable, Mapping, Sequence

from .inputs import Inputs, Request, input_for
from .model import Model
from .questions import Questions
from .rules import equalities
from .sizes import Assumption, Symbol, found_in, least, raise_least, unknowns_in
from .typical import Place, open_axes, usual_sizes
from .values import (
    Constant,
    Failure,
    Fault,
    ModelError,
    Operation,
    Unsupported,
    Value,
    ancestors,
    require_storable,
)
from .walk import Stage, Walk


def sizes_text(value: Value) -> str:
    """Returns a text that has every formula of the value."""
    content = value.array.tolist() if isinstance(value, Constant) and value.holds_sizes else ""
    return f"{value.shape} {value.keys if isinstance(value, Operation) else content}"


def stages_before(stages: Sequence[Stage], ends: Iterable[str], starts: Iterable[str] = ()) -> list[Stage]:
    """Returns the stages that these tensors follow from, be it only through their shapes."""
    wanted, given, found = set(ends), set(starts), []
    for stage in reversed(stages):
        if any(name in wanted and name not in given for name in stage.writes):
            found.append(stage)
            wanted |= stage.reads
    return found[::-1]


class Draft:
    def __init__(
        self,
        model: Model,
        request: Request,
        reversed_ones: Sequence[int] = (),
        keeps_formulas: bool = False,
        floors: Mapping[Place, int] | None = None,
    ) -> None:
        """With `keeps_formulas`, the tensors of `--from` have the sizes that the model gives them.

        `floors` has the least extents to serve, for some open axes of the model's own inputs.
        """
        self.given = given = Inputs(model, request)
        starts = request.starts
        self.assumptions: list[Assumption] = [
            (name, raise_least(size, low))
            for (name, axis), low in (floors or {}).items()
            if name in given.called and isinstance(size := given.called[name].shape[axis], Symbol)
        ]
        self.questions = Questions(
            given.typical | usual_sizes(given.called.values(), given.typical), reversed_ones
        )

        def substitute(name: str, value: Value) -> Value:
            return input_for(name, value, given.shapes, keeps_formulas) if name in starts else value

        walk = Walk(model, substitute, self.questions)
        self.values = walk.run(given.values)
        self.lost = walk.lost
        self.wanted = list(request.ends) or [output.name for output in model.proto.graph.output]
        for name in (*starts, *self.wanted):
            if name not in self.values:
                raise ModelError(f"it has no tensor called '{name}'")
        self.outputs = [self.values[name] for name in self.wanted]
        self.stages = stages_before(walk.stages, self.wanted, starts)
        self.assumptions += [
            (node.label, size) for stage in self.stages for node in stage.nodes for size in node.assumptions
        ]
        # The network needs at least the shapes of these, and so needs their arguments to agree.
        self.consulted = ancestors(
            [*self.outputs, *(self.values[name] for one in self.stages for name in one.writes)]
        )
        self.agreements = {one: equalities(one) for one in self.consulted if isinstance(one, Operation)}
        self.findings = self._findings(walk.findings.lines)
        self.needed = ancestors([*self.outputs, *self.findings])  # These are what it computes.

        needed = set(self.needed)
        self.inputs = [self.values[name] for name in dict.fromkeys(starts)]
        others = [one for one in given.called.values() if one not in self.inputs]
        is_cut = bool(starts or request.ends)
        read = [one for one in others if one in needed or not is_cut]
        self.loose = self._unknowns() - open_axes([*self.inputs, *read]).keys()
        # An input whose elements are cut off stays if a size follows from its shape.
        self.inputs += [one for one in others if one in read or not self.loose.isdisjoint(open_axes([one]))]
        self.faults = self._faults()

    def _findings(self, lines: Mapping[str, Value]) -> list[Value]:
        """Returns the lines that find the sizes which the outputs follow from, or which must keep a rule."""
        rules = [size for _, size in self.assumptions]
        rules += [size for sizes in self.agreements.values() for size in sizes]
        names = found_in(str([size for size in rules if least(size) <= 0]))
        seen: set[Value] = set()
        while lines and (fresh := set(ancestors([*self.outputs, *map(lines.__getitem__, names)])) - seen):
            names |= found_in(" ".join(map(sizes_text, fresh)))
            seen |= fresh
        return [line for name, line in lines.items() if name in names]

    def _unknowns(self) -> set[str]:
        """Returns those that the network's lines hold, and those that its form was chosen by."""
        answers = self.questions.answers
        asked = [size for _, size in self.assumptions if size in answers or 1 - size in answers]
        text = " ".join([*map(sizes_text, [*self.inputs, *self.needed]), *map(str, asked)])
        return unknowns_in(text) - found_in(text)

    def _faults(self) -> list[Fault]:
        """A node that failed is no fault if only its shape is needed, and ONNX has worked that out."""
        failures = [one for one in dict.fromkeys([*self.inputs, *self.consulted]) if isinstance(one, Failure)]
        vital = {*self.inputs, *self.needed}
        is_whole = self.loose <= open_axes(self.inputs).keys()
        if is_whole and not any(one in vital or one.is_noted for one in failures):
            failures = []
        faults = [one.fault for one in failures if one.fault]
        ports = [*((one.name, one) for one in self.inputs), *zip(self.wanted, self.outputs, strict=True)]
        for name, value in ports:
            try:
                if not isinstance(value, Failure):
                    require_storable(value)
            except Unsupported as error:
                faults.append(Fault("an input or output", name, str(error)))
        if not faults and (failures or not is_whole):
            faults.append(Fault("a size", self.wanted[0], "it follows from a tensor that is cut off"))
        return list(dict.fromkeys(faults))
