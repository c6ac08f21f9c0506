"""Every layout gives scikit-learn's answers, to the bit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree

import treeframe
from tests.treeframe.oracle import (
    ALL_LAYOUTS,
    TABLE_LAYOUTS,
    assert_accepts,
    assert_identical,
    assert_same_answers,
    counts_forest,
    edge_rows,
    noisy_data,
    small_forest,
)
from treeframe import Options
from treeframe.layouts.plan import make_plan
from treeframe.pruning import shortfalls
from treeframe.targets import GENERATED_LAYOUTS

KINDS = [
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
]
SPECIAL = np.array([0.0, -0.0, 1e-45, -1e-45, 1e-38, 1024, 1024.0001, 1e30, -1e30], np.float32)


@st.composite
def fitted_estimators(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    shape = draw(st.sampled_from([1, 7, 60, 300])), draw(st.sampled_from([1, 2, 3, 4, 5, 9, 70]))
    X = {
        "normal": rng.normal(size=shape),
        "whole": rng.integers(-3, 4, shape),
        "special": rng.choice(SPECIAL, shape),
    }[draw(st.sampled_from(["normal", "whole", "special"]))].astype(np.float32)
    X[rng.random(shape) < draw(st.sampled_from([0, 0.2]))] = np.nan

    estimator = draw(st.sampled_from(KINDS))(random_state=0)
    estimator.set_params(
        max_depth=draw(st.sampled_from([1, 3, 7, None])),
        max_leaf_nodes=draw(st.sampled_from([None, 20])),  # numbers the nodes differently
    )
    if hasattr(estimator, "n_estimators"):
        estimator.set_params(n_estimators=draw(st.sampled_from([1, 3, 10])))
    targets = (len(X), draw(st.sampled_from([1, 1, 2, 3])))
    y = rng.normal(size=targets) * 1e3
    if hasattr(estimator, "predict_proba"):
        y = rng.integers(draw(st.sampled_from([2, 3, 5, 9, 12, 19])), size=targets)
    weights = rng.random(len(X)) + 0.1 if draw(st.booleans()) else None
    estimator.fit(X, y[:, 0] if y.shape[1] == 1 else y, sample_weight=weights)
    rows = edge_rows(estimator, X, most=100)
    if draw(st.booleans()):  # missing values that training never saw, from the middle on
        rows[len(rows) // 2 :: 7, 0] = np.nan
    return estimator, rows


options = st.builds(
    Options,
    tau=st.sampled_from([None, 1, 3]),
    beta=st.sampled_from([None, 0, 300]),
    beta_scope=st.sampled_from(["tree", "forest"]),
    interleave=st.sampled_from([1, 4, 32]),
    block_trees=st.sampled_from([1, 3, 16]),
    slice_rows=st.sampled_from([0, 1, 30, 1000]),
    tree_order=st.sampled_from(["given", "depth", "spread"]),
    flags=st.just(("-O1",)),
    level_tables=st.booleans(),
)
TABLE_OPTIONS = [Options(layout) for layout in TABLE_LAYOUTS]
TABLE_OPTIONS += [Options("sliced-avx512", level_tables=True)] * ("sliced-avx512" in TABLE_LAYOUTS)
on_avx512 = pytest.mark.skipif("sliced-avx512" not in TABLE_LAYOUTS, reason="needs AVX-512")
quiet = pytest.mark.filterwarnings("ignore:The number of unique classes")


@quiet
@settings(max_examples=40)
@given(fitted_estimators(), options)
def test_table_layouts_on_generated_forests(case, options):
    estimator, rows = case
    for layout in ["auto", *TABLE_LAYOUTS]:
        assert_same_answers(treeframe.compile(estimator, layout, options=options), estimator, rows)


def check_generated_layouts(case, options):
    estimator, rows = case
    for layout in GENERATED_LAYOUTS:
        assert_same_answers(treeframe.compile(estimator, layout, options=options), estimator, rows)


@quiet
@settings(max_examples=6)
@given(fitted_estimators(), options)
def test_generated_layouts_on_generated_forests(case, options):
    check_generated_layouts(case, options)


@quiet
@pytest.mark.slow
@settings(max_examples=40)
@given(fitted_estimators(), options)
def test_generated_layouts_on_more_forests(case, options):
    check_generated_layouts(case, options)


@pytest.mark.parametrize("options", TABLE_OPTIONS)
@pytest.mark.parametrize(("n_classes", "depth"), [(5, None), (2, 5)])
def test_every_number_of_rows_around_a_block(options, n_classes, depth):
    estimator, X = small_forest(n_classes=n_classes, n_rows=1100, max_depth=depth, n_estimators=3)
    compiled, expected = treeframe.compile(estimator, options=options), estimator.predict_proba(X)
    for n in [*range(20), 127, 128, 129, 255, 256, 257, 511, 512, 513, 1025]:
        assert_identical(compiled.predict_proba(X[:n]), expected[:n])


@pytest.mark.parametrize("layout", TABLE_LAYOUTS)
def test_every_number_of_values_in_a_leaf(layout):
    estimator, X = small_forest(n_estimators=5, n_rows=530)
    forest, rng = treeframe.Forest.from_estimator(estimator), np.random.default_rng(0)
    leaves = forest.leaf_numbers(estimator.apply(X))
    for n_values in [*range(2, 34), 55, 56, 57, 100]:
        values = rng.normal(size=(forest.n_leaves, n_values))
        options = Options(layout, block_trees=3)
        compiled = treeframe.compile(forest.with_leaf_values(values), options=options)
        assert_identical(compiled.predict(X), sum(values[leaves.T]) / forest.n_trees)


@pytest.mark.parametrize(
    "n_thresholds", [3, 7, 8, 16, 63, 64, 255, 256, 512, 1500, 5000, 9000, 34_000]
)
def test_every_depth_of_threshold_search(n_thresholds):
    """Five trees share out the thresholds of one feature; the last case needs two searches."""
    forest = ensemble.ExtraTreesRegressor(5).fit([[0], [1]], [0, 1])
    for number, each in enumerate(forest.estimators_):
        x = np.arange(number, n_thresholds + 5, 5, dtype=float)
        forest.estimators_[number] = each.set_params(splitter="best").fit(x[:, None] - 99, x)
    X = np.arange(-101, n_thresholds - 90, 0.5)[:, None]
    for options in TABLE_OPTIONS:
        compiled = treeframe.compile(forest, options=replace(options, slice_rows=0))
        assert_identical(compiled.predict(X), forest.predict(X))


@on_avx512
@pytest.mark.parametrize("number", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_leaves", "width", "n_exits"), [(2, 1, 32), (32, 4, 32), (33, 2, 64), (128, 1, 128)]
)
def test_the_leaves_of_small_trees_are_looked_up_in_registers(number, n_leaves, width, n_exits):
    X, y = noisy_data(1500, 5, n_classes=1500)
    estimator = ensemble.ExtraTreesRegressor(7, max_leaf_nodes=n_leaves, random_state=0).fit(X, y)
    forest = treeframe.Forest.from_estimator(estimator)
    values = np.random.default_rng(0).normal(size=(forest.n_leaves, width)).astype(number)
    forest, options = replace(forest, values=values), Options("sliced-avx512", block_trees=3)
    assert make_plan(forest, options, treeframe.targets.host()).blocks.small_exits == n_exits
    expected = sum(values[forest.leaf_numbers(estimator.apply(X))].transpose(1, 0, 2)) / number(7)
    found = treeframe.compile(forest, options=options).predict(X)
    assert_identical(found.reshape(len(X), width), expected.astype(float))


@on_avx512
@pytest.mark.parametrize(("n_rows", "n_trees", "levelled"), [(20_000, 3, 1), (40_000, 1, 0)])
def test_level_tables_number_many_leaves_by_tree_or_give_way(n_rows, n_trees, levelled):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3), np.float32)
    estimator = ensemble.RandomForestRegressor(n_trees, bootstrap=n_trees > 1, random_state=0)
    forest = treeframe.Forest.from_estimator(estimator.fit(X, X.sum(axis=1)))
    forest = forest.with_leaf_values(rng.random(forest.n_leaves))
    blocks = make_plan(forest, TABLE_OPTIONS[-1], treeframe.targets.host()).blocks
    assert blocks.levelled == levelled and blocks.rungs["values"][1:].all()
    expected = sum(forest.values[forest.leaf_numbers(estimator.apply(X)), 0].T) / n_trees
    assert_identical(treeframe.compile(forest, options=TABLE_OPTIONS[-1]).predict(X), expected)


@pytest.mark.parametrize("n_features", [17, 40])
def test_features_with_few_thresholds_are_probed(n_features):
    estimator, X = counts_forest(n_features)
    for layout in TABLE_LAYOUTS[2:]:
        forest = treeframe.Forest.from_estimator(estimator)
        blocks = make_plan(forest, Options(layout), treeframe.targets.host()).blocks
        assert blocks.n_windows and blocks.direct and blocks.tops["n_twigs"].any()
        for rows in (X, X[:333], X[:5]):
            assert_same_answers(treeframe.compile(estimator, layout), estimator, rows)


@pytest.mark.parametrize("layout", TABLE_LAYOUTS[2:])
@pytest.mark.parametrize(("n_features", "n_trees"), [(300, 10), (20_000, 1000)])
def test_wide_rows(layout, n_features, n_trees):
    """The first are only probed. The second would need more sets than 16 bits can number."""
    rng = np.random.default_rng(0)
    grown = ensemble.ExtraTreesRegressor(1, max_depth=5).fit(np.arange(999.0)[:, None], range(999))
    forest = treeframe.Forest.from_estimator(grown)
    forest = forest.joined(*[forest] * (n_trees - 1))
    forest = replace(
        forest,
        n_features=n_features,
        feature=rng.integers(n_features, size=forest.n_nodes, dtype=np.int32),
        threshold=rng.random(forest.n_nodes, np.float32) - np.float32(n_trees > 10),
    )
    blocks = make_plan(forest, Options(layout), treeframe.targets.host()).blocks
    if n_trees > 10:
        assert len(blocks.forks)
    elif layout != "sliced-sse2":
        assert blocks.n_probes > blocks.n_windows and not blocks.n_quads
    X = rng.random((70, n_features), np.float32) - (n_trees > 10)
    for rows in (X, np.where(X % 0.1 < 0.01, np.nan, X)):
        expected = treeframe.compile(forest, "lockstep").predict(rows)
        assert_identical(treeframe.compile(forest, layout).predict(rows), expected)


def test_pruned_trees_never_overstate_a_shortfall():
    estimator, X = small_forest(n_estimators=10, max_depth=9, n_rows=1000, missing=0.1)
    forest = treeframe.Forest.from_estimator(estimator)
    values, leaves = forest.values[:, 0], forest.leaf_numbers(estimator.apply(X))
    pruned, of_leaf = shortfalls(forest, values, enough=0.25, price=0.02)
    said = pruned.values[pruned.leaf_numbers(treeframe.compile(pruned, "lockstep").apply(X)), 0]
    true = np.maximum.reduceat(values, forest.first_leaves) - values[leaves]
    assert_identical(said, of_leaf[leaves])
    assert (said <= true).all() and said.sum() > true.sum() / 3
    assert pruned.n_nodes < forest.n_nodes / 2


@pytest.mark.parametrize("link", ["identity", "logistic"])
def test_accept_in_stages(link):
    estimator, _ = small_forest(n_estimators=60, max_depth=7, n_rows=1000)
    forest, (X, _) = treeframe.Forest.from_estimator(estimator), noisy_data(5000, 5, seed=1)
    if link == "logistic":
        forest = replace(
            forest.with_leaf_values(forest.values[:, 1] * 8 - 4, link=link), classes=forest.classes
        )
    compiled = treeframe.compile(forest, treeframe.LAYOUTS[-1])
    for label, scores in enumerate(compiled.predict_proba(X).T):
        assert_accepts(compiled, X, scores, label)
    assert compiled._stages[False]._engine_of.cache_info().currsize >= 4


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_accept_with_any_real_leaf_values(layout):
    estimator, X = small_forest(n_estimators=20, max_depth=2)
    forest, rng = treeframe.Forest.from_estimator(estimator), np.random.default_rng(1)
    values = rng.normal(size=forest.n_leaves) * 10.0 ** rng.integers(-12, 12, forest.n_leaves)
    expected = sum(values[forest.leaf_numbers(estimator.apply(X))].T) / forest.n_trees
    compiled = treeframe.compile(forest.with_leaf_values(values), layout)
    assert_identical(compiled.predict(X), expected)
    assert_accepts(compiled, X, expected, None)
    for row, score in zip(X[:50, None], expected, strict=False):
        assert compiled.accept(row, threshold=score)
        assert not compiled.accept(row, threshold=np.nextafter(score, np.inf))


def test_infinite_features_lie_beyond_every_finite_threshold():
    estimator, X = small_forest(missing=0.1)
    rows = np.where(np.abs(X) > 1, np.copysign(np.inf, X), X)
    finite = treeframe.compile(estimator, "naive-native").apply(rows)
    assert_identical(finite, estimator.apply(np.clip(rows, -1e30, 1e30)))
    for layout in TABLE_LAYOUTS:
        assert_identical(treeframe.compile(estimator, layout).apply(rows), finite)


def test_threads_change_nothing():
    estimator, _ = small_forest(n_classes=3, n_estimators=40)
    X, _ = noisy_data(45_001, 5)
    for rows in (X, X.astype(float)):
        compiled = treeframe.compile(estimator, threads=3)
        assert_identical(compiled.predict_proba(rows), estimator.predict_proba(X))
