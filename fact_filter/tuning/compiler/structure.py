"""Structured Bayesian optimisation, after BOAT (Dalibard, Schaarschmidt and Yoneki, WWW 2017).

    options -> code bytes --+
            -> table bytes -+-> time per node --+
            -> nodes visited -------------------+-> time per row

Each arrow's end is a Surrogate, and each build informs all of them.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fact_filter.tuning.compiler import trends
from fact_filter.tuning.surrogate import Inputs, Surrogate, expected_improvement
from treeframe import Forest, Options
from treeframe.targets import Target

DRAWS = 8  # of the bytes, to carry their uncertainty into the time
_CHOICES = ("layout", "beta_scope", "tree_order", "flags", "level_tables")
_SIZES = ("tau", "beta", "interleave", "block_trees", "slice_rows")


class Observation(NamedTuple):
    code_bytes: float
    table_bytes: float
    visits: float
    nanoseconds: float


def _one_hot(values: Sequence[object]) -> np.ndarray:
    kinds = list(dict.fromkeys(values))
    return np.eye(len(kinds))[[kinds.index(value) for value in values]]


def places(builds: Sequence[Options]) -> np.ndarray:
    """Options as coordinates: choices one-hot, and sizes by their logarithm."""
    choices = [_one_hot([getattr(options, name) for options in builds]) for name in _CHOICES]
    sizes = np.log([[getattr(options, name) or 1 for name in _SIZES] for options in builds])
    return np.hstack([choices[0], *(0.4 * choice for choice in choices[1:]), sizes / 2])


class Structure:
    """What is believed about the builds of one forest on one machine."""

    def __init__(
        self, forest: Forest, builds: Sequence[Options], target: Target, per_event: bool
    ) -> None:
        self._route, self._builds = trends.Paths(forest), builds
        self._target, self._per_event = target, per_event
        families = _one_hot([trends.family(options) for options in builds])
        layouts = _one_hot([options.layout for options in builds])
        self._places = places(builds)
        # The machine may be of any speed, and may favour a family, or one of its layouts.
        self._factors = np.hstack([np.full((len(builds), 1), 2.0), 0.4 * families, 0.15 * layouts])
        rough = np.hstack([0.5 * families, 0.3 * layouts])

        def inputs(values: list[float], slopes: np.ndarray) -> Inputs:
            return Inputs(np.log(values), slopes, self._places)

        self._code = inputs([trends.code_bytes(forest, o, target) for o in builds], rough)
        self._tables = inputs([trends.table_bytes(forest, o) for o in builds], rough)
        self._visits = inputs([self._route.visits(o) for o in builds], 0.2 * self._factors)

    def _node_inputs(self, numbers: Sequence[int], total_bytes: np.ndarray) -> Inputs:
        terms = np.reshape(
            [
                trends.node_time_terms(
                    self._route, self._builds[n], self._target, self._per_event, size
                )
                for n, size in zip(numbers, total_bytes, strict=True)
            ],
            (len(numbers), 5),
        )
        total = terms.sum(axis=1, keepdims=True)
        # A term's share is the derivative of the logarithm of the sum by that of its constant.
        slopes = np.hstack([self._factors[numbers], 0.7 * terms / total])
        return Inputs(np.log(total[:, 0]), slopes, self._places[numbers])

    def predict(
        self, observed: Mapping[int, Observation], random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of nanoseconds per row: mean and deviation, each [DRAWS, builds]."""
        seen, everyone = list(observed), list(range(len(self._builds)))
        code, tables, visits, time = np.reshape(list(observed.values()), (-1, 4)).T

        def belief(
            inputs: Inputs, values: np.ndarray, spread: float
        ) -> tuple[np.ndarray, np.ndarray]:
            known = Inputs(*(part[seen] for part in inputs))
            return Surrogate(known, np.log(values), spread, noise=0.01).predict(inputs)

        sizes = (
            belief(self._code, code + trends.KERNEL_BYTES, 0.15),
            belief(self._tables, tables, 0.15),
        )
        visited, visited_deviation = belief(self._visits, visits, 0.03)
        known = self._node_inputs(seen, code + trends.KERNEL_BYTES + tables)
        per_node = Surrogate(known, np.log(time / visits), spread=0.15, noise=0.03)
        means, deviations = [], []
        for _ in range(DRAWS):
            total_bytes = sum(np.exp(random.normal(*size)) for size in sizes)
            mean, deviation = per_node.predict(self._node_inputs(everyone, np.asarray(total_bytes)))
            means.append(visited + mean)
            deviations.append(np.hypot(visited_deviation, deviation))
        return np.array(means), np.array(deviations)

    def improvements(
        self, observed: Mapping[int, Observation], random: np.random.Generator
    ) -> np.ndarray:
        """For each build, the share of the best time so far that it is expected to save.

        Before the first observation, the one with the least expected time ranks highest."""
        means, deviations = self.predict(observed, random)
        if not observed:
            return np.exp(means.min() - means.mean(axis=0))
        best = np.log(min(observation.nanoseconds for observation in observed.values()))
        return expected_improvement(best, means, deviations).mean(axis=0)
