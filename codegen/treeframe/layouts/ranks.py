"""Each feature's search tree and tables of sets; kernels/tf_sliced.h explains them."""

from typing import NamedTuple

import numpy as np

from treeframe import ctext

SEARCH = ctext.record(
    "tf_search",
    [(name, np.uint32) for name in ("column", "bits", "levels", "thresholds", "bitmaps")],
)
MAX_THRESHOLDS = 2**15 - 1  # of one search; a feature with more gets several
PERMUTE_ENTRIES = 32  # the most that a permute reads, however small the search
LOOKUP_LEVELS = {16: 4, 32: 6, 64: 9}  # by vector bytes: at most TF_LOOKUP_BITS + 1


def starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


class Ranking(NamedTuple):
    searches: np.ndarray
    features: np.ndarray  # per search
    thresholds: np.ndarray
    n_bitmaps: int
    missing: np.ndarray  # per split, its entries among the bitmaps
    fine: np.ndarray
    coarse: np.ndarray


def _search_entries(rank: np.ndarray, bits: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where in its search tree the rank-th threshold stands, counting from 1."""
    number = rank + (1 << bits)
    zeros = np.frexp(rank & -rank)[1] - 1  # it is this many binary levels above the bottom
    return np.where(zeros < bits - levels, (number >> (zeros // 4 * 4)) - 1, number >> (zeros + 1))


def rank_thresholds(features: np.ndarray, keys: np.ndarray, vector_bytes: int) -> Ranking:
    """Gather the splits' distinct thresholds into a search tree for each feature."""
    most_levels = LOOKUP_LEVELS[vector_bytes]
    pairs, of_split = np.unique(features.astype(np.int64) << 32 | keys, return_inverse=True)
    feature = pairs >> 32
    index = (np.arange(len(pairs)) - np.searchsorted(feature, feature)) % MAX_THRESHOLDS
    search, rank = np.cumsum(index == 0) - 1, index + 1
    bits = np.frexp(np.bincount(search))[1].astype(np.int64)
    levels = np.where(bits > most_levels, most_levels - (most_levels - bits) % 4, bits)
    entries = np.where(bits > levels, 2 << bits, np.maximum(1 << bits, 16))
    fine_sets = 1 << (bits // 2)
    sets = 1 + fine_sets + (1 << bits) // fine_sets + 1

    searches = np.zeros(len(bits), SEARCH)
    searches["bits"], searches["levels"] = bits, levels
    searches["thresholds"], searches["bitmaps"] = starts(entries), 1 + starts(sets)
    thresholds = np.full(entries.sum() + PERMUTE_ENTRIES, 2**31 - 1, np.uint32)
    entry = searches["thresholds"][search] + _search_entries(rank, bits[search], levels[search])
    thresholds[entry] = (pairs & 0xFFFFFFFF) ^ (1 << 31)

    search, rank = search[of_split], rank[of_split]
    missing, n_fine = searches["bitmaps"][search], fine_sets[search]
    fine, coarse = missing + 1 + rank % n_fine, missing + 1 + n_fine + rank // n_fine
    n_bitmaps = 1 + int(sets.sum())
    return Ranking(searches, feature[index == 0], thresholds, n_bitmaps, missing, fine, coarse)
