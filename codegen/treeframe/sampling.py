"""Made-up rows that take each branch about as often as the training rows did, for timing."""

import numpy as np

from treeframe import paths
from treeframe.forest import Forest

GUIDING_TREES = 8
GUIDING_LEVELS = 40


def _above(thresholds: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return np.nextafter(thresholds, np.float32(np.inf))


def _independent(forest: Forest, n_rows: int, rng: "np.random.Generator") -> np.ndarray:
    """Each value lies just beside a threshold on its feature, in a branch drawn by probability."""
    probability = paths.path_probabilities(forest)
    rows = np.zeros((n_rows, forest.n_features), np.float32)
    splits = np.flatnonzero(~forest.is_leaf)
    splits = splits[np.argsort(forest.feature[splits], kind="stable")]
    features, starts = np.unique(forest.feature[splits], return_index=True)
    for feature, own in zip(features, np.split(splits, starts)[1:], strict=True):
        beside = np.concatenate([forest.threshold[own], _above(forest.threshold[own])])
        odds = np.cumsum(probability[np.concatenate([forest.left[own], forest.right[own]])])
        rows[:, feature] = beside[np.searchsorted(odds, odds[-1] * rng.random(n_rows))]
    return rows


def typical_rows(forest: Forest, n_rows: int) -> np.ndarray:
    """Independent features would reach rare leaves too often. So each row is led down a few trees
    by their odds, and each turn narrows the box that it is then moved into."""
    rng, branch = np.random.default_rng(0), paths.branch_probabilities(forest)
    rows = _independent(forest, n_rows, rng)
    least, most = np.full_like(rows, -np.inf), np.full_like(rows, np.inf)
    for root in forest.roots[:GUIDING_TREES]:
        row, node = np.arange(n_rows), np.full(n_rows, root)
        for _ in range(GUIDING_LEVELS):
            row, node = row[forest.left[node] >= 0], node[forest.left[node] >= 0]
            if not len(row):
                break
            at, threshold = (row, forest.feature[node]), forest.threshold[node]
            drawn = rng.random(len(row)) < branch[forest.left[node]]
            left = (most[at] <= threshold) | ((least[at] <= threshold) & drawn)
            most[at] = np.where(left, np.minimum(most[at], threshold), most[at])
            least[at] = np.where(left, least[at], np.maximum(least[at], _above(threshold)))
            node = np.where(left, forest.left[node], forest.right[node])
    return rows.clip(least, most)
