"""The kernels of the whole process, which all models share.

A kernel that will be needed later is ordered, and spare cores generate it meanwhile. No lock here covers more
than one kernel, so a thread waits only for a kernel that it needs itself.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tilewright import _cache, _core
from tilewright._tool import Generated, Options, generate
from tilewright.torch._model import Settings

BAR_WIDTH = 30

# By a library's key, this holds its kernel, or why the tool refused it.
_outcomes: dict[str, Generated | str] = {}


@dataclass
class Job:
    """A kernel, whose linked library we keep in the cache under `key`.

    The tool keeps a kernel's objects, and takes a tenth of a second to link them, which a model would pay for
    every layer.
    """

    key: str
    problem: _core.Problem
    options: Options
    lock: threading.Lock = field(default_factory=threading.Lock)

    def find(self) -> Generated | None:
        if found := _core.users_cache().find(self.key):
            with suppress(RuntimeError):  # It may just have been evicted, or lie where no code may run.
                return Generated(self.problem, found.file)
        return None

    def keep(self, library: bytes) -> None:
        _core.users_cache().keep(self.key, library)


class Backlog:
    """The kernels that have been ordered, and the threads that generate them."""

    def __init__(self) -> None:
        self.reset()
        # Our threads do not exist in a forked process, which generates their kernels itself.
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self.unfinished: dict[str, Job] = {}
        self.finished = 0
        self._untouched: deque[Job] = deque()
        self._spare_cores = threading.Semaphore(max(_core.usable_cpus() - 1, 1))

    def add(self, job: Job) -> Job:
        """Gives the job that already stands for the same kernel, if there is one."""
        known = self.unfinished.setdefault(job.key, job)
        if known is job:
            self._untouched.append(job)
        return known

    def finish(self, job: Job) -> None:
        with job.lock:
            if job.key not in _outcomes:
                try:
                    _outcomes[job.key] = generate(job.problem, job.options, job.keep)
                except _core.Refusal as refusal:
                    _outcomes[job.key] = str(refusal)
                self.finished += 1
            self.unfinished.pop(job.key, None)

    def finish_next(self) -> bool:
        """Returns False if every job has been begun."""
        try:
            job = self._untouched.popleft()
        except IndexError:
            return False
        if not job.lock.locked():
            with suppress(OSError, RuntimeError):  # Whoever needs the kernel tries again, and gets the error.
                self.finish(job)
        return True

    def use_spare_cores(self) -> None:
        for _ in range(len(self._untouched)):
            if self._spare_cores.acquire(blocking=False):
                threading.Thread(target=self._work, name="tilewright", daemon=False).start()

    def _work(self) -> None:
        try:
            # A program that ends does not wait for kernels that it never came to need.
            while threading.main_thread().is_alive() and self.finish_next():
                pass
        finally:
            self._spare_cores.release()


_backlog = Backlog()


def keyed(texts: Iterable[str], options: Options) -> list[Job]:
    return [Job(_cache.key_of(str(one), options), one, options) for one in map(_core.Problem, texts)]


def is_at_hand(job: Job) -> bool:
    if job.key not in _outcomes and (kernel := job.find()) is not None:
        _outcomes.setdefault(job.key, kernel)
    return job.key in _outcomes


def order(texts: Iterable[str], settings: Settings) -> None:
    """Has these kernels generated in the background."""
    for job in keyed(texts, settings.options):
        if not is_at_hand(job):
            _backlog.add(job)
    _backlog.use_spare_cores()


def wait_for(texts: Iterable[str], settings: Settings) -> list[Generated | str]:
    """The calling thread generates whichever of these kernels no other thread has begun."""
    jobs = keyed(texts, settings.options)
    if missing := [_backlog.add(job) for job in jobs if not is_at_hand(job)]:
        with bar(settings.shows_progress) as draw:
            for waits in (False, True):
                for job in missing:
                    if waits or not job.lock.locked():
                        draw()
                        _backlog.finish(job)
    return [_outcomes[job.key] for job in jobs]


def kernels_for(texts: Sequence[str], settings: Settings) -> list[Generated]:
    """Raises a Refusal if the tool refuses one of them, and does not ask it again."""
    kernels = []
    for outcome in wait_for(texts, settings):
        if isinstance(outcome, str):
            raise _core.Refusal(outcome)
        kernels.append(outcome)
    return kernels


@contextmanager
def bar(is_shown: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that draws the backlog. The line is then wiped, since the model's code may print."""
    line = ""

    def draw() -> None:
        nonlocal line
        if is_shown and _backlog.unfinished:
            done, total = _backlog.finished, _backlog.finished + len(_backlog.unfinished)
            filled = "#" * (BAR_WIDTH * done // max(total, 1))
            line = f"tilewright: generating kernels [{filled:{BAR_WIDTH}}] {done}/{total}"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
