"""`accept` for a batch: a few pruned trees settle most rows, and only those in doubt go on to more.

Say that most rows lie below the cut. A row is certain to, once its trees have fallen short of their
best leaves by more than the cut does: by more than the margin. Each stage is a small forest of its
own, so it reads and ranks only what its own trees need, and its blocks are full again. What is in
doubt at the end gets the whole forest's own answer.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from treeframe import _runtime
from treeframe.build import build
from treeframe.engine import Engine
from treeframe.forest import Forest
from treeframe.layouts.leaves import leaf_ranges
from treeframe.options import Options
from treeframe.pruning import Shortfalls, shortfalls

FEWEST_ROWS = 1024  # a stage has a fixed cost that fewer do not repay
SAMPLE_ROWS = 512
ROW_COST = 8  # of a tree for one row alone, over that for a row in a block
CLEAR_GAIN = 0.7  # the costs are rough, so stages must promise this share of the time or less
SPLIT_PRICE, FEATURE_PRICE = 1e-3, 4e-6  # in wide rows, each split has more memory to fetch
KEPT = 32


class Aim(NamedTuple):
    """What the pruned trees depend on; cuts near each other share it."""

    column: int
    sign: int  # 1 if most rows lie below the cut, or else -1
    enough: float  # the margin, rounded up to a power of two


def _cost_ns(n_trees: int, n_splits: int, n_features: int) -> float:
    """For a row in a block, on one machine; only ratios matter."""
    used, lines = (n * -math.expm1(-n_splits / n) for n in (n_features, n_features / 16))
    ranking = used * (0.1 + 0.012 * math.log2(2 + n_splits / n_features) ** 2)
    reading = lines * (3.5 if n_features > 256 else 1.5)
    return 1 + reading + ranking + 0.4 * n_trees + 0.004 * min(n_splits, 1000 * n_trees)


def _cheapest_ends(in_doubt: np.ndarray, splits: np.ndarray, forest: Forest) -> list[int]:
    """After how many trees each stage ends, given for each number of trees from 0 on the share of
    rows in doubt and the number of splits."""
    n_trees, n_features = forest.n_trees, forest.n_features
    whole, gather = _cost_ns(n_trees, forest.n_leaves, n_features), 5 + 0.15 * n_features
    # Few places to end at, so that cuts near each other share their stages.
    ladder = sorted({min(round(1.3**step), n_trees) for step in range(44)})
    best: dict[int, tuple[float, list[int]]] = {}
    for done in reversed([0, *ladder]):
        share, before = (in_doubt[done] + 0.002, gather) if done else (1, 0)
        choices = [(share * (before + whole) * (1 if done else CLEAR_GAIN), list[int]())]
        for end, (later, ends) in best.items():
            own = 1 + _cost_ns(end - done, splits[end] - splits[done], n_features)
            choices.append((0.5 + share * (before + own) + later, [end, *ends]))
        best[done] = min(choices)
    return best[0][1]


class Stages:
    """Stands in for `engine`, for the one question. The first large batch guides all its plans."""

    def __init__(self, forest: Forest, engine: Engine, wide: bool) -> None:
        self.forest, self.engine, self.wide = forest, engine, wide
        self.ranges = leaf_ranges(forest)
        self.sample_leaves = np.empty((0, forest.n_trees), np.int64)
        self._pruned = lru_cache(KEPT // 8)(self._prune)
        self._engine_of = lru_cache(KEPT)(self._build)
        self._plan = lru_cache(KEPT)(self._make_plan)

    def _prune(self, aim: Aim) -> Shortfalls:
        values = aim.sign * self.forest.values[:, aim.column].astype(np.float64)
        price = SPLIT_PRICE + FEATURE_PRICE * min(self.forest.n_features, 1000)
        return shortfalls(self.forest, values, aim.enough, price)

    def _build(self, aim: Aim, trees: tuple[int, ...]) -> Engine:
        part = self._pruned(aim).forest.with_trees(np.array(trees))
        return build(
            part, replace(self.engine.options, slice_rows=0, level_tables=False), self.wide
        )

    def _take_sample(self, rows: np.ndarray) -> None:
        numbered = self.forest.with_leaf_values(np.arange(self.forest.n_leaves))
        sample = rows[:: len(rows) // SAMPLE_ROWS].copy()
        leaves = np.empty((len(sample), self.forest.n_trees), np.int64)
        build(numbered, Options("lockstep"), self.wide).run(_runtime.PER_TREE, sample, leaves)
        self.sample_leaves = leaves

    def _make_plan(
        self, column: int, low: float, high: float
    ) -> tuple[Aim, float, list[tuple[int, ...]]]:
        """The aim, the margin, and each stage's trees."""
        least, most = self.ranges[column, -2].tolist()
        values = self.forest.values[self.sample_leaves, column] - self.ranges["most"][column, :-2]
        below = np.median(values.sum(axis=1)) + most < low
        margin = most - low if below else high - least
        aim = Aim(column, 1 if below else -1, math.ldexp(1, min(math.frexp(margin)[1], 1023)))
        pruned, of_leaf = self._pruned(aim)
        fallen = of_leaf[self.sample_leaves]
        splits = np.diff(pruned.roots, append=pruned.n_nodes) // 2
        order = np.argsort(-np.minimum(fallen, aim.enough).mean(axis=0) / (300 + splits))
        in_doubt = (np.cumsum(fallen[:, order], axis=1) <= margin).mean(axis=0)
        ends = _cheapest_ends(np.r_[1, in_doubt], np.r_[0, np.cumsum(splits[order])], self.forest)
        stages = np.split(order, ends)[:-1]
        return aim, margin, [tuple(sorted(trees.tolist())) for trees in stages]

    def _settles_soon(self, column: int, low: float, high: float) -> bool:
        """Whether a typical row needs so few trees that it is quicker alone than in a block."""
        bounds, pace = self.ranges[column, -2:].tolist()
        needed = min((bounds[1] - low) * pace[1], (high - bounds[0]) * pace[0])
        return ROW_COST * (needed + 1) < self.forest.n_trees

    def run(
        self, question: int, rows: np.ndarray, out: np.ndarray, column: int, threshold: float
    ) -> None:
        cut = _runtime.find_cut(self.engine.address, column, threshold)
        if not cut or len(rows) < FEWEST_ROWS:
            singly = bool(cut and self._settles_soon(cut["sum"], cut["low"], cut["high"]))
            self.engine.run(question, rows, out, column, threshold, singly)
            return
        if not len(self.sample_leaves):
            self._take_sample(rows)
        aim, margin, stages = self._plan(cut["sum"], cut["low"], cut["high"])
        if not stages:
            self.engine.run(question, rows, out, column, threshold)
            return
        at: np.ndarray | slice = slice(None)
        fallen = None
        for trees in stages:
            more = np.empty(len(rows))
            self._engine_of(aim, trees).run(_runtime.SUMS, rows, more)
            if fallen is not None:
                more += fallen
            in_doubt = (more <= margin).nonzero()[0]
            at = in_doubt if isinstance(at, slice) else at.take(in_doubt)
            fallen, rows = more.take(in_doubt), rows.take(in_doubt, axis=0)
            if len(rows) < FEWEST_ROWS // 16:
                break
        verdicts = np.empty(len(rows), bool)
        self.engine.run(question, rows, verdicts, column, threshold)
        out.fill(bool(cut["below"]) == (aim.sign > 0))
        out[at] = verdicts
