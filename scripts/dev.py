"""Builds, demonstrates, tests, lints and benchmarks Tilewright, installing what it needs on the way."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import python_version

# This comes before the other imports, which an older Python could not read.
if __name__ == "__main__":
    python_version.switch(Path(__file__).resolve().parent.parent / ".venv")

import arm_model
import bench
import fuzz
import lint
import peers
import python_package
from environment import (
    BUILD,
    TEST_PROGRAMS,
    TOOL,
    SetupError,
    build,
    core_count,
    install_programs,
    run,
    say,
    set_up,
)


def demo(_: argparse.Namespace) -> None:
    build("tilewright")
    say("generating, checking and timing the layers of examples/demo.txt")
    run(TOOL, "check", "--list", "examples/demo.txt", "--time")
    say("comparing the schedules of one of them")
    run(TOOL, "compare", "--list", "examples/demo.txt", "--only", "resnet_3x3")


def test(arguments: argparse.Namespace) -> None:
    if arguments.large:
        build("tilewright_large_tests", "-DTILEWRIGHT_TESTS=ON")
        run(BUILD / "tests" / "tilewright_large_tests")
        return
    if arguments.from_source:
        build("tilewright", "-DTILEWRIGHT_TESTS=ON")
        run("ctest", "--preset", "default", "-R", "Example.subdirectory", TILEWRIGHT_TEST_FROM_SOURCE="1")
        python_package.prove_source_builds()
        return
    if arguments.networks or arguments.freeze:
        os.environ["TILEWRIGHT_TEST_ALL"] = "1"
        python_package.test("test_network" if arguments.networks else "test_freeze")
        return
    if arguments.systems:
        install_programs(TEST_PROGRAMS)
        os.environ["TILEWRIGHT_TEST_ALL"] = "1"
        python_package.test(f"(test_systems or test_web) and ({arguments.only or 'test'})")
        return
    if arguments.deployed:
        bench.check_deployed(arguments.only or "")
        return
    if arguments.pytorch:
        python_package.test_on_pypi_pytorch(arguments.pytorch, arguments.only or "")
        return
    if arguments.python:
        python_package.test(arguments.only or "")
        return
    preset = "sanitize" if arguments.sanitize else "default"
    if not arguments.sanitize:
        install_programs(TEST_PROGRAMS)
        peers.install_oldest_gcc()
    build("tilewright_sanitized" if arguments.sanitize else "all", "-DTILEWRIGHT_TESTS=ON", preset=preset)
    run(
        "ctest",
        "--preset",
        preset,
        "--parallel",
        str(core_count()),
        "--progress",
        "-R",
        arguments.only or ".",
    )
    if not (arguments.sanitize or arguments.only):
        python_package.test("")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("setup", help="install the pinned tools").set_defaults(action=lambda _: set_up())
    commands.add_parser("build", help="build the tool and the Halide generators").set_defaults(
        action=lambda _: build("tilewright_installable")
    )
    commands.add_parser("demo", help="generate, check and time some real layers").set_defaults(action=demo)

    tests = commands.add_parser("test", help="build and run the tests")
    tests.add_argument("--only", metavar="REGEX", help="the tests to run")
    kinds = tests.add_mutually_exclusive_group()
    kinds.add_argument(
        "--sanitize", action="store_true", help="the parsers, planners and runtime, under the sanitizers"
    )
    kinds.add_argument("--large", action="store_true", help="tensors past 4 GB, which need 12 GB of memory")
    kinds.add_argument(
        "--python", action="store_true", help="the wheel and its tests; --only is then pytest's -k"
    )
    kinds.add_argument(
        "--pytorch", metavar="VERSION", help="the wheel's tests, on PyPI's PyTorch: 2.6, 2.9.1 or newest, say"
    )
    kinds.add_argument(
        "--from-source", action="store_true", help="build afresh by add_subdirectory, pip and a git URL"
    )
    kinds.add_argument(
        "--networks", action="store_true", help="all of ONNX's backend cases, and many random graphs"
    )
    kinds.add_argument("--freeze", action="store_true", help="all of PyTorch's operator samples, frozen")
    kinds.add_argument(
        "--systems", action="store_true", help="macOS too, and many random problems on each system"
    )
    kinds.add_argument(
        "--deployed", action="store_true", help="real models from their hubs, in Python and in C"
    )
    tests.set_defaults(action=test)

    linters = commands.add_parser("lint", help="run the formatters, linters and the include check")
    linters.add_argument("--fix", action="store_true", help="only format, in place")
    linters.set_defaults(action=lambda arguments: lint.reformat() if arguments.fix else lint.check())

    fuzzing = commands.add_parser("fuzz", help="run libFuzzer on each reader")
    fuzzing.add_argument("--seconds", type=int, default=180, help="for each reader")
    fuzzing.set_defaults(action=lambda arguments: fuzz.run_all(arguments.seconds))

    bench.add_arguments(commands.add_parser("bench", help="time our networks and kernels beside others'"))
    arm_model.add_arguments(commands.add_parser("model-arm", help="model the product loops on a Neoverse V2"))

    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    try:
        arguments.action(arguments)
    except subprocess.CalledProcessError as error:
        print(f"dev.py: {error.cmd[0]} failed with status {error.returncode}", file=sys.stderr)
        return 1
    except (SetupError, lint.LintError) as error:
        print(f"dev.py: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
