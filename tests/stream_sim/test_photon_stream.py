import json

import numpy as np
import pytest

from fact_data import PHYSICS, open_photon_stream
from fact_filter.chain import Chain
from fact_filter.chain.table import feature_table
from stream_sim import photon_stream_events
from stream_sim.photon_stream import sky_mhz
from tests.stream_sim.helpers import millivolts

SHOWER = range(630, 639)


def write_stream(path, mhz, shower_pe=0, saturated=(), night=20170119):
    random = np.random.default_rng(0)
    with path.open("w") as file:
        for number in range(1, 7):
            counts = random.poisson(mhz * 0.05, 1440)
            arrivals = [random.integers(30, 130, count).tolist() for count in counts]
            for pixel in SHOWER:
                arrivals[pixel] = [] if pixel in saturated else arrivals[pixel] + [55] * shower_pe
            record = {"Night": night, "Run": 7, "Event": number, "UnixTime_s_us": [1000, number]}
            record |= {"SaturatedPixels": list(saturated), "PhotonArrivals_500ps": arrivals}
            print(json.dumps(record), file=file)
    return path


def test_photons_come_back_out_of_the_chain(tmp_path):
    run, events = photon_stream_events(write_stream(tmp_path / "a.jsonl", 40, 30))
    events = list(events)
    assert (run.night, run.run_id, run.simulated) == (20170119, 7, False)
    assert [(e.number, e.time_ns) for e in events[:2]] == [(n, 10**12 + 1000 * n) for n in (1, 2)]
    charges = [Chain(run.calibration).image(event).charge_pe[SHOWER] for event in events]
    assert np.mean(charges) == pytest.approx(30, rel=0.04)


def test_the_sky_goes_on_outside_the_window_and_has_no_mean(tmp_path):
    path = write_stream(tmp_path / "a.jsonl", 200, 100)
    assert [sky_mhz(event) for event in open_photon_stream(path)] == pytest.approx([200] * 6, 0.06)
    run, events = photon_stream_events(path)
    mv = np.delete([millivolts(event, run.calibration) for event in events], SHOWER, axis=1)
    for part in mv[..., :25], mv[..., 60:125], mv[..., 170:240]:
        assert abs(part.mean()) < 4  # 43 mV, were it not taken off
        assert 14 < part.std() < 21


def test_a_saturated_pixel_is_bright_though_it_lists_no_photons(tmp_path):
    _, events = photon_stream_events(write_stream(tmp_path / "a.jsonl", 40, 100, saturated=[634]))
    assert next(events).samples[634, 60:80].min() == 2047


def test_an_event_without_photons_is_electronic_noise(tmp_path):
    run, events = photon_stream_events(write_stream(tmp_path / "a.jsonl", 0))
    assert np.isnan(feature_table(run, events)["size"]).all()


def test_pixels_that_failed_in_that_night_are_marked(tmp_path):
    for night, failed in (20150123, True), (20170119, False):
        run, _ = photon_stream_events(write_stream(tmp_path / "a.jsonl", 0, night=night))
        assert run.calibration.bad_pixels[725] == failed


def test_the_seed_decides_the_noise(tmp_path):
    path = write_stream(tmp_path / "a.jsonl", 40)
    first, again, other = (next(photon_stream_events(path, seed)[1]).samples for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_most_real_triggers_give_an_image(reference_data):
    stream = reference_data / "phs/real_20170119_229_pass4.phs.gz"
    table = feature_table(*photon_stream_events(stream))
    assert 60 <= np.isfinite(table["size"][table["trigger_type"] == PHYSICS]).sum() <= 76
