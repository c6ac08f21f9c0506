"""Recycled noise: long traces of sky and electronics, of which every pixel adds two stretches.

The sum of two Poisson processes is one, so the result has the statistics of fresh noise, and
there are 10^11 pairs to choose from. Each trace carries half of the sky and half of the
electronics' variance.
"""

import math

import numpy as np

from stream_sim.core._engine import N_SAMPLES, Engine
from stream_sim.instrument import Instrument

LENGTH = 1 << 19  # samples: the traces of one sky stay in the processor's cache
LEVEL_RATIO = 1.35  # a sky between two levels mixes them, pixel by pixel


def _sky_levels_mhz(low_mhz: float, high_mhz: float) -> np.ndarray:
    """No sky at all, for dead pixels, then levels that span the range."""
    if high_mhz == 0:
        return np.array([0, 1], np.float32)
    low_mhz, high_mhz = low_mhz * 0.99, high_mhz * 1.01
    steps = math.ceil(math.log(high_mhz / low_mhz, LEVEL_RATIO))
    return np.array([0, *np.geomspace(low_mhz, high_mhz, steps + 1)], np.float32)


def fill_noise(
    engine: Engine, instrument: Instrument, sky_mhz: tuple[float, float], key: int
) -> None:
    """Give the engine the traces for a range of sky brightness."""
    levels_mhz = _sky_levels_mhz(*sky_mhz)
    traces = np.empty((len(levels_mhz), LENGTH + N_SAMPLES), np.int16)
    random = np.random.default_rng(key)
    noise = instrument.physics.noise_mv * instrument.subcounts_per_mv / math.sqrt(2)
    for level, mhz in enumerate(levels_mhz):
        trace = noise * random.standard_normal(traces.shape[1], np.float32)
        engine.seed(key, level)
        engine.add_sky_trace(mhz / 2, trace)
        traces[level] = np.round(trace - trace.mean())  # the sensors are AC coupled
    engine.use_noise(traces, levels_mhz)
