"""What counts in one table of summaries. Nothing here depends on which events were kept."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fact_data import PHYSICS, DataError
from fact_data.camera import MM_PER_DEG, RADIUS_MM
from fact_data.tables import Table
from fact_filter.analysis import evenness, holes
from fact_filter.analysis.grades import NO_GRADE, REACH_DEG2, Grades
from fact_filter.model import _estimate
from fact_filter.model.inputs import stack
from fact_filter.model.regions import DIRECTION, ENERGY, SOURCE, theta2_deg2

ZENITH, AZIMUTH = POINTING = ("pointing_position_zd", "pointing_position_az")
NOISE = "noise_pe"
CENTROID = ("cog_x", "cog_y")
IMAGE = ("event_num", "time_ns", "score", ENERGY, *CENTROID, *DIRECTION, *SOURCE, *POINTING)
COLUMNS = (*IMAGE, "trigger_type", "live_time_s", "size", "width", NOISE)
FACT_THETA2_DEG2 = 0.025  # the published analysis's cut, for a model without one of its own
# Images this large and wide, and more like a cosmic ray than a gamma, come at a rate that follows
# the clearness of air and mirrors, and that no flare changes. Far from the zenith, few are wider.
COSMIC_RAY_SIZE_PE, COSMIC_RAY_WIDTH_MM, COSMIC_RAY_SCORE = 100.0, 6.0, 0.5

#: An event that points into one of the regions, and counts in the box, in a grade or in both.
EVENT = np.dtype(
    [
        *[("time_ns", np.int64), ("energy_gev", np.float32), ("boxed", bool)],
        *[("region", np.int8), ("grade", np.int8), ("cell", np.int8)],
    ]
)


@dataclass(frozen=True)
class Cuts:
    """None stands for the cut that each run's model measures with."""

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
            kept_from = attributes["source_threshold" if radius_mm > 0 else "threshold"]
            recorded = float(attributes.get("region_threshold", 2))
            recorded = recorded if recorded <= 1 else float(kept_from)
        except (KeyError, TypeError, ValueError):
            raise DataError("a table of summaries does not say how it was filtered") from None
        theta2 = (radius_mm / MM_PER_DEG) ** 2 if radius_mm > 0 else FACT_THETA2_DEG2
        return recorded if self.threshold is None else self.threshold, self.theta2_deg2 or theta2


def take(table: Table, wanted: np.ndarray) -> Table:
    """The rows of a mask."""
    if wanted.all():
        return table
    rows = np.flatnonzero(wanted)
    return {name: values.take(rows) for name, values in table.items()}


def has_regions(table: Table, theta2_deg2: float) -> np.ndarray:
    """Which rows have a source in view, with off regions that do not overlap."""
    source = stack(table, SOURCE)
    apart = _estimate.apart(source, math.sqrt(theta2_deg2) * MM_PER_DEG)
    return apart & (source[:, 0] ** 2 + source[:, 1] ** 2 < RADIUS_MM**2)


def is_cosmic_ray(table: Table) -> np.ndarray:
    """Flashes, floods, incomplete events and other triggers than physics have no score."""
    large = (table["size"] > COSMIC_RAY_SIZE_PE) & (table["width"] > COSMIC_RAY_WIDTH_MM)
    return large & (table["score"] < COSMIC_RAY_SCORE)


class Selection(NamedTuple):
    events: np.ndarray  # EVENT
    candidates: Table  # IMAGE of those that pass the cut on the score, wherever they point
    theta2_deg2: np.ndarray  # [candidate, region]
    control_time_ns: np.ndarray  # of the images that show how even the camera is
    control_cell: np.ndarray


def select(table: Table, threshold: float, theta2_cut_deg2: float, grades: Grades) -> Selection:
    """`table` has only rows with regions."""
    points = np.isfinite(table[DIRECTION[0]]) & (table["score"] >= 0)
    points &= ~holes.beside_hole(table)
    images = take({x: table[x] for x in IMAGE}, points & (table["trigger_type"] == PHYSICS))
    score, all_theta2 = images["score"], theta2_deg2(images)
    region = all_theta2.argmin(axis=1)
    theta2 = all_theta2[np.arange(len(region)), region]
    cell = evenness.cells(*(images[name] for name in CENTROID))

    passes = score >= np.float32(threshold)
    boxed, grade = passes & (theta2 <= theta2_cut_deg2), grades.of(score, theta2)
    counts = np.flatnonzero(boxed | (grade != NO_GRADE))
    events = np.empty(len(counts), EVENT)
    columns = images["time_ns"], images[ENERGY], boxed, region, grade, cell
    for name, values in zip(EVENT.names or (), columns, strict=True):
        events[name] = values[counts]

    # The same rule for all six regions, and one that leaves out nearly all of a source's gammas.
    control = (theta2 > REACH_DEG2) & (score < COSMIC_RAY_SCORE)
    control_rows = images["time_ns"][control], cell[control]
    return Selection(events, take(images, passes), all_theta2[passes], *control_rows)
