"""Builds and runs the benchmark on the workloads."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import performance_page
from environment import BUILD, ROOT, SetupError, build, core_count, run, say
from suites import SUITES, Measurement, Suite

ONEDNN = BUILD / "onednn"
RESULTS = BUILD / "benchmark"


def find_onednn() -> Path | None:
    """The folder of a oneDNN 3.x's CMake package, with OpenMP threads."""
    prefixes = [
        ONEDNN,
        *(Path(os.environ[name]) for name in ("DNNL_ROOT", "CONDA_PREFIX") if name in os.environ),
    ]
    folders = (prefix / library / "cmake" / "dnnl" for prefix in prefixes for library in ("lib", "lib64"))
    return next((folder for folder in folders if folder.is_dir()), None)


def install_onednn() -> Path | None:
    """Finds oneDNN, or installs it if there is a program that can."""
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if find_onednn() is None and installer is not None:
        say(f"installing conda-forge's oneDNN into {ONEDNN.relative_to(ROOT)}")
        run(installer, "create", "--quiet", "--yes", "-p", ONEDNN, "-c", "conda-forge", "onednn=3.*=omp*")
    return find_onednn()


def build_options(onednn: Path) -> list[str]:
    return ["-DTILEWRIGHT_BENCHMARKS=ON", f"-Ddnnl_DIR={onednn}"]


def list_text(suite: Suite, layers: str) -> str:
    lines = []
    for line in (ROOT / "benchmarks" / "workloads" / suite.workload).read_text().splitlines():
        if line and not line.startswith("#") and re.search(layers, line.partition(":")[0]):
            if suite.as_gradient:
                line = re.sub(r" padding_mode=\w+", "", line.replace(": conv ", ": conv_grad_input "))
            lines.append(f"{line} {suite.keys}\n")
    return "".join(lines)


def measure(suite: Suite, text: str, arguments: argparse.Namespace) -> list[Measurement]:
    say(suite.title)
    schedules = [name for name in suite.schedules if name in ("cpu", "strict") or not arguments.cpu_only]
    measurements = []
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as listing:
        listing.write(text)
        listing.flush()
        command = [
            str(BUILD / "bin" / "tilewright_benchmark"),
            listing.name,
            f"--schedules={','.join(schedules)}",
            f"--threads={','.join(map(str, sorted({1, core_count()})))}",
            f"--rounds={arguments.rounds}",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                measurements.append(Measurement(json.loads(line)))
                print(measurements[-1].summary(), flush=True)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return measurements


def bench(arguments: argparse.Namespace) -> None:
    onednn = install_onednn()
    if onednn is None:
        raise SetupError("the benchmark needs oneDNN 3.x: install micromamba or conda, or set DNNL_ROOT")
    build("tilewright_benchmark", *build_options(onednn))
    RESULTS.mkdir(exist_ok=True)
    results = {}
    for suite in SUITES:
        if re.search(arguments.suites, suite.name) and (text := list_text(suite, arguments.layers)):
            results[suite] = measure(suite, text, arguments)
            if arguments.layers == "." and not arguments.cpu_only:
                records = [
                    {**measurement.record, "rounds": arguments.rounds} for measurement in results[suite]
                ]
                (RESULTS / f"{suite.name}.json").write_text(json.dumps(records))
    print(f"\n{performance_page.ratio_table(results)}")
    print(f"With math=strict:\n\n{performance_page.ratio_table(results, Measurement.strict_speed)}")
    if arguments.write_page:
        write_page()


def write_page() -> None:
    files = {suite: RESULTS / f"{suite.name}.json" for suite in SUITES}
    if missing := [suite.name for suite, file in files.items() if not file.exists()]:
        raise SetupError(f"the page needs a whole run of every suite; missing: {', '.join(missing)}")
    results = {suite: list(map(Measurement, json.loads(file.read_text()))) for suite, file in files.items()}
    (ROOT / "docs" / "performance.md").write_text(performance_page.page(results))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(suite.name for suite in SUITES)
    parser.add_argument("--suites", default=".", metavar="REGEX", help=f"among {names}")
    parser.add_argument("--layers", default=".", metavar="REGEX", help="the layers' names")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contestant")
    parser.add_argument("--cpu-only", action="store_true", help="leave out the ascend and table schedules")
    parser.add_argument("--write-page", action="store_true", help="rewrite docs/performance.md")
    parser.set_defaults(action=bench)
