"""Finds or installs what we are timed and tested against."""

import os
import shutil
import sys
from pathlib import Path

from environment import BUILD, ROOT, SetupError, run, say


def conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def install_from_conda_forge(prefix: Path, *packages: str) -> None:
    """Installs the packages, or does nothing if there is neither micromamba nor conda."""
    if (installer := conda()) is not None:
        say(f"installing conda-forge's {' '.join(packages)} into {prefix.relative_to(ROOT)}")
        verb = "install" if prefix.exists() else "create"
        run(installer, verb, "--quiet", "--yes", "-p", prefix, "-c", "conda-forge", *packages)


def install_oldest_gcc() -> None:
    """Installs the oldest GCC that docs/command-line.md says we support. Its test is skipped without it."""
    if not (BUILD / "gcc-9").exists():
        install_from_conda_forge(BUILD / "gcc-9", "gcc_impl_linux-64=9")


def find_onednn() -> Path | None:
    """Finds the folder of oneDNN's CMake package. The benchmark needs version 3, with OpenMP threads."""
    prefixes = [
        BUILD / "onednn",
        *(Path(os.environ[name]) for name in ("DNNL_ROOT", "CONDA_PREFIX") if name in os.environ),
    ]
    folders = (prefix / library / "cmake" / "dnnl" for prefix in prefixes for library in ("lib", "lib64"))
    return next((folder for folder in folders if folder.is_dir()), None)


def install_onednn() -> Path | None:
    if find_onednn() is None:
        install_from_conda_forge(BUILD / "onednn", "onednn=3.*=omp*")
    return find_onednn()


def build_options(onednn: Path) -> list[str]:
    return ["-DTILEWRIGHT_BENCHMARKS=ON", f"-Ddnnl_DIR={onednn}"]


def can_install_pytorch() -> bool:
    return (BUILD / "pytorch").exists() or conda() is not None


def python_with_pytorch(*others: str) -> Path:
    """Returns a Python that has PyTorch. It has our own Python's version, so that it takes the same wheel."""
    python = BUILD / "pytorch" / "bin" / "python"
    packages = ("pytorch-cpu", "pip", *others)
    if not all(any((BUILD / "pytorch" / "conda-meta").glob(f"{name}-[0-9]*")) for name in packages):
        install_from_conda_forge(BUILD / "pytorch", f"python=3.{sys.version_info.minor}", *packages)
    if not python.exists():
        raise SetupError("the PyTorch suites need micromamba or conda")
    return python
