"""Where a direction in the sky falls in the camera."""

import numpy as np
from numpy.typing import ArrayLike

from fact_data.camera import FOCAL_LENGTH_MM, MM_PER_DEG

LATITUDE_DEG = 28.7616
LONGITUDE_DEG = -17.8911
ALTITUDE_M = 2200.0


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


def camera_to_sky_offset(
    dx_mm: np.ndarray, dy_mm: np.ndarray, zenith_deg: np.ndarray, azimuth_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A small step in the camera as degrees east and north in the sky, for this pointing."""
    latitude = np.radians(LATITUDE_DEG)
    zenith, azimuth = np.radians(zenith_deg), np.radians(azimuth_deg)
    # The direction to the pole, from upwards towards growing azimuth: the parallactic angle.
    angle = np.arctan2(
        -np.cos(latitude) * np.sin(azimuth),
        np.sin(latitude) * np.sin(zenith) - np.cos(latitude) * np.cos(zenith) * np.cos(azimuth),
    )
    across, up = -dx_mm / MM_PER_DEG, -dy_mm / MM_PER_DEG
    return up * np.sin(angle) - across * np.cos(angle), up * np.cos(angle) + across * np.sin(angle)
