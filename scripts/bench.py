"""Builds and runs the benchmark on the workloads."""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import peers
import performance_page
import python_package
from environment import BUILD, ROOT, TOOL, SetupError, build, core_count, install_programs, pip, run, say
from page_tables import spread_table
from suites import AUTOSCHEDULERS, DEPLOYED, SUITES, Kind, Measurement, Suite

SCRIPTS = ROOT / "benchmarks"
RESULTS = BUILD / "benchmark"

Record = dict[str, Any]


def list_text(suite: Suite, layers: str) -> str:
    if suite.script:
        return "".join(f"{case}\n" for case in suite.workloads if re.search(layers, case))
    lines = []
    for workload in suite.workloads:
        for line in (ROOT / "benchmarks" / "workloads" / workload).read_text().splitlines():
            if line and not line.startswith("#") and re.search(layers, line.partition(":")[0]):
                lines.append(f"{line.replace(': conv ', f': {suite.op} ')} {suite.keys}\n")
    return "".join(lines[:: suite.every])


@cache
def python_for_models() -> Path:
    wheel = python_package.build_wheel()
    python = python_package.with_package(peers.python_with_pytorch("torchvision", "timm", "monai"), wheel)
    pip(python, "install", "diffusers", "onnxscript")
    # OpenVINO's only dependency beside NumPy sends telemetry, so we leave it out.
    pip(python, "install", "--no-deps", "openvino")
    return python


def deployed_command(listing: Path) -> list[str | Path]:
    """Fetches or exports the models of a list, and gives the start of the command that runs them."""
    python = python_for_models()
    pip(python, "install", "transformers", "scikit-image")
    # Its exporter needs few of its dependencies, and one of the others would replace our PyTorch.
    pip(python, "install", "--no-deps", "ultralytics", "opencv-python-headless", "psutil")
    run(python, SCRIPTS / "deployed_models.py", RESULTS / "deployed", listing)
    return [python, SCRIPTS / "deployed.py", RESULTS / "deployed"]


def check_deployed(pattern: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "models.txt")
        listing.write_text("".join(f"{name}\n" for name in DEPLOYED if re.search(pattern, name)))
        command = deployed_command(listing)
        run(*command, listing)
    quantised = [name for name in ("resnet18", "resnet50") if re.search(pattern, name)]
    run(command[0], SCRIPTS / "int8_accuracy.py", *quantised)


def records_of(command: list[str | Path], rounds: int) -> Iterator[Record]:
    command = [*command, f"--rounds={rounds}"]
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "examples")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
        for line in process.stdout or ():
            yield {**json.loads(line), "rounds": rounds}
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)


def command_for(suite: Suite, listing: Path, arguments: argparse.Namespace) -> list[str | Path]:
    """Prepares what a suite needs, and gives the start of the command that times it."""
    variants = [name for name in suite.variants if name == "cpu" or re.search(arguments.variants, name)]
    schedules = f"--schedules={','.join(variants)}"
    if suite.kind == Kind.PYTORCH:
        return [peers.python_with_pytorch(), SCRIPTS / "pytorch_peer.py", f"--tool={TOOL}"]
    if not suite.script:
        has_release = arguments.release and suite.kind == Kind.ONEDNN
        release = [f"--release={arguments.release.resolve()}"] if has_release else []
        return [BUILD / "bin" / "tilewright_benchmark", schedules, *release]
    if suite.kind == Kind.DEPLOYED:
        return deployed_command(listing)
    if suite.script in ("networks.py", "web.py"):  # The other scripts make their own models.
        run(python_for_models(), SCRIPTS / "network_models.py", RESULTS / "networks", listing)
    if suite.kind == Kind.WEB:
        install_programs({"chromium": ["chromium"]})
    last = schedules if suite.kind == Kind.WHOLE_MODELS else RESULTS / "networks"
    return [python_for_models(), SCRIPTS / suite.script, *suite.keys.split(), last]


def beside_a_peer(suite: Suite, listing: Path, arguments: argparse.Namespace) -> Iterator[Record]:
    if suite.kind == Kind.OVERHEAD:
        return records_of([python_for_models(), SCRIPTS / suite.script], arguments.rounds)
    command = command_for(suite, listing, arguments)
    threads = ",".join(map(str, sorted({1, core_count()})))
    return records_of([*command, listing, f"--threads={threads}"], arguments.rounds)


def beside_searches(suite: Suite, listing: Path, arguments: argparse.Namespace) -> Iterator[Record]:
    """Times each layer beside its tuned plan if tuning found one, and beside the suite's autoschedulers."""
    tuning = RESULTS / "tuning.jsonl"
    tuning.unlink(missing_ok=True)
    layers: list[str | Path] = ["--list", listing, "--tuning", tuning]
    run(TOOL, "tune", *layers, f"--budget={arguments.budget}")
    command: list[str | Path] = [TOOL, "compare", *layers, "-s", ",".join(suite.variants), "--json"]
    report = json.loads(subprocess.check_output([*command, f"--time-limit={arguments.budget}", "--rounds=5"]))
    for problem in report["problems"]:
        seconds = {
            row["name"]: row["median_ms"] / 1e3 for row in problem["schedules"] if row["status"] == "ok"
        }
        finished = [name for name in AUTOSCHEDULERS if name in seconds]
        yield {
            "name": problem["name"],
            "threads": report["threads"],
            "budget": arguments.budget,
            "finished": finished,
            "peer_seconds": min(
                (seconds[name] for name in finished), default=seconds.get("tuned", seconds["cpu"])
            ),
            "schedules": {name: {"seconds": time} for name, time in seconds.items()},
        }


def host_name() -> str:
    plan = json.loads(subprocess.check_output([TOOL, "plan", "pad input=1 padding=1", "--json"]))
    return str(plan["machine"]["name"])


def measure(suite: Suite, text: str, arguments: argparse.Namespace) -> list[Measurement]:
    say(f"{suite.name}: {suite.title}")
    commit = subprocess.check_output(
        ["git", "describe", "--always", "--abbrev=7", "--dirty"], cwd=ROOT, text=True
    ).strip()
    setting = {"commit": commit, "cpu": host_name()}
    measurements = []
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "layers.txt")
        listing.write_text(text)
        beside = beside_searches if "tuned" in suite.variants else beside_a_peer
        for record in beside(suite, listing, arguments):
            measurements.append(Measurement(record | setting))
            print(measurements[-1].summary(), flush=True)
    return measurements


def bench(arguments: argparse.Namespace) -> None:
    onednn = peers.install_onednn()
    if onednn is None:
        raise SetupError("the benchmark needs oneDNN 3.x: install micromamba or conda, or set DNNL_ROOT")
    build("tilewright_benchmark", *peers.build_options(onednn))
    RESULTS.mkdir(exist_ok=True)
    results = {}
    for suite in SUITES:
        if re.search(arguments.suites, suite.name) and (text := list_text(suite, arguments.layers)):
            if not (measurements := measure(suite, text, arguments)):
                continue
            results[suite] = measurements
            if arguments.layers == ".":
                (RESULTS / f"{suite.name}.json").write_text(json.dumps([m.record for m in results[suite]]))
    for suite, measurements in results.items():
        print(f"\n{suite.name}:\n\n{spread_table({suite.title: measurements})}")
    if arguments.write_page:
        write_page()


def library_bytes(problem: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        run(TOOL, "build", problem, "--name", "layer", "--shared", "--quiet", "-o", folder)
        return Path(folder, "liblayer.so").stat().st_size


def write_page() -> None:
    files = {suite: RESULTS / f"{suite.name}.json" for suite in SUITES}
    results = {
        suite: list(map(Measurement, json.loads(file.read_text())))
        for suite, file in files.items()
        if file.exists()
    }
    performance_page.write(results, library_bytes, ROOT / "docs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(suite.name for suite in SUITES)
    parser.add_argument("--suites", default=".", metavar="REGEX", help=f"among {names}")
    parser.add_argument("--layers", default=".", metavar="REGEX", help="the layers' or models' names")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each contestant")
    parser.add_argument("--budget", type=int, default=15, help="seconds for each search of each layer")
    parser.add_argument(
        "--variants", default=".", metavar="REGEX", help="to time beside the layers as they are written"
    )
    parser.add_argument("--release", type=Path, metavar="TOOL", help="time an earlier release's kernels too")
    parser.add_argument(
        "--write-page",
        action="store_true",
        help="rewrite the sections of docs/performance.md that have results",
    )
    parser.set_defaults(action=bench)
