"""Feature tables of simulated events. A row does not depend on which worker makes it."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fact_data import Calibration
from fact_data.tables import Table, concatenate
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.chain.table import feature_table
from fact_filter.simulation.workers import workers
from stream_sim import Simulator, Site
from stream_sim.simulator import RENEWAL_EVENTS, SHORT_SAMPLES

TASK_EVENTS = RENEWAL_EVENTS  # so that no two workers make the same noise
TASKS_PER_WORKER = 16  # before results are collected, which is what bounds the memory
MIN_PARALLEL_EVENTS = 5000  # fewer are done before a worker has started


@functools.lru_cache(maxsize=2)
def _simulator(site: Site, seed: int, _thread: int) -> Simulator:
    return Simulator(site, seed)


@functools.lru_cache(maxsize=1)
def _shortened(whole: Calibration) -> Calibration:
    return replace(whole, trigger_offset_mv=whole.trigger_offset_mv[:, :SHORT_SAMPLES])


def batch_table(
    simulator: Simulator, particle: str, start: int, count: int, cleaning: Cleaning
) -> Table:
    """The chain reads only the first samples, so no others are made."""
    run = replace(simulator.run, calibration=_shortened(simulator.run.calibration))
    events, truths = simulator.batch(particle, start, count)
    table = feature_table(run, events, cleaning)
    return table | {name: np.array([truth[name] for truth in truths]) for name in truths[0]}


def _rows(
    particle: str, start: int, count: int, seed: int, site: Site, cleaning: Cleaning
) -> Table:
    simulator = _simulator(site, seed, threading.get_ident())
    return batch_table(simulator, particle, start, count, cleaning)


def simulate_chunks(
    particle: str,
    events: int,
    seed: int = 0,
    site: Site | None = None,
    cleaning: Cleaning = STANDARD_CLEANING,
    jobs: int = 0,
    progress: Callable[[int], None] | None = None,
    *,
    start: int = 0,
    cluster: str | None = None,
) -> Iterator[Table]:
    """Triggered events `start` to `start + events` in order, some thousand rows at a time.

    `jobs` is the number of cores, or 0 for all; `cluster` is the address of a Ray cluster to use
    instead of this machine. `progress` is called with the length of each chunk.
    """
    if not 1 <= events < 2**32 - start:
        raise ValueError(f"the number of events must be at least 1 and below 2^32, not {events}")
    end, site = start + events, site or Site()
    tasks = (
        (particle, first, min(TASK_EVENTS, end - first), seed, site, cleaning)
        for first in range(start, end, TASK_EVENTS)
    )
    alone = events < MIN_PARALLEL_EVENTS and cluster is None
    with workers(1 if alone else jobs, cluster) as (count, run_all):
        while wave := list(itertools.islice(tasks, count * TASKS_PER_WORKER)):
            chunk = concatenate(run_all(_rows, wave))
            if progress:
                progress(len(chunk["event_num"]))
            yield chunk


def simulate_table(
    particle: str,
    events: int,
    seed: int = 0,
    site: Site | None = None,
    cleaning: Cleaning = STANDARD_CLEANING,
    jobs: int = 0,
    progress: Callable[[int], None] | None = None,
    *,
    start: int = 0,
    cluster: str | None = None,
) -> Table:
    """All of `simulate_chunks` as one table."""
    chunks = simulate_chunks(
        particle, events, seed, site, cleaning, jobs, progress, start=start, cluster=cluster
    )
    return concatenate(chunks)
