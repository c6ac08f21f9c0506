"""Counts against time, and the times when the cosmic-ray rate betrays clouds."""

from typing import NamedTuple

import numpy as np

from fact_filter.analysis.counting import add_up

BIN_MINUTES = (1, 2, 5, 10, 20, 60, 1440)
MAX_BINS = 2000
CLOUDY_BELOW = 0.8  # of the clear sky's rate
# A shower's light falls about as cos(zenith)^2.7 and the area grows as cos^-2, so on a spectrum of
# integral index 1.7 the rate falls no faster than with this power of the cosine.
STEEPEST_FALL = 2.6
_SIGMAS = 3
_NOON_MINUTES = 720  # bins count from noon UTC, so that a bin of a day holds a whole night


class LightCurve(NamedTuple):
    bin_minutes: int
    start_minutes: np.ndarray  # since 1970; only of bins with live time
    counts: np.ndarray
    cloudy: np.ndarray


def zenith_deg(counts: np.ndarray | np.void) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return counts["zenith_deg_s"] / counts["pointed_s"]


def _bin_numbers(minutes: np.ndarray, bin_minutes: int) -> np.ndarray:
    return (minutes - _NOON_MINUTES) // bin_minutes


def _count_bins(minutes: np.ndarray, bin_minutes: int) -> int:
    return len(np.unique(_bin_numbers(minutes, bin_minutes)))


def _choose_width(minutes: np.ndarray) -> int:
    """FACT's usual 20 minutes; less for a short observation, and more for many nights."""
    for width in BIN_MINUTES:
        if _count_bins(minutes, width) <= (12 if width < 20 else 150):
            return width
    while _count_bins(minutes, width) > MAX_BINS:
        width *= 2
    return width


def flag_clouds(counts: np.ndarray) -> np.ndarray:
    """Which bins have clearly fewer cosmic rays than the best ones, zenith angle allowed for."""
    hadrons, seconds = counts["hadrons"], counts["live_time_s"]
    at_least_hz = np.maximum(hadrons - _SIGMAS * np.sqrt(hadrons), 0) / seconds
    at_most_hz = (hadrons + _SIGMAS * np.sqrt(hadrons + 1) + _SIGMAS) / seconds
    degrees = np.nan_to_num(zenith_deg(counts)).clip(0, 85).round()
    cloudy = np.zeros(len(counts), bool)
    for degree in np.unique(degrees):
        fall = np.minimum(np.cos(np.radians(degree)) / np.cos(np.radians(degrees)), 1)
        # Not the very best of many bins, which may be a car's lights.
        clear_hz = np.percentile(at_least_hz * fall**STEEPEST_FALL, 95, method="higher")
        cloudy |= (degrees == degree) & (at_most_hz < CLOUDY_BELOW * clear_hz)
    return cloudy


def light_curve(minutes: np.ndarray, counts: np.ndarray, bin_minutes: int | None) -> LightCurve:
    width = bin_minutes or _choose_width(minutes)
    numbers, groups = np.unique(_bin_numbers(minutes, width), return_inverse=True)
    if len(numbers) > MAX_BINS:
        raise ValueError(f"{len(numbers)} bins are over the limit of {MAX_BINS}; make them longer")
    sums = add_up(counts, groups, len(numbers))
    live = sums["live_time_s"] > 0
    return LightCurve(
        width, numbers[live] * width + _NOON_MINUTES, sums[live], flag_clouds(sums[live])
    )
