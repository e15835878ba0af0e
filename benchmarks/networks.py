"""Times ONNX models beside ONNX Runtime and OpenVINO, in turns, once our result is known to be right."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import onnxruntime
import openvino

import tilewright
from turns import time_in_turns

GROUPS = {
    "volumes": ("dynunet", "segresnet", "basicunet", "wan_decoder"),
    "dense": ("resnet18", "resnet50", "image_decoder", "vocoder"),
    "light": ("mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "convnext_tiny"),
}
MOST_ERROR = 1e-3
ENOUGH_SECONDS = 2

Runner = Callable[[Any], Any]


def onnx_runtime(path: Path, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin within a call, but must not go on into another contestant's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options)
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def open_vino(path: Path, threads: int, dtype: str) -> Runner:
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": dtype,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True, share_outputs=True)[0]


def measure(path: Path, threads: int, dtype: str, rounds: int) -> float:
    """Prints a line, and gives the faster peer's time over ours. Errors are from ONNX Runtime's f32."""
    network = tilewright.load(path, dtype=dtype, cores=threads)
    x = np.random.default_rng(0).standard_normal(network.inputs[0]["shape"], np.float32)
    runners: dict[str, Runner] = {
        "ours": lambda x: network(x, threads=threads),
        "OpenVINO": open_vino(path, threads, dtype),
        "ONNX Runtime": onnx_runtime(path, threads),
    }
    expected = runners["ONNX Runtime"](x)
    errors = [
        np.linalg.norm(run(x) - expected) / np.linalg.norm(expected) for run in list(runners.values())[:2]
    ]
    if not errors[0] <= (MOST_ERROR if dtype == "f32" else math.inf):
        raise SystemExit(f"{path}: our result is off by {errors[0]:.2g} of its norm")
    seconds = time_in_turns([partial(run, x) for run in runners.values()], rounds, ENOUGH_SECONDS)
    speed = min(seconds[1:]) / seconds[0]
    times = "  ".join(f"{name} {1e3 * one:7.2f} ms" for name, one in zip(runners, seconds, strict=True))
    print(
        f"{path.stem:<19} {dtype} threads={threads}  {speed:.2f}x  {times}  "
        f"errors: ours {errors[0]:.1e}, OpenVINO {errors[1]:.1e}",
        flush=True,
    )
    return speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--dtype", choices=("f32", "bf16"), default="f32", help="ours and OpenVINO's")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    for threads in arguments.threads:
        speeds = {
            path.stem: measure(path, threads, arguments.dtype, arguments.rounds) for path in arguments.models
        }
        for group, names in GROUPS.items():
            if set(names) <= set(speeds):
                print(f"{group}, threads={threads}: {geometric_mean(speeds[name] for name in names):.2f}x")


if __name__ == "__main__":
    main()
