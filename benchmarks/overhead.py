"""Times what `accelerate` adds to each layer, and prints a JSON line as main.cpp does."""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import nn

import tilewright.torch
from command import report
from tilewright.torch._memory import threads
from tilewright.torch._weights import fingerprint
from turns import time_in_turns

LAYERS = 200
CHANNELS = 8
ENOUGH_SECONDS = 3


class Empty(nn.Module):
    """This layer only allocates its result, as any layer must, and does no arithmetic."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(input)


def chain(make: Callable[[], nn.Module]) -> nn.Module:
    return nn.Sequential(*(make() for _ in range(LAYERS))).eval()


def read_weights(weights: list[torch.Tensor]) -> None:
    team = threads()
    for weight in weights:
        fingerprint(weight, team)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, required=True)
    rounds = parser.parse_args().rounds

    torch.set_num_threads(1)
    layer = partial(nn.Conv2d, CHANNELS, CHANNELS, 1)
    accelerated = tilewright.torch.accelerate(chain(layer), progress=False)
    source = torch.randn(1, CHANNELS, 2, 2)
    calls = [partial(model, source) for model in (accelerated, chain(layer), chain(Empty))]
    with torch.inference_mode():
        accelerated(source)
        times = time_in_turns(
            [*calls, partial(read_weights, list(accelerated.parameters()))], rounds, ENOUGH_SECONDS
        )
    ours, eager, empty, reading = (seconds / LAYERS for seconds in times)
    figures = {"seconds": ours, "empty_seconds": empty, "reading_seconds": reading}
    report("tiny_layer", 1, eager, {"cpu": figures})


if __name__ == "__main__":
    main()
