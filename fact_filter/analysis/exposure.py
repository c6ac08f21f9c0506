"""Hold what was counted against the response: how many gammas would one Crab have given?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fact_filter.analysis import evenness
from fact_filter.analysis.response import (
    MAX_THETA2_DEG2,
    THROUGHPUT_RANGE,
    Acceptance,
    Response,
    throughput_of,
)
from fact_filter.analysis.tally import Counted, add_up, count_events, means

TRUE_EDGES_TEV = np.logspace(-1.2, 2.3, 43)
FOUND_EDGES_TEV = np.logspace(-1.5, 3, 19)
NO_RESPONSE = "the filter's model has no response, which train adds from simulated gammas"
OTHER_CUTS = (
    f"too few simulated gammas pass these cuts, or theta squared is above {MAX_THETA2_DEG2:g}"
)
_NO_TIME = "the camera's clock stood still"
_TOO_FEW, _TOO_MANY = (
    f"cosmic rays came too {word} for a throughput of {limit:.0%} or {side}"
    for word, limit, side in zip(
        ("seldom", "often"), THROUGHPUT_RANGE, ("more", "less"), strict=True
    )
)


def expect_cosmic_rays(counted: Counted, response: Response) -> dict[str, np.ndarray]:
    """Fill in `due_cosmic_rays`. Returns for each period the reasons why there may be none."""
    counts = counted.counts
    conditions = means(add_up(counts, counted.period, counted.period[-1] + 1))
    faults = response.faults(*conditions)
    holds = ~np.any(list(faults.values()), axis=0)
    hz = np.where(holds, response.cosmic_ray_hz(response.points(*conditions[:2])), np.nan)
    counts["due_cosmic_rays"] = hz[counted.period] * counts["live_time_s"]
    return faults


@dataclass(frozen=True, eq=False)
class Exposure:
    """The periods of one setup in which the response holds."""

    acceptance: Acceptance
    periods: np.ndarray  # their numbers
    points: np.ndarray  # their conditions
    throughput: np.ndarray
    efficiency: np.ndarray  # of the on region, for holes in the camera
    live_time_s: np.ndarray

    def crab_gammas(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each period: true and found energies, and how many such one Crab would have given."""
        seconds = self.live_time_s * self.efficiency
        for point, throughput, time_s in zip(self.points, self.throughput, seconds, strict=True):
            true_tev, found_tev, hz = self.acceptance.crab_gammas(point, throughput)
            yield true_tev, found_tev, hz * time_s

    def place(self, periods: np.ndarray) -> np.ndarray:
        """Where these periods are among ours, or -1."""
        found = np.searchsorted(self.periods, periods)
        return np.where(self.periods.take(found, mode="clip") == periods, found, -1)


def expose(
    counted: Counted,
    response: Response,
    acceptance: Acceptance,
    faults: dict[str, np.ndarray],
    usual_ratio: float,
    throughput: float | None,
    left_out_s: defaultdict[str, float],
) -> Exposure | None:
    """`usual_ratio` is the source's, of seen to due cosmic rays. A `throughput` replaces theirs."""
    sums = add_up(counted.counts, counted.period, counted.period[-1] + 1)
    throughputs = throughput_of(sums["cosmic_rays"], sums["due_cosmic_rays"], usual_ratio)
    faults = faults | {_NO_TIME: sums["live_time_s"] <= 0}
    if throughput is None:
        low, high = THROUGHPUT_RANGE
        faults |= {_TOO_FEW: throughputs < low, _TOO_MANY: throughputs > high}
    else:
        throughputs[:] = throughput
    good = np.ones(len(sums), bool)
    for reason, applies in faults.items():
        if (good & applies).any():
            left_out_s[reason] += sums["live_time_s"][good & applies].sum()
        good &= ~applies
    if not good.any():
        return None
    periods = counted.period[counted.event_minute]
    _, off, background = count_events(counted.events, counted.stands_for, periods, len(sums))
    hidden = sums["hidden_s"][good] / sums["live_time_s"][good]
    return Exposure(
        acceptance,
        np.flatnonzero(good),
        response.points(*means(sums[good])[:2]),
        throughputs[good],
        np.where(hidden > 0, 1 - hidden, evenness.on_efficiency(off, background)[good]),
        sums["live_time_s"][good],
    )


def energy_bins(energy_tev: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For edges even in the logarithm. The outer bins take all that lies beyond."""
    steps = np.log(energy_tev / edges[0]) / np.log(edges[1] / edges[0])
    return np.nan_to_num(steps).clip(0, len(edges) - 2).astype(int)
