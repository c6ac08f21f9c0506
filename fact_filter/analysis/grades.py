"""Sort events into a few grades by score and theta squared, the purest first.

The likelihood and the flare alert weigh each grade by its ratio of gammas to background. Every
grade has its own off counts, so a wrong ratio costs sensitivity, and never makes a source.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

THETA2_EDGES_DEG2 = np.array([0.004, 0.01, 0.02, 0.04, 0.09])  # the upper ones
REACH_DEG2 = float(THETA2_EDGES_DEG2[-1])
_AREAS = np.diff(THETA2_EDGES_DEG2, prepend=0)
N_GRADES = 5  # more would leave the purest without off counts in an hour
LEAST_PURITY = 0.02  # of the best grade's; below it, events add time and no significance
NO_GRADE = -1


@dataclass(frozen=True, eq=False)
class Grades:
    score_edges: np.ndarray  # the lower ones
    theta2_edges_deg2: np.ndarray
    table: np.ndarray  # [score, theta2]: the grade, or NO_GRADE
    shares: np.ndarray  # of the graded gammas

    def of(self, score: np.ndarray, theta2_deg2: np.ndarray) -> np.ndarray:
        table = np.pad(self.table, ((1, 0), (0, 1)), constant_values=NO_GRADE)
        rows = np.searchsorted(self.score_edges, score, "right")
        return table[rows, np.searchsorted(self.theta2_edges_deg2, theta2_deg2)]

    @classmethod
    def box(cls, threshold: float, theta2_deg2: float) -> Self:
        """One grade: the events that pass both cuts."""
        edges = np.array([threshold], np.float32), np.array([theta2_deg2])
        return cls(*edges, np.zeros((1, 1), np.int8), np.ones(1))

    @classmethod
    def merged(cls, score_edges: np.ndarray, gammas: np.ndarray, density: np.ndarray) -> Self:
        """From `gammas` [score, theta2] and the background's `density` [score] on the sky."""
        purity = (gammas / np.outer(density, _AREAS)).ravel()
        order = np.argsort(-purity)
        share = np.cumsum(gammas.ravel()[order]) / gammas.sum()
        best = purity[order[np.searchsorted(share, 0.5 / N_GRADES)]]
        order = order[purity[order] >= LEAST_PURITY * best]
        counts = gammas.ravel()[order]
        middles = (np.cumsum(counts) - counts / 2) / counts.sum()
        grades = np.unique((middles * N_GRADES).astype(int), return_inverse=True)[1]
        table = np.full(gammas.size, NO_GRADE, np.int8)
        table[order] = grades
        shares = np.bincount(grades, counts) / counts.sum()
        return cls(score_edges, THETA2_EDGES_DEG2, table.reshape(gammas.shape), shares)

    @classmethod
    def measured(cls, score: np.ndarray, theta2_deg2: np.ndarray, background: np.ndarray) -> Self:
        """From simulated gammas, and the scores of `background` that points near their source."""
        near = score[theta2_deg2 <= REACH_DEG2]
        edges = np.unique(np.quantile(near, [0.03, 0.15, 0.3, 0.5, 0.7, 0.85], method="lower"))
        bins = np.append(edges, [np.inf])
        gammas = np.histogram2d(score, theta2_deg2, (bins, np.append([0], THETA2_EDGES_DEG2)))[0]
        return cls.merged(edges, gammas, np.histogram(background, bins)[0] + 1.0)


def _typical() -> Grades:
    """For a model without a response: a score's odds are about its ratio of gammas to background,
    and a third of the gammas point to within 0.13 degrees."""
    edges = np.array([0.4, 0.55, 0.7, 0.8, 0.9], np.float32)
    middles = (edges + np.append(edges[1:], [1])) / 2
    within = THETA2_EDGES_DEG2 / (THETA2_EDGES_DEG2 + 0.035)
    gammas = np.outer(np.ones(len(edges)), np.diff(within, prepend=0))
    return Grades.merged(edges, gammas, (1 - middles) / middles)


TYPICAL = _typical()
