"""Watch a process count events, and sum that up as a Load."""

import itertools
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

from fact_filter.benchmark.report import Load

REPEATS = 5
#: Before a load is watched: clocks speed up, queues fill, and a slow meter catches up.
SETTLING_SHARE = 0.15


class _Reading(NamedTuple):
    monotonic_s: float
    events: int
    cpu_s: float


def watch(
    process: psutil.Process,
    count_events: Callable[[], int],
    seconds: float,
    sleep: Callable[[float], None] = time.sleep,
) -> Load:
    """The rate, its spread over equal parts of the time, and the process's use of the CPU."""

    def read_after(pause_s: float) -> _Reading:
        sleep(pause_s)
        events, cpu = count_events(), process.cpu_times()
        return _Reading(time.monotonic(), events, cpu.user + cpu.system)

    first = read_after(SETTLING_SHARE * seconds)
    start_unix_s = time.time()
    readings = [first, *(read_after(seconds / REPEATS) for _ in range(REPEATS))]
    rates = [
        (after.events - before.events) / (after.monotonic_s - before.monotonic_s)
        for before, after in itertools.pairwise(readings)
    ]
    last = readings[-1]
    elapsed_s = last.monotonic_s - first.monotonic_s
    return Load(
        events_per_second=statistics.median(rates),
        slowest=min(rates),
        fastest=max(rates),
        repeats=REPEATS,
        start_unix_s=start_unix_s,
        seconds=elapsed_s,
        events=last.events - first.events,
        cpu_cores=(last.cpu_s - first.cpu_s) / elapsed_s,
    )


def idle_load(seconds: float) -> Load:
    """Nothing runs: the floor from which a meter's other readings rise."""
    load = watch(psutil.Process(), lambda: 0, seconds)
    return Load(events_per_second=0, start_unix_s=load.start_unix_s, seconds=load.seconds)
