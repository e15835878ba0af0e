"""Trains the classifier of saliency.network to tell a cross from a ring. It needs PyTorch.

It writes saliency.weights.safetensors, and picture.txt, which has a ring to try the classifier on.
"""

import json
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

SIDE = 24
SHAPES = {"w1": (8, 1, 3, 3), "b1": (8,), "w2": (16, 8, 3, 3), "b2": (16,), "w3": (2, 16, 1, 1)}


def scores_of(pictures: Any, weights: dict[str, Any]) -> Any:
    padded = functional.pad(pictures, (1, 1, 1, 1), "reflect")
    first = functional.conv2d(padded, weights["w1"], weights["b1"]).relu()
    second = functional.conv2d(first, weights["w2"], weights["b2"], stride=2).relu()
    return functional.conv2d(second.mean((2, 3), keepdim=True), weights["w3"]).flatten(1)


def pictures_of(labels: list[int]) -> Any:
    """Each is noise, with a cross (0) or a ring (1) somewhere in it."""
    figures = torch.zeros(2, 7, 7)
    figures[0, 3, :] = figures[0, :, 3] = 1
    figures[1, ::6, :] = figures[1, :, ::6] = 1
    pictures = 0.1 * torch.randn(len(labels), 1, SIDE, SIDE)
    for picture, label in zip(pictures, labels, strict=True):
        top, left = torch.randint(SIDE - 7, (2,)).tolist()
        picture[0, top : top + 7, left : left + 7] += figures[label]
    return pictures


def trained() -> dict[str, Any]:
    torch.manual_seed(0)
    weights = {name: (0.1 * torch.randn(shape)).requires_grad_() for name, shape in SHAPES.items()}
    optimizer = torch.optim.Adam(weights.values(), lr=0.02)
    labels = [0, 1] * 8
    for _ in range(150):
        optimizer.zero_grad()
        functional.cross_entropy(scores_of(pictures_of(labels), weights), torch.tensor(labels)).backward()
        optimizer.step()
    return weights


def save(weights: dict[str, Any], path: Path) -> None:
    header, data = {}, b""
    for name, weight in weights.items():
        start, data = len(data), data + weight.detach().numpy().tobytes()
        header[name] = {"dtype": "F32", "shape": list(weight.shape), "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def write_files(weights: dict[str, Any], folder: Path) -> None:
    save(weights, folder / "saliency.weights.safetensors")
    rows = pictures_of([1])[0, 0].tolist()
    lines = (" ".join(f"{x:.3f}" for x in row) + "\n" for row in rows)
    (folder / "picture.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    write_files(trained(), Path())
