"""Where trials run: on this machine's cores, or on a Ray cluster. Each is isolated in both."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import joblib

from fact_filter.cluster import ray_session
from fact_filter.tuning.isolation import Allowance, isolated, warm_up
from fact_filter.tuning.trials import OK, Checkpoint, Outcome, Request, Task

Result = tuple[Outcome, Checkpoint | None]


@dataclass(frozen=True)
class Executor:
    """`submit` takes a task's arguments. No trial may be given more than `most_threads`."""

    cores: int
    most_threads: int
    submit: Callable[[Request, Checkpoint | None, int], Future[Result]]


def _uncached(task: Task, *arguments: Any) -> Result:
    """No trial's forest is needed again, so none may crowd the user's builds out of the cache."""
    os.environ["TREEFRAME_CACHE"] = os.devnull
    return task(*arguments)


def attempt(
    task: Task, arguments: tuple, allowance: Allowance, abandon: threading.Event | None = None
) -> Result:
    """A task's result, or the record of how it failed."""
    warm_up(__name__, type(task).__module__)
    ending = isolated(_uncached, (task, *arguments), allowance, abandon)
    if ending.status != OK:
        return Outcome(
            status=ending.status, message=ending.value, cpu_seconds=ending.cpu_seconds
        ), None
    outcome, checkpoint = ending.value
    return replace(outcome, cpu_seconds=ending.cpu_seconds), checkpoint


@contextmanager
def local_executor(task: Task, allowance: Allowance, jobs: int = 0) -> Iterator[Executor]:
    cores, abandon = jobs or joblib.cpu_count(), threading.Event()
    with ThreadPoolExecutor(cores) as pool:
        try:
            yield Executor(
                cores, cores, lambda *a: pool.submit(attempt, task, a, allowance, abandon)
            )
        finally:
            abandon.set()


@contextmanager
def ray_executor(task: Task, allowance: Allowance, jobs: int, address: str) -> Iterator[Executor]:
    """Ray runs a trial again elsewhere if its machine is lost."""
    with ray_session(address, jobs) as cores:
        import ray

        shared, remote = ray.put(task), ray.remote(attempt)
        largest_node = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes())

        def submit(request: Request, checkpoint: Checkpoint | None, threads: int) -> Future[Result]:
            arguments = (request, checkpoint, threads)
            return remote.options(num_cpus=threads).remote(shared, arguments, allowance).future()

        yield Executor(cores, max(largest_node, 1), submit)
