"""Triggered events with their truth. Event i depends on the site, seed, particle and i alone."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fact_data import PEDESTAL, PHYSICS, Event, Run
from fact_data.camera import FOCAL_LENGTH_MM, N_PIXELS
from stream_sim.core import _engine
from stream_sim.instrument import Instrument
from stream_sim.noise import Noise
from stream_sim.physics import Physics
from stream_sim.site import Site, span

PARTICLES = ("gamma", "diffuse-gamma", "proton", "pedestal")
N_SAMPLES = _engine.N_SAMPLES
#: Simulated time starts at 22:00 UTC on this night, unless told otherwise.
NIGHT, START_NS = 20200101, 1_577_916_000 * 10**9

_ALTITUDE_M = 2200
# The cones that diffuse primaries come from, as in FACT's open simulations.
_GAMMA_CONE_RAD, _PROTON_CONE_RAD = math.radians(3), math.radians(5)
_CORSIKA_IDS = {_engine.GAMMA: 1, _engine.MUON: 6, _engine.PROTON: 14}


class Moment(NamedTuple):
    """When an event happens, and what the telescope then looks at."""

    number: int
    time_ns: int
    sky_mhz: float
    zenith_deg: float
    azimuth_deg: float
    source_angle_rad: float  # of the source's place in the camera, from the x axis


def new_buffer() -> np.ndarray:
    """Room for one event's samples."""
    return np.zeros((N_PIXELS, N_SAMPLES), np.int16)


def take_buffers(buffers: Iterable[np.ndarray] | None) -> Iterator[np.ndarray]:
    """The caller's buffers or, by default, a new one for each event."""
    if buffers is None:
        while True:
            yield np.empty((N_PIXELS, N_SAMPLES), np.int16)
    yield from buffers
    raise ValueError("there are fewer buffers than events")


def stream_key(seed: int, purpose: str) -> int:
    """64 bits that name one of a seed's independent random streams."""
    digest = hashlib.blake2b(f"{seed} {purpose}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


class Simulator:
    """A telescope at a site. Use one per thread."""

    def __init__(
        self, site: Site | None = None, seed: int = 0, physics: Physics | None = None
    ) -> None:
        self.site, self.seed, self.physics = site or Site(), seed, physics or Physics()
        instrument = Instrument(self.site, self.physics)
        self.run = Run(instrument.calibration, night=NIGHT, run_id=1, simulated=True)
        self._keys = {particle: stream_key(seed, particle) for particle in PARTICLES}
        self._engine = _engine.Engine(instrument)
        self._noise = Noise(
            self._engine, instrument, span(self.site.sky_mhz), stream_key(seed, "noise")
        )

    def events(
        self,
        particle: str,
        start: int,
        count: int,
        *,
        buffers: Iterable[np.ndarray] | None = None,
        valid_samples: int = N_SAMPLES,
    ) -> Iterator[Event]:
        """Events `start` to `start + count`, each under its own draw of sky and zenith.

        `proton` is the whole background, with its muons and its triggers on sky noise. Each event
        takes the next of `buffers` for its samples, just before it is made; pass
        `itertools.repeat(new_buffer())` if you are done with an event when you ask for the next.
        Only the first `valid_samples` of each pixel are written, and they do not depend on that.
        """
        if particle not in PARTICLES:
            raise ValueError(f"unknown particle {particle!r}; choose from {', '.join(PARTICLES)}")
        if start < 0 or count < 0 or start + count >= 2**32:
            raise ValueError(f"event numbers end at 2^32 - 1: cannot make {count} from {start}")
        key = stream_key(self.seed, f"moments of {particle}")
        return (
            self.event(particle, index, self._any_moment(key, index), buffer, valid_samples)
            for index, buffer in zip(range(start, start + count), take_buffers(buffers))  # noqa: B905
        )

    def event(
        self,
        particle: str,
        index: int,
        moment: Moment,
        samples: np.ndarray,
        valid_samples: int = N_SAMPLES,
    ) -> Event:
        """One event, written into `samples`. The moment's sky must be in the site's range."""
        engine = self._engine
        self._noise.prepare(index)
        engine.seed(self._keys[particle], index)
        cause, offset_rad, cone_rad = self._origin(particle, moment.sky_mhz)
        energy_gev, x_rad, y_rad, impact_m, height_m, photons, thrown = engine.make_event(
            cause,
            moment.sky_mhz,
            math.cos(math.radians(moment.zenith_deg)),
            self.physics.threshold_at(moment.sky_mhz),
            offset_rad * math.cos(moment.source_angle_rad),
            offset_rad * math.sin(moment.source_angle_rad),
            cone_rad,
        )
        start_cells = np.empty(N_PIXELS, np.int16)
        engine.read_out(moment.sky_mhz, valid_samples, samples, start_cells)
        truth = {
            "corsika_run_header_particle_id": _CORSIKA_IDS.get(cause, 0),
            "corsika_event_header_total_energy": energy_gev,
            "corsika_event_header_first_interaction_height": 100 * (height_m + _ALTITUDE_M),
            "ceres_event_basic_impact": 100 * impact_m,
            "ceres_event_photo_electrons_from_shower": photons,
            "source_position_x": x_rad * FOCAL_LENGTH_MM,
            "source_position_y": y_rad * FOCAL_LENGTH_MM,
            "primaries_thrown": thrown,
            "sky_mhz": moment.sky_mhz,
        }
        trigger = PEDESTAL if cause == _engine.PEDESTAL else PHYSICS
        pointing = moment.zenith_deg, moment.azimuth_deg
        return Event(samples, start_cells, moment.number, trigger, moment.time_ns, *pointing, truth)

    def _origin(self, particle: str, sky_mhz: float) -> tuple[int, float, float]:
        """What causes the trigger, and the offset and radius of the cone that it comes from."""
        if particle == "gamma":
            return _engine.GAMMA, math.radians(self.site.source.offset_deg), 0
        if particle == "diffuse-gamma":
            return _engine.GAMMA, 0, _GAMMA_CONE_RAD
        if particle == "pedestal":
            return _engine.PEDESTAL, 0, 0
        physics, draw = self.physics, self._engine.uniform
        rate = physics.shower_rate(sky_mhz, self.site.optical_efficiency)
        if draw() > physics.shower_share * rate:
            return _engine.ACCIDENTAL, 0, 0
        # Muons have a fixed brightness, so a higher threshold removes them first.
        is_muon = draw() < physics.muon_share * min(rate, 1) ** 3
        return _engine.MUON if is_muon else _engine.PROTON, 0, _PROTON_CONE_RAD

    def _any_moment(self, key: int, index: int) -> Moment:
        self._engine.seed(key, index)
        draw = self._engine.uniform
        (dark, bright), (high, low) = span(self.site.sky_mhz), span(self.site.zenith_deg)
        return Moment(
            number=index + 1,
            time_ns=START_NS + round(index * 1e9 / self.site.trigger_rate_hz),
            sky_mhz=dark + (bright - dark) * draw(),
            zenith_deg=high + (low - high) * draw(),
            azimuth_deg=180.0,
            source_angle_rad=2 * math.pi * draw(),
        )
