"""From a table's columns to the rows that forests read."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from fact_data.errors import DataError
from fact_data.event import PHYSICS
from fact_data.tables import Table
from fact_filter.chain import MEASURED, derive, is_flash
from fact_filter.model._estimate import INPUTS, inputs_of, reads_soft_image
from fact_filter.model.marks import NO_SHOWER

INVALID = 2  # in the column `verdict` of summaries
ZENITH = "pointing_position_zd"

# No forest reads where in the camera an image lies, which would teach it where the simulated
# source was, or when the image arrives, which depends on the trigger more than on the shower.
CONDITIONS = ("noise_pe", ZENITH)
CLASSIFIER_INPUTS = (
    *("size", "soft_length", "soft_width", "soft_wedge", "soft_time_gradient"),
    *("soft_peak_long", "soft_peak_length", "leakage2", *CONDITIONS),
)
DIRECTION_INPUTS = ENERGY_INPUTS = (*CLASSIFIER_INPUTS, "soft_skewness")
#: For every forest of a model that must do with the columns of FACT's open tables.
TABLE_INPUTS = (
    *("size", "num_pixel_in_shower", "num_islands", "length", "width", "width_length"),
    *("area", "size_area", "area_size_cut_var", "skewness_tail", "skewness_side"),
    *("kurtosis_long", "kurtosis_trans", "concentration_cog", "concentration_core"),
    *("concentration_one_pixel", "concentration_two_pixel", "leakage1", "leakage2"),
    *("photoncharge_shower_variance", "time_gradient_tail", "timespread"),
)


def axis_inputs(distance_inputs: Sequence[str]) -> tuple[str, ...]:
    """The centroid, then what else gives the axis along which such a distance forest measures."""
    if reads_soft_image(distance_inputs):
        return "soft_cog_x", "soft_cog_y", "soft_delta"
    return "cog_x", "cog_y", "delta", "skewness_long"


def n_rows(table: Table) -> int:
    return len(next(iter(table.values())))


def check_numbers(table: Table, names: Iterable[str]) -> None:
    for name in names:
        if name in table and (table[name].dtype.kind not in "biuf" or table[name].ndim != 1):
            raise DataError(f"the column {name} must hold one number in each row")


def is_physics(table: Table) -> np.ndarray:
    """Which rows are physics triggers that the chain could read, and no flashes."""
    physics = ~is_flash(table)
    if "trigger_type" in table:
        physics &= table["trigger_type"] == PHYSICS
    if "verdict" in table:
        physics &= table["verdict"] != INVALID
    if "marks" in table:
        physics &= table["marks"].astype(np.int64) & NO_SHOWER == 0
    return physics


def select(table: Table, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
    if isinstance(rows, np.ndarray) and rows.dtype == bool:
        rows = np.flatnonzero(rows)  # a mask would be searched again for each column
    return {name: column[rows] for name, column in table.items()}


def stack(table: Table, names: Iterable[str]) -> np.ndarray:
    """These columns side by side as float32; absent ones are NaN."""
    absent = np.full(n_rows(table), np.nan, np.float32)
    return np.stack([table.get(name, absent) for name in names], axis=1, dtype=np.float32)


def image_inputs(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """float32 [images, INPUTS] of the physics triggers with an image, and a mask of those rows."""
    judged = is_physics(table) & (table["size"] > 0)
    measured = {name: table[name] for name in MEASURED if name in table}
    zenith_deg = stack(table, [ZENITH])[judged, 0]
    inputs, finite = inputs_of(derive(select(measured, judged)), zenith_deg)
    judged[judged] = finite
    return inputs, judged


@cache
def _dependence() -> np.ndarray:
    """bool [MEASURED, INPUTS], asked of the C code: what turns NaN without a measured column."""
    probe = np.where(np.eye(len(MEASURED), dtype=bool), np.nan, 3).astype(np.float32)
    inputs, has_image = inputs_of(derive(dict(zip(MEASURED, probe, strict=True))))
    dependence = np.ones((len(MEASURED), len(INPUTS)), bool)
    dependence[has_image] = np.isnan(inputs)
    return dependence


def columns_for(inputs: Iterable[str]) -> list[str]:
    """The measured columns from which these inputs are computed."""
    needed = _dependence()[:, [INPUTS.index(name) for name in inputs]].any(axis=1)
    return [MEASURED[i] for i in np.flatnonzero(needed)]
