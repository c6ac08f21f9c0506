"""Summaries as DL3 observations: stretches of one pointing, with events on the sky."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fact_data.coordinates import camera_to_sky_offset
from fact_data.tables import Table
from fact_filter.analysis.clock import MAX_WAIT_S
from fact_filter.analysis.counting import AZIMUTH, POINTING, Selection
from fact_filter.analysis.exposure import Exposure
from fact_filter.analysis.pieces import Piece, Setup
from fact_filter.analysis.sky_map import places
from fact_filter.analysis.sources import Part, gather
from fact_filter.analysis.tally import MINUTE_NS, PERIOD_MINUTES
from fact_filter.model.regions import DIRECTION, ENERGY, SOURCE

WOBBLE_STEP_MM = 5.0  # no source moves so far from one event to the next while it is tracked
_PERIOD_NS = PERIOD_MINUTES * MINUTE_NS
_DRIVE_LOG = (
    "filter its files again with the night's drive logs in the folder aux beside raw, "
    "or name their folder with --aux"
)
#: `place` is the event's direction over the source's, as complex numbers in the camera.
EVENT = np.dtype(
    [("time_ns", "i8"), ("number", "i8"), ("energy_tev", "f4"), ("score", "f4"), ("place", "c8")]
)


class Observation(NamedTuple):
    setup: Setup
    position: tuple[float, float]  # of the source
    wobble_deg: complex  # from the source to the pointing, east + i north
    zenith_deg: float
    azimuth_deg: float
    good_times_ns: np.ndarray  # [interval, start and stop]
    events: np.ndarray  # EVENT
    exposure: Exposure


@dataclass
class _Stretch:
    events: list[np.ndarray] = field(default_factory=list)
    times_ns: list[np.ndarray] = field(default_factory=list)
    # Samples of the wobble, the zenith angle, and the azimuth as a point on the unit circle.
    pointings: list[np.ndarray] = field(default_factory=list)

    def add(self, table: Table, selection: Selection) -> None:
        found = selection.candidates
        events = np.empty(len(found["score"]), EVENT)
        columns = found["time_ns"], found["event_num"], found[ENERGY] / 1e3, found["score"]
        place = places(found, DIRECTION) / places(found, SOURCE)
        for name, values in zip(EVENT.names or (), (*columns, place), strict=True):
            events[name] = values
        self.events.append(events)

        times = table["time_ns"]
        breaks = (np.abs(np.diff(times)) > MAX_WAIT_S * 1e9) | (np.diff(times // _PERIOD_NS) != 0)
        first = np.flatnonzero(np.append(True, breaks))
        starts = times[first] - (table["live_time_s"][first] * 1e9).astype(np.int64)
        self.times_ns.append(np.column_stack([starts, np.maximum.reduceat(times, first)]))

        x_mm, y_mm, zenith, azimuth = (table[name][::256] for name in (*SOURCE, *POINTING))
        east, north = camera_to_sky_offset(-x_mm, -y_mm, zenith, azimuth)
        turn = np.exp(1j * np.radians(table[AZIMUTH][::256]))
        self.pointings.append(np.column_stack([east + 1j * north, zenith, turn]))

    def pointing(self) -> np.ndarray:
        samples = np.concatenate(self.pointings)
        return samples[np.isfinite(samples).all(axis=1)]

    def observation(self, part: Part, position: tuple[float, float]) -> Observation:
        setup, counted, exposure = part
        assert exposure
        periods = np.unique(counted.minutes // PERIOD_MINUTES)[exposure.periods]
        events, times = np.concatenate(self.events), np.concatenate(self.times_ns)
        events = np.sort(events[np.isin(events["time_ns"] // _PERIOD_NS, periods)], order="time_ns")
        period = np.searchsorted(periods, events["time_ns"] // _PERIOD_NS)
        events["energy_tev"] /= exposure.throughput[period]
        wobble, zenith, turn = self.pointing().mean(axis=0)
        wobble *= np.abs(self.pointing()[:, 0]).mean() / abs(wobble)
        pointing = complex(wobble), float(zenith.real), float(np.angle(turn, deg=True) % 360)
        good_times = _joined(times[np.isin(times[:, 1] // _PERIOD_NS, periods)])
        return Observation(setup, position, *pointing, good_times, events, exposure)


def _joined(times_ns: np.ndarray) -> np.ndarray:
    """Gaps of under a second are dead time."""
    starts, stops = times_ns[times_ns[:, 0].argsort()].T
    first = np.flatnonzero(np.append(True, starts[1:] > np.maximum.accumulate(stops)[:-1] + 10**9))
    return np.column_stack([starts[first], np.maximum.reduceat(stops, first)])


def _by_wobble(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Each stretch of one pointing gets a setup of its own."""
    latest: dict[Setup, tuple[int, complex]] = {}
    for setup, table in pieces:
        source = places(table, SOURCE)
        number, before = latest.get(setup, (0, source[0]))
        numbers = number + np.cumsum(np.abs(np.diff(source, prepend=before)) > WOBBLE_STEP_MM)
        latest[setup] = int(numbers[-1]), source[-1]
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            own = setup._replace(transmission=f"{setup.transmission} {numbers[start]}")
            yield Piece(own, {name: values[start:stop] for name, values in table.items()})


class Observed(NamedTuple):
    observations: list[Observation]
    refused: list[str]  # a sentence for each run
    left_out_s: dict[str, float]  # live time outside the response, by reason


def observe(pieces: Iterable[Piece], throughput: float | None = None) -> Observed:
    stretches: dict[Setup, _Stretch] = defaultdict(_Stretch)
    observed = Observed([], [], defaultdict(float))
    refused = {}
    for source in gather(
        _by_wobble(pieces), lambda x, found: stretches[x.setup].add(x.table, found)
    ):
        parts, left_out_s = source.close(throughput)
        for reason, seconds in left_out_s.items():
            observed.left_out_s[reason] += seconds
        repeats = source.loop.is_there()
        for part in parts:
            stretch, position = stretches[part.setup], source.target.position
            if repeats:
                refused[part.setup.run] = "repeats its events, as in a looped replay"
            elif not (position and len(stretch.pointing())):
                lacks = "pointing" if position else "right ascension and declination"
                refused[part.setup.run] = f"has no {lacks}; {_DRIVE_LOG}"
            elif part.exposure:
                observed.observations.append(stretch.observation(part, position))
    observed.refused.extend(f"run {x[1]} of night {x[0]} {why}" for x, why in refused.items())
    observed.observations.sort(key=lambda each: (each.setup.run, each.good_times_ns[0, 0]))
    return observed
