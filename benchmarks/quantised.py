"""Times quantised networks beside the peers' int8 and our own f32, and prints JSON lines."""

import argparse
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import network_models
from calibration import MOST_ERROR_RATIO, quantise
from command import parser_for, report
from contestants import Built, onnx_runtime, open_vino, peer_versions
from deployed_models import MODELS
from turns import time_in_turns

CALIBRATION_INPUTS = 2
ENOUGH_SECONDS = 2


def prepared(name: str, folder: Path) -> tuple[Path, Path, list[Any]]:
    """Gives the model in f32, the same in int8, and their inputs. Authors' own int8 files come first."""
    exact, quantised = folder / f"{name}.onnx", folder / f"{name}_int8.onnx"
    if quantised.stem in MODELS:
        for path in (exact, quantised):
            MODELS[path.stem].write(path)
        return exact, quantised, list(MODELS[name].inputs())
    _, shape = network_models.NETWORKS[name]
    if not exact.exists():
        network_models.export(name, exact, is_dynamic=False)
    if not quantised.exists():
        quantise(
            exact,
            quantised,
            np.random.default_rng(1).standard_normal((CALIBRATION_INPUTS, *shape), np.float32),
        )
    return exact, quantised, [np.random.default_rng(0).standard_normal(shape, np.float32)]


def measure(name: str, arguments: argparse.Namespace) -> None:
    with redirect_stdout(sys.stderr):  # Some models print as they are made, and the output is for JSON.
        exact, quantised, inputs = prepared(name, arguments.models)
    built = {
        "cpu": Built(quantised.with_suffix(".built"), f"--model={quantised}"),
        "f32": Built(exact.with_suffix(".built"), f"--model={exact}"),
    }
    (expected,) = onnx_runtime(exact, 0)(*inputs)

    def error_of(run: Any) -> float:
        return float(np.linalg.norm(run(*inputs)[0] - expected) / np.linalg.norm(expected))

    plain_error = error_of(onnx_runtime(quantised, 0, optimises=False))
    for threads in arguments.threads:
        runners = {key: one.runner(threads) for key, one in built.items()}
        runners["ONNX Runtime"] = onnx_runtime(quantised, threads)
        runners["OpenVINO"] = open_vino(quantised, threads, "f32")
        results = {key: {"error": error_of(run)} for key, run in runners.items()}
        if not (error := results["cpu"]["error"]) <= MOST_ERROR_RATIO * plain_error:
            raise SystemExit(f"{name}: it is {error:.2g} from f32, and ONNX Runtime {plain_error:.2g}")
        calls = [partial(run, *inputs) for run in runners.values()]
        times = time_in_turns(calls, arguments.rounds, ENOUGH_SECONDS)
        for one, seconds in zip(results.values(), times, strict=True):
            one["seconds"] = seconds
        ours = {key: results.pop(key) for key in built}
        peer = min(results, key=lambda key: results[key]["seconds"])
        more = {"peer": peer, "peers": results, "plain_error": plain_error, **peer_versions()}
        report(name, threads, results[peer]["seconds"], ours, **more)


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        measure(name, arguments)


if __name__ == "__main__":
    main()
