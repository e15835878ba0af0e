"""The command line that bench.py gives each of these scripts, and the lines that it reads back."""

import argparse
import json
from pathlib import Path
from typing import Any


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", type=Path, help="the folder that keeps the models")
    parser.add_argument(
        "names", type=lambda file: Path(file).read_text().split(), help="a file of their names"
    )
    parser.add_argument("--threads", type=lambda text: list(map(int, text.split(","))), default="1")
    parser.add_argument("--rounds", type=int, default=0)
    return parser


def report(name: str, threads: int, peer_seconds: float, schedules: dict[str, Any], **more: Any) -> None:
    """Prints a JSON line as main.cpp does. `schedules` has the figures of each of our contestants."""
    line = {"name": name, "threads": threads, "peer_seconds": peer_seconds, "schedules": schedules}
    print(json.dumps(line | more), flush=True)
