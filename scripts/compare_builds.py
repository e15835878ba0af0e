"""Shows that a change to the code has left the kernels as they were.

    python3 scripts/compare_builds.py OLD_TOOL NEW_TOOL [--assembly-of N] [LIST...]

Both tools plan every problem of the lists, and their canonical texts and plans must be equal. So must the
assembly, of all the problems or of N from each list. The default lists are the benchmark's
workloads and the tests' kernels.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LISTS = [*(ROOT / "benchmarks/workloads").glob("*.txt"), *(ROOT / "tests/kernels").glob("*.txt")]


def plans(tool: str, listing: Path) -> dict[str, tuple[str, object]]:
    run = subprocess.run([tool, "plan", "--list", listing, "--json"], check=True, capture_output=True)
    return {one["name"]: (one["problem"], one["plan"]) for one in json.loads(run.stdout)["problems"]}


def code(tool: str, problems: dict[str, str]) -> dict[str, str]:
    """Gives each kernel's assembly, by the file's name."""
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "list.txt")
        listing.write_text("".join(f"k_{name}: {text}\n" for name, text in problems.items()))
        build: list[str | Path] = [
            tool,
            "build",
            "--list",
            listing,
            "--name",
            "k",
            "-o",
            folder,
            "--emit",
            "asm",
        ]
        subprocess.run(build, check=True, capture_output=True)
        return {file.name: without_names(file.read_text()) for file in Path(folder).glob("*.s")}


def without_names(text: str) -> str:
    """Halide numbers its names in the order in which they were made, which does not change the code."""
    return re.sub(r"\s+#.*|(?<=[._$])[ft]?\d+\b", "", text)


def differences(old: str, new: str, listing: Path, count: int | None) -> list[str]:
    before, after = plans(old, listing), plans(new, listing)
    found = [name for name in before if before[name] != after.get(name)]
    names = list(before)[:: max(len(before) // count, 1)][:count] if count else list(before)
    if count != 0:
        problems = {name: before[name][0] for name in names}
        old_code, new_code = code(old, problems), code(new, problems)
        found += [file for file in old_code if old_code[file] != new_code.get(file)]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("lists", nargs="*", type=Path, default=sorted(LISTS))
    parser.add_argument("--assembly-of", type=int, metavar="N")
    arguments = parser.parse_intermixed_args()
    status = 0
    for listing in arguments.lists:
        found = differences(arguments.old, arguments.new, listing, arguments.assembly_of)
        print(f"{listing.name}: {', '.join(found) + ' differ' if found else 'the same'}", flush=True)
        status |= bool(found)
    return status


if __name__ == "__main__":
    sys.exit(main())
