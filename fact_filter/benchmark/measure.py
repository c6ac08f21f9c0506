"""The benchmark from start to end."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from fact_filter.benchmark import workload
from fact_filter.benchmark.chain import time_chain
from fact_filter.benchmark.daemon import time_daemon
from fact_filter.benchmark.layouts import time_layouts
from fact_filter.benchmark.machine import this_machine
from fact_filter.benchmark.report import Loads, ModelFacts, Report
from fact_filter.benchmark.watch import idle_load
from fact_filter.chain import STANDARD_CLEANING
from fact_filter.model import CompiledModel, Model

SECONDS = 6
# In loads' lengths: the timing of each layout, and the most to wait for the C compiler.
LAYOUT_SHARE, BUILD_SHARE = 0.05, 10


@dataclass(frozen=True)
class Plan:
    model: Path | None = None
    name: str | None = None
    seconds: float = SECONDS  # of each load
    workers: int = 1
    tcp: bool = True


def measure(plan: Plan, announce: Callable[[str], None] = lambda step: None) -> Report:
    """A report without energy. `announce` is told of each step as it begins."""
    machine, seconds = this_machine(plan.name), plan.seconds
    model = Model.load(plan.model) if plan.model else None
    # First, while the machine is cool and has nothing to write back to disk.
    announce("Idle")
    loads: Loads = {"idle": idle_load(seconds)}

    announce("Simulating events" if model else "Simulating events and training a small model")
    features = workload.simulate_features(model.cleaning if model else STANDARD_CLEANING)
    model = model or workload.small_model(features)
    compiled, pool = CompiledModel(model), workload.simulate_pool()
    event_bytes, data = pool.samples[0].nbytes, pool.describe(model.cleaning)

    announce("Chain, one core")
    loads["chain"], stages_us = time_chain(compiled, pool, seconds)
    announce("Chain, all cores")
    loads["all_cores"] = time_chain(compiled, pool, seconds, machine.cores or 1).load
    del pool  # the camera makes its own, and a board has no room for two

    with tempfile.TemporaryDirectory(prefix="fact-filter-") as folder:
        model.save(path := Path(folder, "bench.model"))
        announce("Daemon at 180 MB/s")
        loads["stream"] = time_daemon(path, True, seconds, plan.workers, plan.tcp)
        announce("Daemon flat out")
        loads["flat_out"] = time_daemon(path, False, seconds, plan.workers, plan.tcp)

    announce("Forest layouts")
    classifier = model.forests["classifier"]
    forest, rows = classifier.forest, features.labelled(classifier.inputs)[0]
    rows = np.random.default_rng(workload.SEED).permutation(rows)
    layouts = time_layouts(
        forest, rows, LAYOUT_SHARE * seconds, BUILD_SHARE * max(seconds, SECONDS)
    )
    return Report(
        format="fact-filter report",
        version=1,
        program=f"fact-filter {version('fact-filter')}",
        machine=machine,
        event_bytes=event_bytes,
        events_per_second=loads["chain"].events_per_second,
        data=data,
        model=ModelFacts(
            digest=model.digest.hex(),
            origin=plan.model.name if plan.model else "small, made for the benchmark",
            trees=forest.n_trees,
            nodes=forest.n_nodes,
            layout=compiled.forests["classifier"].layout,
        ),
        loads=loads,
        transport="tcp on loopback" if plan.tcp else "ipc",
        workers=plan.workers,
        stages_us=stages_us,
        layouts=layouts,
    )
