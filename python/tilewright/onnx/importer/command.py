"""The importer's flags, which the tool and `python -m tilewright.onnx` share."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

from .files import write_network
from .inputs import Request
from .model import Model
from .network import import_network
from .refusal import Unimportable, printable
from .values import ModelError, Unsupported


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.onnx")
    parser.add_argument("--network", metavar="FILE", type=Path, help="write a network file, and its weights")
    # The tool asks for the model's own names of its inputs and outputs, which a network file may respell.
    parser.add_argument("--names", type=Path, help=argparse.SUPPRESS)
    for flag, dest, kind, what in (
        ("--input", "shapes", "NAME=SHAPE", "the shape of one of the network's inputs"),
        ("--constant", "constants", "NAME=VALUE", "pin an input to a value"),
        ("--from", "starts", "TENSOR", "start the network at this tensor"),
        ("--to", "ends", "TENSOR", "end it at this one"),
    ):
        parser.add_argument(flag, dest=dest, metavar=kind, action="append", default=[], help=what)


def write_files(arguments: argparse.Namespace) -> None:
    shapes, constants = (
        dict(text.rpartition("=")[::2] for text in texts) for texts in (arguments.shapes, arguments.constants)
    )
    starts, ends = (
        [name for text in texts for name in text.split(",")] for texts in (arguments.starts, arguments.ends)
    )
    request = Request(shapes, constants, starts, ends)
    network = import_network(Model(arguments.model), request)
    write_network(network, arguments.network)
    if arguments.names:
        names = [value.name for value in network.inputs] + [name for name, _ in network.outputs]
        arguments.names.write_text(json.dumps(names))


def exit_status(action: Callable[[argparse.Namespace], None], arguments: argparse.Namespace) -> int:
    """Runs the action, and says why it refused the model, if it did."""
    try:
        action(arguments)
        return 0
    except Unimportable as error:
        message = f"{printable(arguments.model)}: {error}"
    except OSError as error:
        message = printable(str(error))
    except (ModelError, Unsupported) as error:
        message = printable(f"{arguments.model}: {error}")
    print("tilewright:", message, file=sys.stderr)
    return 2


def main() -> int:
    parser = argparse.ArgumentParser()
    add_flags(parser)
    return exit_status(write_files, parser.parse_args())
