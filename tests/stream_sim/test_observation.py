import itertools

import numpy as np
import pytest
from scipy.stats import kstest

from fact_data import PEDESTAL
from stream_sim import Flare, Simulator, Site, Source, night, observation
from stream_sim.simulator import START_NS
from tests.stream_sim.helpers import ENERGY, PARTICLE


def schedule(site, seconds):
    endless = observation.triggers(Simulator(site, 1))
    found = list(itertools.takewhile(lambda t: t[1].time_ns < START_NS + seconds * 1e9, endless))
    times = np.array([(moment.time_ns - START_NS) / 1e9 for _, moment in found])
    return np.array([particle for particle, _ in found]), times


def is_poisson(count, mean):
    return abs(count - mean) < 4 * np.sqrt(mean)


def test_triggers_come_at_random_and_at_their_rates():
    particles, times = schedule(Site(source=Source(strength_crab=10)), 600)
    for particle, rate_hz in ("proton", 68), ("pedestal", 1), ("gamma", 0.8):
        assert is_poisson((particles == particle).sum(), 600 * rate_hz)
    assert kstest(np.diff(times) * 69.8, "expon").pvalue > 1e-3


def test_a_flare_adds_gammas_while_it_lasts_and_leaves_the_background():
    site = Site(trigger_rate_hz=10, source=Source(strength_crab=0), flare=Flare(2, 3, 50))
    particles, times = schedule(site, 480)
    flaring = (times >= 120) & (times < 300)
    assert flaring[particles == "gamma"].all()
    assert is_poisson((particles == "gamma").sum(), 180 * 50 * 0.08)
    assert is_poisson((particles[flaring] == "proton").sum(), 1800)


def test_gammas_come_from_the_runs_track_on_both_sides_of_the_wobble():
    site = Site(trigger_rate_hz=0.05, pedestal_rate_hz=0.02, source=Source("Mrk 501"))
    run, events = night(site, 2, 500)
    found = [(e.number, e.trigger_type, e.time_ns / 1e9, e.zenith_deg, e.truth) for e in events]
    numbers, triggers, times, zeniths, truths = map(np.array, zip(*found, strict=True))
    assert (run.source_name, run.night, run.simulated) == ("Mrk 501", 20200101, True)
    assert numbers.tolist() == list(range(1, 501))
    assert PEDESTAL in triggers
    assert run.source_track[0, 0] <= times[0] < times[-1] <= run.source_track[-1, 0]
    assert 29 < zeniths[0] <= 30
    assert zeniths[-1] < 20

    is_gamma = np.array([truth[PARTICLE] == 1 for truth in truths])
    for column, axis in enumerate("xy", 1):
        true_mm = np.array([truth[f"source_position_{axis}"] for truth in truths[is_gamma]])
        track_mm = np.interp(times[is_gamma], run.source_track[:, 0], run.source_track[:, column])
        assert true_mm == pytest.approx(track_mm, abs=0.01)
        assert true_mm.min() < 0 < true_mm.max()


def test_a_night_without_a_count_ends_after_eight_hours():
    site = Site(trigger_rate_hz=0.01, pedestal_rate_hz=0, source=Source(strength_crab=0))
    run, events = night(site, start_ns=1_700_020_000 * 10**9)
    hours = [(event.time_ns / 1e9 - 1_700_020_000) / 3600 for event in events]
    assert 7.7 < hours[-1] < 8
    assert run.night == 20231114  # it starts after midnight


def test_a_night_repeats_itself_but_no_training_event():
    def energies(events):
        return [event.truth[ENERGY] for event in events if event.truth[PARTICLE]]

    first = energies(night(seed=1, events=100)[1])
    assert first == energies(night(seed=1, events=200)[1])[: len(first)]
    assert not set(first) & set(energies(Simulator(seed=1).events("proton", 0, 110)))
