"""Time a model's classifier in each of treeframe's layouts."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import treeframe
from fact_filter.benchmark._timing import predict_singly
from fact_filter.benchmark.processes import process_group
from fact_filter.benchmark.report import Layout
from treeframe.targets import GENERATED_LAYOUTS

LEAST_PASSES = 3
_BUILD = """
import sys, treeframe
try:
    treeframe.load(*sys.argv[1:])
except OSError as error:
    sys.exit(str(error))
"""


def _fill_cache(forest: treeframe.Forest, seconds: float) -> dict[str, str]:
    """Build the layouts that need a C compiler, all at once, and say why some were not built.

    For a large forest on a small board, the compiler would run for an hour.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fact-filter-"))
        forest.save(path := Path(folder, "forest.npz"))
        argv = [sys.executable, "-P", "-c", _BUILD, str(path)]
        builds = {
            name: stack.enter_context(process_group([*argv, name], os.environ | {"TMPDIR": folder}))
            for name in GENERATED_LAYOUTS
        }
        deadline = time.monotonic() + seconds
        problems = {}
        for name, build in builds.items():
            try:
                _, complaint = build.communicate(timeout=max(deadline - time.monotonic(), 0.01))
            except subprocess.TimeoutExpired:
                problems[name] = f"not compiled within {seconds:g} s; raise --seconds to allow more"
            if build.returncode:
                problems[name] = complaint.strip()[-500:] or f"ended by signal {-build.returncode}"
        return problems


def _median_seconds(work: Callable[[], object], seconds: float) -> float:
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or len(durations) < LEAST_PASSES:
        work()
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


def _time_layout(forest: treeframe.Forest, rows: np.ndarray, name: str, seconds: float) -> Layout:
    compiled = treeframe.compile(forest, name)
    singly_s = _median_seconds(lambda: predict_singly(compiled, rows), seconds / 2)
    batch_s = _median_seconds(lambda: compiled.predict(rows), seconds / 2)
    return Layout(
        row_us=1e6 * singly_s / len(rows),
        rows_per_second=len(rows) / batch_s,
        kilobytes=(compiled.code_bytes + compiled.table_bytes) / 1000,
    )


def time_layouts(
    forest: treeframe.Forest, rows: np.ndarray, seconds_each: float, build_seconds: float
) -> dict[str, Layout]:
    """A layout that cannot be built here, or not in time, spoils no other figure."""
    problems = _fill_cache(forest, build_seconds)
    return {
        name: Layout(problem=problems[name])
        if name in problems
        else _time_layout(forest, rows, name, seconds_each)
        for name in treeframe.LAYOUTS
    }
