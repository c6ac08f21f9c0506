"""What the paper's path probabilities and the cache sizes say about a build, before it is made.

These are the parametric trends of the structured model. Their constants are only first guesses.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

import treeframe
from treeframe import Forest, Options, paths
from treeframe.layouts import if_else
from treeframe.layouts.leaves import forest_tables
from treeframe.targets import GENERATED_LAYOUTS, Target, vector_bytes

EVENT_BYTES, LINE_BYTES, KERNEL_BYTES = 864_000, 64, 1000
FAMILIES = ("native", "if-else", "lockstep", "blocked", "sliced")
# Nanoseconds on a desktop CPU: a step of each family, a step that must wait for the one before,
# a mispredicted branch, and a line from the second and from the third cache.
STEP_NS = dict(zip(FAMILIES, (2.0, 0.8, 0.9, 0.9, 0.9), strict=True))
LATENCY_NS, MISPREDICTION_NS, SECOND_CACHE_NS, THIRD_CACHE_NS = 4.0, 5.0, 3.0, 10.0
MISSES_IN_FLIGHT = 8
ROWS_WALKED_TOGETHER = 16


def family(options: Options) -> str:
    return next(name for name in FAMILIES if name in options.layout)


class Paths:
    """How rows pass through a forest, by its counts of visits."""

    def __init__(self, forest: Forest) -> None:
        self.forest, self.probability = forest, paths.path_probabilities(forest)
        self._of_splits = self.probability[~forest.is_leaf]
        self._steps = max(self._of_splits.sum(), 1e-9)
        self._hottest = np.cumsum(np.sort(self.probability)[::-1]) / self.probability.sum()

    @cached_property
    def surprise(self) -> float:
        """The share of steps that take the less likely branch."""
        splits = ~self.forest.is_leaf
        left, right = (self.probability[c[splits]] for c in (self.forest.left, self.forest.right))
        return float(np.minimum(left, right).sum() / self._steps)

    @property
    def surprises_per_row(self) -> float:
        return self.surprise * self._steps

    def beyond(self, share: float) -> float:
        """The share of visits that miss the hottest `share` of the nodes."""
        count = int(min(share, 1) * self.forest.n_nodes)
        return max(1 - self._hottest[count - 1], 0) if count > 0 else 1.0

    @cached_property
    def _arrived(self) -> np.ndarray:
        """[tree, steps]: the probability that a row is at its leaf after so many steps."""
        forest, depths = self.forest, paths.depths(self.forest)
        ending = np.zeros((forest.n_trees, depths.max() + 1))
        leaves = np.flatnonzero(forest.is_leaf)
        np.add.at(ending, (forest.tree_of_node[leaves], depths[leaves]), self.probability[leaves])
        return np.minimum(np.cumsum(ending, axis=1), 1)

    def _in_lockstep(self, groups: Iterable[np.ndarray]) -> float:
        """Trees that are walked together all take as many steps as the slowest. This takes
        their depths to be independent."""
        return sum(len(trees) * (1 - self._arrived[trees].prod(axis=0)).sum() for trees in groups)

    def visits(self, options: Options) -> float:
        """Nodes visited per row, leaves and idle steps included."""
        forest, kind = self.forest, family(options)
        if kind == "lockstep":
            order = forest_tables(forest, forest.values, options.tree_order, 0).order
            ends = range(options.interleave, forest.n_trees, options.interleave)
            steps = self._in_lockstep(np.split(order, ends))
        elif kind == "blocked":
            steps = 2 * self._steps  # a walker's step costs about two of the others
        elif options.level_tables:  # 32 rows pass each column of a level, and 64 splits at once
            columns = (self._arrived < 0.999999).sum() * (forest.n_features + 6)
            steps = columns / 128 + len(self._of_splits) / 2048
        elif kind == "sliced":  # one visit to a sliced split serves a whole block of rows
            block_rows = 8 * vector_bytes(options.layout)
            sliced = self._of_splits >= options.slice_rows / block_rows
            steps = 2 * sliced.sum() / block_rows + 2 * self._of_splits[~sliced].sum()
        else:
            steps = self._steps
        return float(steps + forest.n_trees)


class CountedPaths(Paths):
    """How these very rows pass through it. A row that is slow in one tree tends to be in all."""

    def __init__(self, forest: Forest, rows: np.ndarray) -> None:
        reached = treeframe.compile(forest, "lockstep").apply(rows).reshape(len(rows), -1)
        super().__init__(paths.with_visits(forest, reached))
        self._depths = paths.depths(forest)[reached + forest.roots]

    def _in_lockstep(self, groups: Iterable[np.ndarray]) -> float:
        return sum(len(trees) * self._depths[:, trees].max(axis=1).mean() for trees in groups)


def code_bytes(forest: Forest, options: Options, target: Target) -> float:
    unrolled = if_else.node_bytes(forest, target).sum() if family(options) == "if-else" else 0
    return float(KERNEL_BYTES + unrolled)


def table_bytes(forest: Forest, options: Options) -> float:
    per_node = {"native": 6, "if-else": 0, "sliced": 16}.get(family(options), 8)
    per_node = 24 if options.layout == "naive-native" else per_node
    return float(per_node * forest.n_nodes + 8 * forest.n_leaves * forest.n_values)


def _new_lines(route: Paths, options: Options, total_bytes: float) -> float:
    """The share of steps that lead to another cache line."""
    node_share = min(total_bytes / route.forest.n_nodes / LINE_BYTES, 1)
    adjacent = {  # how often the next node is the next in memory
        "optimised-native": (1 - route.surprise) * (1 - 1 / (options.tau or 25)),
        "if-else": 0.5,
        "optimised-if-else": 1 - route.surprise,
    }.get(options.layout, 0.3)
    return 1 - adjacent * (1 - node_share)


def node_time_terms(
    route: Paths, options: Options, target: Target, per_event: bool, total_bytes: float
) -> np.ndarray:
    """Nanoseconds per visit for work, waiting, mispredictions, and misses in two caches."""
    kind, branches = family(options), options.layout in GENERATED_LAYOUTS
    together = 1 if branches else ROWS_WALKED_TOGETHER
    if kind == "lockstep":
        together = min(options.interleave, route.forest.n_trees)
    first = target.code_cache_bytes if kind == "if-else" else target.data_cache_bytes
    # An event evicts what was there. Blocks of rows keep one tree at a time in the cache.
    reuse = route.forest.n_trees if kind in ("blocked", "sliced") else 1
    caches = np.array([first, target.l2_cache_bytes]) - EVENT_BYTES * per_event
    missed = [route.beyond(cache * reuse / total_bytes) for cache in caches]
    lines = _new_lines(route, options, total_bytes) / min(together, MISSES_IN_FLIGHT)
    return np.array(
        [
            STEP_NS[kind],
            0 if branches else LATENCY_NS / together,
            MISPREDICTION_NS * route.surprise * branches,
            SECOND_CACHE_NS * missed[0] * lines,
            THIRD_CACHE_NS * missed[1] * lines,
        ]
    )
