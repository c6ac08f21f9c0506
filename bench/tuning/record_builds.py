"""Build and time every candidate of `tune compiler` for three forests, for builds.py to replay.

python -m bench.tuning.record_builds [FOREST...]      (about two minutes each; time on an idle CPU)
"""

import sys

import numpy as np

from bench.forests.datasets import Case, dataset, fitted
from bench.tuning.record_forests import RECORDED
from fact_filter.tuning.compiler.candidates import candidates
from fact_filter.tuning.compiler.meters import Here
from fact_filter.tuning.compiler.optimise import timed_rows
from fact_filter.tuning.compiler.trends import CountedPaths
from treeframe import Forest, Options, targets

CASES = {
    "magic-2x10": Case("magic", "forest", 2, 10),
    "magic-25x8": Case("magic", "forest", 25, 8),
    "simulation-64x6": Case("simulation", "forest", 64, 6),
}
WORKLOADS = {"events": Here(per_event=True), "tables": Here(per_event=False)}
REPEATS = 3


def forest_and_builds(name: str, meter: Here) -> tuple[Forest, list[Options]]:
    forest = Forest.from_estimator(fitted(CASES[name])).for_class(0)
    return forest, candidates(forest, meter.target, meter.layouts, meter.exports)


def record(name: str) -> None:
    for workload, meter in WORKLOADS.items():
        forest, builds = forest_and_builds(name, meter)
        rows = dataset(CASES[name].data).rows[: timed_rows(meter)]
        route = CountedPaths(forest, rows)
        # Whole sweeps, so that a slow moment spoils no build's every timing.
        readings = [[meter(forest, options, rows) for options in builds] for _ in range(REPEATS)]
        machine = meter.target
        np.savez_compressed(
            RECORDED / f"builds-{name}-{workload}.npz",
            builds=[options.to_json() for options in builds],
            readings=readings,
            visits=[route.visits(options) for options in builds],
            machine=targets.cpu_name(),
            caches=[machine.code_cache_bytes, machine.data_cache_bytes, machine.l2_cache_bytes],
            architecture=machine.architecture,
            **{f"forest_{key}": array for key, array in forest.to_arrays().items()},  # type: ignore[arg-type]
        )


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        record(case)
