"""Holds deployed models to ONNX Runtime's results, in Python and in C. With --rounds, it times them too."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import tilewright
from c_caller import run_from_c
from command import parser_for, report
from contestants import Built, Runner, onnx_runtime, open_vino, ours, peer_versions
from turns import time_in_turns

MOST_ERROR = 1e-3
ENOUGH_SECONDS = 2

# These inputs choose a branch, and are pinned to the value that they have in the model's inputs.
PINNED = {"silero_vad": {"sr"}}
# The weights of these are seeded, so some scores nearly tie, and their boxes may come in another order.
DETECTORS = {"yolo10_top_k", "yolo8_with_nms", "ssdlite"}
# The phases of a sine source add up over the whole sound, so one rounding changes all that follows it.
BEFORE_CHAOS = {"kokoro": ["/encoder/F0_proj/Conv_output_0", "/decoder/decoder/generator/LeakyRelu_output_0"]}

Tensors = Sequence[Any]


def distance(got: Tensors, expected: Tensors) -> float:
    """Returns the largest of the outputs' errors, each as a share of its norm."""
    if [one.shape for one in got] != [one.shape for one in expected]:
        return np.inf
    errors = [
        np.linalg.norm(np.subtract(a, b, dtype=float)) / (np.linalg.norm(b) + 1e-30)
        for a, b in zip(got, expected, strict=True)
    ]
    return float(np.max(errors))


def distance_as_sets(got: Tensors, expected: Tensors) -> float:
    """Pairs each box with the nearest of the others. A box is a row of all the outputs, side by side."""
    if [one.shape for one in got] != [one.shape for one in expected]:
        return np.inf
    a, b = ([np.squeeze(one) for one in outputs] for outputs in (got, expected))
    _, order = linear_sum_assignment(cdist(np.column_stack(b), np.column_stack(a)))
    return distance([one[order] for one in a], b)


class Case:
    """A model, its inputs, and what it should give for them."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        self.inputs = list(np.load(path.with_suffix(".npz")).values())
        model = onnx.load(path)
        named = dict(zip((one.name for one in model.graph.input), self.inputs, strict=False))
        self.constants = {name: named.pop(name) for name in PINNED.get(self.name, ())}
        self.open_inputs = list(named.values())

        self.ends = BEFORE_CHAOS.get(self.name, [])
        model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, self.ends))
        content = model.SerializeToString()
        plain, optimised = (onnx_runtime(content, 0, optimises)(*self.inputs) for optimises in (False, True))
        own_outputs = len(plain) - len(self.ends)
        compared = slice(own_outputs if self.ends else 0, None)
        self.shapes = [one.shape for one in plain[:own_outputs]]
        self.expected = plain[compared]
        self.most_error = max(MOST_ERROR, 3 * self.error_of(optimised[compared]))

    def error_of(self, results: Tensors) -> float:
        return (distance_as_sets if self.name in DETECTORS else distance)(results, self.expected)

    def check(self, network: Any, built: Built) -> float:
        results = ours(network, 0)(*self.open_inputs)
        if [one.shape for one in results] != self.shapes:
            raise SystemExit(
                f"{self.name}: the shapes are {[one.shape for one in results]}, not {self.shapes}"
            )
        if distance(run_from_c(built, self.open_inputs), results) != 0:
            raise SystemExit(f"{self.name}: C and Python give different results")
        if self.ends:
            results = tilewright.load(self.path, ends=self.ends, progress=False)(*self.open_inputs)
        if not (error := self.error_of(results)) <= self.most_error:
            raise SystemExit(f"{self.name}: the result is off by {error:.2g} of its norm")
        return error

    def peers(self, threads: int) -> dict[str, Runner]:
        runners = {"ONNX Runtime": onnx_runtime(self.path, threads)}
        try:
            (other := open_vino(self.path, threads, "f32"))(*self.inputs)
            runners["OpenVINO"] = other
        except Exception as error:  # Its exceptions have no other base in common.
            print(f"{self.name}: OpenVINO cannot run it: {str(error).strip()[:200]}", file=sys.stderr)
        return runners


def measure(case: Case, folder: Path, arguments: argparse.Namespace) -> None:
    flags = [f"--constant={name}={value}" for name, value in case.constants.items()]
    built = Built(folder, f"--model={case.path}", *flags)
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(built.cache)
    network = tilewright.load(case.path, constants=case.constants, progress=False)
    figures = {"error": case.check(network, built), "generation_seconds": built.generation_seconds}
    if not arguments.rounds:
        print(f"{case.name}: off by {figures['error']:.1e}; generated in {built.generation_seconds:.0f} s")
        return
    for threads in arguments.threads:
        peers = case.peers(threads)
        calls = [partial(run, *case.inputs) for run in peers.values()]
        own = partial(network, *case.open_inputs, threads=threads)
        seconds, *others = time_in_turns([own, *calls], arguments.rounds, ENOUGH_SECONDS)
        peer_seconds, peer = min(zip(others, peers, strict=True))
        schedules = {"cpu": {"seconds": seconds, **figures}}
        report(case.name, threads, peer_seconds, schedules, peer=peer, **peer_versions())


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            measure(Case(arguments.models / f"{name}.onnx"), Path(folder), arguments)


if __name__ == "__main__":
    main()
