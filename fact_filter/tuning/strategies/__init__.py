"""The strategies that decide what to evaluate next."""

from collections.abc import Callable

from fact_filter.tuning.strategies import designs, halving, hybrid, tpe
from fact_filter.tuning.strategies.plan import Plan, Requests
from fact_filter.tuning.trials import History

STRATEGIES: dict[str, Callable[[History, Plan], Requests]] = {
    "grid": designs.grid,
    "random": designs.random,
    "lhs": designs.latin_hypercube,
    "hybrid": hybrid.hybrid,
    "tpe": tpe.tpe,
    "halving": halving.halving,
    "hyperband": halving.halving,
}
# These plan for the budget themselves, and must not be stopped before their last round.
_SCHEDULED = ("halving", "hyperband")
MAX_REPEATS = 200  # in a row, beyond those that a resumed history explains

__all__ = ["STRATEGIES", "Plan", "Requests", "planned_trials", "requests"]


def planned_trials(plan: Plan) -> int:
    """How many trials a plan makes, whole and partial, if the space has that many points."""
    if plan.strategy not in _SCHEDULED:
        return plan.trials
    return sum(count for schedule in halving.schedules(plan) for count, _ in schedule)


def requests(history: History, plan: Plan) -> Requests:
    """A strategy's new requests, until the budget is spent or the space has no more points."""
    repeats = 0
    for request in STRATEGIES[plan.strategy](history, plan):
        if plan.strategy not in _SCHEDULED and round(history.spent) >= plan.trials:
            return
        if request is None or request not in history:
            repeats = 0
            yield request
        elif (repeats := repeats + 1) > MAX_REPEATS + len(history.trials):
            return
