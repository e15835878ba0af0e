"""Writes the list file for an ONNX model's Conv, ConvTranspose and Pad nodes, and names those it skips."""

import argparse
import sys

import onnx
from google.protobuf.message import DecodeError

from tilewright.onnx._nodes import list_problems


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tilewright.onnx", description=__doc__)
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument("-o", "--output", metavar="FILE", help="in place of standard output")
    arguments = parser.parse_args()
    try:
        listing = list_problems(onnx.load(arguments.model, format="protobuf", load_external_data=False))
        for line in listing.skipped:
            print(f"tilewright: {line}", file=sys.stderr)
        if not listing.problems:
            raise ValueError("it has no Conv, ConvTranspose or Pad node that we can run")
        if arguments.output is None:
            print(listing.text(), end="")
        else:
            listing.write(arguments.output)
    except OSError as error:
        print(f"tilewright: {error}", file=sys.stderr)
        return 2
    except (DecodeError, ValueError, onnx.shape_inference.InferenceError) as error:
        reason = "it is not an ONNX model" if isinstance(error, DecodeError) else error
        print(f"tilewright: {arguments.model}: {reason}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
