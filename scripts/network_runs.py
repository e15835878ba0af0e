"""The long runs on whole networks: the benchmark beside ONNX Runtime and OpenVINO, and every test case."""

import argparse
import os
import re

import python_package
from environment import BUILD, ROOT, core_count, run

MODELS = BUILD / "benchmark" / "networks"


def benchmark(arguments: argparse.Namespace) -> None:
    python = python_package.python_with_package(python_package.build_wheel(), "torchvision", "monai")
    python_package.pip(python, "install", "diffusers", "onnxscript")
    # OpenVINO's one dependency beside NumPy sends telemetry.
    python_package.pip(python, "install", "--no-deps", "openvino")
    run(python, ROOT / "benchmarks" / "network_models.py", MODELS, f"--only={arguments.only}")
    paths = [path for path in sorted(MODELS.glob("*.onnx")) if re.search(arguments.only, path.stem)]
    threads = map(str, sorted({1, core_count()}))
    run(
        python,
        ROOT / "benchmarks" / "networks.py",
        *paths,
        f"--dtype={arguments.dtype}",
        "--threads",
        *threads,
    )


def test_all(_: argparse.Namespace) -> None:
    os.environ["TILEWRIGHT_TEST_ALL"] = "1"
    python_package.test("test_network")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", metavar="REGEX", default="", help="the models to time")
    parser.add_argument("--dtype", choices=("f32", "bf16"), default="f32")
    parser.add_argument(
        "--test",
        dest="action",
        action="store_const",
        const=test_all,
        default=benchmark,
        help="time nothing, but run all of ONNX's backend cases and the random graphs",
    )
