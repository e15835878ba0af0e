"""Writes the list file for an ONNX model's Conv, ConvTranspose and Pad nodes, and names those it skips.

With --network, writes the whole model as a network file instead.
"""

import argparse
import sys

from tilewright.onnx._layers import list_problems
from tilewright.onnx.importer.command import add_flags, exit_status, write_files
from tilewright.onnx.importer.model import Model
from tilewright.onnx.importer.values import ModelError


def write_list(arguments: argparse.Namespace) -> None:
    listing = list_problems(Model(arguments.model))
    for line in listing.skipped:
        print(f"tilewright: {line}", file=sys.stderr)
    if not listing.problems:
        raise ModelError("it has no Conv, ConvTranspose or Pad node that we can run")
    if arguments.output is None:
        print(listing.text(), end="")
    else:
        listing.write(arguments.output)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tilewright.onnx", description=__doc__)
    add_flags(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="for the list, in place of standard output")
    arguments = parser.parse_args()
    for_network = arguments.shapes or arguments.constants or arguments.starts or arguments.ends
    if arguments.output if arguments.network else for_network:
        parser.error("--input, --constant, --from and --to go with --network, and --output without it")
    return exit_status(write_files if arguments.network else write_list, arguments)


if __name__ == "__main__":
    sys.exit(main())
