"""Imports the part of a model that lies between some inputs and some outputs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from .cuts import cuts_of
from .draft import Draft
from .findings import name_found_by
from .inputs import Request
from .measures import with_sizes_as_data
from .model import Model
from .precision import in_single_precision
from .refusal import Unimportable
from .rules import label_of, rules_of
from .sizes import Assumption, follows_data, least, names_in, unknowns_in
from .typical import NoSizesWork, floors_of, open_axes, typical_sizes
from .values import ModelError, Value, ancestors

MOST_DRAFTS = 16


@dataclass
class Network:
    inputs: list[Value]
    outputs: list[tuple[str, Value]]
    findings: list[Value]
    typical: dict[str, int]  # This has a value for each unknown and each found size, by its name.
    assumptions: list[Assumption]
    metadata: dict[str | bytes, str | bytes] = field(default_factory=dict)

    def values(self) -> list[Value]:
        """Lists all that it computes, each after what it reads, and after the finding of its sizes."""
        return ancestors([*(value for _, value in self.outputs), *self.findings])


def import_network(model: Model, request: Request) -> Network:
    """Raises a ModelError if it cannot. If nodes are at fault, that names the largest part without them."""
    result = network_or_draft(model, request)
    if isinstance(result, Network):
        return replace(result, metadata={entry.key: entry.value for entry in model.proto.metadata_props})
    raise Unimportable(result.faults, next(working_cuts(model, request, result), None))


def working_cuts(model: Model, request: Request, draft: Draft) -> Iterator[Request]:
    for starts, ends in cuts_of(draft):
        names = *draft.given.values, *starts
        shapes = {name: text for name, text in draft.given.texts.items() if name in names}
        cut = replace(request, shapes=shapes, starts=starts, ends=ends)
        try:
            if isinstance(network_or_draft(model, cut), Network):
                yield cut
        except ModelError:
            continue


def network_or_draft(model: Model, request: Request) -> Network | Draft:
    """Tries other answers to the model's questions about its sizes, the latest first, until it can run.

    If it never can, the draft with the fewest faults tells why, unless the first failed for its sizes alone.
    """
    refused: list[Draft] = []
    first_misfit: NoSizesWork | None = None
    reversed_ones: Sequence[int] = ()
    for _ in range(MOST_DRAFTS):
        draft = Draft(model, request, reversed_ones)
        if draft.loose and request.starts:
            draft = Draft(model, request, reversed_ones, keeps_formulas=True)
        if draft.faults:
            refused.append(draft)
            asked = min((one.questions for one in draft.faults if one.questions), default=0)
        else:
            try:
                network = network_of(draft)
                return network if reversed_ones or request.starts else simplified(model, request, network)
            except NoSizesWork as misfit:
                first_misfit = first_misfit if reversed_ones else misfit
                asked = len(draft.questions.answers)
        if not (reversed_ones := draft.questions.next_to_reverse(asked)):
            break
    if first_misfit is not None:
        raise first_misfit
    return min(refused, key=lambda one: len(one.faults))


def simplified(model: Model, request: Request, network: Network) -> Network:
    """Imports the model again, knowing the least sizes that it takes, if that may shorten its formulas.

    PyTorch's newer exporter works out `(n / 80 - 3) / 2` ahead of the layers that make it positive. Until
    that is known, its quotient has a case for each sign, and is not seen to be the extent of their result.
    """
    values = network.values()
    texts = {str(size) for value in values for size in value.shape if not follows_data(size)}
    if any("max(" in text or names_in(text) != unknowns_in(text) for text in texts):
        floors = floors_of(network.inputs, [*rules_of(values), *network.assumptions])
        if floors and not (draft := Draft(model, request, floors=floors)).faults:
            with suppress(ModelError):
                return network_of(draft)
    return network


def network_of(draft: Draft) -> Network:
    needed = set(draft.needed)
    unseen = [
        (label_of(one), size)
        for one, sizes in draft.agreements.items()
        if one not in needed
        for size in sizes
    ]
    results = with_sizes_as_data([*draft.outputs, *draft.findings])
    values = ancestors(results)
    own = {*open_axes(draft.inputs), *map(name_found_by, draft.findings)}
    assumptions = [
        (label, size)
        for label, size in (*draft.assumptions, *unseen)
        if least(size) <= 0 and unknowns_in(str(size)) <= own  # The others are of what is cut off.
    ]
    rules = [*rules_of([*draft.inputs, *values]), *assumptions]
    typical = typical_sizes(draft.inputs, draft.given.typical, rules, values)
    results, count = in_single_precision(results), len(draft.outputs)
    named = list(zip(draft.wanted, results[:count], strict=True))
    return Network(draft.inputs, named, results[count:], typical, assumptions)
