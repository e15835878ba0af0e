"""Times networks beside ONNX Runtime and OpenVINO, and prints JSON lines as main.cpp does."""

import argparse
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from command import parser_for, report
from contestants import Built, onnx_runtime, open_vino, peer_versions, run_tool
from turns import time_in_turns

# These limit the difference from ONNX Runtime in f32, as a share of the norm. `check --model` allows the
# same.
MOST_ERRORS = {"f32": 1e-3, "bf16": 1e-1}
ENOUGH_SECONDS = 2


class InaccurateError(Exception):
    """A network's result is too far off to be timed."""


def with_open_extents(path: Path, folder: Path, source: dict[str, Any]) -> Built:
    """Builds the network with its batch and extents open, and the model's own sizes as the typical ones."""
    batch, channels, *extents = source["shape"]
    shape = "x".join([f"?{batch}", str(channels), *(f"?{extent}" for extent in extents)])
    return Built(folder, f"--model={path}", f"--input={source['name']}={shape}")


def measure(path: Path, folder: Path, arguments: argparse.Namespace) -> None:
    built = {"cpu": Built(folder / "static", f"--model={path}", f"--dtype={arguments.dtype}")}
    (source,) = built["cpu"].description["inputs"]
    if (dynamic := path.with_suffix(".dynamic.onnx")).exists() and arguments.dtype == "f32":
        built["open_extents"] = with_open_extents(dynamic, folder / "dynamic", source)
    figures = {name: one.figures() for name, one in built.items()}
    x = np.random.default_rng(0).standard_normal(source["shape"], np.float32)
    (expected,) = onnx_runtime(path, 0)(x)

    for threads in arguments.threads:
        makers = {name: partial(one.runner, threads) for name, one in built.items()}
        makers["OpenVINO"] = partial(open_vino, path, threads, arguments.dtype)
        if arguments.dtype == "f32":  # ONNX Runtime has no bf16 convolution for x86.
            makers["ONNX Runtime"] = partial(onnx_runtime, path, threads)
        runners, results = {}, {}
        for name, make in makers.items():
            start = time.perf_counter()
            runners[name] = make()
            (result,) = runners[name](x)
            results[name] = {
                "first_call_seconds": time.perf_counter() - start,
                "error": float(np.linalg.norm(result - expected) / np.linalg.norm(expected)),
            }
        for name in built:
            if not (error := results[name]["error"]) <= max(
                MOST_ERRORS[arguments.dtype], results["OpenVINO"]["error"]
            ):
                raise InaccurateError(f"{path.stem}, {name}: the result is off by {error:.2g} of its norm")
        times = time_in_turns([partial(run, x) for run in runners.values()], arguments.rounds, ENOUGH_SECONDS)
        for one, seconds in zip(results.values(), times, strict=True):
            one["seconds"] = seconds
        ours = {name: results.pop(name) | figures[name] for name in built}
        peer = min(results, key=lambda name: results[name]["seconds"])
        more = {"peer": peer, "peers": results, **peer_versions()}
        report(path.stem, threads, results[peer]["seconds"], ours, **more)


def simulate(path: Path, folder: Path, counts: list[int]) -> None:
    """Simulates each number of cores, with the plans that a machine of that size would get."""
    for cores in counts:
        flags = [f"--model={path}", f"--cores={cores}", f"--simulate={cores}", f"--cache={folder}"]
        profile = json.loads(run_tool("profile", *flags, "--rounds=3", "--json"))
        (simulated,) = profile["simulated"]
        limiting = profile["steps"][simulated["limiting_steps"][0] - 1]
        figures = {"seconds": simulated["milliseconds"] / 1e3, "limiting": limiting}
        report(path.stem, cores, profile["milliseconds"] / 1e3, {"cpu": figures})


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--dtype", choices=MOST_ERRORS, default="f32", help="ours and OpenVINO's")
    parser.add_argument("--simulate", metavar="CORES,...", help="time no peer, but simulate so many cores")
    arguments = parser.parse_args()
    for name in arguments.names:
        path = arguments.models / f"{name}.onnx"
        with tempfile.TemporaryDirectory() as folder:
            if arguments.simulate:
                simulate(path, Path(folder), list(map(int, arguments.simulate.split(","))))
                continue
            try:
                measure(path, Path(folder), arguments)
            except InaccurateError as error:
                if arguments.dtype == "f32":
                    raise SystemExit(str(error)) from None
                print(error, file=sys.stderr)  # A model may not bear bf16. The page names those left out.


if __name__ == "__main__":
    main()
