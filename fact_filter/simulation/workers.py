"""Where the work runs: on this machine's cores, or on a Ray cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import joblib

from fact_filter.cluster import ray_session

#: Calls a function with each tuple of arguments, and returns the results in order.
RunAll = Callable[[Callable[..., Any], list[tuple]], list]


@contextmanager
def workers(jobs: int, cluster: str | None) -> Iterator[tuple[int, RunAll]]:
    """Yield the number of workers, at most `jobs` unless that is 0, and a way to use them."""
    with _local(jobs) if cluster is None else _ray(jobs, cluster) as found:
        yield found


@contextmanager
def _local(jobs: int) -> Iterator[tuple[int, RunAll]]:
    count = jobs or joblib.cpu_count()
    with joblib.Parallel(count, batch_size=1) as parallel:
        yield count, lambda work, tasks: parallel(joblib.delayed(work)(*task) for task in tasks)


@contextmanager
def _ray(jobs: int, address: str) -> Iterator[tuple[int, RunAll]]:
    with ray_session(address, jobs) as count:
        import ray

        def run_all(work: Callable[..., Any], tasks: list[tuple]) -> list:
            remote = ray.remote(work)
            return ray.get([remote.remote(*task) for task in tasks])

        yield count, run_all
