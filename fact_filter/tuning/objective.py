"""What a search maximises, and the limits under which it does."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fact_filter.training.quality import STEADY_COUNT, Ranking
from fact_filter.training.sample import IDENTITY, Pair
from fact_filter.training.settings import check_share

OBJECTIVES = ("efficiency", "auc")
WINDOW = 3  # the efficiency is averaged from this many times less to this many times more


@dataclass(frozen=True)
class Objective:
    """Gamma efficiency around the kept share, or AUC.

    Few tables have enough background to estimate the efficiency at 1e-4. The search then aims at
    `steady_keep`, the smallest share for which they have.
    """

    name: str
    keep: float
    among_triggers: bool = False  # an AUC that compares cleanings must count the imageless too

    def __post_init__(self) -> None:
        check_share("--keep", self.keep)
        if self.name not in OBJECTIVES:
            raise ValueError(f"the objective is {' or '.join(OBJECTIVES)}, not {self.name!r}")

    def steady_keep(self, background_triggers: float) -> float:
        return max(self.keep, min(STEADY_COUNT / background_triggers, 1 / WINDOW))

    def describe(self, background_triggers: float) -> str:
        if self.name == "auc":
            return "AUC among all triggers" if self.among_triggers else "AUC"
        keep = self.steady_keep(background_triggers)
        return f"share of gammas kept when about {keep:.2g} of the background is kept"

    def quality(self, ranking: Ranking) -> float:
        if self.name == "efficiency":
            centre = self.steady_keep(ranking.background_triggers)
            keeps = np.geomspace(centre / WINDOW, min(centre * WINDOW, 1), 15)
            return float(ranking.efficiencies(keeps).mean())
        if not self.among_triggers:
            return ranking.auc
        signal = len(ranking.signal) / ranking.signal_triggers
        background = len(ranking.background) / ranking.background_triggers
        return signal * background * ranking.auc + (1 - background) * (1 + signal) / 2

    def coarseness(self, ranking: Ranking) -> float:
        """Above 1 if more background shares the highest score than may be kept: no cut exists."""
        tied = int(np.sum(ranking.background == ranking.background.max()))
        return tied / max(self.keep * ranking.background_triggers, 1)


@dataclass(frozen=True)
class Cost:
    """Of forests, or as a limit on them: time for an event with an image, and size in the file."""

    microseconds: float = np.inf
    bytes: float = np.inf

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.microseconds - other.microseconds, self.bytes - other.bytes)

    def scaled(self, factor: float) -> "Cost":
        return Cost(self.microseconds * factor, self.bytes * factor)

    def load(self, limit: "Cost") -> float:
        """The larger of the two shares of the limit."""
        return max(self.microseconds / limit.microseconds, self.bytes / limit.bytes)


NO_LIMIT = Cost()


_FINGERPRINTED = (
    *IDENTITY,
    *("area", "log_size", "size_area", "area_size_cut_var"),
    *("skewness_tail", "skewness_side", "time_gradient_tail", "width_length"),
)


def fingerprint(pairs: Iterable[Pair]) -> str:
    """Tells a resumed study whether it has the same events."""
    digest = hashlib.sha256()
    for sample in (sample for pair in pairs for sample in (pair.signal, pair.background)):
        rows = sample.rows(_FINGERPRINTED)
        digest.update(f"{sample.triggers} {rows.shape}".encode())
        digest.update(rows.data)
    return digest.hexdigest()
