"""Where a source is in the camera, from its place in the sky and the telescope's pointing."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fact_data import DataError, logs, sky
from fact_data.camera import MM_PER_DEG, PITCH_MM
from fact_data.coordinates import horizontal_to_camera
from fact_data.fits.header import is_fits, unix_s
from fact_data.source_track import MAX_ROWS, checked_track
from fact_data.streams import blaming
from fact_data.tables import iter_table, table_columns

# The sky turns in the camera by up to a degree in this time, if 2 degrees from the zenith.
STEP_S = 10.0
MAX_HOURS = 24
MAX_OFFSET_DEG = 5.0
MAX_STEP_S = 300.0  # a run's length, in which the telescope may have been anywhere
POINTING = ("pointing_position_zd", "pointing_position_az")
_FAR_MM = 90 * MM_PER_DEG

Position = tuple[float, float]  # right ascension and declination in degrees, ICRS


class Pointing(NamedTuple):
    time_s: np.ndarray
    zenith_deg: np.ndarray
    azimuth_deg: np.ndarray
    gaps: np.ndarray | None = None  # after which rows it is unknown; None if that is to be guessed


def parse_position(text: str) -> Position:
    """A name from SOURCES, two numbers in degrees, or hours and degrees with their units."""
    if place := sky.known_source(text):
        return place
    import astropy.units as u
    from astropy.coordinates import SkyCoord

    words = text.replace(",", " ").split()
    sexagesimal = ":" in text or len(words) == 6
    try:
        if len(words) in (2, 6):
            position = SkyCoord(
                " ".join(words), unit=(u.hourangle if sexagesimal else u.deg, u.deg)
            )
            if np.isfinite(position.ra.deg + position.dec.deg):
                return position.ra.deg, position.dec.deg
    except (ValueError, u.UnitsError):
        pass
    raise ValueError(
        f'{text!r} is no position: write "83.633 22.014" (degrees), "05:34:31.9 +22:00:52", '
        f"or one of {', '.join(sky.SOURCES)}"
    )


def following(position: Position, start: str, minutes: float) -> Pointing:
    """From an ISO 8601 time on, which is UTC unless it says otherwise."""
    if not 0 < minutes <= 60 * MAX_HOURS:
        raise ValueError(f"a track lasts for more than 0 minutes and at most {MAX_HOURS} hours")
    time_s = unix_s(start) + STEP_S * np.arange(np.ceil(60 * minutes / STEP_S) + 1)
    return Pointing(time_s, *sky.horizontal(*position, time_s), np.empty(0, int))


def _read_drive_log(path: Path) -> Pointing:
    intervals = logs.tracked_intervals(logs.read_log(path, logs.TRACKING))
    if not intervals:
        raise DataError(f"{path}: the telescope never tracks in this log")
    times_s = [np.append(np.arange(one.start_s, one.end_s, STEP_S), one.end_s) for one in intervals]
    counts, time_s = [len(times) for times in times_s], np.concatenate(times_s)
    places = [(one.pointing_ra_deg, one.pointing_dec_deg) for one in intervals]
    ra_deg, dec_deg = np.repeat(np.array(places, float), counts, axis=0).T
    return Pointing(time_s, *sky.horizontal(ra_deg, dec_deg, time_s), np.cumsum(counts)[:-1] - 1)


def _pointing_columns(path: Path) -> tuple[str, str]:
    """FACT-Tools before 1.0 derived a pointing that lacks the precession, which is 0.2 degrees."""
    stored = {name.lower().replace("_", ""): name for name in table_columns(path, as_stored=True)}
    if {"zdtracking", "aztracking"} <= stored.keys():
        return stored["zdtracking"], stored["aztracking"]
    if "zdpointing" in stored:
        raise DataError(
            f"{path}: {stored['zdpointing']} of FACT-Tools before 1.0 would put the source 0.2 "
            "degrees off; add the columns ZdTracking and AzTracking, or give the drive's log"
        )
    return POINTING


def read_pointing(path: Path) -> Pointing:
    """From the drive's own log, or from a table, which is thinned to one row a second."""
    if is_fits(path):
        return _read_drive_log(path)
    clock, seconds = ("time_ns", 1e-9) if "time_ns" in table_columns(path) else ("time_s", 1.0)
    rows, angles = np.empty((0, 3)), _pointing_columns(path)
    with blaming(path):
        for table in iter_table(path, [clock, *angles], rows=MAX_ROWS):
            for name, values in table.items():
                if values.dtype.kind not in "iuf" or values.ndim != 1:
                    raise DataError(f"column {name} must hold numbers")
            more = np.column_stack([table[clock] * seconds, *(table[name] for name in angles)])
            rows = np.concatenate([rows, more[np.isfinite(more).all(axis=1)]])
            rows = rows[np.unique(np.floor(rows[:, 0]), return_index=True)[1]]
            if len(rows) > MAX_ROWS:
                raise DataError(f"its times are over the limit of {MAX_ROWS} different seconds")
        if not len(rows):
            raise DataError("no row has both a time and a pointing")
        if not 1e9 < rows[0, 0] <= rows[-1, 0] < 1e10:
            raise DataError(f"column {clock} must hold Unix times from this century")
    return Pointing(rows[:, 0], rows[:, 1], rows[:, 2])


def _guess_gaps(rows: np.ndarray) -> np.ndarray:
    """Rows are missing, or they are few and the telescope has slewed between two of them."""
    steps_s, moved_mm = np.diff(rows[:, 0]), np.hypot(*np.diff(rows[:, 1:], axis=0).T)
    usual_s = np.median(steps_s) if len(steps_s) else 0
    missing = (steps_s > min(5 * usual_s, MAX_STEP_S)) | (moved_mm > PITCH_MM)
    return np.flatnonzero(missing & (steps_s > logs.MAX_GAP_S))


def source_track(source: Position, pointing: Pointing) -> np.ndarray:
    """A row of time, x and y for each pointing.

    Where the pointing is unknown or far off, the rows lie far outside the camera, so that nobody
    interpolates across that time.
    """
    time_s, zenith_deg, azimuth_deg, gaps = pointing
    if not (zenith_deg < 90).any():
        raise ValueError("the pointing is below FACT's horizon at that time, taken as UTC")
    x_mm, y_mm = horizontal_to_camera(*sky.horizontal(*source, time_s), zenith_deg, azimuth_deg)
    if not (np.hypot(x_mm, y_mm) < MAX_OFFSET_DEG * MM_PER_DEG).any():
        raise ValueError(
            f"the source is never within {MAX_OFFSET_DEG:g} degrees of the pointing; "
            "a plain right ascension is read as degrees, not hours"
        )
    place = np.nan_to_num(np.column_stack([x_mm, y_mm]), nan=_FAR_MM).clip(-_FAR_MM, _FAR_MM)
    rows = np.column_stack([time_s, place])
    gaps = _guess_gaps(rows) if gaps is None else gaps
    margin_s = np.minimum((time_s[gaps + 1] - time_s[gaps]) / 2, 1e-3)
    nowhere = np.full((2 * len(gaps), 3), _FAR_MM)
    nowhere[:, 0] = np.column_stack([time_s[gaps] + margin_s, time_s[gaps + 1] - margin_s]).ravel()
    return checked_track(np.insert(rows, np.repeat(gaps + 1, 2), nowhere, axis=0))


def usual_offset_deg(track: np.ndarray) -> float:
    """Of the source from the camera's centre, while it is near."""
    offsets_deg = np.hypot(track[:, 1], track[:, 2]) / MM_PER_DEG
    return float(np.median(offsets_deg[offsets_deg < MAX_OFFSET_DEG]))
