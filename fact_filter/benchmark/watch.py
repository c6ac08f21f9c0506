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


class Tally(NamedTuple):
    """So many events had their verdict at this time, which may be a moment ago."""

    monotonic_s: float
    events: int


def watch(
    process: psutil.Process, tally: Callable[[], Tally], seconds: float, repeats: int = REPEATS
) -> Load:
    """The rate, its spread over equal parts of the time, and the process's use of the CPU."""
    tallies, clocks = [], []
    for pause_s in SETTLING_SHARE * seconds, *[seconds / repeats] * repeats:
        time.sleep(pause_s)
        tallies.append(tally())
        clocks.append((time.monotonic(), sum(process.cpu_times()[:2])))
    rates = [
        (after.events - before.events) / (after.monotonic_s - before.monotonic_s)
        for before, after in itertools.pairwise(tallies)
    ]
    first, last = tallies[0], tallies[-1]
    (began_s, cpu_before_s), (ended_s, cpu_after_s) = clocks[0], clocks[-1]
    return Load(
        events_per_second=statistics.median(rates),
        slowest=min(rates),
        fastest=max(rates),
        repeats=repeats,
        start_unix_s=time.time() - (time.monotonic() - first.monotonic_s),
        seconds=last.monotonic_s - first.monotonic_s,
        events=last.events - first.events,
        cpu_cores=(cpu_after_s - cpu_before_s) / (ended_s - began_s),
    )


def idle_load(seconds: float) -> Load:
    """Nothing runs: the floor from which a meter's other readings rise."""
    time.sleep(SETTLING_SHARE * seconds)
    start_unix_s = time.time()
    time.sleep(seconds)
    return Load(events_per_second=0, start_unix_s=start_unix_s, seconds=seconds)
