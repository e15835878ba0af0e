"""Models how fast the kernels' loops run on Arm, without an Arm CPU.

Each layer is generated for aarch64, and llvm-mca runs each of its product loops on its model of a Neoverse
V2. That model knows the core's dispatch width, ports and latencies. It takes every load to hit L1 and every
branch to be foreseen, and it sees nothing outside the loop. So its figures bound a kernel's speed, and are
not timings.
"""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import peers
from environment import BUILD, ROOT, TOOL, SetupError, build

MULTIPLIES_PER_CYCLE = 4
ITERATIONS = 200


@dataclass
class Loop:
    """The instructions of a loop, without those of the loops inside it. Each keeps LLVM's comment."""

    lines: list[str]
    is_innermost: bool

    def count(self, pattern: str) -> int:
        return sum(re.match(pattern, line) is not None for line in self.lines)

    def multiplies(self) -> int:
        return self.count(r"fmla\s+v\d+\.4s")

    def is_product(self) -> bool:
        """A product loop only accumulates: it stores nothing, unless it spills."""
        others = self.count(r"f(add|sub|mul)\s|st(?!.*Spill)")
        return self.is_innermost and self.multiplies() > 0 and others == 0

    def vector_spills(self) -> int:
        """Counts the vectors that a loop with arithmetic puts on the stack for want of registers."""
        if self.count(r"f(add|sub|mul|mla|mls)\s+v") == 0:
            return 0
        return self.count(r"stu?r\s+q.*Spill") + 2 * self.count(r"stp\s+q.*Spill")


def loops_of(assembly: str) -> list[Loop]:
    """LLVM's comments at the start of each block say which loop it belongs to."""
    loops: dict[tuple[int, str], Loop] = defaultdict(lambda: Loop([], is_innermost=False))
    for number, function in enumerate(assembly.split("// -- End function")):
        for block in re.split(r"^(?=\.LBB\w+:|// %bb\.\d+:)", function, flags=re.MULTILINE):
            header = re.search(r"in Loop: Header=(\w+)", block) or re.match(
                r"\.L(\w+):.*This (?:Inner )?Loop Header", block, flags=re.DOTALL
            )
            if header is not None:
                loop = loops[number, header[1]]
                loop.lines += re.findall(r"^\t([a-z].*)", block, flags=re.MULTILINE)
                loop.is_innermost |= "This Inner Loop Header" in block
    return list(loops.values())


def share_of_peak(loop: Loop, mca: Path) -> float:
    command: list[str | Path] = [mca, "-mtriple=aarch64", "-mcpu=neoverse-v2", f"-iterations={ITERATIONS}"]
    report = subprocess.run(command, input="\n".join(loop.lines), text=True, check=True, capture_output=True)
    cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report.stdout)[0])
    return loop.multiplies() * ITERATIONS / MULTIPLIES_PER_CYCLE / cycles


def install_mca() -> Path:
    """Older releases have no model of this core, or one with another dispatch width."""
    mca = BUILD / "llvm-22" / "bin" / "llvm-mca"
    if not mca.exists():
        peers.install_from_conda_forge(BUILD / "llvm-22", "llvm-tools=22")
    if not mca.exists():
        raise SetupError("llvm-mca 22 is installed with micromamba or conda; without those, give --mca")
    return mca


def report(arguments: argparse.Namespace) -> None:
    mca = arguments.mca or install_mca()
    if arguments.tool is None:
        build("tilewright")
    with tempfile.TemporaryDirectory() as folder:
        command = [
            arguments.tool or TOOL,
            "build",
            "--list",
            arguments.list,
            "--target=aarch64",
            "--emit=asm",
        ]
        only = ["--only", arguments.only] if arguments.only else []
        subprocess.run([*command, *only, "--name=k", "--quiet", "--output", folder], check=True)
        print(f"{'layer':24}{'spills':>6}  share of peak in each product loop, a fallback's too")
        for file in sorted(Path(folder).glob("*.s")):
            loops = loops_of(file.read_text())
            shares = [f"{share_of_peak(loop, mca):.1%}" for loop in loops if loop.is_product()]
            spills = sum(loop.vector_spills() for loop in loops)
            print(f"{file.stem.removeprefix('k_'):24}{spills:6}  {'  '.join(shares)}", flush=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--list", type=Path, default=ROOT / "scripts/arm_layers.txt", help="the layers")
    parser.add_argument("--only", metavar="A,B", help="of those, only the ones with these names")
    parser.add_argument("--tool", type=Path, help="a tilewright to use in place of this checkout's")
    parser.add_argument("--mca", type=Path, help="an llvm-mca 22 to use in place of conda-forge's")
    parser.set_defaults(action=report)
