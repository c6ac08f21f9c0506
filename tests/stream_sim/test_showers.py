"""The physics, against textbook relations and FACT's CORSIKA simulations."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import spearmanr

from bench import simulation as checks
from fact_data.camera import MM_PER_DEG
from stream_sim import Simulator, Site
from stream_sim.physics import Physics
from tests.stream_sim.helpers import ENERGY, PARTICLE, rows, table


@pytest.fixture(scope="module")
def gammas():
    return table("gamma", 5000)


@pytest.fixture(scope="module")
def background():
    return table("proton", 12_000)


def truths(particle, count, site=None, physics=None):
    events = Simulator(site, 1, physics).events(particle, 0, count, valid_samples=16)
    found = [event.truth for event in events]
    return {name: np.array([truth[name] for truth in found]) for name in found[0]}


def trigger_share(table):
    return (table["primaries_thrown"] > 0).sum() / table["primaries_thrown"].sum()


def test_gammas_come_from_all_around_the_wobble_circle(gammas):
    source = gammas["source_position_x"] + 1j * gammas["source_position_y"]
    assert np.abs(source) == pytest.approx(0.6 * MM_PER_DEG, rel=1e-5)
    assert abs(source.mean()) < 2


def test_as_many_trigger_as_in_corsika(gammas, background):
    assert trigger_share(gammas) == pytest.approx(1_914_812 / 12e6, rel=0.1)
    assert trigger_share(background) == pytest.approx(509_652 / 780e6, rel=0.25)


def test_the_spectrum_is_a_power_law_where_all_trigger(gammas):
    energy = gammas[ENERGY][gammas["ceres_event_basic_impact"] < 120e2]
    above = energy[energy > 1000]
    assert 1 + 1 / np.log(above / 1000).mean() == pytest.approx(2.7, abs=0.25)


@pytest.mark.parametrize("particle", ["diffuse-gamma", "proton"])
def test_the_primaries_that_are_not_followed_would_hardly_trigger(particle):
    physics = Physics(shower_share=1, muon_share=0)
    eager = dataclasses.replace(physics, gamma_floor_gev_per_pe=6, proton_floor_gev_per_pe=12)
    shares = [trigger_share(truths(particle, 2500, physics=p)) for p in (physics, eager)]
    assert shares[0] == pytest.approx(shares[1], rel=0.1)


def test_images_tell_of_energy_impact_and_source(gammas):
    t = checks.standard_cuts(gammas)
    impact_m = t["ceres_event_basic_impact"] / 100
    along, across = checks.source_offset_mm(t)
    outwards = -np.sign(along) * t["time_gradient_slope_long"]
    in_pool = impact_m < 120
    assert np.median(np.abs(across)) < 0.15 * np.median(np.abs(along))
    assert spearmanr(t["size"][in_pool], t[ENERGY][in_pool])[0] > 0.75
    assert spearmanr(np.abs(along), impact_m)[0] > 0.6
    assert np.median(outwards[impact_m < 60]) < -0.02
    assert np.median(outwards[impact_m > 150]) > 0.04
    assert np.median(-np.sign(along) * t["skewness_long"]) > 0.08  # the head faces the source


def test_a_dark_skys_background_is_like_the_real_one(background):
    assert set(background[PARTICLE]) == {0, 6, 14}
    assert 0.2 < np.isfinite(background["size"]).mean() < 0.4
    assert 0.4 < background["photoncharge_pedestal_mean"].mean() < 1.2
    assert np.isnan(background[ENERGY][background[PARTICLE] == 0]).all()
    assert np.nanmedian(background["arrival_time_shower_mean"]) == pytest.approx(53, abs=2)


def test_muons_make_thin_arcs_that_arrive_at_once(background):
    images = checks.standard_cuts(background)
    muons, protons = (rows(images, images[PARTICLE] == kind) for kind in (6, 14))
    assert np.median(muons["timespread"]) < 0.7 * np.median(protons["timespread"])
    assert np.median(muons["size_area"]) < 0.9 * np.median(protons["size_area"])


@pytest.mark.parametrize(
    "site", [Site(sky_mhz=85), Site(zenith_deg=45), Site(optical_efficiency=0.6)]
)
def test_worse_conditions_raise_the_energy_threshold(gammas, site):
    assert np.median(truths("gamma", 500, site)[ENERGY]) > 1.2 * np.median(gammas[ENERGY])


def test_a_brighter_sky_keeps_the_share_of_large_showers(background):
    bright = table("proton", 6000, Site(sky_mhz=85))
    assert (bright[PARTICLE] == 14).mean() < 0.8 * (background[PARTICLE] == 14).mean()
    large = [(t["size"] > 200).mean() for t in (bright, background)]
    assert large[0] == pytest.approx(large[1], rel=0.3)


def test_images_have_corsikas_size_length_and_width(reference_data, gammas, background):
    for name, ours in ("gamma", gammas), ("proton", background):
        ratios = checks.quantile_ratios(checks.standard_cuts(ours), checks.corsika(name))
        for column, found in ratios.items():
            limits = [0.15, 0.15, 0.25 if column == "size" else 0.15]
            assert (np.abs(np.array(found) - 1) < limits).all(), (name, column, found)


@pytest.mark.slow
def test_forests_carry_over_to_corsika(reference_data):
    gammas = checks.standard_cuts(table("diffuse-gamma", 15_000))
    auc = checks.separation(gammas, checks.standard_cuts(table("proton", 35_000)))
    assert auc["ours on CORSIKA"] >= 0.78
    assert auc["ours on ours"] <= auc["ours on CORSIKA"] + 0.08
    found = checks.reconstruction(gammas, checks.corsika("gamma_diffuse"))
    assert found["within 0.025 deg2"] >= 0.30
    assert found["median error deg"] <= 0.34
    assert found["energy error 68%"] <= 0.45
