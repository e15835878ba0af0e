"""Writes a network file and its weights. docs/network-file.md describes both."""

import itertools
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from .findings import FIND, name_found_by
from .network import Network
from .rules import label_of
from .sizes import NAME, PART_TEXTS, found_in, names_in, shape_text
from .values import SECOND, TYPES, Constant, ModelError, Number, Operation, Unsupported, Value
from .writing import HEADING, Names, safetensors_parts, write_both

FORMULA = r"\{.*?\}"
DEFAULTS = {
    "padding": "0",
    "dilation": "1",
    "output_padding": "0",
    "groups": "1",
    "step": "1",
    "ceil_mode": "false",
}


def word(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(word, value))
    return str(np.float32(value)) if isinstance(value, float) else str(value).lower()


def keys_text(operation: Operation) -> str:
    words = {key: word(value) for key, value in operation.keys.items()}
    is_default = {key: set(text.split(",")) == {DEFAULTS.get(key)} for key, text in words.items()}
    return "".join(
        f" {key}={text}" for key, text in words.items() if not is_default[key] or operation.op == "group_norm"
    )


def declared(value: Value) -> str:
    return f"shape={shape_text(value.shape)} dtype={TYPES[value.dtype.name]}"


def quoted(text: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    letters = text if isinstance(text, str) else text.decode(errors="surrogateescape")
    spelled = (
        one if one.isprintable() and one not in '"#%' else quote(one, errors="surrogateescape")
        for one in letters
    )
    return f'"{"".join(spelled)}"'


def in_order(network: Network) -> list[Value]:
    """Operations keep the model's order, and each constant comes just before the first that reads it."""
    outputs = [value for _, value in network.outputs]
    operations = [value for value in network.values() if isinstance(value, Operation)]
    return list(dict.fromkeys([one for value in operations for one in (*value.arguments, value)] + outputs))


class SizeLines:
    """Writes the lines about sizes. Each comes as soon as all that it names has been found."""

    def __init__(self, network: Network, names: Names) -> None:
        self._names, self._typical = names, network.typical
        found = list(map(name_found_by, network.findings))
        self._given = [name for name in network.typical if name not in found]
        self._spelled = {
            name: names.fresh(f"{word}{i + 1}")
            for word, own in (("size", self._given), ("found", found))
            for i, name in enumerate(own)
        }
        self._unfound = set(found)
        labels = {size: label for label, size in network.assumptions}
        self._waiting = [(label, size, found_in(str(size))) for size, label in labels.items()]

    def rules(self) -> list[str]:
        ready = [(label, size) for label, size, needs in self._waiting if self._unfound.isdisjoint(needs)]
        self._waiting = [rule for rule in self._waiting if not self._unfound.isdisjoint(rule[2])]
        return [f"{self._names.fresh(label + '/size')} = require positive={size}" for label, size in ready]

    def finding(self, line: Operation, count: str) -> list[str]:
        self._unfound.remove(name := name_found_by(line))
        limit = f" most={line.keys['most']}" if "most" in line.keys else ""
        return [f"{self._spelled[name]} = find({count}) typical={self._typical[name]}{limit}", *self.rules()]

    def declared_in(self, lines: list[str]) -> list[str]:
        """Declares the inputs' sizes first, and each long formula before the first line that needs it."""
        result = [f"{self._spelled[name]} = size typical={self._typical[name]}" for name in self._given]
        numbers = itertools.count(1)
        for line in lines:
            used = names_in(" ".join(re.findall(FORMULA, line))) - self._spelled.keys()
            # A part is named after those that it reads.
            for name in sorted(used, key=lambda name: int(name.removeprefix("part"))):
                self._spelled[name] = self._names.fresh(f"formula{next(numbers)}")
                result.append(f"{self._spelled[name]} = formula value={{{PART_TEXTS[name]}}}")
            result.append(line)

        def respell(formula: re.Match[str]) -> str:
            return re.sub(NAME, lambda name: self._spelled[name[0]], formula[0])

        return [re.sub(FORMULA, respell, line) for line in result]


def network_text(network: Network) -> tuple[str, dict[str, Any]]:
    """Returns the network file's text, and the weights that it names."""
    names = Names()
    spelled = {value: names.fresh(value.name) for value in network.inputs}
    output_names = [names.fresh(name) for name, _ in network.outputs]
    lines = [f"{spelled[one]} = input {declared(one)}" for one in network.inputs]
    sizes = SizeLines(network, names)
    lines += sizes.rules()
    for name, (_, value) in zip(output_names, network.outputs, strict=True):
        if isinstance(value, Operation):
            spelled.setdefault(value, name)

    def name_of(value: Value) -> str:
        if value not in spelled:
            spelled[value] = names.fresh(label_of(value))
        return spelled[value]

    weights, values = {}, in_order(network)
    seconds = {one.arguments[0]: one for one in values if isinstance(one, Operation) and one.op == SECOND}
    for value in values:
        if isinstance(value, Constant):
            try:
                array = value.array
            except Unsupported as error:
                raise ModelError(f"{value.name}: {error}") from None
            if isinstance(value, Number):
                spelled[value] = word(float(array))
            else:
                weights[name_of(value)] = array.astype(value.dtype, copy=False)
                lines.append(f"{spelled[value]} = weight {declared(value)}")
        elif isinstance(value, Operation) and value.op == FIND:
            lines += sizes.finding(value, spelled[value.arguments[0]])
        elif isinstance(value, Operation) and value.op != SECOND:
            results = ", ".join(name_of(one) for one in (value, seconds.get(value)) if one)
            arguments = f"({', '.join(spelled[one] for one in value.arguments)})" if value.arguments else ""
            lines.append(f"{results} = {value.op}{arguments}{keys_text(value)}")

    for name, (_, value) in zip(output_names, network.outputs, strict=True):
        if spelled[value] != name:
            lines.append(f"{name} = reshape({spelled[value]}) shape={shape_text(value.shape)}")
    lines += [f"output {name}" for name in output_names]
    metadata = [f"metadata {quoted(key)} {quoted(value)}" for key, value in network.metadata.items()]
    return "".join(f"{line}\n" for line in [HEADING, *sizes.declared_in(lines), *metadata]), weights


def write_network(network: Network, path: Path) -> None:
    text, weights = network_text(network)
    stored = {
        name: (TYPES[array.dtype.name], array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        for name, array in weights.items()
    }
    write_both(path, text, safetensors_parts(stored))
