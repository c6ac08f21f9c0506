"""Time a model's classifier in each of treeframe's layouts."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import treeframe
from fact_filter.benchmark._timing import predict_singly
from fact_filter.benchmark.report import Layout

LEAST_PASSES = 3


def _median_seconds(work: Callable[[], object], seconds: float) -> float:
    durations: list[float] = []
    while len(durations) < LEAST_PASSES or sum(durations) < seconds:
        started = time.perf_counter()
        work()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


def time_layout(forest: treeframe.Forest, rows: np.ndarray, name: str, seconds: float) -> Layout:
    """A layout that cannot be built here, for want of a compiler, spoils no other figure."""
    try:
        compiled = treeframe.compile(forest, name)
    except (OSError, ValueError) as error:
        return Layout(problem=str(error)[:500])
    return Layout(
        row_us=_median_seconds(lambda: predict_singly(compiled, rows), seconds / 2)
        / len(rows)
        * 1e6,
        rows_per_second=len(rows) / _median_seconds(lambda: compiled.predict(rows), seconds / 2),
        kilobytes=(compiled.code_bytes + compiled.table_bytes) / 1000,
    )
