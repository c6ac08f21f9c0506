"""From a meter's readings to the watts of each load."""

import threading
import time
from datetime import UTC, datetime
from typing import NamedTuple, Self

import numpy as np

from fact_data.errors import DataError
from fact_filter.benchmark.energy.meters import Meter, MeterError
from fact_filter.benchmark.report import Energy, Loads

#: No socket delivers more, so a higher reading is in another unit.
MAX_WATTS = 3600


def _clock(unix_s: float) -> str:
    if not 1e8 < unix_s < 1e10:
        return f"{unix_s:g} s"
    return f"{datetime.fromtimestamp(unix_s, UTC):%Y-%m-%d %H:%M:%S} UTC"


class Readings(NamedTuple):
    source: str
    unix_s: np.ndarray
    watts: np.ndarray

    def mean_watts(self, start_s: float, end_s: float) -> float:
        """The mean over time. Readings outside the window belong to other loads and are unused."""
        # In a log of whole seconds, readings share their time, and may be a second later than it.
        lateness_s = 0 if np.any(self.unix_s % 1) else 1
        inside = (start_s <= self.unix_s) & (self.unix_s + lateness_s <= end_s)
        times, slot = np.unique(self.unix_s[inside], return_inverse=True)
        watts = np.bincount(slot, self.watts[inside]) / np.bincount(slot)
        longest_gap_s = np.diff([start_s, *times, end_s]).max()
        if len(times) < 2 or longest_gap_s > (end_s - start_s) / 2:
            raise DataError(self._why_uncovered(start_s, end_s))
        joules = np.sum((watts[1:] + watts[:-1]) / 2 * np.diff(times))
        mean = float(joules / (times[-1] - times[0]))
        if not 1e-3 <= mean <= MAX_WATTS:
            raise DataError(f"the meter read {mean:g} W; check that it works, and its unit")
        return mean

    def _why_uncovered(self, start_s: float, end_s: float) -> str:
        wanted = f"the {end_s - start_s:.0f} s from {_clock(start_s)} (Unix time {start_s:.0f})"
        if not len(self.unix_s):
            return "the meter gave no readings"
        first, last = self.unix_s.min(), self.unix_s.max()
        if first <= start_s and end_s <= last:
            return f"too few readings fall in {wanted}; raise --seconds or the meter's rate"
        return (
            f"the readings run from {_clock(first)} to {_clock(last)}, and do not cover {wanted}; "
            "if a log's clock or time zone differs, give --power-log-offset"
        )


class Recorder:
    """Reads a meter in the background while the `with` block runs."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._rows: list[tuple[float, float]] = []
        self._failure: Exception | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._record, name="power meter")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()

    def _record(self) -> None:
        while not self._stop.wait(self._meter.interval_s):
            asked = time.time()
            try:
                watts = self._meter.read_watts()
                self._rows.append(((asked + time.time()) / 2, watts))
            except (OSError, ValueError) as error:
                self._failure = error  # a bus or a wireless plug may miss a reading

    def energy(self, loads: Loads) -> Energy:
        unix_s, watts = np.reshape(self._rows, (-1, 2)).T
        try:
            return measured(loads, Readings(self._meter.description, unix_s, watts))
        except DataError as error:
            raise MeterError(str(self._failure or error)) from None


def measured(loads: Loads, readings: Readings) -> Energy:
    windows = {name: load.window for name, load in loads.items() if load.window}
    watts = {name: readings.mean_watts(*window) for name, window in windows.items()}
    return Energy(basis="measured", source=readings.source, watts=watts)
