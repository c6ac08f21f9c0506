"""What a simulation knows of its events, gathered into columns."""

import math
from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np


class TruthColumns:
    """Events may bring new names or lack some; the gaps are NaN. Each value takes 8 bytes."""

    def __init__(self) -> None:
        self._columns: dict[str, array[Any]] = {}
        self._rows = 0

    def append(self, truth: Mapping[str, float]) -> None:
        for name in truth:
            if name not in self._columns:
                gaps = array("d", [math.nan]) * self._rows
                self._columns[name] = gaps or array("q")
        for name, values in self._columns.items():
            value = truth.get(name, math.nan)
            try:
                values.append(value)
            except (TypeError, OverflowError):  # whole numbers stay whole until another comes
                self._columns[name] = array("d", [*values, value])
        self._rows += 1

    def table(self) -> dict[str, np.ndarray]:
        return {name: np.array(values) for name, values in self._columns.items()}
