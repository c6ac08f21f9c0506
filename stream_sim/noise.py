"""Recycled noise: long traces of sky and electronics, of which every pixel adds two stretches.

The sum of two Poisson processes is one, so the result has the statistics of fresh noise, and there
are 10^11 pairs to choose from. One set of traces holds too few of the rarest pile-ups, so the sky
in them is drawn anew every few thousand events.
"""

import math

import numpy as np

from stream_sim.core._engine import N_SAMPLES, Engine
from stream_sim.instrument import Instrument

LENGTH = 1 << 19  # samples: the traces of one sky stay in the processor's cache
LEVEL_RATIO = 1.35  # a sky between two levels mixes them, pixel by pixel
RENEWAL_EVENTS = 4096


def _sky_levels_mhz(low_mhz: float, high_mhz: float) -> np.ndarray:
    """No sky at all, for dead pixels, then levels that span the range."""
    low_mhz, high_mhz = low_mhz * 0.99, high_mhz * 1.01
    steps = math.ceil(math.log(high_mhz / low_mhz, LEVEL_RATIO))
    return np.array([0, *np.geomspace(low_mhz, high_mhz, steps + 1)], np.float32)


class Noise:
    """Keeps an engine supplied. Each trace has half the sky and half the electronics' variance."""

    def __init__(
        self, engine: Engine, instrument: Instrument, sky_mhz: tuple[float, float], key: int
    ) -> None:
        self._engine, self._key, self._block = engine, key, -1
        self._levels_mhz = _sky_levels_mhz(*sky_mhz)
        sigma = instrument.physics.noise_mv * instrument.subcounts_per_mv / math.sqrt(2)
        random = np.random.default_rng(key)
        self._electronics = sigma * random.standard_normal(LENGTH + N_SAMPLES, np.float32)
        self._trace = np.empty_like(self._electronics)
        self._traces = np.empty((len(self._levels_mhz), len(self._trace)), np.int16)
        self._traces[0] = np.rint(self._electronics)
        engine.use_noise(self._traces, self._levels_mhz)

    def prepare(self, index: int) -> None:
        """Lay out the sky for the event of this index. This reseeds the engine."""
        block, trace = index // RENEWAL_EVENTS, self._trace
        if block == self._block:
            return
        self._engine.seed(self._key, block)
        for level in range(1, len(self._levels_mhz)):
            trace[:] = self._electronics
            self._engine.add_sky_trace(self._levels_mhz[level] / 2, trace)
            trace -= trace.mean()  # the sensors are AC coupled
            np.rint(trace, out=self._traces[level], casting="unsafe")
        self._block = block
