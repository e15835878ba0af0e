"""Times networks in bands and as streams, beside the same networks run whole, and prints JSON lines."""

import argparse
import math
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import tilewright
from command import parser_for, report
from contestants import onnx_runtime
from deployed_models import MODELS
from turns import Call, time_in_turns
from unet3d import UNet3d

MOST_ERROR = 1e-3
ENOUGH_SECONDS = 10

Shape = tuple[int, ...]


class Upscaler(nn.Sequential):
    """Has the layers of Real-ESRGAN's compact design."""

    def __init__(self) -> None:
        hidden = [(nn.Conv2d(channels, 64, 3, padding=1), nn.PReLU(64)) for channels in (3, *[64] * 32)]
        super().__init__(*sum(hidden, ()), nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))
        for convolution, _ in hidden:
            nn.init.kaiming_normal_(convolution.weight, 0.25)  # Otherwise the picture would fade away.

    def forward(self, x: Any) -> Any:
        return super().forward(x) + nn.functional.interpolate(x, scale_factor=4)


class Labels(nn.Module):
    def forward(self, logits: Any) -> Any:
        return nn.functional.interpolate(logits, (321, 512, 512), mode="trilinear").argmax(1)


class WaveNet(nn.Module):
    def __init__(self, channels: int = 16, layers: int = 20) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(1, channels, 1), nn.Conv1d(channels, 1, 1)
        gates = (nn.Conv1d(channels, 2 * channels, 3, dilation=1 << layer % 10) for layer in range(layers))
        self.gates = nn.ModuleList(gates)
        self.mixes = nn.ModuleList(nn.Conv1d(channels, channels, 1) for _ in range(layers))

    def forward(self, x: Any) -> Any:
        x, skipped = self.first(x), 0
        for gate, mix in zip(self.gates, self.mixes, strict=True):
            signal, opening = gate(nn.functional.pad(x, (2 * gate.dilation[0], 0))).split(mix.in_channels, 1)
            gated = signal.tanh() * opening.sigmoid()
            x, skipped = x + mix(gated), skipped + gated
        return self.last(skipped)


@torch.no_grad()
def exported(make: Callable[[], Any], shape: Shape, path: Path, **options: Any) -> Path:
    if not path.exists():
        torch.manual_seed(0)
        torch.onnx.export(make().eval(), (torch.empty(shape),), path, dynamo=True, verbose=False, **options)
    return path


def normal(shape: Shape) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def require_close(name: str, got: Any, expected: Any) -> None:
    if not (error := np.linalg.norm(got - expected) / np.linalg.norm(expected)) <= MOST_ERROR:
        raise SystemExit(f"{name}: it is off the whole network's result by {error:.2g} of its norm")


def workspace_bytes(network: Any, shape: Shape) -> int:
    return network.prepare((shape,), (0, False)).workspace_bytes


def runtime_peak_bytes(path: Path, shape: Shape) -> int:
    """This must be called in a fresh process. The input and the output are part of the figure."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    onnx_runtime(path, 0)(normal(shape))
    return 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)


@dataclass(frozen=True)
class InBands:
    make: Callable[[], Any]
    shape: Shape
    whole_rows: int | None = None  # If the whole network is too large, it gets only the first of the rows.

    def __call__(self, name: str, arguments: argparse.Namespace) -> None:
        x = normal(self.shape)
        part = np.ascontiguousarray(x[:, :, : self.whole_rows])
        paths = [
            exported(self.make, one.shape, arguments.models / f"{name}_{one.shape[2]}.onnx")
            for one in (x, part)
        ]
        banded, whole = tilewright.load(paths[0]), tilewright.load(paths[1], memory="none")
        figures = {
            "bytes": workspace_bytes(banded, x.shape),
            "whole_bytes": workspace_bytes(whole, part.shape),
        }
        if self.whole_rows:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                figures["runtime_bytes"] = fresh.submit(runtime_peak_bytes, paths[1], part.shape).result()
        # The first half of those rows is too far from the others to depend on them.
        shared = np.s_[:, :, : self.whole_rows and self.whole_rows // 2]
        require_close(name, banded(x)[shared], whole(part)[shared])
        for threads in arguments.threads:
            calls = [partial(banded, x, threads=threads), partial(whole, part, threads=threads)]
            seconds, whole_seconds = time_in_turns(calls, arguments.rounds, ENOUGH_SECONDS)
            schedules = {"cpu": {"seconds": seconds, **figures}}
            report(name, threads, whole_seconds * x.size / part.size, schedules, peer="whole")


def pushed(network: Any, x: Any, length: int) -> list[Any]:
    stream = network.stream()
    pieces = [stream.push(x[..., at : at + length], threads=1) for at in range(0, x.shape[-1], length)]
    return [*pieces, stream.finish(threads=1)]


def time_stream(name: str, streamed: Call, whole: Call, rounds: int) -> None:
    seconds, whole_seconds = time_in_turns([streamed, whole], rounds, ENOUGH_SECONDS)
    report(name, 1, whole_seconds, {"cpu": {"seconds": seconds}}, peer="whole")


def wavenet(name: str, arguments: argparse.Namespace) -> None:
    """A second of sound comes 128 samples at a time, as it would to an audio callback."""
    x = normal((1, 1, 48000))
    open_length = [{2: torch.export.Dim.AUTO}]
    path = exported(WaveNet, x.shape, arguments.models / f"{name}.onnx", dynamic_shapes=open_length)
    network = tilewright.load(path, inputs={"x": f"1x1x?{x.shape[-1]}"}, stream=True)
    require_close(name, np.concatenate(pushed(network, x, 128), -1), network(x))
    time_stream(name, partial(pushed, network, x, 128), partial(network, x, threads=1), arguments.rounds)


def piper_decoder(name: str, arguments: argparse.Namespace) -> None:
    """This is the time to the first sound of a sentence of five seconds, beside that to all of it."""
    MODELS["piper"].write(path := arguments.models / "piper.onnx")
    start = "/Mul_7_output_0"
    x = normal((1, 192, math.ceil(5 * 22050 / 256)))
    network = tilewright.load(path, starts=[start], inputs={start: f"1x192x?{x.shape[-1]}"}, stream=True)
    require_close(name, np.concatenate(pushed(network, x, 8), -1), network(x))

    def first_sound() -> None:
        stream = network.stream()
        next(at for at in range(0, x.shape[-1], 8) if stream.push(x[..., at : at + 8], threads=1).size)

    time_stream(name, first_sound, partial(network, x, threads=1), arguments.rounds)


CASES: dict[str, Callable[[str, argparse.Namespace], None]] = {
    "upscaler": InBands(Upscaler, (1, 3, 1080, 1920)),
    "unet": InBands(partial(UNet3d, width=16), (1, 1, 320, 512, 512), whole_rows=64),
    "labels": InBands(Labels, (1, 25, 160, 133, 134)),
    "wavenet": wavenet,
    "piper_decoder": piper_decoder,
}


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        CASES[name](name, arguments)


if __name__ == "__main__":
    main()
