"""The camera's fixed irregularities, and so the calibration that undoes them.

There is one camera, whatever the seed of the events. Its spreads are those of FACT's raw and
calibration files.
"""

import functools

import numpy as np

from fact_data import Calibration
from fact_data.calibration import MV_PER_COUNT
from fact_data.camera import N_CELLS, N_PATCHES, N_PIXELS, PIXELS_PER_PATCH
from stream_sim.core._engine import N_SAMPLES, SUBCOUNTS

MEAN_CELL_GAIN_MV = 1800.0
MEAN_INTEGRAL_GAIN = 243.4
MV_PER_SUBCOUNT = MV_PER_COUNT / SUBCOUNTS


def _cell_times(random: np.random.Generator) -> np.ndarray:
    """Cells of uneven width add up to a slow wave around the ring, of 2 samples RMS."""
    widths = random.standard_normal((N_PATCHES, N_CELLS))
    times = np.cumsum(widths - widths.mean(axis=1, keepdims=True), axis=1)
    times -= times.mean(axis=1, keepdims=True)
    return times * (2.0 / times.std())


def _trigger_offsets_mv(random: np.random.Generator) -> np.ndarray:
    """Ringing in the first samples and a faint ripple, for each of a chip's channels."""
    sample = np.arange(N_SAMPLES)
    ringing = 12 * np.exp(-sample / 3) * np.cos(1.3 * sample)
    channels = (PIXELS_PER_PATCH, 1)
    ripple = 0.5 * np.sin(sample / 9 + random.uniform(0, 2 * np.pi, channels))
    return random.normal(1, 0.3, channels) * ringing + ripple


def time_marker_mv() -> np.ndarray:
    """The pulse that every chip's last channel carries."""
    return np.interp(np.arange(N_SAMPLES), [250, 254, 266, 270], [0, 270, 270, 0])


@functools.lru_cache(maxsize=2)
def camera_calibration(bad_pixels: tuple[int, ...]) -> Calibration:
    """The true constants of the simulated camera."""
    random = np.random.default_rng(2011)

    def per_cell(mean: float, between_pixels: float, between_cells: float) -> np.ndarray:
        cells = between_cells * random.standard_normal((N_PIXELS, N_CELLS), np.float32)
        return cells + random.normal(mean, between_pixels, (N_PIXELS, 1)).astype(np.float32)

    def in_subcounts(mv: np.ndarray) -> np.ndarray:
        return np.round(mv / MV_PER_SUBCOUNT) * MV_PER_SUBCOUNT

    return Calibration(
        baseline_mv=in_subcounts(per_cell(-1873, 31, 30) * MV_PER_COUNT),
        cell_gain_mv=per_cell(MEAN_CELL_GAIN_MV, 20, 10),
        trigger_offset_mv=np.tile(in_subcounts(_trigger_offsets_mv(random)), (N_PATCHES, 1)),
        cell_time_samples=_cell_times(random),
        integral_gain=random.normal(MEAN_INTEGRAL_GAIN, 5.7, N_PIXELS),
        delay_samples=random.normal(0, 0.68, N_PIXELS),
        bad_pixels=np.isin(np.arange(N_PIXELS), bad_pixels),
    )
