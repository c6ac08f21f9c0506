"""How unequal the on and off regions are, measured from the centroids of cosmic rays.

Turn an event about the camera's centre in steps of 60 degrees, and it points to each of the six
regions in turn. In an even camera the six are equally likely. A dead board, masked pixels or a
shaded mirror make images rarer in some places, and a count of all centroids tells by how much,
whatever the cause. That count is some hundred times larger than the one that it corrects.
"""

from collections.abc import Mapping

import numpy as np

from fact_filter.analysis.statistics import ALPHA, OFF_REGIONS

_REGIONS = OFF_REGIONS + 1
_SECTORS = 3 * _REGIONS
_RINGS_MM = np.array([50.0, 85.0, 120.0, 155.0])  # cells about as large as half a board
_FEW_CENTROIDS = 50  # with fewer, the camera is rather taken to be even
N_CELLS = (len(_RINGS_MM) + 1) * _SECTORS


def cells(x_mm: np.ndarray, y_mm: np.ndarray) -> np.ndarray:
    x_mm, y_mm = np.nan_to_num(x_mm), np.nan_to_num(y_mm)
    sector = np.floor(np.arctan2(y_mm, x_mm) * (_SECTORS / 2 / np.pi)).astype(np.int8) % _SECTORS
    return np.searchsorted(_RINGS_MM, np.hypot(x_mm, y_mm)).astype(np.int8) * _SECTORS + sector


def stands_for(
    centroids: np.ndarray, periods: np.ndarray | int, events: np.ndarray | Mapping[str, np.ndarray]
) -> np.ndarray:
    """For each event in an off region, how many like it are expected in the on region; else 0.

    `centroids` are counts by [period, cell], and `periods` are the events'.
    """
    ring, sector = np.divmod(events["cell"].astype(int), _SECTORS)
    steps = (np.arange(_REGIONS)[:, None] - events["region"]) * (_SECTORS // _REGIONS)
    turned = centroids[periods, ring * _SECTORS + (sector + steps) % _SECTORS]
    on, off = turned[0], turned[1:].sum(axis=0)
    ratio = on / (off + 1) + ALPHA * (off == 0)  # unbiased, for Poisson counts
    seen = centroids.sum(axis=1)[periods]
    return (ALPHA + (ratio - ALPHA) * seen / (seen + _FEW_CENTROIDS)) * (events["region"] > 0)


def on_efficiency(off: np.ndarray | float, background: np.ndarray | float) -> np.ndarray:
    """The on region's acceptance over the mean of all six. The loss in that mean shows in the rate
    of cosmic rays. A hole far from the source gives a few per cent at most."""
    odds = (background + ALPHA) / (off + 1)
    return np.minimum(_REGIONS * odds / (1 + odds), 1.08)
