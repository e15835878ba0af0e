"""Words the refusal of a model: a line for each kind of operator, and then the part that can run."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from .inputs import Request
from .values import Fault, ModelError

MOST_KINDS = 50
MOST_REASONS = 3
LONGEST_TEXT = 200


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def brief(text: str) -> str:
    return printable(text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "...")


def line_for(op: str, faults: Sequence[Fault]) -> str:
    """Gives an example of each reason. A formula would mean nothing to the user, so it becomes a `?`."""
    examples: dict[str, str] = {}
    for fault in faults:
        reason = re.sub(r"\{.*?\}", "?", fault.reason)
        examples.setdefault(re.sub(r"[-\dx?]+", "", reason), f"{brief(fault.label)}: {brief(reason)}")
    count = f"({len(faults)}), such as" if len(faults) > 1 else "(1),"
    return f"  {brief(op)} {count} {'; and '.join(list(examples.values())[:MOST_REASONS])}"


def flags_of(request: Request) -> str:
    words = []
    for flag, given in (("--input", request.shapes), ("--constant", request.constants)):
        words += [word for name, text in given.items() for word in (flag, f"{name}={text}")]
    for flag, names in (("--from", request.starts), ("--to", request.ends)):
        words += [flag, ",".join(names)] if names else []
    return printable(shlex.join(words))


class Unimportable(ModelError):
    """Unlike other refusals this has several lines, and each is safe to print."""

    def __init__(self, faults: Sequence[Fault], cut: Request | None) -> None:
        kinds = defaultdict(list)
        for fault in faults:
            kinds[fault.op].append(fault)
        lines = ["these cannot be imported:"]
        lines += [line_for(op, own) for op, own in list(kinds.items())[:MOST_KINDS]]
        if len(kinds) > MOST_KINDS:
            lines.append(f"  and {len(kinds) - MOST_KINDS} more kinds")
        if cut is not None:
            lines += ["The largest part that can run is cut out by:", f"  {flags_of(cut)}"]
        super().__init__("\n".join(lines))
        self.cut = cut
