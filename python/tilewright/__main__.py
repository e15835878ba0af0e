"""The `tilewright` command."""

import os
import signal
import sys

from tilewright._tool import TOOL, tool_environment


def main() -> None:
    try:
        environment = tool_environment()
    except RuntimeError as error:
        sys.exit(f"tilewright: {error}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(TOOL, ["tilewright", *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
