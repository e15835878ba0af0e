"""Times whole models, accelerated and in eager PyTorch, and prints JSON lines as main.cpp does."""

import argparse
import contextlib
import copy
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import monai
import timm
import torch
from torch import Tensor, nn

import tilewright.torch
from command import report
from network_models import NETWORKS, prepared
from turns import Call, time_in_turns
from unet3d import UNet3d, synthetic_batch

ENOUGH_SECONDS = 3
# A model allocates as it runs, and the first call of a turn pays for fresh pages, by an amount that depends
# on who ran before. So each turn has a second call.
LEAST_CALLS = 2


def unet() -> tuple[nn.Module, Tensor, Tensor | None]:
    return UNet3d(), *synthetic_batch(1, 64)


def unet_on_a_ball() -> tuple[nn.Module, Tensor, Tensor | None]:
    """The volume is a ball of data in zeros, as a skull-stripped scan is."""
    model, volume, labels = unet()
    axis = torch.linspace(-1, 1, volume.shape[-1])
    is_inside = torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij")).norm(dim=0) < 0.7
    return model, volume * is_inside, labels * is_inside


def network(name: str) -> tuple[nn.Module, Tensor, Tensor | None]:
    model, source = prepared(name)
    return model, source, None


def medical(name: str) -> tuple[nn.Module, Tensor, Tensor | None]:
    """Gives one of MONAI's networks a MetaTensor, since that is what MONAI's transforms deliver."""
    volume, labels = synthetic_batch(1, 64)
    return prepared(name)[0].train(), monai.data.MetaTensor(volume), labels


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
    "unet_training": (unet, training),
    "unet_training_zero_background": (unet_on_a_ball, training),
    "trained_resnet18": (resnet, inference),
    **{
        f"{name}_training": (partial(medical, name), training)
        for name in ("dynunet", "segresnet", "basicunet")
    },
    **{name: (partial(network, name), inference) for name in NETWORKS},
}


# These limit the difference from PyTorch in f32, as a share of the norm. Training is allowed more, since a
# gradient also differs wherever rounding flips a ReLU.
MOST_ERRORS: dict[Any, float] = {inference: 2e-4, training: 1e-2}


def relative_error(result: Any, exact: Any) -> float:
    result, exact = (torch.cat([part.flatten() for part in parts]) for parts in (result, exact))
    return float((result.float() - exact).norm() / exact.norm())


def frozen_contestants(model: nn.Module, source: Tensor, folder: Path) -> dict[str, Call]:
    """Returns calls of the frozen module, and of its C library on the library's own threads."""
    frozen = tilewright.torch.freeze(model.eval(), source, progress=False)
    frozen.save(folder / "saved.network")
    library, array = tilewright.load(folder / "saved.network", progress=False), source.numpy()
    return {
        "frozen": torch.inference_mode()(lambda: frozen(source)),
        "library": lambda: torch.from_numpy(library(array, threads=torch.get_num_threads())),
    }


def measure(name: str, arguments: argparse.Namespace) -> None:
    torch.manual_seed(0)
    make, use = CASES[name]
    with contextlib.redirect_stdout(sys.stderr):  # Some models print as they are made.
        model, source, labels = make()
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    last = formats.get(source.dim(), torch.contiguous_format)

    def contestant(memory_format: Any, is_ours: bool) -> Call:
        own = copy.deepcopy(model)
        for parameter in own.parameters():
            if parameter.dim() == source.dim():
                parameter.data = parameter.data.contiguous(memory_format=memory_format)
        if is_ours:
            tilewright.torch.accelerate(own, progress=False)
        return use(own, source.contiguous(memory_format=memory_format), labels)

    def first_call() -> tuple[Call, Tensor, float]:
        tilewright.torch._kernels._outcomes.clear()
        call = contestant(torch.contiguous_format, True)
        start = time.perf_counter()
        return call, call(), time.perf_counter() - start

    with tempfile.TemporaryDirectory() as os.environ["TILEWRIGHT_CACHE_DIR"]:
        _, _, cold_seconds = first_call()
        accelerated, result, cached_seconds = first_call()
        ours = {"channels_last": contestant(last, True)}
        if use is inference and "frozen" in arguments.schedules:
            ours |= frozen_contestants(model, source, Path(os.environ["TILEWRIGHT_CACHE_DIR"]))
        results = {"cpu": result} | {variant: call() for variant, call in ours.items()}
        ours = {"cpu": accelerated} | ours
    theirs = [contestant(memory_format, False) for memory_format in (torch.contiguous_format, last)]
    exact, other = (call() for call in theirs)

    errors = {variant: relative_error(one, exact) for variant, one in results.items()}
    peer_error = relative_error(other, exact)
    if not (error := max(errors.values())) <= max(MOST_ERRORS[use], 1.5 * peer_error):
        raise SystemExit(f"{name}: the result is off by {error:.2g}, and PyTorch's by {peer_error:.2g}")
    if make is resnet and not torch.equal(result.topk(5).indices, exact.topk(5).indices):
        raise SystemExit(f"{name}: the top five differ")

    for threads in map(int, arguments.threads.split(",")):
        torch.set_num_threads(threads)
        seconds = time_in_turns([*ours.values(), *theirs], arguments.rounds, ENOUGH_SECONDS, LEAST_CALLS)
        figures = {
            variant: {"seconds": one, "error": errors[variant]}
            for variant, one in zip(ours, seconds, strict=False)
        }
        figures["cpu"] |= {
            "cold_seconds": cold_seconds,
            "cached_seconds": cached_seconds,
            "plain_seconds": seconds[len(ours)],
        }
        peer_seconds = min(seconds[len(ours) :])
        report(name, threads, peer_seconds, figures, peer=torch.__version__, peer_error=peer_error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, help=f"a file that names some of {', '.join(CASES)}")
    parser.add_argument("--schedules", default="", help="with 'frozen' among them, `freeze` is timed too")
    parser.add_argument("--threads", required=True)
    parser.add_argument("--rounds", type=int, required=True)
    arguments = parser.parse_args()
    for name in arguments.list.read_text().split():
        measure(name, arguments)


if __name__ == "__main__":
    main()
