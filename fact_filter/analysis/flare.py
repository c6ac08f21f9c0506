"""Notice within minutes that a source has risen above its steady rate.

Every STEP_S of live time, each sliding window is tested against the steady rate and against the
background that the off regions saw in the same window, so clouds and zenith cause no alarm.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from fact_filter.analysis.statistics import ALPHA, chance_of_excess

STEP_S = 20.0
# Each window's length in steps, and the chance probability below which it raises an alert.
# Together they give a false alert in under 1% of 8-hour nights, as bench/source.py measures.
# Ten minutes get most of that allowance: it is what a rise to 5 Crab needs.
WINDOWS = {6: 1e-7, 15: 5e-7, 30: 1.5e-5, 60: 2e-6, 180: 3e-6}
# After an alert, there is no other until every window is this ordinary again.
CALM_CHANCE = 0.01
# Windows do not reach across a longer pause, or jump, of the camera's clock.
MAX_PAUSE_NS = 3600 * 10**9


@dataclass(frozen=True)
class Flare:
    """The window that is least like the steady source."""

    start_ns: int
    end_ns: int
    live_time_s: float
    on: int
    off: int  # in all off regions together
    excess_per_hour: float
    steady_per_hour: float
    chance: float  # for this window alone, before trials


class _Totals(NamedTuple):
    time_ns: int
    live_time_s: float
    on: int
    off: int


class FlareDetector:
    """Follows one source under one set of cuts; make a new one when either changes.

    `steady_per_hour` is the excess that the source normally gives under those cuts.
    """

    def __init__(self, steady_per_hour: float) -> None:
        if not 0 <= steady_per_hour < math.inf:
            raise ValueError(f"a steady rate must be 0 or more per hour, not {steady_per_hour}")
        self.steady_per_hour = steady_per_hour
        #: The flare that is going on, updated at every step.
        self.active: Flare | None = None
        self._steps: deque[_Totals] = deque(maxlen=max(WINDOWS) + 1)
        self._now = _Totals(0, 0.0, 0, 0)

    def add(self, time_ns: int, live_time_s: float, on: int, off: int) -> Flare | None:
        """Count what came since the last call: one event, or some seconds' worth, up to `time_ns`.

        Returns a flare once, when it begins.
        """
        before = self._now
        if not self._steps or abs(time_ns - before.time_ns) > MAX_PAUSE_NS:
            self._steps.clear()
            self._steps.append(before._replace(time_ns=time_ns - round(live_time_s * 1e9)))
            self.active = None
        self._now = _Totals(
            time_ns, before.live_time_s + live_time_s, before.on + on, before.off + off
        )
        steps = int(self._now.live_time_s // STEP_S - before.live_time_s // STEP_S)
        if not steps:
            return None
        self._steps.extend([self._now] * min(steps, max(WINDOWS)))
        return self._judge()

    def _judge(self) -> Flare | None:
        # Until a window has filled, it stands for the shorter time that there is.
        candidates = [
            (flare.chance / limit, flare)
            for steps, limit in WINDOWS.items()
            if (flare := self._since(self._steps[max(len(self._steps) - 1 - steps, 0)]))
        ]
        if not candidates:
            self.active = None
            return None
        margin, flare = min(candidates, key=lambda candidate: candidate[0])
        began = self.active is None and margin < 1
        if began or self.active:
            self.active = flare
        return flare if began else None

    def _since(self, then: _Totals) -> Flare | None:
        """The window from then to now, unless it is calm."""
        now = self._now
        hours = (now.live_time_s - then.live_time_s) / 3600
        on, off, steady = now.on - then.on, now.off - then.off, self.steady_per_hour * hours
        expected = steady + ALPHA * off
        if on <= expected + 2 * math.sqrt(expected):  # calm for sure, and far cheaper to tell
            return None
        # Halfway to the next count, so that false alerts are as rare with few counts as with many.
        chance = math.sqrt(
            chance_of_excess(on, off, steady) * chance_of_excess(on + 1, off, steady)
        )
        if chance > CALM_CHANCE:
            return None
        excess_per_hour = (on - ALPHA * off) / hours
        window = then.time_ns, now.time_ns, hours * 3600
        return Flare(*window, on, off, excess_per_hour, self.steady_per_hour, chance)
