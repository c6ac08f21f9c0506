"""What is timed is what the product computes, and the sums add up."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import treeframe
from fact_data import Event
from fact_filter.benchmark import _timing, workload
from fact_filter.benchmark.chain import time_chain
from fact_filter.benchmark.layouts import time_layouts
from fact_filter.benchmark.watch import Tally, watch
from fact_filter.chain import Chain, _chain
from fact_filter.model import CompiledModel
from tests.models import small_model, toy_pair
from treeframe.targets import GENERATED_LAYOUTS


@pytest.fixture(scope="module")
def pool():
    return workload.simulate_pool(40)


@pytest.fixture(scope="module")
def model():
    return CompiledModel(small_model())


def test_the_timed_chain_gives_the_products_scores_and_visits_every_stage(pool, model):
    settings = _chain.Settings(model.model.cleaning, "baseline")
    arrays = pool.samples, pool.start_cells
    started_ns = time.monotonic_ns()
    spent_ns, scores = _timing.time_events(
        settings, _chain.Tables(pool.calibration), _chain.Workspace(), model, *arrays
    )
    assert spent_ns.sum() < time.monotonic_ns() - started_ns
    assert spent_ns.sum(axis=0).all()
    chain = Chain(pool.calibration, model.model.cleaning)
    events = (Event(samples, cells, 1) for samples, cells in zip(*arrays, strict=True))
    assert scores.tolist() == [model.estimate_event(chain.features(event))[0] for event in events]
    assert len(set(scores)) > 2


def test_threads_give_a_load_and_stages(pool, model):
    load, stages_us = time_chain(model, pool, seconds=0.2, threads=2)
    latency = load.latency_us
    assert 0 < latency.p50 <= latency.p90 <= latency.p99 <= latency.max
    assert tuple(stages_us) == _timing.STAGES
    assert 0 < sum(stages_us.values()) <= latency.max


def test_a_load_is_worked_out_from_the_tallies_own_times(monkeypatch):
    now = [50.0]
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now[-1] + seconds))
    monkeypatch.setattr(time, "monotonic", lambda: now[-1])
    monkeypatch.setattr(time, "time", lambda: now[-1] + 1000)
    process = SimpleNamespace(cpu_times=lambda: (0.2 * now[-1], 0.1 * now[-1], 99, 99))
    tallies = iter([Tally(50, 7), Tally(52, 207), Tally(53, 217), Tally(56, 337)])
    load = watch(process, tallies.__next__, seconds=6, repeats=3)
    assert (load.slowest, load.events_per_second, load.fastest) == (10, 40, 100)
    assert (load.events, load.mean_events_per_second) == (330, 55)
    assert load.window == pytest.approx((1050, 1056))
    assert load.cpu_cores == pytest.approx(0.3)


def test_single_rows_get_the_batchs_outputs(model):
    rows = toy_pair().signal.rows(model.model.forests["classifier"].inputs)
    forest = model.forests["classifier"]
    np.testing.assert_array_equal(_timing.predict_singly(forest, rows), forest.predict(rows))


@pytest.mark.parametrize(
    ("script", "build_seconds", "problem"),
    [("exit 1", 120, "cc failed"), ("sleep 600", 0.5, "not compiled within 0.5 s")],
)
def test_a_failing_or_slow_compiler_costs_only_its_own_layouts(
    model, monkeypatch, tmp_path, script, build_seconds, problem
):
    (tmp_path / "cc").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "cc").chmod(0o755)
    monkeypatch.setenv("CC", str(tmp_path / "cc"))
    classifier = model.model.forests["classifier"]
    rows = toy_pair().signal.rows(classifier.inputs)
    timed = time_layouts(classifier.forest, rows, 0.01, build_seconds)
    assert tuple(timed) == treeframe.LAYOUTS
    for name, layout in timed.items():
        assert problem in layout.problem if name in GENERATED_LAYOUTS else layout.row_us > 0
