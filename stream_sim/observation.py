"""A night at the telescope: background, pedestals and a source, in the order that they come."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from fact_data import Event, Run
from fact_data.camera import MM_PER_DEG
from stream_sim.drive import Drive
from stream_sim.moments import START_NS, Moment
from stream_sim.physics import DARK_SKY_MHZ
from stream_sim.simulator import Simulator, stream_key, take_buffers
from stream_sim.site import FACT_RATE_HZ, Site, span
from stream_sim.stars import star_field

NIGHT_S = 8 * 3600
# Rates and stars are renewed this often, or sooner if that would be more triggers than this.
STEP_S, STEP_TRIGGERS = 10.0, 256
MAX_NIGHT_S = 1000 * 3600


def _sky_mhz(site: Site, seconds: np.ndarray) -> np.ndarray:
    """Without a course, the sky brightens and fades within its range."""
    if site.course and site.course.sky_mhz:
        return np.interp(seconds / 60, site.course.minutes, site.course.sky_mhz)
    dark, bright = span(site.sky_mhz)
    return dark + (bright - dark) * np.sin(np.pi * seconds / NIGHT_S) ** 2


def _efficiency(site: Site, seconds: np.ndarray, zenith_deg: np.ndarray) -> np.ndarray:
    """Of mirrors and air together. Without a course, it falls through its range."""
    course, (low, high) = site.course, span(site.optical_efficiency)
    efficiency = np.interp(seconds, [0, NIGHT_S], [high, low])
    if course and course.optical_efficiency:
        efficiency = np.interp(seconds / 60, course.minutes, course.optical_efficiency)
    if course and course.haze:
        clear = 1 - np.interp(seconds / 60, course.minutes, course.haze)
        efficiency *= clear ** (1 / np.cos(np.radians(zenith_deg)))
    return efficiency


def stated_throughput(site: Site, drive: Drive) -> float | None:
    """The run's mean efficiency, if its background is so unlike FACT's that an analysis would
    take the rate of cosmic rays for clouds, or for better mirrors."""
    if site.trigger_rate_hz == FACT_RATE_HZ:
        return None
    seconds = np.linspace(0, drive.duration_s, 101)
    return float(_efficiency(site, seconds, drive.pointing_deg(seconds)[0]).mean())


def _gamma_spans(site: Site, start_s: float, end_s: float) -> Iterator[tuple[float, float, float]]:
    """The parts of this time before, in and after the flare, each with its strength."""
    steady, flare = site.source.strength_crab, site.flare
    if flare is None:
        yield start_s, end_s, steady
        return
    minutes = flare.start_minutes, flare.start_minutes + flare.duration_minutes
    rise_s, fall_s = (min(max(60 * minute, start_s), end_s) for minute in minutes)
    yield start_s, rise_s, steady
    yield rise_s, fall_s, flare.strength_crab
    yield fall_s, end_s, steady


def triggers(simulator: Simulator, drive: Drive) -> Iterator[tuple[str, Moment]]:
    """The particle and moment of every trigger while the drive follows the source."""
    site, stars = simulator.site, star_field(simulator.site)
    random = np.random.default_rng(stream_key(simulator.seed, "night"))
    fixed_hz = {"pedestal": site.pedestal_rate_hz, "flash": site.flash_rate_hz}
    step_s = min(STEP_S, STEP_TRIGGERS / (site.trigger_rate_hz + sum(fixed_hz.values())))
    draws, numbers = itertools.count(), itertools.count(1)

    def moments(seconds: np.ndarray, numbers: Iterable[int]) -> list[Moment]:
        zenith_deg, azimuth_deg = drive.pointing_deg(seconds)
        source_mm = drive.source_mm(seconds)
        columns = (
            drive.start_ns + np.round(seconds * 1e9).astype(np.int64),
            _sky_mhz(site, seconds),
            zenith_deg,
            azimuth_deg,
            np.angle(source_mm),
            np.abs(source_mm) / MM_PER_DEG,
            _efficiency(site, seconds, zenith_deg),
        )
        fields = stars.in_camera(source_mm, drive.north(seconds))
        numbered = itertools.islice(numbers, len(seconds))
        return list(map(Moment, numbered, *(column.tolist() for column in columns), fields))

    for step in range(math.ceil(drive.duration_s / step_s)):
        start_s, end_s = step * step_s, (step + 1) * step_s
        (now,) = moments(np.array([start_s + step_s / 2]), [0])
        spans = [("proton", start_s, end_s, site.trigger_rate_hz / FACT_RATE_HZ)]
        spans += [("gamma", *part) for part in _gamma_spans(site, start_s, end_s)]
        found = []
        for particle, from_s, to_s, strength in spans:
            count = simulator.count_triggers(particle, next(draws), now, (to_s - from_s) * strength)
            found += [(time_s, particle) for time_s in random.uniform(from_s, to_s, count)]
        for particle, rate_hz in fixed_hz.items():
            count = random.poisson(rate_hz * step_s)
            found += [(time_s, particle) for time_s in random.uniform(start_s, end_s, count)]
        if found := sorted(trigger for trigger in found if trigger[0] < drive.duration_s):
            times_s, particles = zip(*found, strict=True)
            yield from zip(particles, moments(np.array(times_s), numbers), strict=True)


def _longest_s(site: Site, events: int) -> float:
    """More time than so many events can take."""
    seconds = np.linspace(0, site.course.minutes[-1] * 60 if site.course else NIGHT_S, 1001)
    moon = max(_sky_mhz(site, seconds).max() / DARK_SKY_MHZ, 1)
    rate_hz = site.trigger_rate_hz / (3 * moon**2)  # what accidents alone would still bring
    return min((events + 10 * math.sqrt(events) + 20) / rate_hz, MAX_NIGHT_S)


def night(
    site: Site | None = None,
    seed: int = 0,
    events: int | None = None,
    *,
    start_ns: int = START_NS,
    buffers: Iterable[np.ndarray] | None = None,
) -> tuple[Run, Iterator[Event]]:
    """A run of this many events; or else of the site's course, or of eight hours.

    For `buffers`, see `Simulator.events`.
    """
    # A seed of its own, so that a night never repeats the events that a model was trained on.
    simulator = Simulator(site, stream_key(seed, "observation"))
    site = simulator.site
    whole_s = 60 * site.course.minutes[-1] if site.course else NIGHT_S
    drive = Drive(site, start_ns, whole_s if events is None else _longest_s(site, events))
    schedule = itertools.islice(triggers(simulator, drive), events)
    evening = datetime.fromtimestamp(drive.start_ns // 10**9, UTC) - timedelta(hours=12)
    run = dataclasses.replace(
        simulator.run,
        night=int(f"{evening:%Y%m%d}"),
        source_name=site.source.name,
        source_track=drive.track,
        info=dataclasses.replace(drive.info(), throughput=stated_throughput(site, drive)),
    )
    return run, (
        simulator.event(particle, moment.number, moment, buffer)
        for (particle, moment), buffer in zip(schedule, take_buffers(buffers))  # noqa: B905
    )
