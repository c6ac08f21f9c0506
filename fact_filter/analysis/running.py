"""One source's night as it happens: its significance and flux so far, and its flares."""

import logging
from collections import deque
from dataclasses import asdict
from typing import Any

import numpy as np

from fact_data import DataError
from fact_data.camera import MM_PER_DEG
from fact_data.tables import Table
from fact_filter.analysis import evenness
from fact_filter.analysis.counting import select
from fact_filter.analysis.flare import STEP_S, UNIT, Flare, FlareTest
from fact_filter.analysis.grades import Grades
from fact_filter.analysis.repeats import Loop
from fact_filter.analysis.response import (
    COSMIC_RAY_INDEX,
    THROUGHPUT_RANGE,
    Response,
    throughput_of,
)
from fact_filter.analysis.statistics import (
    graded_significance,
    li_ma_significance,
    usual_alpha,
)
from fact_filter.analysis.steady import Steady, steady_flux
from fact_filter.analysis.tally import PERIOD_MINUTES, count_events, count_rows, means
from fact_filter.model import Model

CRAB_TRIGGERS_PER_HOUR = 288
_PERIOD_STEPS = round(60 * PERIOD_MINUTES / STEP_S)
_LOOP_CANDIDATES = 2**13  # more than a pool that fits in memory has

log = logging.getLogger(__name__)


def _crab_per_hour(model: Model) -> float:
    """Without a response: the Crab's triggers in a dark sky, times the share that training saw
    pass, if that is known."""
    share = model.provenance.get("figures", {}).get("gamma_efficiency_on_source")
    return CRAB_TRIGGERS_PER_HOUR * (share if isinstance(share, float) and 0 < share <= 1 else 1)


class RunningSource:
    """`past` and `tonight` are as `steady_flux` takes them; `tonight` is added to.
    A `steady_per_hour` replaces them: the excess under the best conditions."""

    def __init__(
        self,
        name: str,
        model: Model,
        past: np.ndarray,
        tonight: np.ndarray,
        steady_per_hour: float | None = None,
    ) -> None:
        self.name, self._past, self._tonight = name, past, tonight
        self._cuts = model.cuts.region_threshold, (model.cuts.source_radius_mm / MM_PER_DEG) ** 2
        try:
            response = Response.of(model.response)
        except DataError as error:
            log.warning("%s; flares are sought without it", error)
            response = None
        self._acceptance = response and response.acceptance(*self._cuts)
        self._response = response if self._acceptance else None
        self._grades = self._response.grades if self._response else Grades.box(*self._cuts)
        self._best_hz = _crab_per_hour(model) / 3600
        if self._response and self._acceptance:
            self._best_hz = float(self._acceptance.crab_hz(self._response.points(0, 0)))
        self._set_crab = None if steady_per_hour is None else steady_per_hour / 3600 / self._best_hz

        self.test = FlareTest(len(self._grades.shares))
        self._centroids = deque[np.ndarray](maxlen=_PERIOD_STEPS)
        self._cosmic_rays = deque[np.ndarray](maxlen=_PERIOD_STEPS)  # seen and due
        self._sums, self._live_time_s = np.zeros((4, len(self._grades.shares) + 1)), 0.0
        self._has_holes, self._loop = False, Loop(_LOOP_CANDIDATES)
        self._box_for_flux = np.zeros(4)  # of the time in which the response held

    def add(self, table: Table, throughput: float | None = None) -> Flare | None:
        """Count a step's rows, which must have regions. Returns a flare once, when it begins.

        A `throughput` replaces that of the cosmic rays.
        """
        selection = select(table, *self._cuts, self._grades)
        events, rows = selection.events, count_rows(table, np.zeros(len(table["score"]), int), 1)[0]
        self._loop.add(selection.candidates)
        self._centroids.append(np.bincount(selection.control_cell, minlength=evenness.N_CELLS))
        stands_for = evenness.stands_for(sum(self._centroids, np.zeros((1, 1), int)), 0, events)
        graded = count_events(events, stands_for, events["grade"], len(self._grades.shares))
        boxed = count_events(events, stands_for, events["boxed"] - 1, 1)
        live_time_s, (crab_hz, holds) = float(rows["live_time_s"]), self._crab_hz(rows, throughput)
        counts = np.vstack([np.hstack([graded, boxed]), crab_hz * (live_time_s - rows["hidden_s"])])

        self._sums += counts
        self._live_time_s += live_time_s
        self._has_holes |= bool(rows["hidden_s"])
        if holds:
            self._box_for_flux += counts[:, -1]
            self._tonight += _night_sums(counts[:, -1])
        before = self._tonight - _night_sums(self.test.under_test[:, -1] + counts[:, -1])
        self.test.steady, self.test.ceiling = (
            steady_flux(self.name, self._past, before)
            if self._set_crab is None
            else Steady(self._set_crab, self._set_crab)
        )
        return self.test.add(int(table["time_ns"][-1]), live_time_s, counts)

    def _crab_hz(self, rows: np.void, stated: float | None) -> tuple[np.ndarray, bool]:
        """For each grade and the box; and whether the response holds, so that it gives a flux."""
        response, acceptance, conditions = self._response, self._acceptance, means(rows)
        if not (response and acceptance):
            return np.full(2, self._best_hz), False
        # Beyond the response, the nearest conditions and the cosmic rays' rate still tell much.
        point = response.points(*np.nan_to_num(conditions[:2]))
        now = np.array([rows["cosmic_rays"], response.cosmic_ray_hz(point) * rows["live_time_s"]])
        self._cosmic_rays.append(now)
        seen, due = sum(self._cosmic_rays, np.ones(2))
        measured = float(throughput_of(now[0], now[1], seen / due))
        # So few cosmic rays that the response fails say nothing of the gammas: expect them all.
        low, high = THROUGHPUT_RANGE
        throughput = min(measured, high) if seen / due >= low**COSMIC_RAY_INDEX else 1.0
        if stated:
            throughput = measured = stated
        holds = throughput == measured and not any(response.faults(*conditions).values())
        graded = response.graded_crab_hz(point, throughput)
        return np.append(graded, acceptance.crab_hz(point, throughput)), bool(holds)

    def describe(self, flare: Flare) -> dict[str, Any]:
        """As an alert has it. Without a response, nothing is claimed of fluxes."""
        figures = {"source_name": self.name, **asdict(flare)}
        fluxes = {
            "flux_crab": figures.pop("strength"),
            "flux_crab_error": figures.pop("strength_error"),
            "steady_crab": self.test.steady,
        }
        return figures | (fluxes if self._response else dict.fromkeys(fluxes))

    def figures(self) -> dict[str, Any]:
        """As `analyze` names them."""
        graded = self._sums[:, :-1]
        on, off, background = self._sums[:UNIT, -1].tolist()
        alpha = usual_alpha(on, off, background, holes=self._has_holes)
        excess, variance, crab = _night_sums(self._box_for_flux).tolist()
        return {
            "name": self.name,
            "live_time_s": self._live_time_s,
            "events_repeat": self._loop.is_there(),
            "significance": float(li_ma_significance(on, off, alpha)),
            "likelihood_significance": graded_significance(graded[:UNIT], graded[UNIT]),
            "flux_crab": excess / crab if crab else None,
            "flux_crab_error": max(variance, 1) ** 0.5 / crab if crab else None,
            "steady_crab": self.test.steady if self._response else None,
        }


def _night_sums(box: np.ndarray) -> np.ndarray:
    on, off, background, crab = box
    return np.array([on - background, on + background**2 / max(off, 1), crab])
