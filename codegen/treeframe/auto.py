"""Choose the layout by timing a few on this CPU: caches and vector units differ too much to guess.

All layouts give the same bits, so a choice made on a noisy machine can cost only speed.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treeframe import _runtime, paths, toolchain
from treeframe.cache import Arrays
from treeframe.engine import Engine, parts_of
from treeframe.forest import Forest
from treeframe.layouts.lockstep import TooLarge
from treeframe.layouts.plan import Plan, make_plan, with_blocks
from treeframe.options import Options
from treeframe.targets import Target

TRIAL_ROWS = 4096
TRIAL_BYTES = 16 << 20
TRIAL_SECONDS = 0.02  # for each candidate, unless three runs take longer
FEW_ROWS = 16
QUICK_IF_ELSE_NODES = 5000  # these compile in about a second


def typical_rows(forest: Forest, n_rows: int) -> np.ndarray:
    """Made-up rows that take each branch about as often as the training rows did.

    Each value lies just beside a threshold on its feature, in a branch drawn by its probability.
    """
    rng, probability = np.random.default_rng(0), paths.path_probabilities(forest)
    rows = np.zeros((n_rows, forest.n_features), np.float32)
    splits = np.flatnonzero(~forest.is_leaf)
    splits = splits[np.argsort(forest.feature[splits], kind="stable")]
    features, starts = np.unique(forest.feature[splits], return_index=True)
    for feature, own in zip(features, np.split(splits, starts)[1:], strict=True):
        limits = forest.threshold[own]
        with np.errstate(over="ignore", under="ignore"):
            beside = np.concatenate([limits, np.nextafter(limits, np.float32(np.inf))])
        odds = np.cumsum(probability[np.concatenate([forest.left[own], forest.right[own]])])
        rows[:, feature] = beside[np.searchsorted(odds, odds[-1] * rng.random(n_rows))]
    return rows


def _seconds(engine: Engine, rows: np.ndarray, n_values: int, budget_s: float) -> float:
    out, times = np.empty((len(rows), n_values)), [math.inf]
    while len(times) <= 3 or (sum(times[1:]) < budget_s and len(times) <= 10):
        start = time.thread_time()
        engine.run(_runtime.MEANS, rows, out)
        times.append(time.thread_time() - start)
    return min(times)


def _block_options(options: Options, target: Target, forest: Forest) -> Iterator[Options]:
    widest = replace(options, layout=f"sliced-{target.vector_units[0]}")
    yield widest
    if forest.n_leaves > 64 * forest.n_trees:  # smaller trees are sliced whole in any case
        yield replace(widest, slice_rows=options.slice_rows / 3)
        yield replace(widest, slice_rows=options.slice_rows * 3)
    if target.vector_units[0] == "avx512":  # its sets may overflow a cache that AVX2's fit
        yield replace(options, layout="sliced-avx2")
    if forest.n_trees < 10 or forest.n_features > 100:  # few splits share the cost of ranking
        yield replace(options, layout="blocked")


def _candidates(by_row: Plan, forest: Forest, target: Target) -> Iterator[Arrays]:
    for options in _block_options(by_row.options, target, forest):
        yield parts_of(with_blocks(by_row, forest, options))
    # Branching code reads only the features on a row's path, where the others read all in use.
    if 2 * paths.expected_path_lengths(forest).sum() < by_row.tables.n_columns:
        layout = "optimised-if-else" if forest.n_nodes <= QUICK_IF_ELSE_NODES else "native"
        with contextlib.suppress(toolchain.CompilerError):
            yield parts_of(make_plan(forest, replace(by_row.options, layout=layout), target))


def fastest(forest: Forest, options: Options, target: Target) -> Arrays:
    try:
        by_row = make_plan(forest, replace(options, layout="lockstep"), target)
    except TooLarge:
        return parts_of(make_plan(forest, replace(options, layout="native"), target))
    row_bytes = 4 * forest.n_features + 8 * forest.n_values
    rows = typical_rows(forest, max(2, min(TRIAL_ROWS, TRIAL_BYTES // row_bytes)))

    def per_row(parts: Arrays, n_rows: int, budget_s: float = 0) -> float:
        return _seconds(Engine(parts), rows[:n_rows], forest.n_values, budget_s) / len(
            rows[:n_rows]
        )

    best = parts_of(by_row)
    best_s = alone_s = per_row(best, TRIAL_ROWS // 4)
    for parts in _candidates(by_row, forest, target):
        seconds = per_row(parts, TRIAL_ROWS, TRIAL_SECONDS)
        if seconds < best_s:
            best, best_s = parts, seconds
    if best_s < alone_s:
        # A block costs much the same however few rows it has. Find where that cost is repaid.
        fixed_s = FEW_ROWS * per_row(best, FEW_ROWS)
        best["block_from"] = np.array(min(max(2, round(fixed_s / alone_s)), TRIAL_ROWS))
    return best
