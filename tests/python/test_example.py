import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")


def test_the_unet_learns_as_it_does_in_pytorch():
    example = Path(__file__).parents[2] / "examples" / "train_unet.py"
    printed = subprocess.check_output(
        [sys.executable, example, "--steps=6", "--side=16", "--levels=2"], text=True
    )
    rows = [[float(cell) for cell in line.split()[1:]] for line in printed.splitlines()[1:7]]
    theirs, ours = zip(*rows, strict=True)
    assert ours == pytest.approx(theirs, rel=1e-3)
    assert ours[-1] < 0.9 * ours[0]
