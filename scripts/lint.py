"""Formatting, static analysis, and the order of the folders."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peers
from environment import (
    BUILD,
    ROOT,
    VENV,
    build,
    core_count,
    install_programs,
    install_tools,
    run,
    say,
    tool_environment,
)

# A folder may include from itself and those before it.
LAYERS = [
    "support",
    "problem",
    "generators",
    "schedules/tiling/plan",
    "schedules/tiling/ascend",
    "schedules/tiling/cost",
    "schedules/tiling/cpu",
    "schedules/tiling",
    "schedules/tiling/io",
    "schedules/passes",
    "schedules/tiled",
    "schedules/attention",
    "schedules/streaming",
    "schedules",
    "runtime",
    "network",
    "compiler/cache",
    "compiler/toolchain",
    "compiler/emit",
    "compiler",
    "harness/check",
    "harness/measure",
    "cli",
    "generators/registered",
    "python",
]
CONSUMERS = ["tests", "benchmarks", "examples"]
# These include the header of a network that only their tests generate, so clang-tidy cannot read them.
NEED_A_NETWORK = [
    "examples/classify/classify.c",
    "examples/saliency/saliency.c",
    "examples/speak/speak.c",
    "tests/data/network_caller.c",
    "tests/data/stream_caller.c",
]
# Nor can it read these, which need another system's headers.
NEED_ANOTHER_SYSTEM = ["runtime/os_web.c", "runtime/os_windows.c"]
MAY_USE_HALIDE = [
    "generators",
    "schedules/passes",
    "schedules/tiled",
    "schedules/attention",
    "schedules/streaming",
    "schedules",
    "runtime",
    "compiler/cache",
    "compiler/emit",
    "generators/registered",
]


class LintError(Exception):
    """The code breaks a rule."""


def sources(*suffixes: str) -> list[Path]:
    found = {path for folder in LAYERS + CONSUMERS for path in (ROOT / folder).rglob("*")}
    return sorted(
        path.relative_to(ROOT)
        for path in found
        if path.suffix in suffixes and "build" not in path.relative_to(ROOT).parts
    )


def layer_of(path: Path) -> str | None:
    """Returns the file's layer. Each folder is its own, so that a new one must be given its place.

    A folder called `ops` only gathers its parent's files for each op.
    """
    folder = str(path.parent).removesuffix("/ops")
    return folder if folder in LAYERS else None


def misplaced_includes() -> Iterator[str]:
    for path in sources(".h", ".c", ".cpp"):
        layer = layer_of(path)
        if layer is None:
            if path.parts[0] not in CONSUMERS:
                yield f"{path}: its folder has no place in the order of scripts/lint.py"
            continue
        # What ships inside a generated library may use none of the generator.
        allowed = [layer] if layer == "runtime" else LAYERS[: LAYERS.index(layer) + 1]
        for bracket, name in re.findall(
            r'^#include (["<])(.+?)[">]', (ROOT / path).read_text(), re.MULTILINE
        ):
            if bracket == '"' and layer_of(Path(name)) not in allowed:
                yield f"{path}: {layer}/ may not include {name}"
            if name.startswith("Halide") and layer not in MAY_USE_HALIDE:
                yield f"{path}: {layer}/ may not use Halide"


def tidy(path: Path) -> str:
    """Returns the findings, if there are any."""
    result = subprocess.run(
        ["clang-tidy", "--quiet", "--config-file=.clang-tidy", "-p", BUILD / "lint", path],
        cwd=ROOT,
        env=tool_environment(),
        capture_output=True,
        text=True,
        check=False,
    )
    return "" if result.returncode == 0 else f"{path}:\n{result.stdout}{result.stderr}"


def write_compile_commands(onednn: Path | None) -> None:
    """Builds the generated headers, then copies the commands without GCC's precompiled header."""
    build(
        "generated_headers",
        "-DTILEWRIGHT_TESTS=ON",
        "-DTILEWRIGHT_PYTHON=ON",
        f"-DPython_EXECUTABLE={VENV / 'bin' / 'python'}",
        *(peers.build_options(onednn) if onednn else []),
    )
    commands = (BUILD / "compile_commands.json").read_text()
    (BUILD / "lint").mkdir(exist_ok=True)
    (BUILD / "lint" / "compile_commands.json").write_text(
        re.sub(r' -Winvalid-pch -include (\\"[^"]*\\"|\S+)', "", commands)
    )


def translation_units(files: list[Path]) -> list[Path]:
    """CMake's unity files stand in for the sources that they include, so shared headers are read once."""
    commands = json.loads((BUILD / "lint" / "compile_commands.json").read_text())
    units = [Path(command["file"]) for command in commands if Path(command["file"]).match("Unity/unity_*")]
    included = "".join(unit.read_text() for unit in units)
    return units + [path for path in files if f'"{ROOT / path}"' not in included]


def run_biome(*arguments: str) -> None:
    """Biome formats and lints JavaScript."""
    biome = BUILD / "biome" / "bin" / "biome"
    if not biome.exists():
        peers.install_from_conda_forge(BUILD / "biome", "biome=2.4.10")
    if biome.exists():
        run(biome, *arguments, *sources(".mjs", ".mts"))
    else:
        say("without micromamba or conda to install Biome, JavaScript is neither formatted nor linted")


def check_javascript() -> None:
    run_biome("check", "--error-on-warnings")
    install_programs({"tsc": ["node-typescript"]})
    if shutil.which("tsc") is not None:
        options = [
            "--noEmit",
            "--allowJs",
            "--checkJs",
            "--strict",
            "--target",
            "es2022",
            "--module",
            "node16",
        ]
        run("tsc", *options, *sources(".mjs", ".mts"))


def reformat() -> None:
    run_biome("check", "--write", "--linter-enabled=false")
    install_tools("requirements-lint.txt")
    run("clang-format", "-i", *sources(".h", ".c", ".cpp"))
    run("ruff", "check", "--select", "I", "--fix", "--quiet")
    run("ruff", "format", "--quiet")


def check() -> None:
    install_tools("requirements-lint.txt")
    say("checking includes, clang-format, ruff and mypy")
    if misplaced := list(misplaced_includes()):
        raise LintError("\n".join(misplaced))
    run("clang-format", "--dry-run", "--Werror", *sources(".h", ".c", ".cpp"))
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy", "scripts", "python/tilewright", "benchmarks", "examples")
    say("checking JavaScript with Biome and TypeScript")
    check_javascript()

    try:
        onednn = peers.install_onednn()
    except subprocess.CalledProcessError:
        onednn = None
    write_compile_commands(onednn)
    files = [path for path in sources(".c", ".cpp") if str(path) not in NEED_A_NETWORK + NEED_ANOTHER_SYSTEM]
    if onednn is None:
        say("oneDNN's headers cannot be installed here, so clang-tidy leaves out benchmarks/peers.cpp")
        files.remove(Path("benchmarks/peers.cpp"))
    say("running clang-tidy")
    with ThreadPoolExecutor(core_count()) as pool:
        if findings := "".join(pool.map(tidy, translation_units(files))):
            raise LintError(findings)
