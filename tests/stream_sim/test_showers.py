"""The physics, against textbook relations and FACT's CORSIKA simulations."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import spearmanr

from bench import simulation as checks
from fact_data.camera import MM_PER_DEG
from stream_sim import Errors, Simulator, Site, Source
from stream_sim.physics import Physics
from stream_sim.primaries import NUCLEI
from tests.stream_sim.helpers import ENERGY, PARTICLE, rows, table


@pytest.fixture(scope="module")
def gammas():
    return table("gamma", 5000, checks.CORSIKA_SITE)


@pytest.fixture(scope="module")
def background():
    return table("proton", 12_000)


def truths(particle, count, site=None, physics=None):
    events, found = Simulator(site, 1, physics).batch(particle, 0, count)
    list(events)
    return {name: np.array([truth[name] for truth in found]) for name in found[0]}


def rate_hz(table):
    return len(table["exposure_s"]) / table["exposure_s"].sum()


def test_gammas_come_from_all_around_the_wobble_circle(gammas):
    source = gammas["source_position_x"] + 1j * gammas["source_position_y"]
    assert np.abs(source) == pytest.approx(0.6 * MM_PER_DEG, rel=1e-5)
    assert abs(source.mean()) < 2


def test_as_many_trigger_as_in_corsika(gammas, background):
    assert 5000 / gammas["primaries_thrown"].sum() == pytest.approx(1_914_812 / 12e6, rel=0.1)
    protons_thrown = background["primaries_thrown"].sum() * NUCLEI[0][2]
    share = np.isin(background[PARTICLE], [6, 14]).sum() / protons_thrown
    assert share == pytest.approx(509_652 / 780e6, rel=0.25)


@pytest.mark.parametrize(("index", "curvature"), [(2.47, 0.24), (2.0, 0), (3.0, 0.5)])
def test_where_all_gammas_trigger_they_come_at_the_rate_of_their_spectrum(index, curvature):
    site = Site(zenith_deg=0, source=Source(index=index, curvature=curvature))
    found = truths("gamma", 4000, site)
    near = found[ENERGY][found["ceres_event_basic_impact"] < 110e2]
    edges_tev = np.array([0.8, 1.5, 4, 50])
    fluxes = site.source.spectrum.flux(edges_tev[:-1], edges_tev[1:])
    expected = fluxes * np.pi * 110e2**2 * found["exposure_s"].sum()
    counts = np.histogram(near / 1e3, edges_tev)[0]
    assert (np.abs(counts - expected) < 3.5 * np.sqrt(expected) + 0.03 * expected).all()


@pytest.mark.parametrize(
    ("sky_mhz", "zenith_deg", "real_hz"),
    [(38, 20, 72), (46, 27, 58), (82, 19, 30), (128, 28, 20), (380, 30, 8), (51, 51, 44)],
)
def test_the_rate_falls_with_moon_and_zenith_as_in_the_run_database(sky_mhz, zenith_deg, real_hz):
    site = Site(sky_mhz=sky_mhz, zenith_deg=zenith_deg)
    assert rate_hz(truths("proton", 800, site)) == pytest.approx(real_hz, rel=0.25)


@pytest.mark.parametrize("particle", ["diffuse-gamma", "proton"])
def test_the_primaries_that_are_not_followed_would_hardly_trigger(particle):
    physics = Physics(accident_hz=0, lone_muon_hz=0)
    eager = dataclasses.replace(
        physics, gamma_floor_gev_per_pe=6, proton_floor_gev_per_pe=12, least_photons=18
    )
    rates = [rate_hz(truths(particle, 2500, physics=p)) for p in (physics, eager)]
    assert rates[0] == pytest.approx(rates[1], rel=0.12)


def test_a_wider_spot_makes_wider_images(gammas):
    sharp = table("gamma", 1000, dataclasses.replace(checks.CORSIKA_SITE, errors=Errors()))
    assert np.nanmedian(gammas["width"]) > 1.1 * np.nanmedian(sharp["width"])


def test_a_flash_lights_the_whole_camera():
    flashes = table("flash", 20)
    assert flashes["num_pixel_in_shower"].min() > 1300
    assert np.median(flashes["timespread"]) == pytest.approx(4.6, rel=0.15)  # as real ones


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
    assert set(background[PARTICLE]) == {0, 6, 14, 402, 1407, 2814, 5626}
    assert 0.2 < np.isfinite(background["size"]).mean() < 0.4
    assert 0.4 < background["photoncharge_pedestal_mean"].mean() < 1.2
    assert np.isnan(background[ENERGY][background[PARTICLE] == 0]).all()
    assert np.nanmedian(background["arrival_time_shower_mean"]) == pytest.approx(50.5, abs=2)


def test_muons_make_thin_arcs_that_arrive_at_once(background):
    images = checks.standard_cuts(background)
    muons, protons = (rows(images, images[PARTICLE] == kind) for kind in (6, 14))
    assert np.median(muons["timespread"]) < 0.7 * np.median(protons["timespread"])
    assert np.median(muons["size_area"]) < 0.9 * np.median(protons["size_area"])


@pytest.mark.parametrize(
    "site", [Site(sky_mhz=85), Site(zenith_deg=45), Site(optical_efficiency=0.6)]
)
def test_worse_conditions_raise_the_energy_threshold(site):
    usual, worse = (np.median(truths("gamma", 700, s)[ENERGY]) for s in (Site(), site))
    assert worse > 1.2 * usual


def test_large_showers_are_as_frequent_under_the_moon_and_fewer_with_dull_mirrors(background):
    def large_hz(t):
        return (t["ceres_event_photo_electrons_from_shower"] > 500).mean() * rate_hz(t)

    moon, dull = (truths("proton", 4000, s) for s in (Site(200), Site(optical_efficiency=0.6)))
    assert large_hz(moon) == pytest.approx(large_hz(background), rel=0.15)
    assert large_hz(dull) == pytest.approx(0.6**1.65 * large_hz(background), rel=0.3)


def test_images_have_corsikas_size_length_and_width(reference_data, gammas):
    background = table("proton", 8000, checks.CORSIKA_SITE)
    for name, ours in ("gamma", gammas), ("proton", checks.of_protons(background)):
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
