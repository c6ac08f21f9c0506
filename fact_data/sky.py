"""Places in the sky, and where they stand over the site. It needs no network and no tables."""

import warnings

import erfa
import numpy as np
from numpy.typing import ArrayLike

from fact_data.run_info import Observatory, plain_name

#: FACT's regular sources: right ascension and declination in degrees, ICRS.
SOURCES = {
    "Crab": (83.6331, 22.0145),
    "Mrk 421": (166.1138, 38.2088),
    "Mrk 501": (253.4676, 39.7602),
    "1ES 1959+650": (299.9994, 65.1485),
    "1ES 2344+514": (356.7702, 51.7050),
}
FACT = Observatory()
_UNIX_EPOCH_JD = 2440587.5
_DAY_S = 86400


def known_source(name: str) -> tuple[float, float] | None:
    """Right ascension and declination in degrees, for any usual spelling of the name."""
    return {plain_name(key): place for key, place in SOURCES.items()}.get(plain_name(name))


def separation_deg(
    ra_deg: ArrayLike, dec_deg: ArrayLike, other_ra_deg: ArrayLike, other_dec_deg: ArrayLike
) -> np.ndarray:
    return np.degrees(erfa.seps(*map(np.radians, (ra_deg, dec_deg, other_ra_deg, other_dec_deg))))


def offset_by(
    ra_deg: float, dec_deg: float, step_deg: complex | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where steps along great circles end. Each is given as north + i east."""
    dec, step = np.radians(dec_deg), np.asarray(step_deg) * (np.pi / 180)
    ahead, aside = np.cos(np.abs(step)), step * np.sinc(np.abs(step) / np.pi)
    out, up = ahead * np.cos(dec) - aside.real * np.sin(dec), ahead * np.sin(dec)
    up += aside.real * np.cos(dec)
    turn, found = np.arctan2(aside.imag, out), np.arctan2(up, np.hypot(aside.imag, out))
    return (ra_deg + np.degrees(turn)) % 360, np.degrees(found)


def _astrometry(time_s: ArrayLike, site: Observatory) -> np.ndarray:
    """ERFA's parameters. Precession, nutation and aberration are worked out once an hour.

    Without the day's Earth orientation, directions are off by under 15 arcseconds: 0.4 mm.
    """
    time_s = np.asarray(time_s, float)
    hours, which = np.unique(np.nan_to_num(time_s) // 3600, return_inverse=True)
    place = np.radians(site.longitude_deg), np.radians(site.latitude_deg), site.altitude_m
    with warnings.catch_warnings(action="ignore"):  # of years whose leap seconds are not known
        hourly, _ = erfa.apco13(_UNIX_EPOCH_JD, (hours + 0.5) / 24, 0, *place, 0, 0, 0, 0, 0, 0)
    return erfa.aper13(_UNIX_EPOCH_JD, time_s / _DAY_S, hourly[which.reshape(time_s.shape)])


def horizontal(
    ra_deg: ArrayLike, dec_deg: ArrayLike, time_s: ArrayLike, site: Observatory = FACT
) -> tuple[np.ndarray, np.ndarray]:
    """Zenith angle and azimuth (north through east) in degrees, at these Unix times.

    As in FACT-Tools, there is no refraction.
    """
    astrometry = _astrometry(time_s, site)
    apparent = erfa.atciqz(np.radians(ra_deg), np.radians(dec_deg), astrometry)
    azimuth, zenith, *_ = erfa.atioq(*apparent, astrometry)
    return np.degrees(zenith), np.degrees(azimuth)


def equatorial(
    zenith_deg: ArrayLike, azimuth_deg: ArrayLike, time_s: ArrayLike, site: Observatory = FACT
) -> tuple[np.ndarray, np.ndarray]:
    """Right ascension and declination in degrees: the inverse of `horizontal`."""
    astrometry = _astrometry(time_s, site)
    apparent = erfa.atoiq("A", np.radians(azimuth_deg), np.radians(zenith_deg), astrometry)
    ra, dec = erfa.aticq(*apparent, astrometry)
    return np.degrees(ra), np.degrees(dec)
