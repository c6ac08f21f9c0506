"""Reduce one table of summaries to counts. Nothing here depends on which events were kept."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fact_data import PHYSICS, DataError
from fact_data.camera import MM_PER_DEG
from fact_data.tables import Table
from fact_filter.model import _estimate
from fact_filter.model.inputs import stack
from fact_filter.model.regions import DIRECTION, SOURCE, theta2_deg2

POINTING = ("pointing_position_zd", "pointing_position_az")
COLUMNS = (
    *("event_num", "trigger_type", "time_ns", "live_time_s", "score", "size", "width"),
    *(*DIRECTION, *SOURCE, *POINTING),
)
FACT_THETA2_DEG2 = 0.025  # the published analysis's cut, for a model without one of its own
MAX_SOURCE_OFFSET_MM = 190.0  # the camera's edge
# Images this large and wide are cosmic rays, whose rate neither moonlight nor a flare changes.
HADRON_SIZE_PE, HADRON_WIDTH_MM = 200.0, 10.0
MINUTE_NS = 60 * 10**9

#: Sums over some span of time; `zenith_deg_s` is weighted with the live time `pointed_s`.
COUNTS = np.dtype(
    [
        (name, np.float64)
        for name in ("live_time_s", "on", "off", "hadrons", "zenith_deg_s", "pointed_s")
    ]
)


@dataclass(frozen=True)
class Cuts:
    """None stands for the cut that each run was filtered with."""

    threshold: float | None = None
    theta2_deg2: float | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"the threshold must be from 0 to 1, not {self.threshold}")
        if self.theta2_deg2 is not None and not 0 < self.theta2_deg2 <= 1:
            raise ValueError(f"theta squared must be above 0 and at most 1, not {self.theta2_deg2}")

    def for_run(self, attributes: Mapping[str, Any]) -> tuple[float, float]:
        """The threshold and theta squared."""
        try:
            radius_mm = float(attributes.get("source_radius_mm", 0))
            recorded = float(attributes["source_threshold" if radius_mm > 0 else "threshold"])
        except (KeyError, TypeError, ValueError):
            raise DataError("a table of summaries does not say how it was filtered") from None
        theta2 = (radius_mm / MM_PER_DEG) ** 2 if radius_mm > 0 else FACT_THETA2_DEG2
        return recorded if self.threshold is None else self.threshold, self.theta2_deg2 or theta2


class Selection(NamedTuple):
    observing: Table  # the rows with a source in view and off regions that do not overlap
    candidates: Table  # those that pass the cut on the score, wherever they point
    theta2_deg2: np.ndarray  # [candidate, region]
    minutes: np.ndarray  # ascending, since 1970 by the camera's clock
    counts: np.ndarray  # COUNTS for each of those minutes


def _rows(table: Table, wanted: np.ndarray) -> Table:
    return table if wanted.all() else {name: values[wanted] for name, values in table.items()}


def select(table: Table, threshold: float, theta2_cut_deg2: float) -> Selection:
    source = stack(table, SOURCE)
    apart = _estimate.apart(source, math.sqrt(theta2_cut_deg2) * MM_PER_DEG)
    table = _rows(table, apart & (np.hypot(*source.T) < MAX_SOURCE_OFFSET_MM))

    physics = table["trigger_type"] == PHYSICS
    passes = physics & (table["score"] >= np.float32(threshold)) & np.isfinite(table[DIRECTION[0]])
    candidates = _rows(table, passes)
    theta2 = theta2_deg2(candidates)
    inside = theta2 <= theta2_cut_deg2

    minutes, minute = np.unique(table["time_ns"] // MINUTE_NS, return_inverse=True)
    live_time_s, zenith = table["live_time_s"], table[POINTING[0]]
    hadron = physics & (table["size"] > HADRON_SIZE_PE) & (table["width"] > HADRON_WIDTH_MM)
    counts = np.zeros(len(minutes), COUNTS)
    for name, (rows, weights) in {
        "live_time_s": (minute, live_time_s),
        "on": (minute[passes], inside[:, 0]),
        "off": (minute[passes], inside[:, 1:].sum(axis=1)),
        "hadrons": (minute, hadron),
        "zenith_deg_s": (minute, np.nan_to_num(zenith) * live_time_s),
        "pointed_s": (minute, np.isfinite(zenith) * live_time_s),
    }.items():
        counts[name] = np.bincount(rows, weights, len(minutes))
    return Selection(table, candidates, theta2, minutes, counts)


def add_up(counts: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    sums = np.zeros(n_groups, COUNTS)
    for name in COUNTS.names or ():
        sums[name] = np.bincount(groups, counts[name], n_groups)
    return sums


def total(counts: np.ndarray) -> np.void:
    return add_up(counts, np.zeros(len(counts), int), 1)[0]
