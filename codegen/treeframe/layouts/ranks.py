"""Each feature's search tree and tables of sets; kernels/tf_ranks.h explains them."""

from typing import NamedTuple

import numpy as np

from treeframe import ctext

SEARCH = ctext.words(
    "tf_search", "column bits levels n_counted fine_bits n_direct digits thresholds bitmaps"
)
SIGN = 1 << 31
MAX_THRESHOLDS = 2**15 - 1  # of one search; a feature with more gets several


class Method(NamedTuple):
    """How a CPU finds a rank: by counting, or by a binary search, and then in further steps."""

    most_counted: int  # levels
    most_levels: int  # as in the kernels
    most_before_steps: int  # more would cost more than a further step
    step_bits: int


COUNTING, DIGITS, HEAP = Method(4, 4, 3, 2), Method(3, 8, 7, 2), Method(2, 9, 9, 4)


def starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes


class Sets(NamedTuple):
    """How the rows above some thresholds are found, and where each threshold's sets then are."""

    thresholds: np.ndarray
    n_bitmaps: int
    missing: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray


def _digit_tables(ascending: np.ndarray, levels: int) -> np.ndarray:
    """[search, byte] for the first levels of a binary search, from [search, 2^bits] thresholds."""
    tables = []
    for level in range(levels):
        step = ascending.shape[1] >> level
        middles = np.tile(ascending[:, step // 2 - 1 :: step], max(1, 16 >> level)) ^ 0x808080
        sixteens = middles.reshape(len(ascending), 1, -1, 16)
        sixteens[:, :, 1:] ^= sixteens[:, :, :-1].copy()
        tables.append((sixteens >> 8 * np.arange(4)[:, None, None]).astype(np.int8))
    return np.hstack([table.reshape(len(ascending), -1) for table in tables])


def _heaps(ascending: np.ndarray, levels: int) -> np.ndarray:
    """The same as the bytes of a heap, which begins at its second word."""
    steps = [ascending.shape[1] >> level for level in range(levels)]
    heaps = np.hstack([ascending[:, step // 2 - 1 :: step] for step in steps])
    return np.pad(heaps, ((0, 0), (1, max(0, 16 - (1 << levels))))).astype("<u4", "C").view(np.int8)


def _search_tables(
    searches: np.ndarray,
    search: np.ndarray,
    index: np.ndarray,
    keys: np.ndarray,
    method: Method,
) -> tuple[np.ndarray, np.ndarray]:
    """The thresholds and digits, given each key's search and index there. Fills in `searches`."""
    tables: dict[str, list[np.ndarray]] = {
        "thresholds": [np.empty(0, np.uint32)],
        "digits": [np.empty(0, np.int8)],
    }
    for bits in np.unique(searches["bits"]).tolist():
        alike = searches["bits"] == bits
        ascending = np.full((alike.sum(), 1 << bits), SIGN - 1, np.uint32)
        own = alike[search]
        ascending[(np.cumsum(alike) - 1)[search[own]], index[own]] = keys[own] ^ SIGN
        n_steps = -((method.most_before_steps - bits) // method.step_bits)
        levels = bits - method.step_bits * n_steps * (bits > method.most_levels)
        searches["levels"][alike] = levels
        steps = [1 << bits - done for done in range(levels, bits + 1, method.step_bits)]
        first, *further = (ascending[:, step - 1 :: step] for step in steps)
        parts = {"thresholds": further}
        if levels <= method.most_counted:
            searches["n_counted"][alike] = np.bincount(search)[alike] // steps[0]
            parts["thresholds"].insert(0, np.pad(first, ((0, 0), (0, 16 - (1 << levels)))))
        else:
            parts["digits"] = [(_heaps if method == HEAP else _digit_tables)(ascending, levels)]
        for name, part in parts.items():
            table = np.hstack(part) if part else ascending[:, :0]
            before = sum(map(len, tables[name]))
            searches[name][alike] = before + table.shape[1] * np.arange(len(table))
            tables[name].append(table.ravel())
    return np.concatenate(tables["thresholds"]), np.concatenate(tables["digits"])


def searches_and_ranks(feature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each threshold of these features, which are in order: its search, and the least rank
    there that lies above it."""
    index = (np.arange(len(feature)) - np.searchsorted(feature, feature)) % MAX_THRESHOLDS
    return np.cumsum(index == 0) - 1, index + 1


def rank_thresholds(
    feature: np.ndarray, keys: np.ndarray, direct: bool, method: Method
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Sets]:
    """For pairs that are distinct and in order: the searches, their features, digits and sets."""
    search, rank = searches_and_ranks(feature)
    bits = np.frexp(np.bincount(search))[1].astype(np.int64)
    fine_bits = bits // 2 * (bits > 3)  # without them, the coarse sets are direct ones
    n_direct = (np.bincount(search) // 4 + 1) * 4 * (fine_bits > 0) * direct
    sets = 1 + (1 << fine_bits) + (1 << bits - fine_bits) + 1 + n_direct

    searches = np.zeros(len(bits), SEARCH)
    searches["bits"], searches["fine_bits"] = bits, fine_bits
    searches["n_direct"], searches["bitmaps"] = n_direct, starts(sets)
    thresholds, digits = _search_tables(searches, search, rank - 1, keys, method)

    missing, n_fine = starts(sets)[search], 1 << fine_bits[search]
    fine, coarse = missing + 1 + rank % n_fine, missing + 1 + n_fine + rank // n_fine
    if direct:
        fine = np.where(n_fine > 1, (np.cumsum(sets) - n_direct)[search] + rank, coarse)
    places = Sets(thresholds, int(sets.sum()), missing, fine, coarse)
    return searches, feature[rank == 1], digits, places
