"""Fluxes against those of a made-up telescope, which are known."""

import numpy as np
import pytest

from fact_data import DataError
from fact_data.spectrum import CRAB, Spectrum
from fact_filter.analysis.counting import Cuts
from fact_filter.analysis.response import Response, measure_response
from fact_filter.model import archive
from fact_filter.model.marks import BESIDE_HOLE
from fact_filter.model.regions import DIRECTION
from tests.fact_filter.analysis.folders import analyse, with_response, write_folder
from tests.fact_filter.analysis.summaries import WOBBLE_MM, attributes
from tests.fact_filter.analysis.telescope import DARK, observe, response_arrays, without, wobbling

BRIGHT = CRAB.at_strength(20)
EMPTY = CRAB.at_strength(0)


def source_of(table, facts=None, **options):
    (source,) = analyse((facts or with_response(), table), **options)["sources"]
    return source


def column(source, name):
    return [point[name] for point in source["light_curve"]]


def test_a_steady_source_is_flat_through_moon_zenith_and_haze():
    skies = [{}, {"noise": 2}, {"noise": 4.5}, {"zenith": 55}, {"zenith": 40, "noise": 2.5}]
    skies += [{"optics": 0.7}, {"optics": 1.3}]
    source = source_of(wobbling(60, *({"spectrum": BRIGHT} | x for x in skies)), bin_minutes=30)
    assert max(column(source, "excess_per_hour")) > 8 * min(column(source, "excess_per_hour"))
    fluxes = np.reshape(column(source, "flux_crab"), (-1, 2)).mean(axis=1)
    assert fluxes == pytest.approx(20, rel=0.15)
    assert source["flux_crab"] == pytest.approx(20, rel=0.06)
    assert source["flux_per_cm2_s"] == pytest.approx(source["flux_crab"] * 2.028e-11, 1e-3, abs=0)
    assert column(source, "throughput")[::2] == pytest.approx([1] * 5 + [0.7, 1.3], rel=0.04)


@pytest.mark.parametrize(("index", "optics"), [(2.0, 1.0), (3.2, 0.7)])
def test_a_spectrum_that_training_never_saw(index, optics):
    truth = Spectrum(1, index).at_strength(60)
    source = source_of(wobbling(30, *[{"spectrum": truth, "optics": optics}] * 2), above_tev=2)
    assert source["flux_per_cm2_s"] == pytest.approx(truth.flux(2), rel=0.1, abs=0)
    spectrum = source["spectrum"]
    assert spectrum["fitted"] and spectrum["free_index"] == pytest.approx(index, abs=0.25)
    good = [x for x in spectrum["points"] if 0.5 < x["energy_tev"] < 5]
    ratios = [x["flux_per_tev_cm2_s"] / truth(x["energy_tev"]) for x in good]
    assert len(ratios) >= 3 and ratios == pytest.approx([1] * len(ratios), abs=0.25)


def test_other_cuts_give_the_same_flux():
    table = observe(60, spectrum=BRIGHT)
    loose, tight = (source_of(table, cuts=Cuts(*x)) for x in [(0.3, 0.08), (0.9, 0.01)])
    assert loose["excess"] > 3 * tight["excess"]
    assert (loose["flux_crab"], tight["flux_crab"]) == pytest.approx((20, 20), rel=0.1)
    assert "pass these cuts" in source_of(table, cuts=Cuts(1))["without_flux"][0]["reason"]


def test_an_empty_field_gets_an_upper_limit():
    source = source_of(observe(60, spectrum=EMPTY))
    assert max(source["flux_crab"], 0) + source["flux_crab_error"] < source["flux_crab_upper_limit"]
    assert source["flux_crab_upper_limit"] < 0.3
    assert source_of(observe(30, spectrum=BRIGHT))["flux_crab_upper_limit"] is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"zenith": 68}, "zenith angle is outside 0 to 60"),
        ({"noise": 7}, "brighter than in training"),
        ({"optics": 0.3}, "cosmic rays came too seldom"),
    ],
)
def test_time_outside_the_response_is_left_out_and_named(changes, reason):
    source = source_of(wobbling(20, {"spectrum": BRIGHT}, changes), bin_minutes=20)
    (left_out,) = source["without_flux"]
    assert reason in left_out["reason"] and left_out["live_time_s"] == pytest.approx(1200, abs=20)
    assert source["flux_crab"] == pytest.approx(20, rel=0.12)
    assert column(source, "flux_crab")[1] is None


def test_without_a_response_there_are_counts_and_a_reason():
    source = source_of(observe(10, spectrum=BRIGHT), attributes())
    assert (source["flux_crab"], source["spectrum"]) == (None, None)
    assert "no response" in source["without_flux"][0]["reason"]
    assert source["likelihood_significance"] > source["significance"] > 10


def test_the_likelihood_beats_the_box():
    source = source_of(wobbling(200, *[{"spectrum": CRAB.at_strength(0.3)}] * 2))
    assert source["likelihood_significance"] > 1.1 * source["significance"] > 10


@pytest.mark.parametrize("side", [1, -1])
def test_a_hole_beside_the_source_or_an_off_region_makes_no_source(side):
    """With a loose cut, so that there is background enough to see a bias of 2%."""
    table = observe(240, spectrum=EMPTY, angle=0)
    lost = np.hypot(table["cog_x"] - side * 2.2 * WOBBLE_MM, table["cog_y"]) < 60
    source = source_of(without(table, lost), cuts=Cuts(0, 0.08))
    naive = (source["on"] - source["off"] / 5) / source["on"] ** 0.5
    assert abs(naive) > 3 and abs(source["significance"]) < 2.5
    assert abs(source["likelihood_significance"]) < 2.5
    assert source_of(table, cuts=Cuts(0, 0.08))["alpha"] == 0.2


def test_a_hole_beside_the_source_does_not_dim_it():
    table = observe(240, spectrum=CRAB.at_strength(10), angle=0)
    lost = np.hypot(table["cog_x"] - 2.2 * WOBBLE_MM, table["cog_y"]) < 45
    whole, holed = source_of(table), source_of(without(table, lost))
    assert holed["excess"] < 0.8 * whole["excess"]
    assert holed["flux_crab"] == pytest.approx(whole["flux_crab"], rel=0.1)


def beside_a_hole(table):
    """A strip that points at the source, with the filter's marks."""
    beside = (table["cog_x"] > 1.4 * WOBBLE_MM) & (np.abs(table["cog_y"]) < 40)
    return table | {"marks": np.where(beside, BESIDE_HOLE, 0).astype(np.uint16)}


def test_slivers_beside_a_dead_board_make_no_source():
    table = beside_a_hole(observe(240, spectrum=EMPTY, angle=0))
    slivers = np.flatnonzero(table["marks"])[::40]
    for name, value in ("score", 0.95), *zip(DIRECTION, (WOBBLE_MM, 0), strict=True):
        table[name][slivers] = value
    source = source_of(table)
    assert abs(source["significance"]) < 2.5 and abs(source["likelihood_significance"]) < 2.5
    assert source["alpha"] < 0.19
    assert source_of(table | {"marks": 0 * table["marks"]})["significance"] > 6


def test_the_flux_allows_for_the_gammas_left_out_beside_a_hole():
    table = observe(240, spectrum=CRAB.at_strength(10), angle=0)
    whole, holed = source_of(table), source_of(beside_a_hole(table))
    assert holed["excess"] < 0.85 * whole["excess"]
    assert holed["flux_crab"] == pytest.approx(whole["flux_crab"], rel=0.05)


@pytest.mark.parametrize("facts", [with_response(), attributes()])
def test_moonrise_is_no_cloud_but_haze_is(facts):
    skies = [{"noise": DARK * ratio**0.5} for ratio in np.geomspace(1, 10.5, 11)]
    assert not any(column(source_of(wobbling(20, *skies), facts, bin_minutes=20), "cloudy"))
    for hazy in 2, 9:
        skies[hazy]["optics"] = 0.7
    cloudy = column(source_of(wobbling(20, *skies), facts, bin_minutes=20), "cloudy")
    assert np.flatnonzero(cloudy).tolist() == [2, 9]


def test_images_of_noise_do_not_make_the_dark_hours_cloudy():
    """A model with a fixed cleaning is blind in bright moonlight, where all triggers look large."""
    table = wobbling(20, {}, {}, {}, {"optics": 2.5})
    table["noise_pe"][table["time_ns"] > table["time_ns"][0] + 3590 * 10**9] = 3.4
    assert not any(column(source_of(table, attributes(), bin_minutes=20), "cloudy"))


def test_the_response_is_small_and_checked():
    arrays = response_arrays()
    assert len(archive.pack({}, arrays)) < 250_000
    assert measure_response({"score": np.ones(9)}, {}) == {} and Response.of({}) is None
    for name in arrays:
        with pytest.raises(DataError, match="damaged"):
            Response.of(arrays | {name: arrays[name][..., None]})


def test_the_report_begins_with_the_answer(cli, tmp_path):
    figures = cli.figures("analyze", write_folder(tmp_path, (with_response(), observe(60))))
    assert abs(figures["flux_crab"] - 1) < 3 * figures["flux_crab_error"] < 0.5
    page = (tmp_path / "analysis/report.html").read_text()
    first = page.partition('<p class="answer">')[2].partition("</p>")[0]
    assert first.startswith("Crab (simulated) was detected, with ")
    assert "2017-01-19 23:00" in first and f"above 1 TeV is {figures['flux_crab']:.2f} ±" in first
    text = "".join(part.partition(">")[2] for part in page.partition("<body>")[2].split("<"))
    assert not {"_", "`"} & set(text) and page.count("<img") == 4
