"""The loop of a search: ask the strategy, share out the cores, record what comes back."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from fact_filter.tuning.executors import Executor, Result
from fact_filter.tuning.strategies import Plan, Requests, requests
from fact_filter.tuning.study import Study
from fact_filter.tuning.trials import History, Request


def _take(history: History, wanted: Requests, most: int) -> list[Request]:
    """Up to `most` requests: as many as the strategy has without waiting."""
    taken: list[Request] = []
    while len(taken) < most and (request := next(wanted, None)):
        history.start(request)
        taken.append(request)
    return taken


def search(
    study: Study, plan: Plan, executor: Executor, advance: Callable[[int], None] = lambda _: None
) -> None:
    """Run the plan to its end. Cores that no other trial can use go to a trial's own threads."""
    history, free = study.history, executor.cores
    wanted = requests(history, plan)
    running: dict[Future[Result], tuple[Request, int]] = {}
    while True:
        ready = _take(history, wanted, free)
        for position, request in enumerate(ready):
            threads = min(free // (len(ready) - position), executor.most_threads)
            checkpoint = study.checkpoint(history.predecessor(request))
            running[executor.submit(request, checkpoint, threads)] = request, threads
            free -= threads
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            request, threads = running.pop(future)
            study.record(request, *future.result())
            free += threads
            advance(1)
