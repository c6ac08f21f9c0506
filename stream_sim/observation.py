"""A night at the telescope: background, pedestals and a source, in the order that they come."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from fact_data import Event, Run
from fact_data.camera import MM_PER_DEG
from stream_sim.simulator import START_NS, Moment, Simulator, stream_key, take_buffers
from stream_sim.site import Site, span

CRAB_TRIGGERS_HZ = 0.08  # in dark sky
NIGHT_S = 8 * 3600
WOBBLE_S = 20 * 60  # the source changes sides this often
TRANSIT_S = 4 * 3600  # from the largest zenith angle through the smallest and back
FIELD_ROTATION_RAD_PER_S = 2 * math.pi / 86164  # that of the sky; faster near the zenith in truth
TRACK_STEP_S = 300
MAX_TRACK_S = 1000 * 3600


def source_angle_rad(seconds: float) -> float:
    """Where around the camera's centre the source is, this long after the start."""
    return FIELD_ROTATION_RAD_PER_S * seconds + math.pi * (seconds // WOBBLE_S)


def _source_track(site: Site, start_s: float, duration_s: float) -> np.ndarray:
    """Rows close enough to interpolate between, with one just before each change of sides."""
    steps = np.arange(0, duration_s + TRACK_STEP_S, TRACK_STEP_S)
    seconds = np.sort(np.concatenate([steps, np.arange(WOBBLE_S, steps[-1] + 1, WOBBLE_S) - 1e-5]))
    angles = np.array([source_angle_rad(s) for s in seconds])
    radius_mm = site.source.offset_deg * MM_PER_DEG
    return np.c_[start_s + seconds, radius_mm * np.cos(angles), radius_mm * np.sin(angles)]


def _moment(site: Site, number: int, start_ns: int, seconds: float) -> Moment:
    """Within the site's ranges the source rises and sets, and the sky brightens and fades."""
    (dark, bright), (high, low) = span(site.sky_mhz), span(site.zenith_deg)
    hour_angle = 2 * (seconds / TRANSIT_S % 1) - 1
    return Moment(
        number=number,
        time_ns=start_ns + round(seconds * 1e9),
        sky_mhz=dark + (bright - dark) * math.sin(math.pi * seconds / NIGHT_S) ** 2,
        zenith_deg=high + (low - high) * abs(hour_angle),
        azimuth_deg=180 + 90 * hour_angle,
        source_angle_rad=source_angle_rad(seconds),
    )


def _strength_crab(site: Site, seconds: float) -> float:
    flare = site.flare
    if flare and 0 <= seconds / 60 - flare.start_minutes < flare.duration_minutes:
        return flare.strength_crab
    return site.source.strength_crab


def triggers(simulator: Simulator, start_ns: int = START_NS) -> Iterator[tuple[str, Moment]]:
    """The particle and moment of every trigger, without end: three Poisson processes in one."""
    site = simulator.site
    random = np.random.default_rng(stream_key(simulator.seed, "night"))

    def gamma_hz(strength_crab: float, sky_mhz: float) -> float:
        relative = simulator.physics.shower_rate(sky_mhz, site.optical_efficiency)
        return CRAB_TRIGGERS_HZ * strength_crab * relative

    # Candidates come at the highest rate of the night, and those in excess are dropped.
    strongest = max(site.source.strength_crab, site.flare.strength_crab if site.flare else 0)
    steady_hz = site.trigger_rate_hz + site.pedestal_rate_hz
    highest_hz = steady_hz + gamma_hz(strongest, span(site.sky_mhz)[0])
    seconds, number = 0.0, 1
    while True:
        seconds += random.exponential(1 / highest_hz)
        moment, pick_hz = _moment(site, number, start_ns, seconds), random.random() * highest_hz
        if pick_hz < steady_hz:
            yield "proton" if pick_hz < site.trigger_rate_hz else "pedestal", moment
        elif pick_hz < steady_hz + gamma_hz(_strength_crab(site, seconds), moment.sky_mhz):
            yield "gamma", moment
        else:
            continue
        number += 1


def night(
    site: Site | None = None,
    seed: int = 0,
    events: int | None = None,
    *,
    start_ns: int = START_NS,
    buffers: Iterable[np.ndarray] | None = None,
) -> tuple[Run, Iterator[Event]]:
    """A run of this many events, or of eight hours. For `buffers`, see `Simulator.events`."""
    # A seed of its own, so that a night never repeats the events that a model was trained on.
    simulator = Simulator(site, stream_key(seed, "observation"))
    site, schedule = simulator.site, triggers(simulator, start_ns)
    if events is None:
        duration_s = float(NIGHT_S)
        end_ns = start_ns + NIGHT_S * 10**9
        schedule = itertools.takewhile(lambda trigger: trigger[1].time_ns < end_ns, schedule)
    else:
        duration_s = (events + 10 * math.sqrt(events) + 20) / site.trigger_rate_hz
        schedule = itertools.islice(schedule, events)
    evening = datetime.fromtimestamp(start_ns // 10**9, UTC) - timedelta(hours=12)
    run = dataclasses.replace(
        simulator.run,
        night=int(f"{evening:%Y%m%d}"),
        source_name=site.source.name,
        source_track=_source_track(site, start_ns / 1e9, min(duration_s, MAX_TRACK_S)),
    )
    return run, (
        simulator.event(particle, moment.number, moment, buffer)
        for (particle, moment), buffer in zip(schedule, take_buffers(buffers))  # noqa: B905
    )
