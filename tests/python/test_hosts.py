"""The Pythons and machines that we can be built on, and what a killed process leaves there."""

import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tilewright
from tilewright._tool import library_folder


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module


def test_the_wheel_claims_the_pythons_that_halide_has(script):
    minors = script("python_version").MINOR_VERSIONS
    claimed = importlib.metadata.metadata("tilewright")["Requires-Python"].replace(" ", "").split(",")
    assert set(claimed) == {f">=3.{min(minors)}", f"<3.{max(minors) + 1}"}


def test_an_unsuitable_python_finds_another_or_says_what_is_needed(script, monkeypatch, tmp_path):
    suitable, unsuitable = sys.executable, tmp_path / "python3.13"
    unsuitable.write_text("#!/bin/sh\nexit 1\n")
    unsuitable.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(unsuitable))
    monkeypatch.setattr(os, "execvp", lambda program, _: sys.exit(f"started {program}"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=r"needs CPython 3\.10 to 3\.13"):
        script("python_version").switch(tmp_path)
    (tmp_path / "python3.12").symlink_to(Path(suitable).resolve())
    with pytest.raises(SystemExit, match=r"started python3\.12"):
        script("python_version").switch(tmp_path)


@pytest.mark.parametrize(
    ("machine", "library"),
    [("aarch64", ("glibc", "2.36")), ("x86_64", ("", "")), ("x86_64", ("glibc", "2.9"))],
)
def test_a_host_without_a_halide_wheel_is_told_so(script, monkeypatch, machine, library):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "libc_ver", lambda: library)
    environment = script("environment")
    with pytest.raises(environment.SetupError, match=f"on {machine} .* a Halide of your own"):
        environment.require_halide_wheel()


def test_the_tool_removes_the_folder_of_a_killed_process_only(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    dying = "import os, tilewright._tool as tool\nwith tool.library_folder(): os.kill(os.getpid(), 9)"
    subprocess.call([sys.executable, "-c", dying])
    with library_folder() as live:
        assert len(list(tmp_path.iterdir())) == 2
        tilewright.compile("pad input=4 padding=1")
        assert list(tmp_path.iterdir()) == [live]


def test_a_network_file_past_its_limit_is_refused_unread(tmp_path):
    (path := tmp_path / "huge.network").touch()
    os.truncate(path, 1 << 40)
    with pytest.raises(ValueError, match="holds at most 64"):
        tilewright.load(path)
