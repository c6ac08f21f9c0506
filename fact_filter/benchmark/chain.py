"""Time the work on an event, from its samples in memory to its verdict."""

import itertools
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil

from fact_filter.benchmark import _timing
from fact_filter.benchmark.report import Latency, Load
from fact_filter.benchmark.watch import Tally, watch
from fact_filter.benchmark.workload import Pool
from fact_filter.chain import _chain
from fact_filter.model import CompiledModel
from treeframe.cpu import instruction_sets

# Threads report after so many events: often enough to count by, too seldom to wait for the GIL.
BATCH_EVENTS = 25
MAX_TIMED_EVENTS = 400_000


class ChainTimes(NamedTuple):
    load: Load
    stages_us: dict[str, float]


def time_chain(model: CompiledModel, pool: Pool, seconds: float, threads: int = 1) -> ChainTimes:
    settings = _chain.Settings(model.model.cleaning, instruction_sets()[0])
    tables = _chain.Tables(pool.calibration)
    batches = [slice(at, at + BATCH_EVENTS) for at in range(0, len(pool.samples), BATCH_EVENTS)]
    judged, stop = [0] * threads, threading.Event()

    def work(thread: int) -> np.ndarray:
        workspace = _chain.Workspace()
        timed: deque[np.ndarray] = deque(maxlen=MAX_TIMED_EVENTS // BATCH_EVENTS // threads)
        # Threads begin far apart, so that none finds its events in the cache.
        for batch in itertools.islice(
            itertools.cycle(batches), thread * len(batches) // threads, None
        ):
            spent_ns, _ = _timing.time_events(
                settings, tables, workspace, model, pool.samples[batch], pool.start_cells[batch]
            )
            timed.append(spent_ns)
            judged[thread] += len(spent_ns)
            if stop.is_set():
                break
        return np.concatenate(timed)

    with ThreadPoolExecutor(threads) as executor:
        try:
            results = executor.map(work, range(threads))
            load = watch(psutil.Process(), lambda: Tally(time.monotonic(), sum(judged)), seconds)
        finally:
            stop.set()
        spent_us = np.concatenate(list(results)) / 1000

    p50, p90, p99, longest = np.percentile(spent_us.sum(axis=1), [50, 90, 99, 100]).tolist()
    load = load.model_copy(update={"latency_us": Latency(p50=p50, p90=p90, p99=p99, max=longest)})
    return ChainTimes(load, dict(zip(_timing.STAGES, spent_us.mean(axis=0).tolist(), strict=True)))
