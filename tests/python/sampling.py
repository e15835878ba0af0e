"""The share of a long sweep that an ordinary run takes. It changes with the commit."""

import functools
import os
import random
import subprocess
from contextlib import suppress
from pathlib import Path


@functools.cache
def seed():
    if given := os.environ.get("TILEWRIGHT_TEST_SEED"):
        return given
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", Path(__file__).parent, "rev-parse", "HEAD"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)[:12]
    return "0"


def sample(cases, count):
    cases = list(cases)
    return cases if os.environ.get("TILEWRIGHT_TEST_ALL") else random.Random(seed()).sample(cases, count)
