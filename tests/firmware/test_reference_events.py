"""The chain on real events and on CERES simulations, against what FACT-Tools found in them."""

import gzip
import json

import numpy as np
import pytest

from fact_data import PHYSICS, Calibration, open_events
from fact_filter.chain import FEATURES, Chain, Cleaning
from fact_filter.chain.table import feature_table
from stream_sim import photon_stream_events


def test_real_events_without_showers_leave_no_image(reference_data):
    with open_events(reference_data / "raw/20160817_016.fits.fz") as events:
        images = [Chain(events.run.calibration).image(event) for event in events]
    assert len(images) == 5
    for image in images:
        assert not image.selected.any()
        # Their baselines are 5 to 17 mV up, which is 0.6 to 2.1 p.e.
        assert abs(image.charge_pe.mean()) < 0.35


def test_the_ceres_event(reference_data):
    with open_events(reference_data / "raw/ceres_mc_1event.fits.gz") as events:
        table = feature_table(events.run, events)
    assert table["num_pixel_in_shower"][0] == pytest.approx(8, abs=1)
    assert table["size"][0] == pytest.approx(54, rel=0.1)


@pytest.mark.parametrize("suffix", ["phs.gz", "phs.jsonl.gz"])
def test_most_real_showers_give_an_image(reference_data, suffix):
    path = reference_data / f"phs/real_20170119_229_pass4.{suffix}"
    table = feature_table(*photon_stream_events(path))
    physics = table["trigger_type"] == PHYSICS
    assert physics.sum() == 86
    assert 60 <= np.isfinite(table["size"][physics]).sum() <= 76


def test_real_showers_match_fact_tools(reference_data):
    path = reference_data / "phs/real_20150123_016_with_facttools_features.json.gz"
    theirs = json.loads(gzip.decompress(path.read_bytes()))
    ours = feature_table(*photon_stream_events(path))
    # The file is in FACT-Tools' older coordinates, a quarter turn from today's.
    x, y, size = np.array([(-e["COGy"], e["COGx"], e["Size"]) for e in theirs]).T
    offset_mm = np.hypot(ours["cog_x"] - x, ours["cog_y"] - y)
    assert np.isfinite(offset_mm).sum() >= 22
    assert np.nanmedian(offset_mm) < 6
    assert 0.85 <= np.nanmedian(ours["size"] / size) <= 1.10


FACT_TOOLS_NAMES = {
    "length": "Length",
    "width": "Width",
    "num_islands": "numIslands",
    "kurtosis_long": "M4Long",
    "kurtosis_trans": "M4Trans",
    "concentration_one_pixel": "Concentration_onePixel",
    "concentration_two_pixel": "Concentration_twoPixel",
    "concentration_cog": "concCOG",
    "leakage1": "Leakage",
    "leakage2": "Leakage2",
    "photoncharge_shower_variance": "phChargeShower_variance",
}


def test_features_equal_fact_tools_on_the_same_pixels(reference_data):
    """The file has charges but no times, so only images that the time cut left alone compare."""
    events = json.loads((reference_data / "phs/sim_protons_with_facttools_charge.json").read_text())
    chain = Chain(Calibration.flat(), Cleaning(core_pe=5.5, boundary_pe=3))
    compared = 0
    for theirs in events:
        image = chain.describe(theirs["photoncharge"], np.zeros(1440))
        ours = dict(zip(FEATURES, image.features, strict=True))
        if ours["size"] == pytest.approx(theirs["Size"], rel=1e-6):
            compared += 1
            for name, their_name in FACT_TOOLS_NAMES.items():
                assert ours[name] == pytest.approx(theirs[their_name], rel=1e-5), name
    assert compared == 29
