"""Choose the layout by timing a few on this CPU: caches and vector units differ too much to guess.

All layouts give the same bits, so a choice made on a noisy machine can cost only speed. It is
not kept, so the next compile chooses again.
"""

import contextlib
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
from treeframe.sampling import typical_rows
from treeframe.targets import Target

TRIAL_ROWS = 4096
LONE_TREE_ROWS = 32_768  # a branch predictor would learn fewer, and flatter branching code
TRIAL_BYTES = 16 << 20
BEYOND_CACHE_BYTES = 48 << 20
NARROW_FEATURES, WIDE_FEATURES = 48, 128
TREE_BYTES = 24  # memory that could be read while a tree answers a row, at the least
TRIAL_SECONDS = 0.04
FEWEST_TURNS, MOST_TURNS = 3, 8
CLEAR_WIN = 0.96  # candidates come likeliest first; noise must not unseat one
BUSY = 1.2  # a timing this much longer than it need be is not trusted
FEW_ROWS = 16
QUICK_IF_ELSE_NODES = 5000  # these compile in about a second


class Stopwatch:
    """It notes whether other work has disturbed any of its timings."""

    def __init__(self, n_values: int) -> None:
        self.n_values, self.disturbed = n_values, False

    def seconds_per_row(self, rivals: list[Arrays], rows: np.ndarray) -> list[float]:
        """Run in turn, so that a noisy spell hits them all."""
        engines, out = [Engine(parts) for parts in rivals], np.empty((len(rows), self.n_values))
        turns: list[list[float]] = []
        wall_start, own_start = time.perf_counter(), time.thread_time()
        while len(turns) < (
            FEWEST_TURNS if time.thread_time() > own_start + TRIAL_SECONDS else MOST_TURNS
        ):
            marks = [time.thread_time()]
            for engine in engines:
                engine.run(_runtime.OUTPUTS, rows, out)
                marks.append(time.thread_time())
            turns.append(np.diff(marks).tolist())
        best, runner_up = np.sort(turns, axis=0)[:2]
        # Others took this core and its caches for a while, or slowed it down from outside.
        waited = time.perf_counter() - wall_start > BUSY * (time.thread_time() - own_start)
        self.disturbed |= waited or bool((runner_up > BUSY * best).any())
        return (best / len(rows)).tolist()


def _block_options(options: Options, target: Target, forest: Forest) -> Iterator[Options]:
    unit = target.vector_units[0]
    # Larger sets fall out of the nearest cache sooner, which makes a sliced split dearer.
    slice_rows = options.slice_rows * (2 if unit == "avx512" else 1)
    widest = replace(options, layout=f"sliced-{unit}", slice_rows=slice_rows)
    yield widest
    if forest.n_leaves > 64 * forest.n_trees:  # smaller trees are sliced whole in any case
        # In wide rows, each further split has more features to rank.
        for factor in (2, 5) if forest.n_features > WIDE_FEATURES else (0.5, 1.5):
            yield replace(widest, slice_rows=slice_rows * factor)
    if unit == "avx512":
        yield replace(options, layout="sliced-avx2")  # whose sets take half the cache
        if forest.n_leaves > 256 * forest.n_trees and forest.n_features <= NARROW_FEATURES:
            yield replace(widest, level_tables=True)
    if (
        forest.n_trees < 10 or forest.n_features > WIDE_FEATURES
    ):  # few splits share the cost of ranking
        yield replace(options, layout="blocked")


def _fastest_blocks(
    by_row: Plan, forest: Forest, target: Target, rows: np.ndarray, watch: Stopwatch
) -> Arrays:
    best, *others = _block_options(by_row.options, target, forest)
    parts = parts_of(with_blocks(by_row, forest, best))
    for options in others:
        rival = parts_of(with_blocks(by_row, forest, options))
        best_s, rival_s = watch.seconds_per_row([parts, rival], rows)
        if rival_s < CLEAR_WIN * best_s:
            parts = rival
    return parts


def _row_candidates(by_row: Plan, forest: Forest, target: Target) -> Iterator[Arrays]:
    yield parts_of(by_row)
    # Branching code reads only the features on a row's path, where the others read all in use.
    if 2 * paths.expected_path_lengths(forest).sum() < by_row.tables.n_columns:
        layout = "optimised-if-else" if forest.n_nodes <= QUICK_IF_ELSE_NODES else "native"
        with contextlib.suppress(toolchain.CompilerError):
            yield parts_of(make_plan(forest, replace(by_row.options, layout=layout), target))


def _as_in_a_table(rows: np.ndarray, n_trees: int) -> np.ndarray:
    """A large table comes from memory. If its rows are wide, layouts differ in how they bear it."""
    if rows.shape[1] >= WIDE_FEATURES and rows[0].nbytes >= TREE_BYTES * n_trees:
        return np.tile(rows, (-(-BEYOND_CACHE_BYTES // rows.nbytes), 1))
    return rows[: max(TRIAL_ROWS // 4, LONE_TREE_ROWS // n_trees)]


def fastest(forest: Forest, options: Options, target: Target) -> tuple[Arrays, bool]:
    """The parts of an engine, and whether the choice is sound enough to keep."""
    try:
        by_row = make_plan(forest, replace(options, layout="lockstep"), target)
    except TooLarge:
        return parts_of(make_plan(forest, replace(options, layout="native"), target)), True
    row_bytes = 4 * forest.n_features + 8 * forest.n_values
    n_rows = max(TRIAL_ROWS, LONE_TREE_ROWS // forest.n_trees)
    rows = typical_rows(forest, max(2, min(n_rows, TRIAL_BYTES // row_bytes)))

    watch = Stopwatch(forest.n_values)
    blocks = _fastest_blocks(by_row, forest, target, rows, watch)
    rivals = [*_row_candidates(by_row, forest, target), blocks]
    seconds = watch.seconds_per_row(rivals, _as_in_a_table(rows, forest.n_trees))
    seconds[-1] *= CLEAR_WIN**2  # blocks gain more than rows do when the table is in a cache
    if (best := rivals[int(np.argmin(seconds))]) is not blocks:
        return best, not watch.disturbed
    # A block costs much the same however few rows it has. Find where that cost is repaid.
    fixed_s = FEW_ROWS * watch.seconds_per_row([blocks], rows[:FEW_ROWS])[0]
    block_from = min(max(2, round(fixed_s / seconds[0])), TRIAL_ROWS)
    return blocks | {"block_from": np.array(block_from)}, not watch.disturbed
