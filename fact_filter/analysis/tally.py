"""Add up the pieces of one setup by minute."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from fact_data.camera import MM_PER_DEG
from fact_data.tables import Table
from fact_filter.analysis import evenness, holes
from fact_filter.analysis.counting import COSMIC_RAY_SCORE, NOISE, ZENITH, Selection, is_cosmic_ray
from fact_filter.analysis.statistics import usual_alpha
from fact_filter.model.regions import SOURCE

MINUTE_NS = 60 * 10**9
#: The camera's evenness and the throughput are measured anew for each period of so many minutes.
PERIOD_MINUTES = 5

#: Sums over some span of time.
COUNTS = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("live_time_s", "on", "off", "cosmic_rays"),
            "background",  # what the off events stand for in the on region
            *("rows", "offset_deg", "pointed", "zenith_deg", "judged", "noise_pe"),  # for `means`
            "hidden_s",  # live time, times the share of the gammas that holes hide
            "centroids",  # that this was measured with, booked on each period's first minute
            "due_cosmic_rays",  # by the response, in a clear sky; NaN where it does not hold
        )
    ]
)


def add_up(counts: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    sums = np.zeros(n_groups, counts.dtype)
    for name in counts.dtype.names or ():
        sums[name] = np.bincount(groups, counts[name], n_groups)
    return sums


def total(counts: np.ndarray) -> np.void:
    return add_up(counts, np.zeros(len(counts), int), 1)[0]


def alpha_of(sums: np.void) -> float:
    """For the box, from a `total`."""
    on, off, background, centroids = (
        float(sums[x]) for x in ("on", "off", "background", "centroids")
    )
    return usual_alpha(on, off, background, centroids, holes=bool(sums["hidden_s"] > 0))


class Conditions(NamedTuple):
    zenith_deg: np.ndarray
    noise_pe: np.ndarray
    offset_deg: np.ndarray


def means(counts: np.ndarray | np.void) -> Conditions:
    """NaN where unknown."""
    with np.errstate(invalid="ignore"):
        pairs = zip(Conditions._fields, ("pointed", "judged", "rows"), strict=True)
        return Conditions(*(counts[name] / counts[rows] for name, rows in pairs))


def count_rows(table: Table, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """COUNTS of each group, but for the events in the regions."""
    pointed = np.abs(table[ZENITH]) < 90
    judged = (table["score"] >= 0) & (table[NOISE] > 0)
    counts = np.zeros(n_groups, COUNTS)
    for name, weights in {
        "live_time_s": table["live_time_s"],
        "cosmic_rays": is_cosmic_ray(table),
        "rows": None,
        "offset_deg": np.sqrt(table[SOURCE[0]] ** 2 + table[SOURCE[1]] ** 2) / MM_PER_DEG,
        "pointed": pointed,
        "zenith_deg": np.where(pointed, table[ZENITH], 0),
        "judged": judged,
        "noise_pe": np.where(judged, table[NOISE], 0),
    }.items():
        counts[name] = np.bincount(groups, weights, n_groups)
    hidden = holes.hidden_shares(table, table["score"] < COSMIC_RAY_SCORE, groups, n_groups)
    counts["hidden_s"] = counts["live_time_s"] * hidden
    return counts


def count_events(
    events: np.ndarray, stands_for: np.ndarray, bins: np.ndarray, n_bins: int
) -> np.ndarray:
    """[on, off and background, bin]. Events in a bin outside the range are not counted."""
    inside, on = (bins >= 0) & (bins < n_bins), events["region"] == 0
    return np.array([np.bincount(bins[inside], x[inside], n_bins) for x in (on, ~on, stands_for)])


class Counted(NamedTuple):
    minutes: np.ndarray  # ascending, since 1970 by the camera's clock
    counts: np.ndarray  # COUNTS for each
    period: np.ndarray  # of each, numbered from 0
    events: np.ndarray  # EVENT
    event_minute: np.ndarray  # as a place in `minutes`
    stands_for: np.ndarray  # see `evenness`


class Tally:
    def __init__(self) -> None:
        self._minutes: list[np.ndarray] = []
        self._counts: list[np.ndarray] = []
        self._events: list[np.ndarray] = []
        self._centroids: dict[int, np.ndarray] = defaultdict(
            lambda: np.zeros(evenness.N_CELLS, np.int32)
        )

    def add(self, table: Table, selection: Selection) -> int:
        """Returns the number of minutes."""
        minutes, minute = np.unique(table["time_ns"] // MINUTE_NS, return_inverse=True)
        self._minutes.append(minutes)
        self._counts.append(count_rows(table, minute, len(minutes)))
        self._events.append(selection.events)
        periods, period = np.unique(
            selection.control_time_ns // (PERIOD_MINUTES * MINUTE_NS), return_inverse=True
        )
        places = period * evenness.N_CELLS + selection.control_cell
        centroids = np.bincount(places, minlength=len(periods) * evenness.N_CELLS)
        for number, row in zip(periods, centroids.reshape(-1, evenness.N_CELLS), strict=True):
            self._centroids[int(number)] += row
        return len(minutes)

    def close(self) -> Counted:
        minutes, place = np.unique(np.concatenate(self._minutes), return_inverse=True)
        counts = add_up(np.concatenate(self._counts), place, len(minutes))
        periods, period = np.unique(minutes // PERIOD_MINUTES, return_inverse=True)
        events = np.concatenate(self._events)
        minute = np.searchsorted(minutes, events["time_ns"] // MINUTE_NS)
        centroids = np.array([self._centroids[number] for number in periods.tolist()])
        stands_for = evenness.stands_for(centroids, period[minute], events)
        boxed = count_events(events, stands_for, np.where(events["boxed"], minute, -1), len(counts))
        counts["on"], counts["off"], counts["background"] = boxed
        counts["centroids"][np.searchsorted(period, np.arange(len(periods)))] = centroids.sum(
            axis=1
        )
        counts["due_cosmic_rays"] = np.nan
        return Counted(minutes, counts, period, events, minute, stands_for)
