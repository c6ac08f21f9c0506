"""Significance around the source, in degrees east and north of it.

A place's background comes from the five places that equal it when the camera is turned about its
centre, as for the source itself. Events near the source are left out of it, and the exposure that
they take with them is allowed for, as is an uneven camera.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fact_data.camera import MM_PER_DEG
from fact_data.coordinates import camera_to_sky_offset
from fact_data.tables import Table
from fact_filter.analysis import evenness
from fact_filter.analysis.counting import CENTROID, POINTING, Selection
from fact_filter.analysis.statistics import OFF_REGIONS, li_ma_significance
from fact_filter.model.regions import DIRECTION, SOURCE

BIN_DEG = 0.04
REACH_DEG = 1.5
EXCLUDED_DEG = 0.3
_EDGES = np.linspace(-REACH_DEG, REACH_DEG, round(2 * REACH_DEG / BIN_DEG) + 1)
_TURNS = np.exp(2j * np.pi * np.arange(1, OFF_REGIONS + 1) / (OFF_REGIONS + 1))[:, None]
_EXPOSURE_SAMPLING = 256  # the source moves slowly, so one row in so many tells where it is


def places(table: Table, names: tuple[str, str]) -> np.ndarray:
    """In the camera, as x + iy."""
    return table[names[0]] + 1j * table[names[1]]


def _histogram(table: Table, spots: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """[north, east] of places [..., row] in the camera, given as x + iy."""
    step = spots - places(table, SOURCE)
    # Without a pointing, north stays up: as if looking south.
    zenith, azimuth = (
        np.nan_to_num(table[name], nan=guess)
        for name, guess in zip(POINTING, (45, 180), strict=True)
    )
    east, north = camera_to_sky_offset(step.real, step.imag, zenith, azimuth)
    weights = np.broadcast_to(weights, east.shape).astype(float)
    return np.histogram2d(north.ravel(), east.ravel(), _EDGES, weights=weights.ravel())[0]


def _sum_within(image: np.ndarray, radius_deg: float) -> np.ndarray:
    steps = np.arange(-int(radius_deg / BIN_DEG), int(radius_deg / BIN_DEG) + 1) * BIN_DEG
    disc = np.hypot(steps[:, None], steps) <= radius_deg
    windows = sliding_window_view(np.pad(image, len(steps) // 2), disc.shape)
    return windows.sum(axis=(2, 3), where=disc)


def _twins(selection: Selection) -> np.ndarray:
    """[turn, candidate]: how many like it the camera sees there, for one in the other places."""
    centroids = np.bincount(selection.control_cell, minlength=evenness.N_CELLS)[None]
    cell = evenness.cells(*(selection.candidates[name] for name in CENTROID))
    regions = range(OFF_REGIONS, 0, -1)  # in which it lies, as seen from each turned place
    each = ({"cell": cell, "region": np.array(region)} for region in regions)
    return OFF_REGIONS * np.array([evenness.stands_for(centroids, 0, events) for events in each])


class SkyMap:
    def __init__(self) -> None:
        shape = (len(_EDGES) - 1,) * 2
        self._on, self._off, self._gaps = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self._rows = 0

    def add(self, table: Table, selection: Selection) -> None:
        events = selection.candidates
        spots = places(events, DIRECTION)
        clear_of_source = np.abs(spots - places(events, SOURCE)) > EXCLUDED_DEG * MM_PER_DEG
        self._on += _histogram(events, spots, 1.0)
        self._off += _histogram(events, spots * _TURNS, clear_of_source * _twins(selection))

        sample = {name: table[name][::_EXPOSURE_SAMPLING] for name in (*SOURCE, *POINTING)}
        rows = len(table["time_ns"])
        share = rows / len(sample[SOURCE[0]])
        self._gaps += _histogram(sample, places(sample, SOURCE) * _TURNS, share)
        self._rows += rows

    def significance(self, radius_deg: float) -> np.ndarray:
        """[north, east], for a circle of this radius about each bin."""
        missing = _sum_within(self._gaps, EXCLUDED_DEG) / (self._rows or 1)
        exposure = _sum_within(OFF_REGIONS - missing, radius_deg)
        alpha = _sum_within(np.ones_like(missing), radius_deg) / np.where(
            exposure > 0, exposure, np.nan
        )
        on, off = _sum_within(self._on, radius_deg), _sum_within(self._off, radius_deg)
        return li_ma_significance(on, off, alpha)
