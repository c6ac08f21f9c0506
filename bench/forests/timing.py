"""Time rivals in turn, so that a noisy spell on the machine hits them all."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

ROUNDS = 3
CHUNK_ROWS = 64


def best_seconds(jobs: Mapping[str, Callable[[], Any]], budget_s: float) -> dict[str, float]:
    """Each job's least CPU time. In each round it runs once, and again while its budget lasts."""
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            end = time.process_time() + budget_s / ROUNDS
            while (start := time.process_time()) < end:
                job()
                best[name] = min(best[name], time.process_time() - start)
    return best


def batch_ns(
    predictors: Mapping[str, Callable[[np.ndarray], Any]], rows: np.ndarray, budget_s: float
) -> dict[str, float]:
    """Nanoseconds per row, for all rows in one call."""
    jobs = {name: lambda call=call: call(rows) for name, call in predictors.items()}
    return {name: s / len(rows) * 1e9 for name, s in best_seconds(jobs, budget_s).items()}


def call_ns(
    predictors: Mapping[str, Callable[..., Any]],
    rows: np.ndarray,
    budget_s: float,
    arguments: Mapping[str, Sequence[Any]] | None = None,
) -> dict[str, float]:
    """Nanoseconds per call with one row: the median over chunks, none of which is seen twice."""
    times: dict[str, list[float]] = {name: [] for name in predictors}
    for part in np.array_split(rows, ROUNDS):
        for name, call in predictors.items():
            end = time.perf_counter() + budget_s / ROUNDS
            for first in range(0, len(part), CHUNK_ROWS):
                # Copied, since a stream's row is in cache: it has only just been computed.
                chunk = part[first : first + CHUNK_ROWS, None].copy()
                calls = [(row, *(arguments or {}).get(name, ())) for row in chunk]
                start = time.perf_counter()
                for each in calls:
                    call(*each)
                stop = time.perf_counter()
                times[name].append((stop - start) / len(calls) * 1e9)
                if stop > end:
                    break
    return {name: float(np.median(samples)) for name, samples in times.items()}


def geometric_mean(ratios: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(ratios))))
