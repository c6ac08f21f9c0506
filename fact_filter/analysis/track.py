"""Where a source is in the camera, from its place in the sky and the telescope's pointing."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.coordinates.erfa_astrom import ErfaAstromInterpolator, erfa_astrom
from astropy.time import Time
from astropy.utils import iers

from fact_data import DataError
from fact_data.camera import MM_PER_DEG
from fact_data.coordinates import ALTITUDE_M, LATITUDE_DEG, LONGITUDE_DEG, horizontal_to_camera
from fact_data.source_track import MAX_ROWS, checked_track
from fact_data.streams import blaming
from fact_data.tables import iter_table, table_columns
from fact_filter.analysis.counting import POINTING

# The sky turns in the camera by up to a degree in this time, if 2 degrees from the zenith.
STEP_S = 10.0
MAX_HOURS = 24
MAX_OFFSET_DEG = 5.0
# FACT's regular sources: right ascension and declination in degrees, ICRS.
SOURCES = {
    "Crab": (83.6331, 22.0145),
    "Mrk 421": (166.1138, 38.2088),
    "Mrk 501": (253.4676, 39.7602),
    "1ES 1959+650": (299.9994, 65.1485),
    "1ES 2344+514": (356.7702, 51.7050),
}


def parse_position(text: str) -> SkyCoord:
    """A name from SOURCES, two numbers in degrees, or hours and degrees with their units."""
    known = {name.replace(" ", "").lower(): place for name, place in SOURCES.items()}
    if place := known.get(re.sub(r"[\s_]", "", text).lower()):
        return SkyCoord(*place, unit=u.deg)
    words = text.replace(",", " ").split()
    sexagesimal = ":" in text or len(words) == 6
    try:
        if len(words) in (2, 6):
            position = SkyCoord(
                " ".join(words), unit=(u.hourangle if sexagesimal else u.deg, u.deg)
            )
            if np.isfinite(position.ra.deg + position.dec.deg):
                return position
    except (ValueError, u.UnitsError):
        pass
    raise ValueError(
        f'{text!r} is no position: write "83.633 22.014" (degrees), "05:34:31.9 +22:00:52", '
        f"or one of {', '.join(SOURCES)}"
    )


def regular_times(start: str, minutes: float) -> np.ndarray:
    """Unix seconds from an ISO 8601 time, which is UTC unless it says otherwise."""
    try:
        moment = datetime.fromisoformat(start)
    except ValueError:
        raise ValueError(f"{start!r} is no time: write it like 2015-01-23T19:45") from None
    if not 0 < minutes <= 60 * MAX_HOURS:
        raise ValueError(f"a track lasts for more than 0 minutes and at most {MAX_HOURS} hours")
    first_s = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return first_s + STEP_S * np.arange(np.ceil(60 * minutes / STEP_S) + 1)


@contextmanager
def _offline() -> Iterator[None]:
    """Without today's Earth orientation, positions are off by under 15 arcseconds: 0.4 mm."""
    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        iers.conf.set_temp("iers_degraded_accuracy", "ignore"),
        erfa_astrom.set(ErfaAstromInterpolator(10 * u.min)),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def horizontal(position: SkyCoord, time_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zenith angle and azimuth at FACT in degrees, without refraction, as in FACT-Tools."""
    site = EarthLocation(
        lat=LATITUDE_DEG * u.deg, lon=LONGITUDE_DEG * u.deg, height=ALTITUDE_M * u.m
    )
    with _offline():
        seen = position.transform_to(AltAz(obstime=Time(time_s, format="unix"), location=site))
    return 90 - seen.alt.deg, seen.az.deg


def read_pointing(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unix seconds, zenith and azimuth from a table, thinned to one row a second."""
    clock, seconds = ("time_ns", 1e-9) if "time_ns" in table_columns(path) else ("time_s", 1.0)
    rows = np.empty((0, 3))
    with blaming(path):
        for table in iter_table(path, [clock, *POINTING], rows=MAX_ROWS):
            for name, values in table.items():
                if values.dtype.kind not in "iuf" or values.ndim != 1:
                    raise DataError(f"column {name} must hold numbers")
            more = np.column_stack([table[clock] * seconds, *(table[name] for name in POINTING)])
            rows = np.concatenate([rows, more[np.isfinite(more).all(axis=1)]])
            rows = rows[np.unique(np.floor(rows[:, 0]), return_index=True)[1]]
            if len(rows) > MAX_ROWS:
                raise DataError(f"its times are over the limit of {MAX_ROWS} different seconds")
        if not len(rows):
            raise DataError("no row has both a time and a pointing")
        if not 1e9 < rows[0, 0] <= rows[-1, 0] < 1e10:
            raise DataError(f"column {clock} must hold Unix times from this century")
    return rows[:, 0], rows[:, 1], rows[:, 2]


def source_track(
    source: SkyCoord, time_s: np.ndarray, zenith_deg: np.ndarray, azimuth_deg: np.ndarray
) -> np.ndarray:
    """A row of time, x and y for each pointing."""
    if not (zenith_deg < 90).any():
        raise ValueError("the pointing is below FACT's horizon at that time, taken as UTC")
    x_mm, y_mm = horizontal_to_camera(*horizontal(source, time_s), zenith_deg, azimuth_deg)
    if not (np.hypot(x_mm, y_mm) < MAX_OFFSET_DEG * MM_PER_DEG).any():
        raise ValueError(
            f"the source is never within {MAX_OFFSET_DEG:g} degrees of the pointing; "
            "a plain right ascension is read as degrees, not hours"
        )
    # A pointing far from the source stays in, so that the track does not bridge that time.
    far_mm = 90 * MM_PER_DEG
    place = np.nan_to_num(np.column_stack([x_mm, y_mm]), nan=far_mm).clip(-far_mm, far_mm)
    return checked_track(np.column_stack([time_s, place]))
