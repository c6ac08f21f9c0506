"""Stochastic gradient descent on leaf weights: Hogwild! (Niu et al., 2011), and its rivals."""

import time
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from joblib import cpu_count

from fact_filter.refinement._kernels import WEIGHT, Hogwild
from fact_filter.refinement.problem import Problem, in_parts
from fact_filter.refinement.settings import RefineSettings

# A weight is protected if a thread updates it more often than this between two merges.
CROWDED_TOUCHES = 2
# p (1 - p) of a typical row: what one row adds to the curvature of each of its leaves.
ROW_CURVATURE = 0.125
MIN_TOUCHES_FOR_THREADS = 1_000_000
STAGE_PASSES = 2


class Descent:
    """The state of one descent. Each weight's step is the inverse of its curvature, so that a
    rate of 1 suits any forest: a pass then carries every weight about as far as it has to go."""

    def __init__(self, problem: Problem, start: np.ndarray, mode: str, counts: np.ndarray) -> None:
        """`counts` are the rows per weight that the steps are scaled for."""
        self._mode = mode
        n_rows, n_trees = problem.leaves.shape
        # Without the second term, a row whose leaves are all rare would overshoot.
        steps = 1 / (ROW_CURVATURE * (counts + 2 * n_trees) + problem.penalties)
        # All trees correct a common error together. Threads must merge before each has done so
        # alone, or their sum overshoots.
        rows_per_merge = int(np.clip(n_rows / (4 * n_trees), 32, 2048))
        touches_per_merge = problem.counts * (rows_per_merge / n_rows)
        crowded = (touches_per_merge > CROWDED_TOUCHES) & (mode == "hybrid")
        self._order = np.argsort(~crowded, kind="stable")
        places, n_crowded = problem.leaves, int(crowded.sum())
        if n_crowded:
            place_of = np.empty(problem.n_weights, np.int32)
            place_of[self._order] = np.arange(problem.n_weights) - n_crowded
            places = place_of[places]

        self._state = np.zeros(problem.n_weights, WEIGHT)
        self._state["step"] = steps[self._order]
        shrinks = steps * problem.penalties / np.maximum(problem.counts, 1)
        self._state["shrink"], self.weights = shrinks[self._order], start
        offsets = problem.offsets.astype(np.float32)
        self._hogwild = Hogwild(
            places, problem.labels, offsets, self._state, n_crowded, rows_per_merge
        )

    @property
    def weights(self) -> np.ndarray:
        weights = np.empty(len(self._order))
        weights[self._order] = self._state["value"]
        return weights

    @weights.setter
    def weights(self, weights: np.ndarray) -> None:
        self._state["value"] = weights[self._order]

    def sweep(self, rows: np.ndarray, rate: float, end_rate: float, threads: int = 1) -> None:
        """One update for each of these rows, in their order, while the rate moves evenly."""
        threads, locked = 1 if self._mode == "serial" else threads, self._mode == "locked"
        in_parts(
            lambda part: self._hogwild.sweep(rows[part], rate, end_rate, threads == 1, locked),
            len(rows),
            threads,
        )

    def sweep_and_count_threads(self, rows: np.ndarray, rate: float, end_rate: float) -> int:
        """Sweep, doubling the threads from slice to slice while that pays; return the best."""
        counts = sorted({min(2**i, cpu_count()) for i in range(cpu_count().bit_length() + 1)})
        warm_up, *slices = np.array_split(rows, len(counts) + 1)
        rates = pairwise(np.linspace(rate, end_rate, len(counts) + 2))
        self.sweep(warm_up, *next(rates))
        best, best_seconds, helping = 1, np.inf, True
        for threads, part in zip(counts, slices, strict=True):
            start = time.perf_counter()
            self.sweep(part, *next(rates), threads if helping else best)
            seconds = time.perf_counter() - start
            if helping := helping and seconds < 0.9 * best_seconds:
                best, best_seconds = threads, seconds
        return best


def descend(
    problem: Problem, start: np.ndarray, settings: RefineSettings
) -> Iterator[tuple[np.ndarray, float, int]]:
    """After each stage, yield the best weights so far, their loss, and the threads.

    A stage is two passes over the rows, while the rate falls to 0. Both take the rows in one order,
    so that an early row's large step and its later one add up more nearly to a late row's. A stage
    that raises the loss, or diverges, is undone, and the rate cut. With `threads` 0, the first pass
    finds how many help.
    """
    random, rate, threads = np.random.default_rng(settings.seed), settings.rate, settings.threads
    if settings.mode == "serial" or (not threads and problem.leaves.size < MIN_TOUCHES_FOR_THREADS):
        threads = 1
    best, best_loss = start, problem.loss(start, threads or 1)
    descent = Descent(problem, start, settings.mode, problem.counts)
    for left in range(settings.passes, 0, -STAGE_PASSES):
        rows, passes = random.permutation(len(problem.labels)), min(left, STAGE_PASSES)
        for first, last in pairwise(np.linspace(rate, 0, passes + 1)):
            if threads:
                descent.sweep(rows, first, last, threads)
            else:
                threads = descent.sweep_and_count_threads(rows, first, last)
        weights = descent.weights
        with np.errstate(invalid="ignore", over="ignore"):
            loss = problem.loss(weights, threads)
        if loss < best_loss:
            best, best_loss, rate = weights, loss, rate * settings.decay**passes
        else:
            descent.weights, rate = best, min(rate, 8) / 4
        yield best, best_loss, threads
