import itertools
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from fact_data.spectrum import CRAB as CRAB_SPECTRUM
from fact_filter.analysis.flare import FlareDetector
from fact_filter.analysis.running import RunningSource
from fact_filter.analysis.steady import History
from fact_filter.model import SourceCuts
from tests.fact_filter.analysis.summaries import START_NS
from tests.fact_filter.analysis.telescope import response_arrays, without, wobbling
from tests.models import small_model

CRAB, BACKGROUND = 40, 25  # per hour; the background in one region


def alerts(detector, stretches, seed=0, start_s=0, step_s=20):
    """The (minute, flare) of each alert over stretches of (minutes, gammas/h, background/h)."""
    random, found, now_s = np.random.default_rng(seed), [], start_s
    for minutes, gammas, background in stretches:
        means = np.array([gammas + background, 5 * background]) * step_s / 3600
        for on, off in random.poisson(means, (minutes * 60 // step_s, 2)).tolist():
            now_s += step_s
            if flare := detector.add(now_s * 10**9, step_s, on, off):
                found.append((now_s / 60, flare))
    return found


@pytest.mark.parametrize("step_s", [1, 20, 60])
def test_one_alert_for_each_flare(step_s):
    detector, flare, calm = (
        FlareDetector(CRAB),
        (30, 10 * CRAB, BACKGROUND),
        (120, CRAB, BACKGROUND),
    )
    (first_minute, first), (second_minute, _) = alerts(
        detector, [calm, flare, calm, flare], step_s=step_s
    )
    assert 120 < first_minute <= 126 and 270 < second_minute <= 276
    assert first.excess_per_hour > 2 * CRAB
    assert first.end_ns - first.start_ns == pytest.approx(first.live_time_s * 1e9)
    assert detector.active
    alerts(detector, [calm], start_s=300 * 60)
    assert detector.active is None


@pytest.mark.parametrize(("gammas", "background"), [(CRAB, BACKGROUND), (0, BACKGROUND), (0, 3000)])
def test_a_steady_source_seldom_alerts(gammas, background):
    nights = [alerts(FlareDetector(gammas), [(480, gammas, background)], seed) for seed in range(8)]
    assert sum(map(bool, nights)) <= 1


def test_a_rise_of_the_background_is_no_flare():
    assert not alerts(FlareDetector(CRAB), [(60, CRAB, BACKGROUND), (60, CRAB, 50 * BACKGROUND)])


def test_windows_do_not_reach_into_last_night():
    detector = FlareDetector(CRAB)
    assert alerts(detector, [(30, 20 * CRAB, BACKGROUND)])
    ((_, flare),) = alerts(detector, [(30, 20 * CRAB, BACKGROUND)], start_s=86_400)
    assert flare.start_ns >= 86_400 * 10**9


def test_it_is_light_enough_for_the_daemon():
    heavy = "{'scipy', 'astropy', 'h5py', 'sklearn', 'matplotlib'}"
    code = f"import sys, fact_filter.analysis.running; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@cache
def model():
    return replace(small_model(), on_source=SourceCuts(0.8, 13.5, 1e-4), response=response_arrays())


def night(name, *stretches, past=(), seed=0, hole=False):
    """The minutes of the alerts over stretches of twenty minutes, and the source afterwards."""
    source = RunningSource(name, model(), np.reshape(past, (-1, 3)), np.zeros(3))
    table = wobbling(20, *({"angle": 0} | each for each in stretches), seed=seed)
    if hole:  # that spares the on region
        table = without(table, table["cog_x"] < 0)
    minutes = (table["time_ns"] - START_NS) / 60e9
    ends = np.searchsorted(minutes, np.arange(0, minutes[-1], 1 / 3))
    steps = ({name: x[a:b] for name, x in table.items()} for a, b in itertools.pairwise(ends))
    return [end / 3 for end, step in enumerate(steps, 1) if source.add(step)], source


def crabs(strength, **conditions):
    return {"spectrum": CRAB_SPECTRUM.at_strength(strength), **conditions}


def test_neither_a_rising_source_nor_a_setting_moon_nor_clearing_haze_is_a_flare():
    rising = [crabs(1, zenith=zenith, noise=4) for zenith in (58, 45, 30)]
    found, source = night("Crab", *rising, crabs(1, optics=0.6), *[crabs(1, optics=1.4)] * 4)
    figures = source.figures()
    assert not found and figures["likelihood_significance"] > figures["significance"] > 10
    assert figures["flux_crab"] == pytest.approx(1, abs=3 * figures["flux_crab_error"])


def test_a_flare_is_found_where_it_gives_fewer_gammas_than_the_steady_source_in_the_dark():
    (minute,), source = night("Crab", crabs(1), *[crabs(5, zenith=40, noise=2.2)] * 3)
    flare = source.describe(source.test.active)
    assert minute > 20 and flare["steady_crab"] == 1
    assert flare["flux_crab"] == pytest.approx(5, abs=3 * flare["flux_crab_error"])


@pytest.mark.parametrize(
    ("name", "past"),
    [("Markarian 501", []), ("New", [[60, 150, 200], [900, 999, 200], [55, 150, 200]])],
)
def test_a_faint_source_has_its_own_steady_flux(name, past):
    stretches = [crabs(0.3)] * 2 + [crabs(1.2)] * 3
    (minute,), _ = night(name, *stretches, past=past)
    assert minute > 40 and not night("Crab", *stretches)[0]


def test_a_new_source_shows_tonight_that_it_is_faint():
    (minute,), _ = night("New", *[crabs(0.1)] * 6, *[crabs(1.2)] * 3)
    assert minute > 120


def test_a_lack_of_cosmic_rays_does_not_make_the_steady_source_a_flare():
    table, source = wobbling(60, {}), RunningSource("Crab", model(), np.empty((0, 3)), np.zeros(3))
    table = without(table, (table["width"] > 10) & (table["event_num"] % 20 > 0))
    for rows in np.array_split(np.arange(len(table["score"])), 30):
        assert not source.add({name: values[rows] for name, values in table.items()})


def test_the_running_figures_say_when_events_repeat():
    table, source = wobbling(2, {}), RunningSource("Crab", model(), np.empty((0, 3)), np.zeros(3))
    said = []
    for lap in range(3):
        source.add(table | {"time_ns": table["time_ns"] + lap * 120 * 10**9})
        said.append(source.figures()["events_repeat"])
    assert said == [False, True, True]


def test_a_lame_camera_raises_no_alert():
    assert not night("1ES 2344+514", *[crabs(0, optics=1.5)] * 9, hole=True)[0]


def test_past_nights_survive_a_restart_and_a_damaged_file(tmp_path):
    history = History(tmp_path / "sources.json")
    for day, simulated in (1, False), (2, False), (2, True), (9, False):
        history.nights("Mrk 421", simulated, day)[1][:] = day
    history.save()
    past, tonight = History(tmp_path / "sources.json").nights("MKN421", False, 3)
    assert past.tolist() == [[1] * 3, [2] * 3] and not tonight.any()
    (tmp_path / "sources.json").write_text('{"mrk421": {"1": [NaN]}}')
    assert not len(History(tmp_path / "sources.json").nights("Mrk 421", False, 3)[0])
