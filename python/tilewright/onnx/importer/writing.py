"""Holds what any writer of network files needs. `freeze` uses it too, so it must not import `onnx`."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

HEADING = "tilewright network 2"
LONGEST_NAME = 120
RESERVED = ("inf", "nan")
WIDTHS = {"i64": 8, "f32": 4, "i32": 4, "f16": 2, "bf16": 2, "u8": 1, "i8": 1, "bool": 1}


class Names:
    """Hands out distinct names that the file can hold, each as close to the model's own as it can be."""

    def __init__(self) -> None:
        self._copies = dict.fromkeys(RESERVED, 1)

    def fresh(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_./:]", "_", wanted)[-LONGEST_NAME:]
        name = stem = stem if re.match("[A-Za-z_/]", stem) else f"_{stem}"
        while name in self._copies:
            self._copies[stem] += 1
            name = f"{stem}_{self._copies[stem]}"
        self._copies[name] = 1
        return name


def safetensors_parts(weights: Mapping[str, tuple[str, Sequence[int], Any]]) -> Iterable[Any]:
    """Yields the parts of a safetensors file. Each weight is given as its type, its shape and its bytes.

    The widest types come first, so that every tensor is aligned.
    """
    ordered = sorted(weights.items(), key=lambda item: -WIDTHS[item[1][0]])
    header, end = {}, 0
    for name, (word, shape, content) in ordered:
        header[name] = {
            "dtype": word.upper(),
            "shape": shape,
            "data_offsets": [end, end := end + len(content)],
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    yield len(text).to_bytes(8, "little") + text
    yield from (content for _, (_, _, content) in ordered)


def write_both(path: Path, text: str, weights: Iterable[Any]) -> None:
    """Writes both files, or neither. The weights come as parts of their file."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    replace_files({path.with_suffix(".weights.safetensors"): weights, path: [text.encode()]})


def replace_files(contents: Mapping[Path, Iterable[Any]]) -> None:
    """Writes the parts of each file to a draft, and replaces the files only once all the drafts are whole."""
    drafts = {target: target.with_name(f".{target.name}.{uuid.uuid4().hex}") for target in contents}
    try:
        for target, parts in contents.items():
            with drafts[target].open("wb") as file:
                file.writelines(parts)
        for target, draft in drafts.items():
            draft.replace(target)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
