"""An observation's point-like response, as the tables of GADF."""

import numpy as np

from fact_data.spectrum import CRAB
from fact_filter.analysis.exposure import TRUE_EDGES_TEV, Exposure, energy_bins

MIGRATION_EDGES = np.geomspace(0.1, 10, 49)  # found over true energy
_OFFSET_STEPS_DEG = np.array([-0.2, 0, 0.2])  # two bins, since readers interpolate

Columns = dict[str, tuple[np.ndarray, str]]  # values by row, and their unit


def area_and_dispersion(exposure: Exposure) -> tuple[np.ndarray, np.ndarray]:
    """The mean effective area in cm^2 by true energy, and the density of the migration by
    [true energy, migration]."""
    gammas = np.zeros((len(TRUE_EDGES_TEV) - 1, len(MIGRATION_EDGES) - 1))
    for true, found, counts in exposure.crab_gammas():
        bins = energy_bins(true, TRUE_EDGES_TEV) * gammas.shape[1]
        bins += energy_bins(found / true, MIGRATION_EDGES)
        gammas += np.bincount(bins, counts, gammas.size).reshape(gammas.shape)
    sums = gammas.sum(axis=1)
    fluence = CRAB.flux(TRUE_EDGES_TEV[:-1], TRUE_EDGES_TEV[1:]) * exposure.live_time_s.sum()
    # An energy without gammas takes the nearest one's migration, so interpolating loses none.
    filled = np.flatnonzero(sums)
    nearest = filled[np.abs(np.arange(len(sums))[:, None] - filled).argmin(axis=1)]
    return sums / fluence, gammas[nearest] / sums[nearest, None] / np.diff(MIGRATION_EDGES)


def _axis(name: str, edges: np.ndarray, unit: str) -> Columns:
    return {f"{name}_LO": (edges[None, :-1], unit), f"{name}_HI": (edges[None, 1:], unit)}


def response_tables(exposure: Exposure, offset_deg: float, radius_deg: float) -> dict[str, Columns]:
    """By their class in the index of HDUs. Each has one row, whose last axis is the energy."""
    area_cm2, dispersion = area_and_dispersion(exposure)
    energy = _axis("ENERG", TRUE_EDGES_TEV, "TeV")
    offset = _axis("THETA", (offset_deg + _OFFSET_STEPS_DEG).clip(0), "deg")

    def at_both_offsets(values: np.ndarray) -> np.ndarray:
        return np.array([[values, values]], np.float32)

    area = {"EFFAREA": (at_both_offsets(area_cm2 / 1e4), "m2")}
    matrix = {"MATRIX": (at_both_offsets(dispersion.T), "")}
    radius = _axis("ENERG", TRUE_EDGES_TEV[[0, -1]], "TeV")
    radius |= _axis("THETA", np.array([0, 2 * offset_deg]), "deg")
    return {
        "aeff_2d": energy | offset | area,
        "edisp_2d": energy | _axis("MIGRA", MIGRATION_EDGES, "") | offset | matrix,
        "rad_max_2d": radius | {"RAD_MAX": (np.full((1, 1, 1), radius_deg), "deg")},
    }
