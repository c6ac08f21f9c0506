"""Leave out the images beside a dead chip or board, and say how many gammas that costs.

A hole's edge cuts wide showers to slivers, which look like gammas. Those along a dead board point
along it, and those around a dead chip point at it, so they may all fall into one region.
"""

import numpy as np

from fact_data.tables import Table
from fact_filter.model.marks import BESIDE_HOLE
from fact_filter.model.regions import SOURCE

# How far from their source the centroids of counted gammas lie: the mean, and the scatter.
DISTANCE_MM, SCATTER_MM = 66.0, 23.0


def beside_hole(table: Table) -> np.ndarray:
    """Which rows the filter has marked so. Summaries of format 1 have no marks."""
    marks = table.get("marks", np.zeros(len(table["score"]), np.int64))
    return marks.astype(np.int64) & BESIDE_HOLE != 0


def hidden_shares(
    table: Table, control: np.ndarray, groups: np.ndarray, n_groups: int
) -> np.ndarray:
    """For each group of rows, the share of the source's gammas that is left out. It is that of the
    `control` images, each weighed by how many gammas lie where it does."""
    if not (beside := beside_hole(table)).any():
        return np.zeros(n_groups)
    steps = (table[own] - table[name] for own, name in zip(("cog_x", "cog_y"), SOURCE, strict=True))
    distance_mm = np.hypot(*steps)
    per_mm = np.exp(-0.5 * ((distance_mm - DISTANCE_MM) / SCATTER_MM) ** 2)
    weights = np.where(control, np.nan_to_num(per_mm / np.maximum(distance_mm, SCATTER_MM)), 0)
    hidden, seen = (np.bincount(groups, x, n_groups) for x in (weights * beside, weights))
    return np.divide(hidden, seen, out=np.zeros(n_groups), where=seen > 0)
