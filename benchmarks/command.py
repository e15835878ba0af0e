"""The command line that bench.py gives each of these scripts."""

import argparse
from pathlib import Path


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", type=Path, help="the folder that keeps the models")
    parser.add_argument(
        "names", type=lambda file: Path(file).read_text().split(), help="a file of their names"
    )
    parser.add_argument("--threads", type=lambda text: list(map(int, text.split(","))), default="1")
    parser.add_argument("--rounds", type=int, default=0)
    return parser
