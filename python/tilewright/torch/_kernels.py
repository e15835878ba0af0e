"""The kernels of the whole process, which all models share.

No lock here covers more than one kernel, so a thread waits only for a kernel that it needs itself.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from tilewright import _core, _libraries
from tilewright._tool import Generated, Options, generate
from tilewright.torch._model import Settings

BAR_WIDTH = 30

# Gives the problems that the caller will need later, which are best generated along with those it needs now.
LookAhead = Callable[[], Iterable[str]]

_outcomes: dict[str, Generated | str] = {}  # By a library's key: its kernel, or why the tool refused it.
_locks: dict[str, threading.Lock] = {}

# The threads that held these locks do not exist in a forked process, which generates their kernels itself.
os.register_at_fork(after_in_child=_locks.clear)


def kernels_for(texts: Sequence[str], settings: Settings, look_ahead: LookAhead = tuple) -> list[Generated]:
    """Raises a Refusal if the tool refuses one of them, and does not ask it again."""
    problems = [_core.Problem(text) for text in texts]
    keys = [_libraries.key_of(problem, settings.options) for problem in problems]
    if not all(map(is_at_hand, keys, problems)):
        wanted = dict(zip(keys, problems, strict=True))
        for problem in map(_core.Problem, look_ahead()):
            wanted[_libraries.key_of(problem, settings.options)] = problem
        generate_all(
            {key: problem for key, problem in wanted.items() if not is_at_hand(key, problem)}, settings
        )

    kernels = []
    for key in keys:
        if isinstance(outcome := _outcomes[key], str):
            raise _core.Refusal(outcome)
        kernels.append(outcome)
    return kernels


def is_at_hand(key: str, problem: _core.Problem) -> bool:
    if key not in _outcomes and (kernel := _libraries.find(key, problem)) is not None:
        _outcomes.setdefault(key, kernel)
    return key in _outcomes


def generate_once(key: str, problem: _core.Problem, options: Options) -> None:
    with _locks.setdefault(key, threading.Lock()):
        if key not in _outcomes:
            try:
                _outcomes.setdefault(key, generate(problem, options, partial(_libraries.keep, key)))
            except _core.Refusal as refusal:
                _outcomes[key] = str(refusal)


def generate_all(problems: dict[str, _core.Problem], settings: Settings) -> None:
    """Runs the tool once for each problem, on all cores."""
    start = time.monotonic()

    def show(done: int) -> None:
        if settings.shows_progress and problems:
            bar = "#" * (BAR_WIDTH * done // len(problems))
            line = f"[{bar:{BAR_WIDTH}}] {done}/{len(problems)}, {time.monotonic() - start:.0f} s"
            end = "\n" if done == len(problems) else ""
            print(f"\rtilewright: generating kernels {line}", end=end, file=sys.stderr, flush=True)

    show(0)
    pool = ThreadPoolExecutor(_core.usable_cpus())
    try:
        jobs = [pool.submit(generate_once, *item, settings.options) for item in problems.items()]
        for done, job in enumerate(as_completed(jobs), 1):
            job.result()
            show(done)
    finally:
        pool.shutdown(cancel_futures=True)
