"""Choose the features that are probed instead of searched; kernels/tf_probes.h explains it."""

from typing import NamedTuple

import numpy as np

from treeframe import ctext
from treeframe.layouts.ranks import SIGN, Sets, starts

WINDOW = ctext.words("tf_window", "feature n_picked")
MOST_THRESHOLDS = 15  # of a feature that is probed
WIDE_FEATURES = 256  # a block of wider rows leaves the cache before the quads read it again
MOST_QUADS_LEFT = 8  # in such rows
# Instructions for a vector of values.
WINDOW_COST, PROBE_COST, QUAD_COST, SEARCH_COST, BIT_COST = 1.0, 4.0, 40.0, 6.0, 3.0


class Probing(NamedTuple):
    windows: np.ndarray
    probed: np.ndarray  # per pair of a feature and a threshold
    sets: Sets  # of those that are


def _n_probes(counts: np.ndarray) -> np.ndarray:
    """Per window, for the thresholds in [window, group, 4]."""
    further = np.maximum(counts - 1, 0).sum(axis=2).max(axis=1)
    return counts.any(axis=(1, 2)) + -(-further // 4)


def _cheapest(
    counts: np.ndarray, barred: np.ndarray, most_thresholds: int, wide: bool
) -> np.ndarray:
    """For [window, group, 4], whether the feature is probed: those with the fewest thresholds."""
    lanes, costs = 4 * counts.shape[1], []
    choices = [~barred & (counts <= most) for most in range(most_thresholds + 1)]
    search_costs = (counts > 0) * (SEARCH_COST + BIT_COST * np.frexp(counts)[1])
    for probed in choices:
        left = barred | (~probed & (counts > 0))
        searches = np.sum(left * search_costs, axis=(1, 2))
        n_probes = _n_probes(counts * probed)
        own = (n_probes > 0) * WINDOW_COST + n_probes * PROBE_COST
        costs.append(own + (left.any(axis=2).sum(axis=1) * QUAD_COST + searches) / lanes)
    if wide:  # all or none; probes get the benefit of the doubt, since they wait less for memory
        all_quads = (barred | (counts > 0)).any(axis=2).sum()
        quads_left = (barred | (counts > most_thresholds)).any(axis=2).sum()
        few_left = quads_left <= MOST_QUADS_LEFT + all_quads / 16
        return choices[-1 if few_left and costs[-1].sum() < 2 * costs[0].sum() else 0]
    return np.array(choices)[np.argmin(costs, axis=0), np.arange(len(counts))]


def choose_probes(
    feature: np.ndarray,
    keys: np.ndarray,
    barred: np.ndarray,
    n_features: int,
    lanes: int,
    looks_up: bool,
) -> Probing:
    """The pairs are distinct and in order. `barred` features need a column in any case."""
    barred = np.union1d(barred, feature[(keys < SIGN) | (n_features < lanes)])
    both = np.concatenate([feature, barred])
    firsts = np.minimum(both // lanes * lanes, n_features - lanes) * (n_features >= lanes)
    firsts, window = np.unique(firsts, return_inverse=True)
    lane = window * lanes + both - firsts[window]  # counted through all windows
    lane, barred_lane = np.split(lane, [len(feature)])
    counts, is_barred = (
        np.bincount(each, minlength=len(firsts) * lanes).reshape(-1, lanes // 4, 4)
        for each in (lane, barred_lane)
    )
    chosen = _cheapest(
        counts, is_barred > 0, MOST_THRESHOLDS if looks_up else 1, n_features > WIDE_FEATURES
    )
    probed, n_probes = chosen.ravel()[lane], _n_probes(counts * chosen)
    windows = np.zeros(np.count_nonzero(n_probes), WINDOW)
    windows["feature"], windows["n_picked"] = firsts[n_probes > 0], n_probes[n_probes > 0] - 1

    # A feature's first threshold has its own lane. The others queue for the lanes of their group.
    lane = lane[probed]
    picks = np.diff(lane, prepend=-1) == 0
    queue = np.cumsum(picks) - picks
    queue -= queue[np.searchsorted(lane, lane // 4 * 4)]
    window, own_lane = np.divmod(lane, lanes)
    probe, to_lane = picks * (1 + queue // 4), np.where(picks, own_lane & -4 | queue % 4, own_lane)
    vectors = np.maximum(2 * n_probes - 1, 0)
    entry = lanes * (starts(vectors)[window] + 2 * probe) + to_lane
    tables = np.zeros(lanes * vectors.sum(), np.uint32)
    tables[entry], tables[entry[picks] - lanes] = (
        keys[probed] - SIGN,
        own_lane[picks] % 4 * 0x04040404,
    )
    missing = lanes * (np.cumsum(n_probes > 0) - 1)[window] + own_lane
    above = lanes * (len(windows) + starts(n_probes)[window] + probe) + to_lane
    n_bitmaps = lanes * (len(windows) + int(n_probes.sum()))
    return Probing(windows, probed, Sets(tables, n_bitmaps, missing, above, above - 1))
