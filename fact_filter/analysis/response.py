"""What the telescope and a model make of gammas and of cosmic rays, by zenith angle and sky.

The response is a list of held-out gammas with the time that they stand for, so it serves any
cuts. It needs only NumPy, since the daemon expects a source's rate from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from fact_data.camera import MM_PER_DEG
from fact_data.errors import DataError
from fact_data.spectrum import CRAB, Spectrum
from fact_data.tables import Table
from fact_filter.analysis import trends
from fact_filter.analysis.counting import NOISE, ZENITH, is_cosmic_ray
from fact_filter.analysis.grades import NO_GRADE, THETA2_EDGES_DEG2, Grades
from fact_filter.model.inputs import stack
from fact_filter.model.regions import DIRECTION, ENERGY, SOURCE, theta2_deg2

TRUE_ENERGY = "corsika_event_header_total_energy"
#: Of both kinds of triggers; gammas also need SOURCE, ENERGY and TRUE_ENERGY.
COLUMNS = ("score", *DIRECTION, "size", "width", ZENITH, NOISE, "exposure_s")
MAX_THETA2_DEG2 = 0.1  # a source 0.6 degrees off the axis has no room for wider regions
MAX_GAMMAS = 16_000  # listed; 14 bytes each
MIN_GAMMAS = 50
# Light that is weaker by some factor raises the energy of a given image by it, so the rate of
# cosmic rays falls with their integral index.
COSMIC_RAY_INDEX = 1.63
THROUGHPUT_RANGE = (0.5, 1.6)
_ZENITH_MARGIN_DEG, _NOISE_MARGIN, _OFFSET_MARGIN_DEG = 2.0, 1.15, 0.2
_KERNEL_WIDTH = 0.6  # in the coordinates of `trends`
_FEW_COSMIC_RAYS = 20


@dataclass(frozen=True, eq=False)
class Response:
    """Its fields are the arrays of `Model.response`."""

    limits: np.ndarray  # [low and high, 2]: the zenith angles and the noise that were simulated
    offset_deg: np.ndarray  # of the source from the camera's centre
    cells: np.ndarray  # the gammas' exposure to one Crab, as `trends.exposure_cells` has it
    cosmic_rays: np.ndarray  # the trend of their rate
    # [7, gammas] in half precision: two coordinates, weight, score, theta^2, true and found TeV
    gammas: np.ndarray
    score_edges: np.ndarray
    grade_table: np.ndarray

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if not arrays:
            return None
        rows = len(np.atleast_1d(arrays.get("score_edges", ())))
        shapes = (2, 2), (1,), (-1, 3), (trends.N_TERMS,), (7, -1), (rows,), (rows, 5)
        for field, shape in zip(fields(cls), shapes, strict=True):
            array = arrays.get(field.name, np.empty(0))
            fits = len(shape) == array.ndim and all(
                wanted in (-1, size) for wanted, size in zip(shape, array.shape, strict=True)
            )
            if not (fits and array.size and np.isfinite(array).all()):
                raise DataError(f"the model's response is damaged, in its part {field.name}")
        grades, positive = arrays["grade_table"], (arrays["gammas"][5:], arrays["cells"][:, 2])
        is_graded = grades.dtype == np.int8 and NO_GRADE <= grades.min() <= 0 <= grades.max()
        if not (is_graded and all((values > 0).all() for values in positive)):
            raise DataError("the model's response is damaged: it has impossible values")
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})

    def points(self, zenith_deg: np.ndarray | float, noise_pe: np.ndarray | float) -> np.ndarray:
        """Conditions as coordinates, held within those that were simulated."""
        return _centred(self.limits, zenith_deg, noise_pe)

    def faults(
        self, zenith_deg: np.ndarray, noise_pe: np.ndarray, offset_deg: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each reason why the response may not hold, and where it applies."""
        (highest, darkest), (lowest, brightest) = self.limits
        offset = float(self.offset_deg[0])
        return {
            "the pointing is unknown": np.isnan(zenith_deg),
            f"the zenith angle is outside {highest:.0f} to {lowest:.0f} degrees": (
                np.abs(zenith_deg - zenith_deg.clip(highest, lowest)) > _ZENITH_MARGIN_DEG
            ),
            "the sky is brighter than in training": noise_pe > brightest * _NOISE_MARGIN,
            "the sky is darker than in training": ~(noise_pe >= darkest / _NOISE_MARGIN),
            f"the source is not about {offset:.1f} degrees from the camera's centre": (
                np.abs(offset_deg - offset) > _OFFSET_MARGIN_DEG
            ),
        }

    def cosmic_ray_hz(self, points: np.ndarray) -> np.ndarray:
        return np.exp(trends.terms(points) @ self.cosmic_rays)

    @cached_property
    def _graded(self) -> "list[Acceptance]":
        grades = Grades(self.score_edges, THETA2_EDGES_DEG2, self.grade_table, np.empty(0))
        grade = grades.of(*self.gammas[3:5].astype(np.float32))
        return [Acceptance(self, grade == each) for each in range(self.grade_table.max() + 1)]

    @cached_property
    def grades(self) -> Grades:
        counts = np.array([each.weights.sum() for each in self._graded])
        return Grades(self.score_edges, THETA2_EDGES_DEG2, self.grade_table, counts / counts.sum())

    def graded_crab_hz(self, points: np.ndarray, throughput: np.ndarray | float) -> np.ndarray:
        """[..., grade]"""
        return np.stack([each.crab_hz(points, throughput) for each in self._graded], axis=-1)

    def acceptance(self, threshold: float, theta2_deg2: float) -> "Acceptance | None":
        """None if the listed gammas cannot tell what these cuts keep."""
        score, theta2 = self.gammas[3:5].astype(np.float32)
        passes = Grades.box(threshold, theta2_deg2).of(score, theta2) != NO_GRADE
        known = theta2_deg2 <= MAX_THETA2_DEG2 and passes.sum() >= MIN_GAMMAS
        return Acceptance(self, passes) if known else None


class Acceptance:
    """The gammas that pass some cuts. `throughput` is the share of the simulated light."""

    def __init__(self, response: Response, passes: np.ndarray) -> None:
        gammas = response.gammas[:, passes].astype(float)
        self._points, self.weights, logs = gammas[:2].T, gammas[2], np.log(gammas[5:])
        self._rate = trends.fit_rate(self._points, self.weights, response.cells)
        # Showers look much alike if their energies are scaled with the threshold.
        self._scales = np.array([trends.fit_mean(self._points, x, self.weights) for x in logs])
        self._own_scales = self._scales @ trends.terms(self._points).T
        self._scaled = logs - self._own_scales

    def crab_hz(self, points: np.ndarray, throughput: np.ndarray | float = 1.0) -> np.ndarray:
        """The Crab's rate, with all gammas taken to have the typical energy."""
        terms = trends.terms(points)
        return np.exp(terms @ self._rate) * _dimmed(np.exp(terms @ self._scales[0]), throughput)

    def crab_gammas(self, point: np.ndarray, throughput: float) -> tuple[np.ndarray, ...]:
        """The listed gammas as if seen at this point: true energy, estimate corrected for the
        throughput, both in TeV, and the rate at which the Crab gives each."""
        terms = trends.terms(point)
        distance2 = ((self._points - point) ** 2).sum(axis=1)
        scales = self._scales @ terms
        # It is the area that scales. The Crab's spectrum is steeper where the threshold is higher.
        bend = 2 * CRAB.curvature / np.log(10) * self._scaled[0] * (scales[0] - self._own_scales[0])
        nearness = (distance2.min() - distance2) / (2 * _KERNEL_WIDTH**2)
        weights = self.weights * np.exp(nearness - bend)
        weights /= weights.sum()
        true, found = np.exp(self._scaled + (scales - self._scaled @ weights)[:, None])
        hz = weights * np.exp(terms @ self._rate) * _dimmed(true, throughput)
        return true / throughput, found / throughput, hz


def throughput_of(seen: np.ndarray, due: np.ndarray, usual_ratio: float) -> np.ndarray:
    """From counts of cosmic rays. A time with few has about the usual ratio of the two."""
    ratio = (seen + _FEW_COSMIC_RAYS * usual_ratio) / (due + _FEW_COSMIC_RAYS)
    return ratio ** (1 / COSMIC_RAY_INDEX)


def _dimmed(energy_tev: np.ndarray, throughput: np.ndarray | float) -> np.ndarray:
    """How much rarer the Crab's gammas are that now look like those of this energy."""
    return CRAB(energy_tev / throughput) / CRAB(energy_tev) / throughput


def _centred(
    limits: np.ndarray, zenith_deg: np.ndarray | float, noise_pe: np.ndarray | float
) -> np.ndarray:
    low, high = trends.coordinates(*limits.T)
    held = np.clip(zenith_deg, *limits[:, 0]), np.clip(noise_pe, *limits[:, 1])
    return trends.coordinates(*held) - (low + high) / 2


def _with_conditions(table: Table) -> Table:
    known = np.isfinite(table[ZENITH]) & (table[NOISE] > 0) & (table["exposure_s"] >= 0)
    return table if known.all() else {name: values[known] for name, values in table.items()}


def measure_response(
    gammas: Table, background: Table, spectrum: Spectrum = CRAB
) -> dict[str, np.ndarray]:
    """`Model.response`, from all held-out triggers of a point source and of the background, with
    their estimates. `spectrum` is the source's, for which `exposure_s` holds. Empty if the tables
    do not say what was simulated, or are too small."""
    if not ({*COLUMNS, *SOURCE, ENERGY, TRUE_ENERGY} <= {*gammas} and {*COLUMNS} <= {*background}):
        return {}
    gammas, background = _with_conditions(gammas), _with_conditions(background)
    theta2 = theta2_deg2(gammas)[:, 0]
    listed = (theta2 <= MAX_THETA2_DEG2) & (gammas[ENERGY] > 0)
    if min(listed.sum(), is_cosmic_ray(background).sum()) < MIN_GAMMAS:
        return {}
    limits = np.quantile(stack(gammas, (ZENITH, NOISE)).astype(float), [1e-3, 1 - 1e-3], axis=0)
    offset_mm = float(np.median(np.hypot(*stack(gammas, SOURCE).T)))

    points = _centred(limits, background[ZENITH], background[NOISE])
    counted = points[is_cosmic_ray(background)]
    cells = trends.exposure_cells(points, background["exposure_s"])
    cosmic_rays = trends.fit_rate(counted, np.ones(len(counted)), cells)
    in_ring = np.abs(np.hypot(*stack(background, DIRECTION).T) - offset_mm) < 0.5 * MM_PER_DEG
    score = gammas["score"].astype(np.float16).astype(np.float32)
    grades = Grades.measured(score[listed], theta2[listed], background["score"][in_ring])

    points = _centred(limits, gammas[ZENITH], gammas[NOISE])
    true_tev = gammas[TRUE_ENERGY] / 1e3
    weights = CRAB(true_tev) / spectrum(true_tev)
    rows = np.vstack([points.T, weights, score, theta2, true_tev, gammas[ENERGY] / 1e3])
    rows = rows[:, listed]
    stands_for = trends.thinned(points[listed], grades.of(score, theta2)[listed], MAX_GAMMAS)
    rows[2] *= stands_for
    return vars(
        Response(
            limits,
            np.array([offset_mm / MM_PER_DEG]),
            trends.exposure_cells(points, gammas["exposure_s"]),
            cosmic_rays,
            rows[:, stands_for > 0].clip(-6e4, 6e4).astype(np.float16),
            grades.score_edges,
            grades.table,
        )
    )
