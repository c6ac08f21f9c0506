import numpy as np
import pytest
from astropy.io import fits
from scipy.stats import kstest

from fact_data import PEDESTAL, camera, open_events, sky, write_events
from fact_data.coordinates import camera_to_sky_offset, horizontal_to_camera
from stream_sim import Course, Flare, Simulator, Site, Source, night, observation
from stream_sim.drive import Drive
from stream_sim.moments import START_NS
from stream_sim.stars import CATALOGUE
from tests.stream_sim.helpers import ENERGY, PARTICLE, millivolts, table

ZETA_TAURI_DEG = 84.411, 21.143


def schedule(site, seconds):
    found = list(observation.triggers(Simulator(site, 1), Drive(site, START_NS, seconds)))
    times = np.array([(moment.time_ns - START_NS) / 1e9 for _, moment in found])
    return np.array([particle for particle, _ in found]), times


def is_poisson(count, mean):
    return abs(count - mean) < 4 * np.sqrt(mean)


def test_triggers_come_at_random_and_at_the_rates_of_a_table():
    site = Site(zenith_deg=20, flash_rate_hz=0.5, source=Source(strength_crab=100))
    particles, times = schedule(site, 200)
    rates_hz = {name: (particles == name).sum() / 200 for name in set(particles)}
    assert rates_hz["proton"] == pytest.approx(68, rel=0.05)
    assert is_poisson(200 * rates_hz["pedestal"], 200)
    assert is_poisson(200 * rates_hz["flash"], 100)
    crab_hz = 1 / table("gamma", 3000, site)["exposure_s"].mean()
    assert rates_hz["gamma"] == pytest.approx(100 * crab_hz, rel=0.1)
    assert kstest(np.diff(times) * len(times) / 200, "expon").pvalue > 1e-3


def test_a_flare_adds_gammas_while_it_lasts_and_leaves_the_background():
    site = Site(trigger_rate_hz=10, source=Source(strength_crab=0), flare=Flare(2.05, 3, 50))
    particles, times = schedule(site, 480)
    flaring = (times >= 123) & (times < 303)
    assert flaring[particles == "gamma"].all()
    crab_hz = 1 / table("gamma", 2000, Site(zenith_deg=29))["exposure_s"].mean()
    assert (particles == "gamma").sum() == pytest.approx(180 * 50 * crab_hz, rel=0.12)
    assert (particles[flaring] == "proton").sum() == pytest.approx(1800, rel=0.1)


def test_a_night_follows_its_course():
    course = Course((0, 10, 20), (38, 38, 800), (60, 0, 0), (1, 1, 1.3), haze=(0.3, 0, 0))
    run, events = night(Site(trigger_rate_hz=2, pedestal_rate_hz=0.1, course=course))
    found = [(e.time_ns, e.zenith_deg, e.truth) for e in events]
    minutes = np.array([time_ns - START_NS for time_ns, *_ in found]) / 60e9
    sky_mhz, efficiency = ([t[k] for *_, t in found] for k in ("sky_mhz", "optical_efficiency"))
    assert 19 < minutes[-1] < 20
    assert sky_mhz == pytest.approx(np.interp(minutes, course.minutes, course.sky_mhz))
    assert [zenith for _, zenith, _ in found] == pytest.approx(60 - 6 * minutes.clip(max=10))
    assert [efficiency[0], efficiency[-1]] == pytest.approx([0.7**2, 1.3], abs=0.03)
    assert (minutes > 15).sum() < 0.3 * ((minutes > 5) & (minutes < 10)).sum()
    assert np.isfinite(run.source_track).all()


@pytest.mark.parametrize("tracked", [False, True])
def test_the_runs_info_agrees_with_its_track_and_pointing(tracked):
    site = Site(trigger_rate_hz=0.01, pedestal_rate_hz=0, source=Source("Crab", 0, tracked=tracked))
    run, events = night(site)
    time_ns, zenith, azimuth = np.array(
        [(e.time_ns, e.zenith_deg, e.azimuth_deg) for e in events]
    ).T
    x_mm, y_mm = (np.interp(time_ns / 1e9, *run.source_track.T[[0, axis]]) for axis in (1, 2))
    pointing = [run.info.column(f"pointing_{name}_deg", time_ns) for name in ("ra", "dec")]
    east, north = camera_to_sky_offset(x_mm, y_mm, zenith, azimuth)
    assert pointing[1] + north == pytest.approx(22.0145, abs=0.01)
    assert east == pytest.approx(0, abs=0.01)
    if tracked:
        assert (
            sky.separation_deg(*sky.equatorial(zenith, azimuth, time_ns / 1e9), *pointing).max()
            < 0.01
        )
        assert 58 < zenith[-1] < 60.7  # the night ends as the source sets


def test_a_night_keeps_a_name_with_an_accent_in_its_file(tmp_path):
    write_events(tmp_path / "a.fits", *night(Site(source=Source("Nébuleuse")), events=1))
    with open_events(tmp_path / "a.fits") as raw:
        assert raw.run.source_name == raw.run.info.intervals[0].source_name == "Nébuleuse"


def test_a_tracked_source_is_waited_for():
    _, events = night(Site(source=Source("Mrk 421", tracked=True)), events=1)
    assert next(events).zenith_deg == pytest.approx(60, abs=0.8)


def test_zeta_tauri_moves_through_the_camera_where_the_sky_puts_it():
    site = Site(trigger_rate_hz=0.01, pedestal_rate_hz=0, source=Source("Crab", 0, tracked=True))
    run, events = night(site, events=100)
    noisiest = set()
    for event in events:
        if event.truth[PARTICLE]:
            continue
        pixel = millivolts(event, run.calibration)[:, 100:240].std(axis=1).argmax()
        star = sky.horizontal(*ZETA_TAURI_DEG, event.time_ns / 1e9)
        x_mm, y_mm = horizontal_to_camera(*star, event.zenith_deg, event.azimuth_deg)
        if np.hypot(camera.X_MM[pixel] - x_mm, camera.Y_MM[pixel] - y_mm) < 9:
            noisiest.add(pixel)
    assert len(noisiest) > 15


def test_the_catalogue_agrees_with_yales(reference_data):
    yale = fits.getdata(reference_data / "aux/yale_bright_stars.fits.gz")
    for _, ra_deg, dec_deg, magnitude in np.loadtxt(CATALOGUE)[:15]:
        apart_deg = sky.separation_deg(yale["_RAJ2000"], yale["_DEJ2000"], ra_deg, dec_deg)
        assert apart_deg.min() < 0.01
        assert yale["Vmag"][apart_deg.argmin()] == pytest.approx(magnitude, abs=0.3)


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


def test_only_a_night_with_another_rate_than_facts_states_its_throughput():
    thinned = Site(trigger_rate_hz=20, optical_efficiency=0.8)
    assert night(thinned, events=1)[0].info.throughput == pytest.approx(0.8)
    assert night(Site(optical_efficiency=0.8), events=1)[0].info.throughput is None
