"""One trial of `tune model`: grow a classifier, refine it, and measure its quality and cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fact_filter.model import archive
from fact_filter.refinement import refine
from fact_filter.tuning.compiler.meters import Here, UsualBuild
from fact_filter.tuning.growing import grow
from fact_filter.tuning.objective import Cost, Objective
from fact_filter.tuning.parameters import cleaning_settings, forest_settings, refine_settings
from fact_filter.tuning.rows import Recleaning, Rows
from fact_filter.tuning.trials import Checkpoint, Outcome, Request
from treeframe import Forest

TIMED_ROWS = 600

#: The microseconds that a forest takes for one of these rows.
Clock = Callable[[Forest, np.ndarray], float]
time_here = UsualBuild(Here())


def cost_of(forest: Forest, rows: np.ndarray, clock: Clock) -> Cost:
    return Cost(clock(forest, rows[:TIMED_ROWS]), len(archive.pack({}, forest.to_arrays())))


@dataclass(frozen=True, eq=False)
class ForestTask:
    """The resource is trees. `inputs` names the columns of `rows`; `ranked` is a subset of them."""

    rows: Rows
    inputs: tuple[str, ...]
    ranked: tuple[str, ...]
    objective: Objective
    limit: Cost
    seed: int
    clock: Clock = time_here
    recleaning: Recleaning | None = None

    def __call__(
        self, request: Request, checkpoint: Checkpoint | None, threads: int
    ) -> tuple[Outcome, Checkpoint | None]:
        point, rows = request.point, self.rows
        settings = forest_settings(point, self.ranked)
        if self.recleaning:
            rows = self.recleaning.rows(cleaning_settings(point), rows, threads)
        rows = rows.columns([self.inputs.index(name) for name in settings.inputs])
        so_far = replace(settings, trees=math.ceil(settings.trees * request.share))
        earlier = Forest.from_arrays(checkpoint) if checkpoint else None
        forest = grown = grow(rows.X, rows.y, so_far, self.seed, threads, earlier)
        if refinement := refine_settings(point, self.seed):
            forest = refine(grown, rows.X, rows.y, refinement).classifier
        outcome = judge(forest, rows, self.objective, self.limit, self.clock, settings.trees)
        return outcome, grown.to_arrays() if request.share < 1 else None


def judge(
    forest: Forest, rows: Rows, objective: Objective, limit: Cost, clock: Clock, trees: int
) -> Outcome:
    """The cost is that of the forest as it will be with all its `trees`."""
    ranking = rows.ranking(forest)
    # Time is far from proportional to few trees, so copies stand in for those still to come.
    whole = Forest.joined(*[forest] * round(trees / forest.n_trees))
    cost = cost_of(whole, rows.typical(TIMED_ROWS), clock).scaled(trees / whole.n_trees)
    load = cost.load(limit)
    message = (
        f"{load:.3g} times the time or size that is left for the classifier" if load > 1 else ""
    )
    if forest.n_trees == trees and (coarseness := objective.coarseness(ranking)) > max(load, 1):
        load, message = coarseness, "scores too coarse for the share to keep"
    figures = {"auc": ranking.auc, "microseconds": cost.microseconds, "bytes": cost.bytes}
    return Outcome(
        objective.quality(ranking), max(load - 1, 0), figures, message=message, load=load
    )
