from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_curve

import treeframe
from fact_data.errors import DataError
from fact_data.tables import concatenate
from fact_filter.model import CompiledModel
from fact_filter.model.inputs import TABLE_INPUTS, ZENITH, select
from fact_filter.model.predict import predict
from fact_filter.refinement import RefineSettings
from fact_filter.training.events import Events
from fact_filter.training.forests import fit_energy
from fact_filter.training.quality import Ranking
from fact_filter.training.sample import TRUE_ENERGY, Pair, Sample
from fact_filter.training.settings import BOOSTING
from fact_filter.training.simulated import Sizes
from fact_filter.training.train import refine_classifier, train
from tests.models import small_model, small_settings, toy_pair, toy_table


def without(table, *names):
    return Sample.of({name: column for name, column in table.items() if name not in names})


def test_the_figures_hold_on_fresh_events():
    trained = train(Events.divide(toy_pair(16_000), 0.05), small_settings(keep=0.05))
    compiled, figures = CompiledModel(trained.model), trained.figures
    kept = predict(compiled, toy_table(False, 40_000, seed=9))["keep"].mean()
    assert figures["kept_fraction_low"] < kept < figures["kept_fraction_high"]
    gammas = toy_table(True, 20_000, seed=9)
    for name, on_source in (("gamma_efficiency", False), ("gamma_efficiency_on_source", True)):
        efficiency = predict(compiled, gammas, on_source)["keep"].mean()
        assert figures[name] == pytest.approx(efficiency, abs=0.02)
    assert figures["direction_median_deg"] < 0.1
    assert figures["energy_error_68"] < 0.25


def test_the_seed_alone_decides_the_bytes():
    events = Events.divide(toy_pair(), 0.1)
    boosted = replace(BOOSTING, trees=8)
    digests = [
        train(events, small_settings(seed=seed, jobs=jobs, classifier=boosted)).model.digest
        for seed, jobs in ((1, 1), (1, 2), (2, 1))
    ]
    assert digests[0] == digests[1] != digests[2]


def test_a_rows_side_depends_on_its_numbers_not_its_place():
    table = toy_table(False, 4000)
    shuffled = select(concatenate([table, table]), np.random.default_rng(0).permutation(8000))
    rest, part = Sample.of(table).split(0.3)
    _, again = Sample.of(shuffled).split(0.3)
    assert {row.tobytes() for row in part.inputs} == {row.tobytes() for row in again.inputs}
    assert rest.triggers + part.triggers == 4000
    assert part.has_image.mean() == pytest.approx(0.5, abs=0.04)
    assert part.triggers == pytest.approx(1200, rel=0.06)


def test_joined_parts_score_as_their_tables_do():
    tables = [toy_table(False, 500, seed) for seed in range(3)]
    del tables[0][TRUE_ENERGY], tables[2][TRUE_ENERGY]
    joined = Sample.join(Sample.of(table).part(slice(100, None)) for table in tables)
    compiled = CompiledModel(small_model())
    scored = joined.scored(compiled)
    expected = concatenate(predict(compiled, select(table, slice(100, None))) for table in tables)
    for name in expected.keys() - {"keep"}:
        np.testing.assert_array_equal(scored[name], expected[name])
    gap = np.full(400, np.nan)
    np.testing.assert_array_equal(scored[TRUE_ENERGY], [*gap, *tables[1][TRUE_ENERGY][100:], *gap])


def test_gammas_that_miss_are_left_out_unless_the_source_is_wrong():
    table = toy_table(True, 1000, images=1)
    pointing = len(Sample.of(table).pointing().inputs)
    table["soft_delta"][:100] += np.pi / 2
    assert 950 < pointing == pytest.approx(len(Sample.of(table).pointing().inputs) / 0.9, abs=10)
    assert Sample.of(table).pointing(TABLE_INPUTS).n_images > 950  # whose axis is not the soft one
    table["source_position_x"] += 100
    assert len(Sample.of(table).pointing().inputs) == 1000


def test_tables_without_truth_give_a_classifier_alone():
    signal = without(toy_table(True, 2000), "source_position_x", TRUE_ENERGY)
    pair = Pair(signal, without(toy_table(False, 2000), "timespread"))
    trained = train(Events.divide(pair, 0.1), small_settings())
    assert list(trained.model.forests) == ["classifier"]
    assert "timespread" not in trained.model.forests["classifier"].inputs
    assert trained.model.on_source is trained.figures["gamma_efficiency_on_source"] is None


def test_the_number_of_events_asked_for_is_enough():
    with pytest.raises(DataError, match=r"about 18,334 background"):
        Events.divide(toy_pair(), 1e-3)
    assert Events.divide(toy_pair(18_334), 1e-3).held_out.background.triggers >= 10_000


def test_tables_that_cannot_teach_are_refused():
    pair = toy_pair()
    with pytest.raises(DataError, match="signal has 0 physics triggers with an image"):
        Events.divide(replace(pair, signal=Sample.of(toy_table(True, 500, images=0))), 0.1)
    one = np.flatnonzero(pair.signal.has_image)[:1]
    with pytest.raises(DataError, match="repeat"):
        Events.divide(replace(pair, signal=pair.signal.part(one.repeat(500))), 0.1)


def test_efficiencies_are_points_of_the_roc_curve():
    random = np.random.default_rng(0)
    signal, background = random.normal(1, 1, 500).round(1), random.normal(0, 1, 400).round(1)
    false, true, _ = roc_curve(
        np.arange(900) < 500, np.append(signal, background), drop_intermediate=False
    )
    keeps = [0.001, 0.01, 0.1, 0.5]
    expected = [true[false / 4 <= keep].max() / 2 for keep in keeps]
    assert Ranking(signal, background, 1000, 1600).efficiencies(keeps) == pytest.approx(expected)


def test_sizes_suit_the_share():
    assert Sizes.for_keep(1e-4).held_out_background == 250_000
    small = Sizes.for_keep(1e-4, 130_000)
    assert small.held_out_background == 102_000  # spare ones, for those taken as flashes
    assert small.total == pytest.approx(130_000, abs=4)
    with pytest.raises(ValueError, match="at least 129,000"):
        Sizes.for_keep(1e-4, 100_000)
    with pytest.raises(ValueError, match="the limit is"):
        Sizes.for_keep(1e-9)


@pytest.mark.parametrize(("before", "times"), [(None, 1), (0.5, 1), ("much", 1), (8.0, 8)])
def test_a_firm_penalty_is_where_the_next_refinement_starts(before, times):
    model = small_model()
    trees = model.forests["classifier"].forest.n_trees
    stored = before * trees if isinstance(before, float) else before
    model = replace(model, provenance={"refinement_penalty": stored})
    refined = refine_classifier(model, toy_pair(300, 0), None, RefineSettings())
    assert refined.provenance["refinement_penalty"] == times * trees


def test_energy_follows_the_zenith_angle_where_gammas_are_few():
    def at(zenith_deg, rows, seed):
        table = toy_table(True, rows, seed, images=1)
        table[ZENITH] = np.broadcast_to(zenith_deg, rows)
        return table | {TRUE_ENERGY: table[TRUE_ENERGY] / np.cos(np.radians(zenith_deg)) ** 2.5}

    gammas = Sample.of(at(60 * np.random.default_rng(0).random(4000) ** 3, 4000, 0))
    energy = fit_energy(gammas, replace(BOOSTING, trees=20))["energy"]
    for zenith_deg in 0.0, 45.0, 59.0:
        fresh = Sample.of(at(zenith_deg, 500, 1))
        found = np.exp(treeframe.compile(energy.forest).predict(fresh.rows(energy.inputs)))
        assert np.median(found / fresh.truth(TRUE_ENERGY)[:, 0]) == pytest.approx(1, abs=0.1)
