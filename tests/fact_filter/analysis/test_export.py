import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time

from fact_data import RunInfo
from fact_data.run_info import Interval
from fact_data.spectrum import CRAB
from tests.fact_filter.analysis.folders import analyse, with_response, write_folder
from tests.fact_filter.analysis.summaries import START_NS, attributes
from tests.fact_filter.analysis.telescope import area_cm2, observe, wobbling

SOURCE = SkyCoord(166.1138, 38.2088, unit="deg")
INFO = RunInfo(intervals=[Interval(0, None, "Mrk 421 \xe9", 166.1138, 38.2088, live_share=0.97)])
BRIGHT = {"spectrum": CRAB.at_strength(10), "optics": 0.8}
RUN = with_response(info=INFO), wobbling(20, BRIGHT, BRIGHT | {"zenith": 40}, {"zenith": 70})


@pytest.fixture(scope="module")
def exported(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    figures = cli.figures("export", write_folder(folder / "in", RUN), "--out", folder / "dl3")
    return figures, sorted((folder / "dl3").glob("*_dl3.fits")), folder


def test_each_pointing_has_the_events_and_time_that_analyze_counts(exported):
    figures, paths, folder = exported
    assert figures["runs"] == len(paths) == 2 and "zenith" in figures["left_out"][0]["reason"]
    bins = analyse(RUN, bin_minutes=20)["sources"][0]["light_curve"]
    for path, counted in zip(paths, bins, strict=False):
        events, times = Table.read(path, "EVENTS"), Table.read(path, "GTI")
        pointing = SkyCoord(events.meta["RA_PNT"], events.meta["DEC_PNT"], unit="deg")
        assert pointing.separation(SOURCE).deg == pytest.approx(0.6, abs=1e-4)
        angles = pointing.position_angle(SOURCE) + np.arange(6) * 60 * u.deg
        regions = pointing.directional_offset_by(angles, 0.6 * u.deg)[:, None]
        radius = Table.read(path, "RAD_MAX")["RAD_MAX"].quantity.item()
        inside = (regions.separation(SkyCoord(events["RA"], events["DEC"])) < radius).sum(axis=1)
        assert (inside[0], inside[1:].sum()) == (counted["on"], counted["off"])
        assert events.meta["LIVETIME"] == pytest.approx(counted["live_time_s"])
        assert events.meta["DEADC"] == pytest.approx(0.97, abs=1e-3)
        assert len(times) == 1 and times["START"] <= events["TIME"][0] < times["STOP"]
    zero = Time(events.meta["MJDREFI"], format="mjd", scale=events.meta["TIMESYS"].lower())
    assert (zero + events.meta["TSTART"] * u.s).unix == pytest.approx(START_NS / 1e9 + 1200, abs=1)
    assert len(Table.read(folder / "dl3/hdu-index.fits.gz")) == 8
    assert Table.read(folder / "dl3/obs-index.fits.gz")["ZEN_PNT"].tolist() == [20, 40]


@pytest.mark.filterwarnings("error")
def test_astropy_finds_each_file_sound(exported):
    for path in (exported[2] / "dl3").iterdir():
        with fits.open(path, checksum=True) as hdus:
            hdus.verify("exception")
            assert {(hdu.verify_checksum(), hdu.verify_datasum()) for hdu in hdus} == {(1, 1)}
    listed = Table.read(exported[2] / "dl3/hdu-index.fits.gz")
    assert {path.name for path in exported[1]} == set(listed["FILE_NAME"])


def test_the_pointing_lies_where_the_camera_says(exported):
    # Looking south, a source to the east and north falls to the right and below in the camera.
    header = fits.getheader(exported[1][0], "EVENTS")
    pointing = SkyCoord(header["RA_PNT"], header["DEC_PNT"], unit="deg")
    east, north = (angle.deg for angle in pointing.spherical_offsets_to(SOURCE))
    assert (east, north) == pytest.approx((0.6 * np.cos(0.3), -0.6 * np.sin(0.3)), abs=0.01)


def test_area_and_energies_are_the_telescopes_with_dim_optics(exported):
    area, dispersion = (Table.read(exported[1][1], x)[0] for x in (3, 4))
    energy = np.sqrt(area["ENERG_LO"] * area["ENERG_HI"])
    used = (energy > 1) & (energy < 6)
    passing = area["EFFAREA"][0][used] * 1e4 / area_cm2(energy[used], 40, optics=0.8)
    assert passing == pytest.approx(passing.mean(), rel=0.3)
    widths = dispersion["MIGRA_HI"] - dispersion["MIGRA_LO"]
    assert widths @ dispersion["MATRIX"][0] == pytest.approx(1, rel=1e-5)
    mean = (widths * np.log(dispersion["MIGRA_LO"] + widths / 2)) @ dispersion["MATRIX"][0]
    assert mean[used].mean() == pytest.approx(0, abs=0.03)


def test_an_export_is_not_replaced_unasked(cli, exported):
    assert "--force" in cli.error("export", exported[2] / "in", "--out", exported[2] / "dl3")


def test_a_run_without_pointing_is_refused_and_the_others_are_written(cli, tmp_path):
    blind = observe(5, seed=1)
    blind["pointing_position_zd"][:] = np.nan
    write_folder(tmp_path, (with_response(run_id=7), blind), (with_response(), observe(5)))
    message = cli.error("export", tmp_path, "--out", tmp_path / "dl3")
    assert "run 7 of night 20170119 has no pointing" in message and "--aux" in message
    assert [path.name for path in tmp_path.glob("dl3/*_dl3.fits")] == ["20170119001_dl3.fits"]


def test_without_a_response_nothing_is_written(cli, tmp_path):
    write_folder(tmp_path, (attributes(), observe(5)))
    assert "has no response" in cli.error("export", tmp_path, "--out", tmp_path / "dl3")
    assert not (tmp_path / "dl3").exists()
