"""Finds a Python for which Halide has a wheel. Any Python 3 can run this file, so that it can say so."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

# Halide 21's wheels end at 3.13, and our own code starts at 3.10. pyproject.toml states the same range.
MINOR_VERSIONS = (13, 12, 11, 10)
WANTED = f"CPython 3.{MINOR_VERSIONS[-1]} to 3.{MINOR_VERSIONS[0]}"
PROBE = f"""
import sys, sysconfig
is_usual = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
sys.exit(not (is_usual and sys.version_info[1] in {MINOR_VERSIONS}))
"""


def is_suitable(python: "str | Path") -> bool:
    """Runs the Python to find out, since a version manager's shim may exist and yet fail."""
    silent = subprocess.DEVNULL
    found = shutil.which(str(python))
    return found is not None and subprocess.call([found, "-c", PROBE], stdout=silent, stderr=silent) == 0


def switch(environment: Path) -> None:
    """Starts this script again under a suitable Python, unless this is one."""
    if is_suitable(sys.executable):
        return
    for python in (str(environment / "bin" / "python"), *(f"python3.{minor}" for minor in MINOR_VERSIONS)):
        if is_suitable(python):
            os.execvp(python, [python, *sys.argv])
    sys.exit(
        f"dev.py: Halide 21's wheel needs {WANTED}, not free-threaded. This is "
        f"{platform.python_implementation()} {platform.python_version()}, and the PATH has none of those. "
        "Install one, or build with a Halide of your own, as docs/cmake.md describes."
    )
