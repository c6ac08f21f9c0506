"""The signal chain for one calibration: ADC counts in, image and features out."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fact_data import Calibration, DataError, Event
from fact_data.camera import N_PIXELS
from fact_filter.chain import _chain
from fact_filter.chain._chain import FEATURES, MEASURED
from fact_filter.chain.cleaning import Cleaning
from treeframe.cpu import instruction_sets

STANDARD_CLEANING = Cleaning()


class Image(NamedTuple):
    """Every pixel in CHID order, and the features in the order of `FEATURES`."""

    charge_pe: np.ndarray
    arrival_samples: np.ndarray
    selected: np.ndarray
    features: np.ndarray


class PerThread(threading.local):
    """Gives each thread a workspace of its own."""

    def __init__(self) -> None:
        self.workspace = _chain.Workspace()


class Chain:
    """Preparing one takes milliseconds, so keep it for the run. Threads may share it."""

    def __init__(
        self,
        calibration: Calibration,
        cleaning: Cleaning = STANDARD_CLEANING,
        instruction_set: str | None = None,
    ) -> None:
        available = instruction_sets()
        if instruction_set not in (None, *available):
            raise ValueError(f"this CPU runs {', '.join(available)}, not {instruction_set}")
        self._settings = _chain.Settings(cleaning, instruction_set or available[0])
        self._tables = _chain.Tables(calibration)
        self._thread = PerThread()

    def features(self, event: Event) -> np.ndarray:
        """The row of `FEATURES`. Those of the image are NaN if there is none."""
        return self._run(_little_endian(event.samples), event.start_cells)

    def image(self, event: Event) -> Image:
        """Like `features`, but also measures the pixels that the features do not need."""
        samples = _little_endian(event.samples)
        features = self._run(samples, event.start_cells)
        return Image(*_chain.all_pixels(self._thread.workspace), features)

    def describe(self, charge_pe: np.ndarray, arrival_samples: np.ndarray) -> Image:
        """Clean and parametrise charges extracted elsewhere. The sky's features stay NaN."""
        charge, arrival = (np.array(x, np.float32) for x in (charge_pe, arrival_samples))
        if not charge.shape == arrival.shape == (N_PIXELS,):
            raise DataError(f"charges and arrival times must be {N_PIXELS} values each")
        unusable = ~(np.isfinite(charge) & np.isfinite(arrival))
        charge[unusable] = arrival[unusable] = 0
        features, workspace = np.empty(len(FEATURES), np.float32), self._thread.workspace
        _chain.describe_pixels(self._settings, self._tables, workspace, charge, arrival, features)
        return Image(*_chain.all_pixels(workspace), features)

    def _run(self, samples: np.ndarray, start_cells: np.ndarray) -> np.ndarray:
        features, workspace = np.empty(len(FEATURES), np.float32), self._thread.workspace
        cells = _little_endian(start_cells)
        _chain.describe_event(self._settings, self._tables, workspace, samples, cells, features)
        return features


def _little_endian(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, "<i2").view(np.int16)


def derive(table: Mapping[str, np.ndarray]) -> np.ndarray:
    """A table's rows of `FEATURES`, as the chain would give them. Absent columns are NaN."""
    rows = np.full((len(next(iter(table.values()), ())), len(FEATURES)), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for index, name in enumerate(MEASURED):
            if name in table:
                rows[:, index] = table[name]
    _chain.derive_rows(rows)
    return rows
