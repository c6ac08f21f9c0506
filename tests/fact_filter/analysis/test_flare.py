import subprocess
import sys

import numpy as np
import pytest

from fact_filter.analysis.flare import FlareDetector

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
    nights = [
        alerts(FlareDetector(gammas), [(480, gammas, background)], seed) for seed in range(40)
    ]
    assert sum(map(bool, nights)) <= 2


def test_a_rise_of_the_background_is_no_flare():
    assert not alerts(FlareDetector(CRAB), [(60, CRAB, BACKGROUND), (60, CRAB, 50 * BACKGROUND)])


def test_windows_do_not_reach_into_last_night():
    detector = FlareDetector(CRAB)
    assert alerts(detector, [(30, 20 * CRAB, BACKGROUND)])
    ((_, flare),) = alerts(detector, [(30, 20 * CRAB, BACKGROUND)], start_s=86_400)
    assert flare.start_ns >= 86_400 * 10**9


def test_it_is_light_enough_for_the_daemon():
    heavy = "{'scipy', 'astropy', 'h5py', 'sklearn', 'matplotlib'}"
    code = f"import sys, fact_filter.analysis.flare; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
