import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import AltAz, EarthLocation, SkyCoord
from astropy.time import Time
from astropy.utils import iers

from fact_data import sky

TIME_S = 1_357_157_000 + 7919.0 * np.arange(12)


def test_directions_agree_with_astropy():
    crab, site = sky.known_source(" CRAB"), sky.FACT
    place = EarthLocation(site.longitude_deg * u.deg, site.latitude_deg * u.deg, 2200 * u.m)
    frame = AltAz(obstime=Time(TIME_S, format="unix"), location=place)
    with iers.conf.set_temp("auto_download", False):
        seen = SkyCoord(*crab, unit=u.deg).transform_to(frame)
    zenith, azimuth = sky.horizontal(*crab, TIME_S)
    assert sky.separation_deg(azimuth, 90 - zenith, seen.az.deg, seen.alt.deg).max() < 15 / 3600


@pytest.mark.parametrize("dec_deg", [-30, 22, 89.8])
def test_steps_end_where_astropy_says(dec_deg):
    steps = np.array([0, 0.6, -2j, 1 + 1j, -40 + 7j])
    start = SkyCoord(359.9, dec_deg, unit=u.deg)
    ends = start.directional_offset_by(np.angle(steps) * u.rad, np.abs(steps) * u.deg)
    found = sky.offset_by(359.9, dec_deg, steps)
    assert sky.separation_deg(*found, ends.ra.deg, ends.dec.deg).max() < 1e-9


def test_there_and_back_for_one_time_or_many():
    for time_s in TIME_S, TIME_S[0]:
        back = sky.equatorial(*sky.horizontal(300, 65, time_s), time_s)
        assert sky.separation_deg(*back, 300, 65).max() < 1e-6


def test_a_source_is_known_by_its_usual_spellings():
    assert sky.known_source("Crab Nebula") == sky.SOURCES["Crab"]
    assert sky.known_source("Markarian 421") == sky.known_source("mkn421") == sky.SOURCES["Mrk 421"]
    assert sky.known_source("Mrk 42") is None
