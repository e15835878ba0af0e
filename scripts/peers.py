"""Finds or installs what the benchmark is timed against."""

import os
import shutil
from pathlib import Path

from environment import BUILD, ROOT, SetupError, run, say


def install_from_conda_forge(prefix: Path, package: str) -> None:
    """Does nothing where there is no program that can."""
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is not None:
        say(f"installing conda-forge's {package} into {prefix.relative_to(ROOT)}")
        run(installer, "create", "--quiet", "--yes", "-p", prefix, "-c", "conda-forge", package)


def find_onednn() -> Path | None:
    """The folder of a oneDNN 3.x's CMake package, with OpenMP threads."""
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


def python_with_pytorch() -> Path:
    python = BUILD / "pytorch" / "bin" / "python"
    if not python.exists():
        install_from_conda_forge(BUILD / "pytorch", "pytorch-cpu")
    if not python.exists():
        raise SetupError("the PyTorch suites need micromamba or conda")
    return python
