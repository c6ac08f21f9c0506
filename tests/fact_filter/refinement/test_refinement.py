import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

import treeframe
from fact_filter.refinement import MODES, RefineSettings, refine
from fact_filter.refinement.leaves import choose_penalty, leaf_problem, solve
from fact_filter.refinement.problem import Problem
from fact_filter.refinement.sgd import descend

X, Y = make_classification(12_000, 12, n_informative=8, flip_y=0.05, random_state=0)
FIT, VALIDATE, TEST = slice(6000), slice(6000, 8000), slice(8000, None)
LABELS = np.where(Y, "gamma", "proton")


@pytest.fixture(scope="module")
def estimator():
    return RandomForestClassifier(12, max_leaf_nodes=40, random_state=0).fit(X[FIT], LABELS[FIT])


@pytest.fixture(scope="module")
def problem(estimator):
    return leaf_problem(treeframe.Forest.from_estimator(estimator), X[FIT], Y[FIT])


@pytest.fixture(scope="module")
def optimum(problem):
    return solve(problem, RefineSettings(mode="serial"))[0]


def test_the_gradient_matches_finite_differences(problem):
    weights = np.random.default_rng(0).normal(0, 0.3, problem.n_weights)
    shifted = problem.around(weights[::-1].copy())
    expected = optimize.approx_fprime(weights, shifted.loss, 1e-6)
    np.testing.assert_allclose(shifted.loss_and_gradient(weights)[1], expected, atol=2e-3)


def test_threads_change_no_bit_of_the_gradient(problem, optimum):
    one, three = (problem.loss_and_gradient(optimum, threads) for threads in (1, 3))
    assert one[0] == three[0]
    np.testing.assert_array_equal(one[1], three[1])


def test_the_optimum_is_scikit_learns(problem, optimum):
    leaves = problem.leaves[:, :-1]
    starts = np.arange(0, leaves.size + 1, leaves.shape[1])
    one_hot = sparse.csr_array((np.ones(leaves.size), leaves.ravel(), starts))
    oracle = LogisticRegression(C=1 / problem.penalty, solver="newton-cholesky", tol=1e-10)
    oracle.fit(one_hot, Y[FIT])
    np.testing.assert_allclose(optimum, np.append(oracle.coef_, oracle.intercept_), atol=2e-4)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_gets_close_and_ends_at_the_same_scores(problem, optimum, mode):
    near, _ = solve(problem, RefineSettings(mode=mode, threads=3, finish=False))
    assert problem.loss(near) < 1.03 * problem.loss(optimum)
    final, _ = solve(problem, RefineSettings(mode=mode, threads=3))
    assert np.abs(expit(problem.margins(final)) - expit(problem.margins(optimum))).max() < 1e-4


def test_serial_descent_is_reproducible(problem):
    first, again, other = (
        solve(problem, RefineSettings(mode="serial", finish=False, seed=seed))[0]
        for seed in (1, 1, 2)
    )
    assert first.tobytes() == again.tobytes() != other.tobytes()


@pytest.mark.parametrize("rate", [1e3, 1e38])
def test_a_diverging_pass_is_undone(problem, optimum, rate):
    start = np.zeros(problem.n_weights)
    losses = [loss for _, loss, _ in descend(problem, start, RefineSettings(rate=rate))]
    assert losses[0] == problem.loss(start)
    assert losses[-1] < 1.03 * problem.loss(optimum)


def test_the_number_of_threads_is_found_by_trying(problem, optimum, monkeypatch):
    monkeypatch.setattr("fact_filter.refinement.sgd.MIN_TOUCHES_FOR_THREADS", 0)
    weights, threads = solve(problem, RefineSettings())
    assert threads >= 1
    np.testing.assert_allclose(weights, optimum, atol=2e-4)


@pytest.mark.parametrize("validation", [None, (X[VALIDATE], LABELS[VALIDATE])])
def test_refinement_beats_the_forest_on_new_rows(estimator, validation):
    refined = refine(estimator, X[FIT], LABELS[FIT], label="gamma", validation=validation)
    before = log_loss(Y[TEST], estimator.predict_proba(X[TEST])[:, 0])
    assert log_loss(Y[TEST], refined.probability(X[TEST])) < 0.85 * before


def test_the_forest_gives_the_problems_margins_and_can_be_resumed(estimator):
    refined = refine(estimator, X[FIT], LABELS[FIT], label="gamma")
    penalty = refined.penalty / 2 * np.sum(refined.correction[:-1] ** 2) / 6000
    assert log_loss(Y[FIT], refined.probability(X[FIT])) + penalty == pytest.approx(refined.loss)
    idle = RefineSettings(passes=0, finish=False)
    resumed = refine(estimator, X[FIT], LABELS[FIT], idle, label="gamma", start=refined.correction)
    assert resumed.forest.digest == refined.forest.digest


@pytest.mark.parametrize("layout", treeframe.LAYOUTS)
def test_early_stopping_stays_exact_in_every_layout(layout):
    small = RandomForestClassifier(6, max_leaf_nodes=12, random_state=0).fit(X[FIT], Y[FIT])
    forest = refine(small, X[FIT], Y[FIT]).forest
    assert forest.values.min() < 0 < 1 < forest.values.max()
    compiled = treeframe.compile(forest, layout)
    log_odds = compiled.predict(X[TEST])
    for cut in np.quantile(log_odds, [0, 0.5, 0.99, 1], method="nearest"):
        np.testing.assert_array_equal(compiled.accept(X[TEST], threshold=cut), log_odds >= cut)


def test_a_lone_tree_and_one_class_of_many():
    classes = Y + 2 * (X[:, 0] > 0)
    tree = DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, classes)
    assert refine(tree, X, classes, label=2).probability(X).mean() == pytest.approx(
        (classes == 2).mean(), abs=1e-4
    )
    with pytest.raises(ValueError, match="name the class"):
        refine(tree, X, classes)


def test_bad_input_is_named(estimator):
    with pytest.raises(ValueError, match="and others"):
        refine(estimator, X[Y == 1], LABELS[Y == 1])
    with pytest.raises(ValueError, match="one label for each"):
        refine(estimator, X, LABELS[:50])
    with pytest.raises(ValueError, match="not probabilities"):
        refine(RandomForestRegressor(2).fit(X[:50], X[:50, 0]), X, Y)
    with pytest.raises(ValueError, match="numbered from 0 to 2"):
        Problem.of(np.array([[3]]), np.array([1]), 3, 1.0)
    with pytest.raises(ValueError, match="expected"):
        refine(estimator, X, LABELS, start=np.zeros(3))
    with pytest.raises(ValueError, match="mode"):
        RefineSettings(mode="fast")


def test_only_a_clear_gain_moves_the_penalty(estimator, problem):
    forest, settings = treeframe.Forest.from_estimator(estimator), RefineSettings()

    def chosen(start, rows):
        validation = leaf_problem(forest, X[rows], Y[rows])
        return choose_penalty(problem.with_penalty(start), validation, settings)

    best = chosen(1000.0, TEST)
    assert best < 20
    moved = [chosen(best, slice(first, first + 60)) != best for first in range(6000, 7200, 60)]
    assert sum(moved) <= 5
