"""Makes a function of an ONNX file, in each runtime. It takes the inputs, and gives a list of the outputs."""

import json
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino

from tilewright._network import NAME, Network
from tilewright._tool import TOOL, tool_environment

Runner = Callable[..., Sequence[Any]]


def onnx_runtime(model: Path | bytes, threads: int, optimises: bool = True) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # It would warn of each unused initializer.
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Its threads spin within a call, but must not go on into another contestant's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options)
    names = [port.name for port in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def open_vino(path: Path, threads: int, dtype: str) -> Runner:
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": dtype,
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda *inputs: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


def peer_versions() -> dict[str, Any]:
    return {
        "onnxruntime": onnxruntime.__version__,
        "openvino": openvino.__version__.partition("-")[0],
        "has_bf16": "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
    }


def ours(network: Network, threads: int) -> Runner:
    call = partial(network, threads=threads)
    return call if len(network.outputs) > 1 else lambda *inputs: [call(*inputs)]


def seconds_of(action: Callable[[], Any]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run_tool(*arguments: str) -> bytes:
    return subprocess.check_output([TOOL, *arguments], env=tool_environment())


class Built:
    """A network's C library, as `tilewright build` writes it into a folder with a cache of its own."""

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder, self.cache = folder, folder / "cache"
        command = ["build", *flags, f"--name={NAME}", "--shared", "--emit=json", "--quiet"]
        self.build = partial(run_tool, *command, f"--output={folder}", f"--cache={self.cache}")
        self.generation_seconds = seconds_of(self.build)
        self.library = folder / f"lib{NAME}.so"
        self.description = json.loads((folder / f"{NAME}.json").read_text())

    def runner(self, threads: int) -> Runner:
        """Reads and packs the weights file, and returns a function that runs the network."""
        weights = np.memmap(self.folder / f"{NAME}.safetensors", np.uint8, "r")
        return ours(Network(self.library, self.description, weights, (threads, False)), threads)

    def figures(self) -> dict[str, float]:
        return {
            "generation_seconds": self.generation_seconds,
            "cached_seconds": seconds_of(self.build),
            "library_bytes": self.library.stat().st_size,
            "workspace_share": self.description["tensor_bytes"] / self.description["peak_live_bytes"],
        }
