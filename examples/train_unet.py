"""Trains a 3-D U-Net from one start, in PyTorch and on Tilewright's kernels, and prints both loss curves."""

import argparse
import copy
import time
from statistics import median

import torch
from torch import Tensor, nn

import tilewright.torch
from unet3d import UNet3d, synthetic_batch


def train(model: nn.Module, batches: list[tuple[Tensor, Tensor]]) -> tuple[list[float], float]:
    """The loss at each step, and the seconds of the median step."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    losses, seconds = [], []
    for volumes, labels in batches:
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(volumes), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return losses, median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--side", type=int, default=32, help="of a volume, in voxels")
    parser.add_argument("--levels", type=int, default=3)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    batches = [synthetic_batch(2, arguments.side) for _ in range(arguments.steps)]
    model = UNet3d(levels=arguments.levels)
    ours, our_seconds = train(tilewright.torch.accelerate(copy.deepcopy(model)), batches)
    theirs, their_seconds = train(
        model.to(memory_format=torch.channels_last_3d), batches
    )  # Its faster format.

    print("step   PyTorch  Tilewright")
    for step, (their_loss, our_loss) in enumerate(zip(theirs, ours, strict=True), 1):
        print(f"{step:4} {their_loss:9.5f} {our_loss:11.5f}")
    print(f"  ms {1e3 * their_seconds:9.0f} {1e3 * our_seconds:11.0f}")


if __name__ == "__main__":
    main()
