"""Quantises trained ResNets with ONNX Runtime, and checks that we lose no more accuracy than it does."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

import tilewright
from calibration import MOST_ERROR_RATIO, quantise
from contestants import onnx_runtime
from deployed_models import photograph

SIDE = 224
MEANS, DEVIATIONS = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


def crops_of(*names: str) -> list[Any]:
    """Cuts the four corners out of each photograph."""
    pictures = [(photograph(name, 288, 320) - MEANS) / DEVIATIONS for name in names]
    ends = slice(None, SIDE), slice(-SIDE, None)
    return [picture[..., rows, columns].copy() for picture in pictures for rows in ends for columns in ends]


def write_models(name: str, exact: Path, quantised: Path) -> None:
    model = import_module("timm").create_model(f"{name}.a1_in1k", pretrained=True).eval()
    torch.onnx.export(model, (torch.zeros(1, 3, SIDE, SIDE),), exact, input_names=["x"], dynamo=False)
    quantise(exact, quantised, crops_of("astronaut", "coffee"))


def check(name: str, folder: Path) -> None:
    exact, quantised = folder / "f32.onnx", folder / "int8.onnx"
    write_models(name, exact, quantised)
    runners: list[Any] = [onnx_runtime(path, 0, optimises=False) for path in (exact, quantised)]
    runners.append(tilewright.load(quantised, progress=False))
    crops = crops_of("chelsea", "rocket", "camera", "coins")
    expected, theirs, ours = (np.array([np.ravel(run(crop)) for crop in crops]) for run in runners)
    own, other = (np.linalg.norm(one - expected) / np.linalg.norm(expected) for one in (ours, theirs))
    print(f"{name} in int8: off from f32 by {own:.4f}, and by {other:.4f} in ONNX Runtime")
    if not own <= MOST_ERROR_RATIO * other:
        raise SystemExit(f"{name}: the error is {own / other:.2f} times ONNX Runtime's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as resnet18")
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as folder:
            check(name, Path(folder))


if __name__ == "__main__":
    main()
