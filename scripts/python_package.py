"""Builds the wheel, proves that it works in a clean environment, and runs the Python tests."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import peers
from environment import BUILD, ROOT, VENV, build, core_count, pip, run, say

WHEELS = BUILD / "wheel"
PROOF = """
import numpy, tilewright
kernel = tilewright.compile("conv input=1x1x4 weight=1x1x2")
result = kernel(numpy.float32([[[1, 2, 3, 4]]]), numpy.float32([[[1, 10]]]))
assert result.tolist() == [[[21, 32, 43]]], result
"""


def build_wheel() -> Path:
    """Builds the wheel in the usual build folder and with its settings, so that nothing is compiled twice."""
    build("tilewright")
    shutil.rmtree(WHEELS, ignore_errors=True)
    cache = (BUILD / "CMakeCache.txt").read_text()
    kept = {
        name: "ON" if f"{name}:BOOL=ON" in cache else "OFF"
        for name in ("TILEWRIGHT_TESTS", "TILEWRIGHT_WARNINGS_AS_ERRORS")
    }
    settings = [f"build-dir={BUILD}", *(f"cmake.define.{name}={value}" for name, value in kept.items())]
    say("building the wheel")
    pip(
        VENV / "bin" / "python",
        "wheel",
        "--no-build-isolation",
        "--no-deps",
        "-w",
        WHEELS,
        *(f"--config-settings={one}" for one in settings),
        ROOT,
    )
    return next(WHEELS.glob("*.whl"))


def prove(source: str | Path, folder: Path) -> Path:
    """Installs a wheel, a checkout or a git URL into a new environment in `folder`, and gives its Python."""
    say(f"installing {source} into a clean environment")
    programs = folder / "environment" / "bin"
    run(VENV / "bin" / "python", "-m", "venv", programs.parent)
    pip(programs / "python", "install", source)

    def there(*command: str | Path) -> str:
        variables = {"PATH": os.defpath, "TILEWRIGHT_CACHE_DIR": str(folder / "cache")}
        return subprocess.check_output(command, cwd=folder, env=variables, text=True).strip()

    say("using its command, its module and its CMake package")
    there(programs / "tilewright", "check", "pad input=4 padding=1")
    there(programs / "python", "-c", PROOF)
    shutil.copytree(ROOT / "examples" / "cmake_project", folder / "project")
    tools = VENV / "bin"
    package = there(programs / "tilewright", "--cmake-dir")
    there(
        tools / "cmake",
        "-S",
        "project",
        "-B",
        "built",
        "-GNinja",
        f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}",
        f"-DTilewright_DIR={package}",
    )
    there(tools / "cmake", "--build", "built")
    there(tools / "ctest", "--test-dir", "built", "--no-tests=error", "-R", "example")
    return programs / "python"


def prove_source_builds() -> None:
    for source in (str(ROOT), f"git+{ROOT.as_uri()}"):
        with tempfile.TemporaryDirectory() as folder:
            prove(source, Path(folder))


def with_package(python: Path, wheel: Path) -> Path:
    """Installs the wheel and what its tests need into the environment of a Python, and returns that."""
    pip(python, "install", wheel, "-r", ROOT / "scripts" / "requirements-test.txt")
    pip(python, "install", "--force-reinstall", "--no-deps", wheel)
    return python


def test(pattern: str) -> None:
    wheel = build_wheel()
    with tempfile.TemporaryDirectory() as folder:
        python = prove(wheel, Path(folder))
        if peers.can_install_pytorch():
            python = with_package(peers.python_with_pytorch(), wheel)
        else:
            say("without micromamba or conda to install PyTorch, its tests are skipped")
            pip(python, "install", "-r", ROOT / "scripts" / "requirements-test.txt")
        run_tests(python, pattern, Path(folder, "cache"))


def run_tests(python: Path, pattern: str, cache: Path) -> None:
    options = ["-q", "-rs", f"--numprocesses={min(core_count(), 4)}", "-k", pattern]
    run(python, "-m", "pytest", *options, "tests/python", TILEWRIGHT_CACHE_DIR=str(cache))


def python_with_pypi_pytorch(version: str) -> Path:
    """Installs a PyTorch, such as 2.6, 2.9.1 or newest, in its own environment, and returns that Python."""
    python = BUILD / f"pytorch-{version}" / "bin" / "python"
    requirement = "torch" if version == "newest" else f"torch=={version}.*"
    say(f"installing PyPI's {requirement} into {python.parents[1].relative_to(ROOT)}")
    if not python.with_name("pip").exists():
        run(VENV / "bin" / "python", "-m", "venv", python.parents[1])
    pip(python, "install", "--upgrade", requirement)
    return python


def test_on_pypi_pytorch(version: str, pattern: str) -> None:
    wheel = build_wheel()
    python = with_package(python_with_pypi_pytorch(version), wheel)
    with tempfile.TemporaryDirectory() as folder:
        run_tests(python, pattern, Path(folder, "cache"))
