import gzip
import json

import numpy as np
import pytest
from astropy.io import fits

from fact_data import DataError, sky
from fact_data.coordinates import camera_to_sky_offset, horizontal_to_camera
from fact_data.source_track import positions, read_track
from fact_data.tables import write_table
from fact_filter.feed import track

CRAB = track.parse_position("crab")


def test_a_real_crab_run_agrees_with_fact_tools(cli, reference_data, tmp_path):
    with gzip.open(
        reference_data / "phs/real_20150123_016_with_facttools_features.json.gz"
    ) as file:
        events = json.load(file)
    time_ns = np.array([event["UnixTimeUTC"] for event in events]) @ [10**9, 1000]
    # The ZdPointing of that FACT-Tools lacks 15 years of precession.
    old = {name: [event[name] for event in events] for name in ("ZdPointing", "AzPointing")}
    write_table(tmp_path / "old.csv", {"time_ns": time_ns, **old})
    with pytest.raises(DataError, match="add the columns ZdTracking"):
        track.read_pointing(tmp_path / "old.csv")
    old |= {name: [event[name] for event in events] for name in ("ZdTracking", "AzTracking")}
    write_table(tmp_path / "pointing.csv", {"time_ns": time_ns, **old})
    cli.figures(
        "track", "Crab", "--pointing-table", tmp_path / "pointing.csv", "--out", tmp_path / "a.csv"
    )
    old_x, old_y = np.array([event["sourcePosition"] for event in events]).T
    np.testing.assert_allclose(
        positions(read_track(tmp_path / "a.csv"), time_ns), (-old_y, old_x), atol=1.2
    )


def test_a_wobble_far_in_the_future_needs_no_network(cli, tmp_path):
    arguments = [
        "--pointing",
        "83.6331 22.6145",
        "--start",
        "2040-01-23T21:00+01:00",
        "--minutes",
        20,
    ]
    figures = cli.figures("track", "Crab", *arguments, "--out", tmp_path / "a.h5")
    assert figures["offset_deg"] == pytest.approx(0.6, abs=1e-3)
    rows = read_track(tmp_path / "a.h5")
    assert rows[[0, -1], 0].tolist() == [2_210_961_600, 2_210_961_600 + 1200]
    assert np.isnan(positions(rows, np.array([0]))).all()


@pytest.mark.parametrize(
    "text",
    [
        "83.6331, 22.0145",
        "05:34:31.94 +22:00:52.2",
        "5h34m31.94s 22d00m52s",
        "05 34 31.94 22 00 52",
    ],
)
def test_ways_to_write_a_position(text):
    assert sky.separation_deg(*track.parse_position(text), *CRAB) < 1 / 3600


@pytest.mark.parametrize("text", ["Vega", "83.6", "10 95", "nan 0", "a b", "83,6 22,0"])
def test_what_is_no_position(text):
    with pytest.raises(ValueError, match="no position"):
        track.parse_position(text)


@pytest.mark.parametrize(
    ("source", "start", "message"),
    [("5.575 22.01", "2015-01-23T20:00", "not hours"), ("Crab", "2015-01-23T10:00", "horizon")],
)
def test_slips_of_unit_and_time_zone_are_caught(source, start, message):
    with pytest.raises(ValueError, match=message):
        track.source_track(track.parse_position(source), track.following(CRAB, start, 1))


@pytest.mark.parametrize("name", ["Crab", "1ES 1959+650"])
def test_camera_steps_become_east_and_north(name):
    centre, times = track.parse_position(name), 1_422_042_300 + 7200 * np.arange(12.0)
    pointing = sky.horizontal(*centre, times)
    ra, dec = centre[0] + 0.3 / np.cos(np.radians(centre[1] - 0.5)), centre[1] - 0.5
    beside = sky.horizontal(ra, dec, times)
    east, north = camera_to_sky_offset(*horizontal_to_camera(*beside, *pointing), *pointing)
    np.testing.assert_allclose([east - 0.3, north + 0.5], 0, atol=0.005)


def test_a_pointing_table_is_thinned_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(track, "MAX_ROWS", 3)
    pointing = dict.fromkeys(track.POINTING, np.arange(12))
    write_table(tmp_path / "drive.h5", {"time_s": 1.5e9 + np.arange(12) / 4, **pointing})
    assert track.read_pointing(tmp_path / "drive.h5")[1].tolist() == [0, 4, 8]


@pytest.mark.parametrize(("gap_s", "wobbles"), [(900, False), (900, True), (40, True)])
def test_no_position_is_made_up_across_a_gap(cli, tmp_path, gap_s, wobbles):
    time_s = 1_422_043_200 + np.r_[0:300:10, 290 + gap_s : 600 + gap_s : 10].astype(float)
    dec = CRAB[1] + np.where(wobbles & (time_s > time_s[29]), -0.6, 0.6)
    pointing = dict(zip(track.POINTING, sky.horizontal(CRAB[0], dec, time_s), strict=True))
    write_table(tmp_path / "p.csv", {"time_s": time_s, **pointing})
    arguments = "--pointing-table", tmp_path / "p.csv", "--out", tmp_path / "a.csv"
    assert cli.figures("track", "Crab", *arguments)["gaps"] == 1
    asked_s = time_s[29] + np.array([-5, 1, gap_s / 2, gap_s - 1, gap_s + 5])
    x_mm, _ = positions(read_track(tmp_path / "a.csv"), (asked_s * 1e9).astype(np.int64))
    assert np.isnan(x_mm).tolist() == [False, True, True, True, False]


def test_the_real_drive_log_gives_what_the_drives_own_angles_give(cli, reference_data, tmp_path):
    path = reference_data / "aux/20130102.DRIVE_CONTROL_TRACKING_POSITION.fits"
    figures = cli.figures("track", "Crab", "--pointing-table", path, "--out", tmp_path / "a.h5")
    assert figures["offset_deg"] == pytest.approx(0.6, abs=0.005)
    log = fits.getdata(path)
    time_s, on_crab = log["Time"] * 86400, (np.abs(log["Ra"] - 5.57) < 0.1) & (log["dev"] < 170)
    found = np.array(
        positions(read_track(tmp_path / "a.h5"), (time_s * 1e9 + 1e7).astype(np.int64))
    )
    assert np.isfinite(found[0, on_crab]).all() and np.isnan(found[0, log["Ra"] > 6]).all()
    # We start from the log's RA and Dec. Its Zd and Az were worked out by the drive.
    drives = horizontal_to_camera(*sky.horizontal(*CRAB, time_s), log["Zd"], log["Az"])
    assert np.percentile(np.hypot(*(found - drives))[on_crab], 99) < 1.5
    parked_ns = np.array([1_357_174_800 * 10**9])  # at one o'clock
    assert np.isnan(positions(read_track(tmp_path / "a.h5"), parked_ns)).all()
