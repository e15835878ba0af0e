"""Writes a network file and its weights. docs/network-file.md describes both."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from .network import Network
from .sizes import NAME, PART_TEXTS, names_in, shape_text
from .values import TYPES, Constant, ModelError, Number, Operation, Unsupported, Value, ancestors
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
    operations = [value for value in ancestors(outputs) if isinstance(value, Operation)]
    return list(dict.fromkeys([one for value in operations for one in (*value.arguments, value)] + outputs))


def network_text(network: Network) -> tuple[str, dict[str, Any]]:
    """Returns the network file's text, and the weights that it names."""
    names = Names()
    spelled = {value: names.fresh(value.name) for value in network.inputs}
    output_names = [names.fresh(name) for name, _ in network.outputs]
    lines = [f"{spelled[one]} = input {declared(one)}" for one in network.inputs]
    for size, label in {size: label for label, size in network.assumptions}.items():
        lines.append(f"{names.fresh(label + '/size')} = require positive={size}")
    for name, (_, value) in zip(output_names, network.outputs, strict=True):
        if isinstance(value, Operation):
            spelled.setdefault(value, name)

    weights = {}
    for value in in_order(network):
        if isinstance(value, Constant):
            try:
                array = value.array
            except Unsupported as error:
                raise ModelError(f"{value.name}: {error}") from None
            if isinstance(value, Number):
                spelled[value] = word(float(array))
            else:
                spelled[value] = names.fresh(value.name or "constant")
                weights[spelled[value]] = array.astype(value.dtype, copy=False)
                lines.append(f"{spelled[value]} = weight {declared(value)}")
        elif isinstance(value, Operation):
            spelled[value] = spelled.get(value) or names.fresh(value.name or value.op)
            arguments = ", ".join(spelled[one] for one in value.arguments)
            lines.append(f"{spelled[value]} = {value.op}({arguments}){keys_text(value)}")

    for name, (_, value) in zip(output_names, network.outputs, strict=True):
        if spelled[value] != name:
            lines.append(f"{name} = reshape({spelled[value]}) shape={shape_text(value.shape)}")
    lines += [f"output {name}" for name in output_names]
    metadata = [f"metadata {quoted(key)} {quoted(value)}" for key, value in network.metadata.items()]
    return "".join(f"{line}\n" for line in with_sizes(lines, network, names) + metadata), weights


def with_sizes(lines: list[str], network: Network, names: Names) -> list[str]:
    """Declares the extents that are left to run time, and names them in the formulas."""
    spelled = {name: names.fresh(f"size{i + 1}") for i, name in enumerate(network.typical)}
    sizes = [f"{spelled[name]} = size typical={value}" for name, value in network.typical.items()]
    used = names_in(" ".join(formula for line in lines for formula in re.findall(FORMULA, line)))
    # A part is named after those that it reads.
    for i, name in enumerate(name for name in PART_TEXTS if name in used):
        spelled[name] = names.fresh(f"formula{i + 1}")
        sizes.append(f"{spelled[name]} = formula value={{{PART_TEXTS[name]}}}")

    def respell(formula: re.Match[str]) -> str:
        return re.sub(NAME, lambda name: spelled[name[0]], formula[0])

    return [HEADING, *(re.sub(FORMULA, respell, line) for line in (*sizes, *lines))]


def write_network(network: Network, path: Path) -> None:
    text, weights = network_text(network)
    stored = {
        name: (TYPES[array.dtype.name], array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        for name, array in weights.items()
    }
    write_both(path, text, safetensors_parts(stored))
