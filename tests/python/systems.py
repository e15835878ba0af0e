"""What the tests of other systems share."""

import importlib.util
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from onnx_models import model_of, node, normal, saved
from tilewright._tool import TOOL, tool_environment

ROOT = Path(__file__).parents[2]
QEMU = "qemu-aarch64 -L /usr/aarch64-linux-gnu"
ARM_GCC = "aarch64-linux-gnu-gcc"
# With two cores this has tasks for the pool, and scratch.
LAYER = "conv input=2x4x256 weight=4x4x1 math=strict"

is_slow = pytest.mark.skipif(
    not os.environ.get("TILEWRIGHT_TEST_ALL"), reason="dev.py test --systems runs it"
)
needs_zig = pytest.mark.skipif(importlib.util.find_spec("ziglang") is None, reason="needs ziglang")


def needs(*programs):
    missing = [one for one in programs if shutil.which(one) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


def attempt(*command, folder):
    variables = tool_environment() | {"TILEWRIGHT_NUM_THREADS": "2"}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=7200)


def run(*command, folder):
    done = attempt(*command, folder=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def tool(*arguments, folder):
    return run(TOOL, *arguments, folder=folder)


def check(*arguments, folder):
    assert " passed, 0 failed" in tool("check", *arguments, folder=folder)


def small_model():
    """It has a run-time size, integers, and names that no network file can spell."""
    nodes = [
        node("Conv", ["the picture", "w"], ["features"], pads=[1, 1, 1, 1]),
        node("Relu", ["features"], ["7"]),
        node("Add", ["features", "limit"], ["raised"]),
        node("ArgMax", ["raised"], ["places"], axis=1),
    ]
    inputs = {"the picture": [1, 3, "height", 6], "limit": np.zeros(1, np.float32)}
    model = model_of(nodes, inputs, {"w": normal(8, 3, 3, 3)}, outputs=["7", "places"])
    model.metadata_props.add(key="__proto__", value='a "quote", </script> and a\nline')
    return model


def check_small_model(*arguments, folder):
    check("--model", saved(small_model(), folder), *arguments, folder=folder)


def write_caller(folder):
    """It calls the libraries `one` and `two` of LAYER, and needs no header of a C library."""
    (folder / "main.c").write_text("""
        #include "one/one.h"
        #include "two/two.h"
        static float input[one_INPUT_ELEMENTS], weight[one_WEIGHT_ELEMENTS], output[one_OUTPUT_ELEMENTS];
        static _Alignas(TW_PACKED_ALIGNMENT) char packed[4096];
        #define TRY(k, value) \\
            for (size_t i = 0; i < one_INPUT_ELEMENTS; ++i) input[i] = value; \\
            for (size_t i = 0; i < one_WEIGHT_ELEMENTS; ++i) weight[i] = 3; \\
            if (k##_packed_size() > sizeof packed || k##_pack(weight, NULL, packed, NULL)) return 1; \\
            if (k(input, packed, output, NULL) != TW_OK) return 2; \\
            for (size_t i = 0; i < one_OUTPUT_ELEMENTS; ++i) if (output[i] != 12 * value) return 3;
        int main(void) { TRY(one, 2) TRY(two, 5) return 0; }
    """)


def build_two(*arguments, folder):
    for name in ("one", "two"):
        tool("build", LAYER, "--cores=2", "--name", name, "-o", name, *arguments, folder=folder)
    write_caller(folder)


def functions_of(name):
    return {name, f"{name}_pack", f"{name}_packed_size", f"{name}_status_text"}
