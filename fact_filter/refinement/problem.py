"""Leaf refinement as a problem: penalised logistic regression on which leaves a row reaches."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import expit

from fact_filter.refinement import _kernels


def in_parts(work: Callable[[slice], None], size: int, threads: int) -> None:
    """Give each thread one slice of range(size)."""
    if threads == 1:
        return work(slice(0, size))
    bounds = np.linspace(0, size, threads + 1, dtype=int)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, [slice(*ends) for ends in pairwise(bounds)]))
    return None


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise  sum(log(1 + exp(-+margin))) + penalty / 2 * sum(weight^2),  where a row's margin
    is its offset plus the weights of its leaves.

    The last weight is the bias: a tree of one leaf, which has no penalty. Make problems with `of`.
    """

    leaves: np.ndarray  # int32 [rows, trees + 1]; no two columns share a leaf
    labels: np.ndarray  # uint8, 0 or 1
    offsets: np.ndarray
    counts: np.ndarray  # rows per weight
    penalty: float

    @classmethod
    def of(cls, leaves: np.ndarray, labels: np.ndarray, n_leaves: int, penalty: float) -> "Problem":
        """`leaves` is [rows, trees], numbered through the whole forest."""
        rows = len(leaves)
        if leaves.ndim != 2 or np.shape(labels) != (rows,) or not leaves.size:
            raise ValueError("refinement needs rows, and one label for each")
        if leaves.min() < 0 or leaves.max() >= n_leaves:
            raise ValueError(f"leaves must be numbered from 0 to {n_leaves - 1}")
        with_bias = np.empty((rows, leaves.shape[1] + 1), np.int32)
        with_bias[:, :-1], with_bias[:, -1] = leaves, n_leaves
        counts = np.zeros(n_leaves + 1)
        _kernels.add_to_leaves(with_bias, np.ones(rows), counts)
        is_signal = np.asarray(labels, bool).astype(np.uint8)
        return cls(with_bias, is_signal, np.zeros(rows), counts, penalty)

    @property
    def n_weights(self) -> int:
        return len(self.counts)

    @property
    def penalties(self) -> np.ndarray:
        return np.append(np.full(self.n_weights - 1, float(self.penalty)), 0)

    def with_penalty(self, penalty: float) -> "Problem":
        return replace(self, penalty=penalty)

    def around(self, weights: np.ndarray) -> "Problem":
        """The problem of correcting these weights: the penalty pulls towards them."""
        return replace(self, offsets=self.margins(weights))

    def margins(self, weights: np.ndarray, threads: int = 1) -> np.ndarray:
        if weights.shape != (self.n_weights,):
            raise ValueError(f"expected {self.n_weights} weights, not {weights.shape}")
        weights, margins = np.ascontiguousarray(weights, np.float64), self.offsets.copy()
        in_parts(
            lambda rows: _kernels.add_margins(self.leaves[rows], weights, margins[rows]),
            len(margins),
            threads,
        )
        return margins

    def row_losses(self, margins: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, margins) - margins * self.labels

    def data_loss(self, margins: np.ndarray) -> float:
        return float(self.row_losses(margins).sum())

    def penalty_loss(self, weights: np.ndarray) -> float:
        return self.penalty / 2 * float(np.square(weights[:-1], dtype=np.float64).sum())

    def loss(self, weights: np.ndarray, threads: int = 1) -> float:
        return self.data_loss(self.margins(weights, threads)) + self.penalty_loss(weights)

    def leaf_sums(self, amounts: np.ndarray, threads: int = 1) -> np.ndarray:
        """Threads divide the trees, not the rows, so their number changes no bit of a sum."""
        sums = np.zeros(self.n_weights)
        in_parts(
            lambda trees: _kernels.add_to_leaves(self.leaves[:, trees], amounts, sums),
            self.leaves.shape[1],
            threads,
        )
        return sums

    def loss_and_gradient(self, weights: np.ndarray, threads: int = 1) -> tuple[float, np.ndarray]:
        margins = self.margins(weights, threads)
        gradient = self.leaf_sums(expit(margins) - self.labels, threads) + self.penalties * weights
        return self.data_loss(margins) + self.penalty_loss(weights), gradient

    def curvatures(self, weights: np.ndarray, threads: int = 1) -> np.ndarray:
        """The diagonal of the Hessian."""
        probabilities = expit(self.margins(weights, threads))
        return self.leaf_sums(probabilities * (1 - probabilities), threads) + self.penalties
