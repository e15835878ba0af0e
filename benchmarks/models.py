"""Times whole models, accelerated and in eager PyTorch, and prints JSON lines as main.cpp does."""

import argparse
import copy
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import monai
import timm
import torch
from torch import Tensor, nn

import tilewright.torch
from turns import Call, time_in_turns
from unet3d import UNet3d, synthetic_batch

ENOUGH_SECONDS = 5
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}


def unet(side: int = 64) -> tuple[nn.Module, Tensor, Tensor | None]:
    return UNet3d(), *synthetic_batch(1, side)


def unet_on_a_ball() -> tuple[nn.Module, Tensor, Tensor | None]:
    """The volume is a ball of data in zeros, as a skull-stripped scan is."""
    model, volume, labels = unet()
    axis = torch.linspace(-1, 1, volume.shape[-1])
    is_inside = torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij")).norm(dim=0) < 0.7
    return model, volume * is_inside, labels * is_inside


def medical(
    name: str, *arguments: Any, **options: Any
) -> Callable[[], tuple[nn.Module, Tensor, Tensor | None]]:
    """One of MONAI's networks, on a MetaTensor, which is what its transforms deliver."""

    def make() -> tuple[nn.Module, Tensor, Tensor | None]:
        volume, labels = synthetic_batch(1, 64)
        return (
            getattr(monai.networks.nets, name)(*arguments, **options),
            monai.data.MetaTensor(volume),
            labels,
        )

    return make


def resnet() -> tuple[nn.Module, Tensor, Tensor | None]:
    """The image is smooth noise, which has a clearer top five than white noise."""
    image = nn.functional.interpolate(torch.randn(1, 3, 14, 14), size=224, mode="bicubic")
    return timm.create_model("resnet18.a1_in1k", pretrained=True), image, None


def inference(model: nn.Module, source: Tensor, _: Tensor | None) -> Call:
    model.eval()
    return torch.inference_mode()(lambda: model(source))


def training(model: nn.Module, source: Tensor, labels: Tensor | None) -> Call:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step() -> list[Tensor]:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(source), labels).backward()
        optimizer.step()
        return [parameter.grad for parameter in model.parameters() if parameter.grad is not None]

    return step


CASES: dict[str, tuple[Callable[[], Any], Callable[..., Call]]] = {
    "unet_inference": (unet, inference),
    "small_unet_inference": (lambda: unet(24), inference),
    "unet_training": (unet, training),
    "unet_training_zero_background": (unet_on_a_ball, training),
    "resnet18_inference": (resnet, inference),
    "dynunet_training": (
        medical("DynUNet", 3, 1, 3, [3] * 5, [1, 2, 2, 2, 2], [2] * 4, filters=[32, 64, 128, 256, 320]),
        training,
    ),
    "segresnet_training": (medical("SegResNet", 3, init_filters=16, in_channels=1, out_channels=3), training),
    "basicunet_training": (medical("BasicUNet", 3, 1, 3), training),
}


# Against PyTorch in f32, as a share of the norm. A gradient also differs wherever rounding flips a ReLU.
MOST_ERRORS: dict[Any, float] = {inference: 2e-4, training: 1e-2}


def relative_error(result: Any, exact: Any) -> float:
    result, exact = (torch.cat([part.flatten() for part in parts]) for parts in (result, exact))
    return float((result.float() - exact).norm() / exact.norm())


def measure(name: str, arguments: argparse.Namespace) -> None:
    torch.manual_seed(0)
    make, use = CASES[name]
    model, source, labels = make()
    exact = use(copy.deepcopy(model), source, labels)()
    dtype = TYPES[arguments.dtype]
    last = torch.channels_last if source.dim() == 4 else torch.channels_last_3d

    def contestant(memory_format: Any, is_ours: bool) -> Call:
        own = copy.deepcopy(model).to(dtype=dtype, memory_format=memory_format)
        if is_ours:
            target = "x86-64-avx2" if arguments.only_avx2 else None
            tilewright.torch.accelerate(own, target=target, progress=False)
        return use(own, source.to(dtype=dtype, memory_format=memory_format), labels)

    def first_call() -> tuple[Call, Tensor, float]:
        tilewright.torch._kernels._outcomes.clear()
        call = contestant(torch.contiguous_format, True)
        start = time.perf_counter()
        return call, call(), time.perf_counter() - start

    with tempfile.TemporaryDirectory() as os.environ["TILEWRIGHT_CACHE_DIR"]:
        _, _, cold_seconds = first_call()
        ours, result, cached_seconds = first_call()
        ours_last = contestant(last, True)
        ours_last()
    theirs = [contestant(memory_format, False) for memory_format in (last, torch.contiguous_format)]
    peer_results = [call() for call in theirs]

    error, peer_error = relative_error(result, exact), max(relative_error(one, exact) for one in peer_results)
    if error > max(MOST_ERRORS[use], 1.5 * peer_error):
        raise SystemExit(f"{name}: the result is off by {error:.2g}, and PyTorch's by {peer_error:.2g}")
    has_same_top = torch.equal(result.topk(5).indices, exact.topk(5).indices) if make is resnet else None
    if has_same_top is False and dtype == torch.float32:
        raise SystemExit(f"{name}: the top five differ")

    for threads in map(int, arguments.threads.split(",")):
        torch.set_num_threads(threads)
        seconds, last_seconds, *peer_seconds = time_in_turns(
            [ours, ours_last, *theirs], arguments.rounds, ENOUGH_SECONDS
        )
        figures = {
            "seconds": seconds,
            "channels_last_seconds": last_seconds,
            "cold_seconds": cold_seconds,
            "cached_seconds": cached_seconds,
            "error": error,
        }
        line = {
            "name": name,
            "threads": threads,
            "peer": torch.__version__,
            "peer_seconds": min(peer_seconds),
            "peer_error": peer_error,
        }
        print(json.dumps({**line, "has_same_top": has_same_top, "schedules": {"cpu": figures}}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, help=f"a file that names some of {', '.join(CASES)}")
    parser.add_argument("--dtype", choices=TYPES, default="f32")
    parser.add_argument("--only-avx2", action="store_true", help="holds both sides to a CPU without bf16")
    parser.add_argument("--threads", required=True)
    parser.add_argument("--rounds", type=int, required=True)
    arguments = parser.parse_args()
    if arguments.only_avx2:  # PyTorch reads these when it first needs them.
        os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")
        if torch.backends.cpu.get_cpu_capability() != "AVX2" or torch.ops.mkldnn._is_mkldnn_bf16_supported():
            raise SystemExit("PyTorch cannot be held to AVX2 here")
    for name in arguments.list.read_text().split():
        measure(name, arguments)


if __name__ == "__main__":
    main()
