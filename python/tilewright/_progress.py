"""Shows on our terminal how far the tool has come, or a long call."""

import os
import select
import subprocess
import sys
import tty
from collections.abc import Sequence

# The tool starts each status with this, which wipes the last one. A message follows an empty status.
WIPE = "\r\x1b[K"
POLL_SECONDS = 0.05
BAR_WIDTH = 24


def has_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class Bar:
    """A call's progress. It writes nothing unless it is wanted, and is then shown a share."""

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted, self._is_shown = is_wanted, False

    def show(self, done: float) -> None:
        if self._is_wanted and has_terminal():
            self._is_shown = True
            filled = "#" * int(BAR_WIDTH * done)
            print(end=f"{WIPE}running [{filled:{BAR_WIDTH}}] {int(100 * done)}%", file=sys.stderr, flush=True)

    def wipe(self) -> None:
        if self._is_shown:
            print(end=WIPE, file=sys.stderr, flush=True)


def is_message(piece: str) -> bool:
    return piece.startswith("tilewright: ") or "\n" in piece


def run_with_progress(command: Sequence[str], environment: dict[str, str]) -> tuple[int, str]:
    """Gives the tool's exit status and its messages.

    It writes those and its progress to its standard error, but the progress only to a terminal. So it gets
    one of its own.
    """
    ours, its = os.openpty()
    written, pieces = b"", [""]
    try:
        tty.setraw(its)
        with subprocess.Popen(command, env=environment, stdout=its, stderr=its, close_fds=False) as tool:
            try:
                while True:
                    # A process that was forked meanwhile may hold the terminal open, so we cannot wait for
                    # the end of the file.
                    has_ended = tool.poll() is not None
                    if select.select([ours], [], [], 0 if has_ended else POLL_SECONDS)[0]:
                        written += os.read(ours, 1 << 16)
                        shown, pieces = len(pieces) - 1, written.decode(errors="replace").split(WIPE)
                        statuses = (WIPE + piece for piece in pieces[shown:] if not is_message(piece))
                        print(*statuses, sep="", end="", file=sys.stderr, flush=True)
                    elif has_ended:
                        return tool.returncode, "".join(filter(is_message, pieces)).strip()
            finally:
                tool.terminate()
    finally:
        os.close(ours)
        os.close(its)
        print(end=WIPE, file=sys.stderr, flush=True)
