"""Finds the problems that a forward pass will need, so that they can all be generated at once.

Only the model's own code knows its shapes, so we run that code on the meta device, where nothing is computed.
It runs in a forked process, since it may also count steps, fill caches, draw random numbers or print. The
answer is only a forecast: where the code needs a tensor's values, it ends early, and later layers are
generated as they come.
"""

import os
import signal
import tempfile
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from tilewright.torch import _private

MOST_SECONDS = 20

# Runs the model, and reports each layer's problems to its argument.
Performance = Callable[[Callable[[list[str]], None]], None]


def on_meta(value: Any) -> Any:
    if not isinstance(value, Tensor) or nn.parameter.is_lazy(value):
        return value
    with _private.without_overrides():
        twin = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
        if isinstance(value, nn.Parameter):
            return nn.Parameter(twin, value.requires_grad)
        return twin.requires_grad_().clone() if value.requires_grad else twin


def move_to_meta(model: nn.Module) -> None:
    """Afterwards the model cannot write to memory that it shares with other processes."""
    for module in model.modules():
        _private.remove_foreign_hooks(module)
        for table in _private.attribute_tables(module):
            table.update({name: on_meta(value) for name, value in table.items()})


def rehearse(perform: Performance) -> list[str]:
    with tempfile.TemporaryFile("w+") as found:
        try:
            with warnings.catch_warnings():
                # Python warns that a child can inherit a lock that is held. Ours then ends at its time limit.
                warnings.simplefilter("ignore", DeprecationWarning)
                child = os.fork()
        except OSError:
            return []
        if child == 0:
            perform_in_child(perform, found.fileno())
        with suppress(ChildProcessError):  # A program that ignores SIGCHLD has nothing to collect.
            os.waitpid(child, 0)
        found.seek(0)
        return [line for line in found if line.endswith("\n")]


def perform_in_child(perform: Performance, output: int) -> NoReturn:
    def report(problems: list[str]) -> None:
        os.write(output, "".join(f"{problem}\n" for problem in problems).encode())

    try:
        for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(MOST_SECONDS)
        # Whatever the model writes to its terminal, files and sockets is dropped.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for entry in list(Path("/proc/self/fd").iterdir()):
            if int(entry.name) not in (output, nowhere):
                os.dup2(nowhere, int(entry.name))
        # We were forked deep inside a layer. A new thread has none of the modes that were in force there.
        performer = threading.Thread(target=perform, args=(report,))
        performer.start()
        performer.join()
    finally:
        os._exit(0)
