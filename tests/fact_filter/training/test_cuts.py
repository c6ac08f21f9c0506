from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from fact_data.errors import DataError
from fact_data.tables import concatenate
from fact_filter.model import CompiledModel, Estimator
from fact_filter.model.predict import predict
from fact_filter.training.background import Background
from fact_filter.training.cuts import share_interval, threshold_for, with_cuts
from fact_filter.training.sample import TRUE_ENERGY, Sample
from tests.models import small_model, toy_table


def recorded(table):
    """As summaries: no truth, and one source for all rows."""
    rows = len(table["size"])
    source = {"source_position_x": np.full(rows, 51.2), "source_position_y": np.zeros(rows)}
    return {name: column for name, column in table.items() if name != TRUE_ENERGY} | source


def from_the_source(rows):
    gammas = toy_table(True, rows, seed=8)
    gammas["cog_x"] += 51.2 - gammas["source_position_x"]
    gammas["cog_y"] -= gammas["source_position_y"]
    return recorded(gammas)


def calibrated(table, keep, share=1.0, model=None):
    model = model or small_model()
    return with_cuts(model, Background.of(CompiledModel(model), Sample.of(table, share)), keep)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30), st.integers(0, 30))
def test_ties_never_keep_more_than_asked_and_no_lower_cut_would_do(scores, budget):
    scores = np.array(scores, float)
    threshold, kept = threshold_for(scores, np.ones(len(scores)), budget)
    assert kept == (scores >= threshold).sum() <= budget
    assert all((scores >= lower).sum() > budget for lower in scores[scores < threshold])


def test_the_interval_is_scipys():
    for count, total in ((0, 50), (50, 500_000), (9, 9)):
        expected = binomtest(count, total).proportion_ci()
        assert share_interval(count, total) == pytest.approx(tuple(expected), rel=1e-6)


def test_keep_is_a_share_of_all_physics_triggers():
    table = toy_table(False, 20_000, seed=3)
    pedestals = toy_table(True, 30_000) | {"trigger_type": np.full(30_000, 1024)}
    model = calibrated(concatenate([table, pedestals]), 0.01)
    assert predict(CompiledModel(model), table)["keep"].sum() == 200


def test_a_cut_table_with_its_share_gives_the_whole_tables_threshold():
    table = toy_table(False, 20_000, seed=3)
    images = table["size"] > 0
    cut = {name: column[images] for name, column in table.items()}
    assert calibrated(cut, 0.01, images.mean()).threshold == calibrated(table, 0.01).threshold


@pytest.mark.parametrize("prepare", [recorded, dict])
def test_on_source_cuts_keep_the_share_on_fresh_events(prepare):
    model = calibrated(prepare(toy_table(False, 100_000, seed=3)), 2e-3)
    fresh = recorded(toy_table(False, 100_000, seed=4))
    assert predict(CompiledModel(model), fresh, True)["keep"].sum() == pytest.approx(200, rel=0.2)


@pytest.mark.parametrize("prepare", [recorded, dict])
@pytest.mark.parametrize("keep", [0.02, 0.2, 1])
def test_a_share_too_large_for_the_on_region_is_kept_all_the_same(prepare, keep):
    model = calibrated(prepare(toy_table(False, 50_000, seed=3)), keep)
    assert model.on_source.keep < 0.015
    fresh = recorded(toy_table(False, 50_000, seed=4))
    assert predict(CompiledModel(model), fresh, True)["keep"].mean() == pytest.approx(keep, rel=0.1)


def test_a_flare_does_not_tighten_the_cuts():
    quiet = recorded(toy_table(False, 100_000, seed=3))
    flaring = concatenate([quiet, from_the_source(1000)])
    compiled = CompiledModel(calibrated(flaring, 2e-3))
    assert predict(compiled, flaring, True)["keep"].sum() > 450
    for on_source in (False, True):
        assert predict(compiled, quiet, on_source)["keep"].sum() == pytest.approx(200, rel=0.2)


def test_a_table_without_directions_sets_the_shape_threshold_alone():
    table = toy_table(False, 2000)
    del table["cog_x"]
    model = calibrated(table, 0.02)
    assert (model.keep, model.on_source) == (0.02, small_model().on_source)


def test_too_few_events_is_an_error_that_says_how_many():
    with pytest.raises(DataError, match="at least 100,000"):
        calibrated(toy_table(False, 99_999), 1e-4)


def test_a_forest_too_coarse_for_the_share_is_an_error():
    old = small_model().forests["classifier"]
    flat = Estimator(old.forest.with_leaf_values(np.ones(old.forest.n_leaves)), old.inputs)
    model = replace(small_model(), forests={"classifier": flat}, on_source=None)
    with pytest.raises(DataError, match="shares the highest score"):
        calibrated(toy_table(False, 2000), 0.1, model=model)


def test_keeping_all_keeps_events_without_an_image_too():
    table = toy_table(False, 200)
    assert predict(CompiledModel(calibrated(table, 1.0)), table)["keep"].all()
