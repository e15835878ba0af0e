"""Sets up the tools and libraries that the build needs, and runs commands among them."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import python_version

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BUILD = ROOT / "build"
TOOL = BUILD / "bin" / "tilewright"

# This maps each Debian package to a header that shows it to be installed.
LIBRARIES = {
    "libcli11-dev": "CLI/CLI.hpp",
    "libeigen3-dev": "eigen3/Eigen/Core",
    "libfmt-dev": "fmt/format.h",
    "libgtest-dev": "gtest/gtest.h",
    "libxxhash-dev": "xxhash.h",
    "nlohmann-json3-dev": "nlohmann/json.hpp",
}


# Tests that need one of these programs are skipped without it.
TEST_PROGRAMS = {
    "qemu-aarch64": ["qemu-user"],
    "aarch64-linux-gnu-gcc": ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
    "chromium": ["chromium"],
    "clang": ["clang"],
    "ld.lld": ["lld"],
    "llvm-objcopy": ["llvm"],
    "ld.gold": ["binutils-gold"],
    "musl-gcc": ["musl-tools"],
    "make": ["make"],
    "node": ["nodejs"],
    "wine": ["wine", "wine64"],
    "x86_64-w64-mingw32-gcc": ["gcc-mingw-w64-x86-64-win32"],
}


class SetupError(Exception):
    """Something is missing that this script cannot provide."""


def say(message: str) -> None:
    print(f"== {message}", flush=True)


def tool_environment() -> dict[str, str]:
    """Returns the environment, with the pinned tools first on the PATH."""
    return {**os.environ, "PATH": f"{VENV / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"}


def run(*command: str | Path, **variables: str) -> None:
    subprocess.run(command, cwd=ROOT, env={**tool_environment(), **variables}, check=True)


def pip(python: Path, command: str, *arguments: str | Path) -> None:
    run(python, "-m", "pip", command, "--quiet", "--disable-pip-version-check", *arguments)


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def install_debian_packages(packages: Sequence[str]) -> bool:
    """Installs the packages if we are root on a system with apt. Otherwise it only returns False."""
    if os.geteuid() != 0 or shutil.which("apt-get") is None:
        return False
    say(f"installing Debian packages: {' '.join(packages)}")
    run("apt-get", "update", "-qq")
    run(
        "apt-get",
        "install",
        "-y",
        "-qq",
        "--no-install-recommends",
        *packages,
        DEBIAN_FRONTEND="noninteractive",
    )
    return True


def install_libraries() -> None:
    missing = [
        package
        for package, header in LIBRARIES.items()
        if not any(Path(prefix, "include", header).exists() for prefix in ("/usr", "/usr/local"))
    ]
    if missing and not install_debian_packages(missing):
        say(f"not installed: {' '.join(missing)}; CMake will download what it cannot find")


def install_programs(programs: dict[str, list[str]]) -> None:
    missing = [
        package
        for program, packages in programs.items()
        if shutil.which(program) is None
        for package in packages
    ]
    if missing and not install_debian_packages(missing):
        say(f"not installed: {' '.join(missing)}")


def install_tools(requirements: str) -> None:
    """Installs one of the requirements files into the local environment, unless it is there already."""
    wanted = ROOT / "scripts" / requirements
    stamp = VENV / requirements
    if stamp.exists() and stamp.read_text() == wanted.read_text():
        return
    if not (VENV / "bin" / "pip").exists():
        if importlib.util.find_spec("ensurepip") is None and not install_debian_packages(["python3-venv"]):
            raise SetupError("this Python cannot make a virtual environment; install python3-venv")
        run(sys.executable, "-m", "venv", VENV)
    if not python_version.is_suitable(VENV / "bin" / "python"):
        raise SetupError(f"the Python in {VENV} is not {python_version.WANTED}; delete that folder")
    say(f"installing into {VENV.name}: {' '.join(wanted.read_text().split())}")
    pip(VENV / "bin" / "python", "install", "-r", wanted)
    shutil.copyfile(wanted, stamp)


def require_halide_wheel() -> None:
    library, version = platform.libc_ver()
    has_glibc = library == "glibc" and [int(part) for part in version.split(".")[:2]] >= [2, 27]
    if platform.machine() != "x86_64" or not has_glibc:
        found = f"{library} {version}".strip() or "no glibc"
        raise SetupError(
            "Halide 21's wheel for Linux needs x86-64 and glibc 2.27 or later, and this is "
            f"{platform.system()} on {platform.machine()} with {found}. "
            "On Linux, build with a Halide of your own, as docs/cmake.md describes. "
            "Or generate on an x86-64 host, with --target and --cc."
        )


def set_up() -> None:
    require_halide_wheel()
    if "CXX" not in os.environ and not any(shutil.which(name) for name in ("c++", "g++", "clang++")):
        raise SetupError("found no C++ compiler; install g++ 12 or later")
    install_libraries()
    install_tools("requirements.txt")


def build(target: str, *options: str, preset: str = "default") -> None:
    set_up()
    folder = BUILD if preset == "default" else BUILD / preset
    generator = [] if (folder / "CMakeCache.txt").exists() else ["-G", "Ninja"]
    run("cmake", "--preset", preset, "--log-level=WARNING", *generator, *options)
    say(f"building {target}")
    run("cmake", "--build", folder, "--parallel", str(core_count()), "--target", target)
