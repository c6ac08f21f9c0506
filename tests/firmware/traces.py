"""Events made from stated voltages, so that a test knows the right answer."""

import dataclasses
import functools

import numpy as np
from scipy.signal import fftconvolve

from fact_data import Calibration, Event
from fact_data.camera import BAD_PIXELS, X_MM, Y_MM
from tests.firmware.oracle import ROWS, pulse

PE_MV = 10.0


@functools.cache
def uneven_calibration(n_samples=300):
    """Every constant differs from its neighbour, so that a wrong index shows."""
    rng = np.random.default_rng(1)
    return Calibration(
        baseline_mv=rng.normal(-900, 15, (1440, 1024)),
        cell_gain_mv=rng.normal(1800, 30, (1440, 1024)),
        trigger_offset_mv=rng.normal(0, 1.5, (1440, n_samples)),
        cell_time_samples=rng.normal(0, 0.1, (160, 1024)).cumsum(axis=1),
        integral_gain=rng.normal(246, 6, 1440),
        delay_samples=rng.normal(0, 0.7, 1440),
        bad_pixels=np.isin(np.arange(1440), BAD_PIXELS),
    )


def flat_calibration(**changes):
    return dataclasses.replace(Calibration.flat(), integral_gain=np.full(1440, 246.0), **changes)


def digitise(mv, calibration, seed=0):
    start = np.repeat(np.random.default_rng(seed).integers(0, 1024, 160), 9).astype(np.int16)
    cells = (start[:, None] + np.arange(mv.shape[1])) % 1024
    raw = mv * calibration.cell_gain_mv[ROWS, cells] / 1907.35
    raw += calibration.baseline_mv[ROWS, cells] + calibration.trigger_offset_mv
    return Event(np.clip(np.round(raw * 4096 / 2000), -2048, 2047).astype(np.int16), start, seed)


def pulses(charge_pe, at=50.0, n_samples=300):
    start = np.broadcast_to(at, 1440)[:, None]
    return PE_MV * np.asarray(charge_pe)[:, None] * pulse(np.arange(n_samples) - start)


def sky(rng, rate_mhz=45, n_samples=300):
    photons = rng.poisson(rate_mhz * 5e-4, (1440, n_samples + 149)) - rate_mhz * 5e-4
    mv = fftconvolve(photons, PE_MV * pulse(np.arange(150))[None], "valid", axes=1)
    return mv + rng.normal(0, 1.5, mv.shape)


def blob(rng, size_pe, n_samples=300):
    """An elliptical patch of light with a time gradient, anywhere in the camera."""
    centre, turn = rng.uniform(0, 180) * np.exp(7j * rng.random()), np.exp(7j * rng.random())
    z = (X_MM + 1j * Y_MM - centre) * turn
    weight = np.exp(-0.5 * ((z.real / rng.uniform(10, 35)) ** 2 + (z.imag / 8) ** 2))
    at = np.clip(50 + z.real * rng.normal(0, 0.1), 40, 65)
    return pulses(rng.poisson(size_pe * weight / weight.sum()), at, n_samples)


@functools.cache
def shower_events(count=24):
    """Faint to saturating, dark to moonlit, with spikes and steps."""
    rng = np.random.default_rng(2)
    events = []
    for number in range(count):
        mv = sky(rng, (35, 85, 300)[number % 3]) + blob(rng, 60 * 200 ** (number / count))
        step_at = rng.integers(20, 130) + np.repeat(rng.integers(-3, 4, 160), 9)[:, None]
        mv += rng.uniform(-8, 15) + (number % 2) * 8.0 * (np.arange(300) > step_at)
        mv[rng.integers(0, 1440, 200), rng.integers(0, 300, 200)] += 200
        events.append(digitise(mv, uneven_calibration(), number))
    return events
