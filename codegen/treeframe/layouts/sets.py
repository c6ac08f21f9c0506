"""For each sliced split, the sets that say which rows go right; see kernels/tf_ranks.h."""

from typing import NamedTuple

import numpy as np

from treeframe.layouts.probes import choose_probes
from treeframe.layouts.ranks import COUNTING, DIGITS, HEAP, rank_thresholds
from treeframe.targets import vector_bytes

FIXED_SETS = 3  # come first: two empty ones and a full one, for tests that no row or each passes
SPLITS_PER_DIRECT_SET = 2.0  # making one costs about as much as two tests save
MOST_DIRECT_BYTES = 1 << 18
METHODS = {"sliced-avx512": HEAP, "sliced-sse2": COUNTING, "sliced-plain": COUNTING}  # or DIGITS


class Tests(NamedTuple):
    windows: np.ndarray
    searches: np.ndarray
    searched: np.ndarray  # the feature of each search
    digits: np.ndarray
    thresholds: np.ndarray
    n_bitmaps: int
    sets: np.ndarray  # [3, split]: of the rows with NaN, the fine or direct one, and the coarse one


def distinct_pairs(features: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(features.astype(np.int64) << 32 | keys, return_inverse=True)


def is_direct(features: np.ndarray, keys: np.ndarray, layout: str) -> bool:
    """Whether these splits share so many thresholds that each should have a set of its own."""
    n_pairs = len(distinct_pairs(features, keys)[0])
    most = MOST_DIRECT_BYTES / vector_bytes(layout)
    return n_pairs <= min(len(keys) / SPLITS_PER_DIRECT_SET, most)


def make_tests(
    features: np.ndarray,
    keys: np.ndarray,
    barred: np.ndarray,
    n_features: int,
    direct: bool,
    layout: str,
) -> Tests:
    """`barred` features are not probed."""
    pairs, of_split = distinct_pairs(features, keys)
    feature, keys = pairs >> 32, pairs & 0xFFFFFFFF
    lanes, method = vector_bytes(layout) // 4, METHODS.get(layout, DIGITS)
    windows, probed, by_probe = choose_probes(
        feature, keys, barred, n_features, lanes, method != COUNTING
    )
    searches, searched, digits, by_rank = rank_thresholds(
        feature[~probed], keys[~probed], direct, method
    )
    first_search = FIXED_SETS + by_probe.n_bitmaps
    searches["bitmaps"] += first_search
    searches["thresholds"] += len(by_probe.thresholds)
    places = np.zeros((3, len(pairs)), np.int64)
    places[:, probed] = FIXED_SETS + np.array(by_probe[2:])
    places[:, ~probed] = first_search + np.array(by_rank[2:])
    return Tests(
        windows,
        searches,
        searched,
        digits,
        np.concatenate([by_probe.thresholds, by_rank.thresholds]),
        first_search + by_rank.n_bitmaps,
        places[:, of_split],
    )
