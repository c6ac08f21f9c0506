"""Notice within minutes that a source has risen above its steady flux.

Every STEP_S of live time, each sliding window is tested against the steady flux and against the
background that the off regions saw in the same window, so clouds and zenith cause no alarm.
"""

import math
from dataclasses import dataclass

import numpy as np

from fact_filter.analysis.statistics import ALPHA, OnOff, StrengthFit, graded_alpha

STEP_S = 20.0
# Each window's length in steps, and the significance from which it raises an alert. Together they
# give a false alert in under 1% of 8-hour nights, as bench/source measures. Ten and sixty
# minutes get most of that allowance: they find a bright flare soon, and a faint one at all.
WINDOWS = {6: 5.2, 15: 4.9, 30: 4.6, 60: 4.7, 180: 4.4}
# After an alert, there is no other until every window is this ordinary again.
CALM_SIGMAS = 2.0
# Windows do not reach across a longer pause, or jump, of the camera's clock.
MAX_PAUSE_NS = 3600 * 10**9
_STEPS, _SIGMAS = np.array(list(WINDOWS)), np.array(list(WINDOWS.values()))
_KEPT = max(WINDOWS) + 1

#: The rows of what `FlareTest` adds up. BACKGROUND is what the off events stand for in the on
#: region, and UNIT the gammas that a source of unit strength would have given.
ON, OFF, BACKGROUND, UNIT = range(4)


@dataclass(frozen=True)
class Flare:
    """The window that is least like the steady source. Counts and rates are those of the box."""

    start_ns: int
    end_ns: int
    live_time_s: float
    on: int
    off: int  # in all off regions together
    excess_per_hour: float
    steady_per_hour: float
    chance: float  # for this window alone, before trials
    significance: float  # the same in standard deviations
    strength: float
    strength_error: float


def _fit(sums: np.ndarray) -> StrengthFit:
    on, off, background, unit = (sums[..., row, :-1] for row in (ON, OFF, BACKGROUND, UNIT))
    return StrengthFit(OnOff(on, off, graded_alpha(off, background)), unit)


def rough_sigmas(sums: np.ndarray, ceiling: float) -> np.ndarray:
    """For windows' sums [..., 4, grades + 1]: the likelihood's slope at the ceiling, over its
    spread. It is far cheaper than the fit, and overstates a rise, so it passes over no alert."""
    fit = _fit(sums)
    counts, steady = fit.counts, ceiling * fit.signal
    background = counts.alpha * counts.background(steady)
    weights = fit.signal / np.maximum(steady + background, 1e-9)
    slope = (weights * (counts.on - steady - background)).sum(axis=-1)
    variance = (weights**2 * (steady + background * (1 + counts.alpha))).sum(axis=-1)
    return slope / np.sqrt(np.maximum(variance, 1e-30))


class FlareTest:
    """Follows one source under one model. It counts in [4, grades + 1]: the rows are ON to UNIT,
    and the last column is the box of the plain cuts, which is reported but not tested."""

    def __init__(self, grades: int) -> None:
        #: The source's usual strength, and the most that this may truly be.
        self.steady = self.ceiling = 0.0
        #: The flare that is going on, updated at every step.
        self.active: Flare | None = None
        self._sums, self._live_time_s = np.zeros((4, grades + 1)), 0.0
        self._time_ns: int | None = None
        # The sums at each of the latest steps, by its number modulo _KEPT.
        self._past_sums = np.zeros((_KEPT, *self._sums.shape))
        self._past_times = [(0, 0.0)] * _KEPT

    @property
    def _step(self) -> int:
        return int(self._live_time_s // STEP_S)

    @property
    def step_left_s(self) -> float:
        return STEP_S - self._live_time_s % STEP_S

    @property
    def under_test(self) -> np.ndarray:
        """The counts of the longest window."""
        return self._sums - self._past_sums[(self._step + 1) % _KEPT]

    def add(self, time_ns: int, live_time_s: float, counts: np.ndarray) -> Flare | None:
        """Count what came since the last call. Returns a flare once, when it begins."""
        if self._time_ns is None or abs(time_ns - self._time_ns) > MAX_PAUSE_NS:
            # Until a window has filled, it stands for the shorter time that there is.
            self._past_sums[:] = self._sums
            self._past_times = [(time_ns - round(live_time_s * 1e9), self._live_time_s)] * _KEPT
            self.active = None
        before, self._time_ns = self._step, time_ns
        self._sums += counts
        self._live_time_s += live_time_s
        for step in range(before + 1, self._step + 1)[-_KEPT:]:
            self._past_sums[step % _KEPT] = self._sums
            self._past_times[step % _KEPT] = time_ns, self._live_time_s
        return self._judge(time_ns) if self._step > before else None

    def _judge(self, time_ns: int) -> Flare | None:
        places = (self._step - _STEPS) % _KEPT
        sums = self._sums - self._past_sums[places]
        looks_high = rough_sigmas(sums, self.ceiling) > (CALM_SIGMAS if self.active else _SIGMAS)
        fits = {each: _fit(sums[each]) for each in np.flatnonzero(looks_high)}
        sigmas = {each: fit.significance(self.ceiling) for each, fit in fits.items()}
        best = max(sigmas, key=lambda each: sigmas[each] - _SIGMAS[each], default=None)
        began = best is not None and self.active is None and sigmas[best] > _SIGMAS[best]
        if best is None or max(sigmas.values()) < CALM_SIGMAS:
            self.active = None
        elif began or self.active:
            start_ns, start_s = self._past_times[places[best]]
            window = start_ns, time_ns, self._live_time_s - start_s
            self.active = self._flare(window, sums[best, :, -1], fits[best], sigmas[best])
        return self.active if began else None

    def _flare(
        self, window: tuple[int, int, float], box: np.ndarray, fit: StrengthFit, sigmas: float
    ) -> Flare:
        (on, off, background, unit), hours = box.tolist(), window[2] / 3600
        rates = (on - background) / hours, self.steady * unit / hours
        chance = math.erfc(sigmas / math.sqrt(2)) / 2
        return Flare(*window, round(on), round(off), *rates, chance, sigmas, fit.best, fit.error())


class FlareDetector:
    """The test for plain on and off counts. `steady_per_hour` is the source's usual excess."""

    def __init__(self, steady_per_hour: float) -> None:
        if not 0 <= steady_per_hour < math.inf:
            raise ValueError(f"a steady rate must be 0 or more per hour, not {steady_per_hour}")
        self._test = FlareTest(grades=1)
        self._test.steady = self._test.ceiling = steady_per_hour

    @property
    def active(self) -> Flare | None:
        return self._test.active

    def add(self, time_ns: int, live_time_s: float, on: int, off: int) -> Flare | None:
        """Count what came since the last call: one event, or some seconds' worth, up to `time_ns`.

        Returns a flare once, when it begins.
        """
        counts = np.array([[on], [off], [ALPHA * off], [live_time_s / 3600]])
        return self._test.add(time_ns, live_time_s, counts)
