"""Where a direction in the sky falls in the camera."""

import numpy as np
from numpy.typing import ArrayLike

from fact_data.camera import FOCAL_LENGTH_MM


def horizontal_to_camera(
    zenith_deg: ArrayLike,
    azimuth_deg: ArrayLike,
    pointing_zenith_deg: ArrayLike,
    pointing_azimuth_deg: ArrayLike,
) -> tuple[np.ndarray, np.ndarray]:
    """x and y in mm by FACT-Tools' convention; NaN for what is behind the telescope.

    Azimuth counts from north through east. The mirror inverts the sky, so a source that is higher
    than the pointing has a negative y.
    """
    zenith, axis = np.radians(zenith_deg), np.radians(pointing_zenith_deg)
    turn = np.radians(azimuth_deg) - np.radians(pointing_azimuth_deg)
    forward, sideways = np.sin(zenith) * np.cos(turn), np.sin(zenith) * np.sin(turn)
    down = forward * np.cos(axis) - np.cos(zenith) * np.sin(axis)
    along = forward * np.sin(axis) + np.cos(zenith) * np.cos(axis)
    scale = FOCAL_LENGTH_MM / np.where(along > 0, along, np.nan)
    return -sideways * scale, down * scale
