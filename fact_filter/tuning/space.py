"""A search space: named parameters, and the map between their values and the unit cube."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Point = dict[str, Any]


@dataclass(frozen=True)
class Range:
    """Numbers from `lower` to `upper`, both included."""

    lower: float
    upper: float
    log: bool = False
    integer: bool = False

    @property
    def size(self) -> float:
        return self.upper - self.lower + 1 if self.integer or self.lower == self.upper else math.inf

    def __contains__(self, value: Any) -> bool:
        return isinstance(value, int | float) and self.lower <= value <= self.upper

    def _scale(self, value: float) -> float:
        return math.log(value) if self.log else value

    def _ends(self) -> tuple[float, float]:
        # An integer owns half a step on each side, so that the ends are as likely as the rest.
        margin = self.integer / 2
        return self._scale(self.lower - margin), self._scale(self.upper + margin)

    def at(self, unit: float) -> float:
        low, high = self._ends()
        scaled = low + float(unit) * (high - low)
        value = math.exp(scaled) if self.log else scaled
        # Four digits are finer than any setting matters, and let near repeats count as repeats.
        value = round(value) if self.integer else float(f"{value:.4g}")
        return min(max(value, self.lower), self.upper)

    def unit(self, value: float) -> float:
        low, high = self._ends()
        return (self._scale(value) - low) / (high - low) if high > low else 0.5

    def levels(self, count: int) -> list[Any]:
        """Up to `count` values, evenly spread from end to end."""
        if count >= self.size:
            return [self.lower + step for step in range(int(self.size))]
        ends = self.unit(self.lower), self.unit(self.upper)
        units = np.linspace(*ends, count) if count > 1 else [0.5]
        return list(dict.fromkeys(map(self.at, units)))


@dataclass(frozen=True)
class Choice:
    """Values without an order."""

    choices: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.choices)

    def __contains__(self, value: Any) -> bool:
        return value in self.choices

    def at(self, unit: float) -> Any:
        return self.choices[min(max(int(unit * self.size), 0), self.size - 1)]

    def unit(self, value: Any) -> float:
        return (self.choices.index(value) + 0.5) / self.size

    def levels(self, count: int) -> list[Any]:
        return list(self.choices)


Parameter = Range | Choice


@dataclass(frozen=True)
class Space:
    """`switches` names, for a parameter, another and the value with which alone it matters."""

    parameters: Mapping[str, Parameter]
    switches: Mapping[str, tuple[str, Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.parameters)

    def __contains__(self, point: Point) -> bool:
        return all(name in point and point[name] in p for name, p in self.parameters.items())

    def at(self, units: Iterable[float]) -> Point:
        pairs = zip(self.parameters.items(), units, strict=True)
        return {name: parameter.at(unit) for (name, parameter), unit in pairs}

    def unit(self, point: Point) -> np.ndarray:
        return np.array([p.unit(point[name]) for name, p in self.parameters.items()])

    def sample(self, random: np.random.Generator) -> Point:
        return self.at(random.random(len(self)))

    def active(self, point: Point) -> Point:
        """The point without the parameters that are switched off."""
        off = {name for name, (other, on) in self.switches.items() if point.get(other, on) != on}
        return {name: point[name] for name in self.parameters if name not in off}
