"""Successive halving (Jamieson and Talwalkar, 2016) and Hyperband (Li et al., 2018).

Many candidates get a small share of the resource. The best go on from their checkpoints.
"""

import itertools
from collections.abc import Iterator

from fact_filter.tuning.space import Point
from fact_filter.tuning.strategies.designs import random_points
from fact_filter.tuning.strategies.plan import Plan, Requests
from fact_filter.tuning.trials import OK, History, Request

_ROUNDING = 1e-9

#: For each round, how many candidates it has, and their share of the resource.
Schedule = list[tuple[int, float]]


def rungs(candidates: int, rate: int, rounds: int) -> Schedule:
    return [(max(candidates // rate**i, 1), 1 / rate ** (rounds - 1 - i)) for i in range(rounds)]


def affordable(budget: float, rate: int, rounds: int) -> int:
    """The most candidates that a budget of whole trials takes through all rounds."""

    def cost(candidates: int) -> float:
        steps = itertools.pairwise([(0, 0.0), *rungs(candidates, rate, rounds)])
        return sum(count * (share - before) for (_, before), (count, share) in steps)

    return next(n for n in itertools.count(1) if cost(n + 1) > budget + _ROUNDING)


def _bracket(history: History, points: Iterator[Point], schedule: Schedule) -> Requests:
    drawn = itertools.islice(points, schedule[0][0])
    alive = list({tuple(history.space.active(point).items()): point for point in drawn}.values())
    for count, share in schedule:
        requests = [Request(point, share) for point in alive[:count]]
        yield from (request for request in requests if request not in history)
        while not all(map(history.result, requests)):
            yield None
        trials = sorted(filter(None, map(history.result, requests)), key=lambda t: -t.outcome.merit)
        alive = [trial.request.point for trial in trials if trial.outcome.status == OK]


def schedules(plan: Plan) -> list[Schedule]:
    """Halving has one bracket. Hyperband adds one with a round fewer, and so on, at equal cost."""
    rate = plan.elimination_rate
    brackets = min(plan.rounds, plan.trials) if plan.strategy == "hyperband" else 1
    return [
        rungs(affordable(plan.trials / brackets, rate, rounds), rate, rounds)
        for rounds in range(plan.rounds, plan.rounds - brackets, -1)
    ]


def halving(history: History, plan: Plan) -> Requests:
    points = random_points(history.space, plan.seed)
    for schedule in schedules(plan):
        yield from _bracket(history, points, schedule)
