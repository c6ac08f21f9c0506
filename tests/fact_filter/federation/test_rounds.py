import numpy as np
import pytest

from fact_data.errors import DataError
from fact_filter.federation import checkpoint
from fact_filter.federation.rounds import (
    FederationSettings,
    Learner,
    Progress,
    corrected,
    run_rounds,
)
from fact_filter.refinement import RefineSettings
from fact_filter.refinement.leaves import solve
from fact_filter.training.sample import Pair, Sample
from tests.models import small_model, toy_pair

PAIRS = [toy_pair(rows, seed) for seed, rows in enumerate((1000, 2000, 4000), 20)]


@pytest.fixture(scope="module")
def learners():
    return [Learner.of(small_model(), pair) for pair in PAIRS]


def start():
    return Progress.start(small_model())


@pytest.mark.parametrize("changes", [{}, {"mu": 1e-3}, {"site_share": 0.7}, {"local_steps": 1500}])
def test_sites_together_approach_the_optimum_of_their_pooled_events(learners, changes):
    signal = Sample.join(pair.signal for pair in PAIRS)
    background = Sample.join(pair.background for pair in PAIRS)
    pooled = Learner.of(small_model(), Pair(signal, background)).problem
    best, first = pooled.loss(solve(pooled, RefineSettings())[0]), pooled.loss(start().weights)
    weights = run_rounds(learners, start(), FederationSettings(**changes), 20).weights
    assert pooled.loss(weights) - best < 0.2 * (first - best)


def test_the_proximal_term_holds_a_site_near_the_rounds_weights(learners):
    current = run_rounds(learners, start(), FederationSettings(), 1)
    free, held = (
        np.abs(learners[0].update(current, FederationSettings(mu=mu), 7000) - current.weights)
        for mu in (0, 1)
    )
    assert held[:-1].max() < free[:-1].max() / 5


def test_resuming_from_a_checkpoint_changes_nothing(learners, tmp_path):
    settings, model = FederationSettings(site_share=0.7), small_model()
    checkpoint.save(tmp_path / "c", model, run_rounds(learners, start(), settings, 2))
    resumed = run_rounds(learners, checkpoint.resume(tmp_path / "c", model), settings, 5)
    np.testing.assert_array_equal(
        resumed.weights, run_rounds(learners, start(), settings, 5).weights
    )
    with pytest.raises(DataError, match="another model"):
        checkpoint.resume(tmp_path / "c", corrected(model, resumed.weights))


def test_a_model_file_is_never_taken_for_a_checkpoint(tmp_path):
    small_model().save(tmp_path / "m")
    with pytest.raises(DataError, match="not a checkpoint"):
        checkpoint.resume(tmp_path / "m", small_model())


def test_divergence_is_an_error(learners):
    with pytest.raises(ValueError, match="diverged"):
        run_rounds(learners, start(), FederationSettings(rate=1e6), 1)
