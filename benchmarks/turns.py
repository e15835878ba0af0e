"""Times contestants in alternation, as harness/measure/timing.cpp does."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

Call = Callable[[], Any]

TURN_SECONDS = 0.02
COOLING_SECONDS = 0.012  # OpenMP's idle threads spin for some milliseconds.


def turn(call: Call, least_calls: int) -> float:
    end = time.perf_counter() + COOLING_SECONDS
    while time.perf_counter() < end:
        pass
    times: list[float] = []
    while time.perf_counter() < end + TURN_SECONDS or len(times) < least_calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def alternate(turns: Sequence[Callable[[], float]], rounds: int, enough_seconds: float) -> list[float]:
    """Returns each contestant's median turn. One takes no more turns once they add up to `enough_seconds`."""
    times: list[list[float]] = [[] for _ in turns]
    for _ in range(rounds):
        for take, own in zip(turns, times, strict=True):
            if sum(own) < enough_seconds:
                own.append(take())
    return [median(own) for own in times]


def time_in_turns(
    calls: Sequence[Call], rounds: int, enough_seconds: float, least_calls: int = 1
) -> list[float]:
    return alternate([partial(turn, call, least_calls) for call in calls], rounds, enough_seconds)
