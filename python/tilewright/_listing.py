"""Writes the list file for a model."""

import os
import re
from pathlib import Path

from tilewright import _core
from tilewright.onnx.importer.writing import replace_files

# A kernel's C names are its own name with each of these suffixes, and none of them may clash.
SUFFIXES = ("", "_pack", "_packed_size", "_shape", "_output_shape")
LONGEST_NAME = 100


class Listing:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        self.skipped: list[str] = []
        self._taken: set[str] = set()

    def add(self, label: str, problem: str) -> None:
        """Adds the problem under a name of its own, or skips it if it is refused."""
        try:
            canonical = str(_core.Problem(problem))
        except _core.Refusal as refusal:
            self.skip(label, str(refusal))
            return
        stem = re.sub("[^A-Za-z0-9]+", "_", label).strip("_")[-LONGEST_NAME:].lstrip("_")
        name = stem = stem if stem[:1].isalpha() else f"layer_{stem}".rstrip("_")
        copies = 1
        while any(name + suffix in self._taken for suffix in SUFFIXES):
            copies += 1
            name = f"{stem}_{copies}"
        self._taken.update(name + suffix for suffix in SUFFIXES)
        self.problems[name] = canonical

    def skip(self, label: str, reason: str) -> None:
        line = f"skipped {label}: {reason}"
        self.skipped.append("".join(letter if letter.isprintable() else "?" for letter in line))

    def text(self) -> str:
        lines = [
            *(f"{name}: {problem}" for name, problem in self.problems.items()),
            *(f"# {why}" for why in self.skipped),
        ]
        return "".join(f"{line}\n" for line in lines)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or not at all."""
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            Path(path).write_text(self.text(), encoding="utf-8")
        else:
            replace_files({target: [self.text().encode()]})
