"""Strategies that choose their points without looking at any result."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from fact_filter.tuning.space import Point, Space
from fact_filter.tuning.strategies.plan import Plan, Requests
from fact_filter.tuning.trials import History, Request


def random_points(space: Space, seed: int) -> Iterator[Point]:
    random = np.random.default_rng(seed)
    while True:
        yield space.sample(random)


def hypercube_points(space: Space, count: int, seed: int) -> Iterator[Point]:
    """One Latin hypercube of `count` points after another."""
    engine = qmc.LatinHypercube(len(space), seed=seed)
    while True:
        yield from map(space.at, engine.random(count))


def grid_points(space: Space, count: int, seed: int) -> Iterator[Point]:
    """The coarsest grid with at least `count` distinct points, if the space has them.

    It comes shuffled, so that a part of it favours no corner.
    """
    steps = dict.fromkeys(space.parameters, 1)
    switched = [name for name in steps if name in space.switches]

    def axes() -> dict[str, list]:
        return {name: space.parameters[name].levels(step) for name, step in steps.items()}

    def points() -> list[Point]:
        levels = axes()
        rows = (dict(zip(levels, row, strict=True)) for row in itertools.product(*levels.values()))
        return list({tuple(space.active(row).items()): row for row in rows}.values())

    while math.prod(map(len, axes().values())) < count or (switched and len(points()) < count):
        coarse = [name for name in steps if steps[name] < min(space.parameters[name].size, count)]
        if not coarse:
            break
        steps[min(coarse, key=steps.__getitem__)] += 1
    grid = points()
    return (grid[index] for index in np.random.default_rng(seed).permutation(len(grid)))


def grid(history: History, plan: Plan) -> Requests:
    return map(Request, grid_points(history.space, plan.trials, plan.seed))


def random(history: History, plan: Plan) -> Requests:
    return map(Request, random_points(history.space, plan.seed))


def latin_hypercube(history: History, plan: Plan) -> Requests:
    return map(Request, hypercube_points(history.space, plan.trials, plan.seed))


def opening(history: History, plan: Plan) -> Requests:
    """How the adaptive strategies begin: the hint, then a small Latin hypercube."""
    count = min(len(history.space) + 1, plan.trials)
    if plan.hint is not None and plan.hint in history.space:
        yield Request({name: plan.hint[name] for name in history.space.parameters})
    for point in itertools.islice(hypercube_points(history.space, count, plan.seed), count):
        if history.spent < count:
            yield Request(point)
    while not history.ranked():
        yield None
