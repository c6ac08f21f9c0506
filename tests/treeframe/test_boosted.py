"""XGBoost, LightGBM and scikit-learn's boosting, each against its own library."""

import functools

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treeframe
from tests.treeframe import boosters
from tests.treeframe.boosters import MODELS, assert_as_its_library, fitted, lgbm_c, table, xgb_c
from tests.treeframe.oracle import TABLE_LAYOUTS, assert_accepts

X, Y = table()
TINY = float(np.float32(1e-35))
SPECIAL = [0.0, -0.0, TINY, -TINY, 1e-36, -0.5, -1.0, 0.5, 39.5, 40.0, 64.0, 256.0, 2.0**24, -1e30]


@functools.cache
def compiled(name, layout=TABLE_LAYOUTS[2]):
    return treeframe.compile(fitted(name)[0], layout)


def with_neighbours(values):
    """In both types, since libraries differ in which they compare."""
    wide = np.unique(np.clip(values, -1e30, 1e30))
    both = (wide, wide.astype(np.float32))
    beside = [np.nextafter(v, v.dtype.type(end)) for v in both for end in (-np.inf, np.inf)]
    return np.concatenate([*both, *beside])


@functools.cache
def critical_values(name):
    """Per feature. The thresholds are read from the library where it shows them."""
    model, forest = fitted(name)[0], compiled(name).forest
    own = [forest.threshold[forest.feature == f] for f in range(5)]
    if isinstance(model, lightgbm.LGBMModel):
        splits = model.booster_.trees_to_dataframe().query("decision_type == '<='")
        own = [splits.threshold[splits.split_feature == f"Column_{f}"] for f in range(5)]
    common = [*SPECIAL, *range(4)]
    return [with_neighbours([*values, *common]).tolist() for values in own]


@pytest.mark.parametrize("name", MODELS)
def test_on_and_beside_every_threshold(name):
    model, rows = fitted(name)
    rng, parts = np.random.default_rng(0), [rows]
    for feature, values in enumerate(critical_values(name)):
        parts.append(rows[rng.integers(len(rows), size=3 * len(values))])
        parts[-1][:, feature] = 3 * values
    rows = np.vstack(parts)
    for some in (rows, rows.astype(np.float32), rows[-1:]):
        assert_as_its_library(compiled(name), model, some)


@settings(max_examples=40)
@given(st.sampled_from(sorted(MODELS)), st.sampled_from([np.float32, np.float64]), st.data())
def test_rows_made_only_of_critical_values(name, dtype, data):
    nan = [np.nan] * 20 * ("exact" not in name)
    row = st.tuples(*(st.sampled_from(values + nan) for values in critical_values(name)))
    rows = np.array(data.draw(st.lists(row, min_size=1, max_size=12)), dtype)
    assert_as_its_library(compiled(name), fitted(name)[0], rows)


@pytest.mark.parametrize("layout", ["auto", "native", "optimised-if-else", *TABLE_LAYOUTS])
def test_every_kind_of_layout(layout):
    for name in ("xgboost, classes, sets", "lightgbm, zero is missing"):
        model, rows = fitted(name)
        assert_as_its_library(compiled(name, layout), model, rows.astype(np.float32))


@pytest.mark.parametrize("make", [xgb_c, lgbm_c, boosters.gb_c, boosters.hist_c])
def test_a_tie_goes_to_the_class_that_the_library_picks(make):
    rows = np.zeros((40, 1))
    model = make().fit(rows, np.arange(40) % 2)
    assert_as_its_library(treeframe.compile(model, "lockstep"), model, rows)


@pytest.mark.parametrize("make", [xgb_c, lgbm_c])
def test_accept_where_probabilities_saturate(make):
    model = make(n_estimators=60, learning_rate=1, min_child_weight=0, reg_lambda=0).fit(X, Y[2])
    forest, rows = treeframe.compile(model), np.tile(X, (3, 1)).astype(np.float32)
    for label, scores in enumerate(forest.predict_proba(rows).T):
        assert scores.min() < 1e-6
        for cut in np.unique(scores)[[0, 1, 2, 9, -9, -3, -2, -1]]:
            for some in (slice(None), slice(300), slice(1)):
                assert_array_equal(forest.accept(rows[some], label, cut), scores[some] >= cut)


def test_a_base_score_of_certainty():
    model = boosters.xgb_r(objective="reg:logistic").fit(X, np.zeros(len(X)))
    assert_as_its_library(treeframe.compile(model, "lockstep"), model, X)


def test_models_whose_library_scales_the_trees_in_its_own_way():
    dart = xgb_c(booster="dart", rate_drop=0.3).fit(X, Y[3])
    forest = lgbm_c(boosting_type="rf", subsample=0.6, subsample_freq=1).fit(X, Y[3])
    for model, close in ((dart, 1e-6), (forest, 1e-15)):
        ours = treeframe.compile(model, "lockstep").predict_proba(X)
        assert_allclose(ours, model.predict_proba(X), atol=close)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_early_stopping(tmp_path):
    fit, noise = (X[:300], Y[3][:300]), [(X[300:], np.roll(Y[3][300:], 1))]
    xgb = xgb_c(n_estimators=30, early_stopping_rounds=3).fit(*fit, eval_set=noise, verbose=False)
    lgbm = lgbm_c(n_estimators=30, early_stopping_rounds=3).fit(*fit, eval_set=noise)
    hist = boosters.hist_c(max_iter=30, early_stopping=True, n_iter_no_change=1, tol=0.05).fit(*fit)
    for model in (xgb, lgbm, hist):
        forest = treeframe.compile(model, "lockstep")
        assert forest.forest.n_trees < 90
        assert_as_its_library(forest, model, X)
    booster = xgb.get_booster()  # which by itself goes on to the last tree
    xgb.save_model(tmp_path / "wrapper.json"), booster.save_model(tmp_path / "booster.json")
    assert_as_its_library(treeframe.load(tmp_path / "wrapper.json", "lockstep"), xgb, X)
    for source in (booster, tmp_path / "booster.json"):
        ours = treeframe.compile(source, "lockstep").decision_function(X)
        assert_array_equal(ours, booster.predict(xgboost.DMatrix(X), output_margin=True))


def frame(order=1):
    towns = np.array(["Roque", "Santa Cruz", "Tazacorte", "Tijarafe", "Garafia"])
    codes = np.nan_to_num(X[:, 1]).astype(int)
    return pd.DataFrame(
        {
            "sky level": X[:, 0],
            "town": pd.Categorical(towns[codes % 5], towns[::order]),
            "time": X[:, 4].astype(np.int64),
            "board": pd.Categorical(codes % 3 * 10 + 5, [5, 15, 25][::order]),
        }
    )


@pytest.mark.parametrize(
    "model",
    [xgb_c(enable_categorical=True), lgbm_c(**boosters.LGBM_SETS), boosters.hist_c()],
    ids=["xgboost", "lightgbm", "histogram"],
)
def test_categories_are_matched_by_name_and_survive_saving(model, tmp_path):
    treeframe.compile(model.fit(frame(), Y[2]), "lockstep").save(tmp_path / "f")
    forest, other = treeframe.load(tmp_path / "f", "lockstep"), frame(order=-1)
    other.loc[::7, "town"] = np.nan
    if not isinstance(model, xgboost.XGBModel):  # which refuses them
        other["town"] = other["town"].cat.rename_categories({"Roque": "new"})
    assert len(forest.forest.further_nodes)
    assert_as_its_library(forest, model, other)
    with pytest.raises(ValueError, match="order of training"):
        forest.predict(other[other.columns[::-1]])


def test_names_that_xgboost_has_not_kept_are_not_guessed():
    rows = frame()
    rows["town"] = rows["town"].cat.rename_categories({"Garafia": "Garafía"})
    model = xgb_c(enable_categorical=True).fit(rows, Y[2])
    forest = treeframe.compile(model, "lockstep")
    if [*map(int, xgboost.__version__.split(".")[:2])] >= [3, 4]:
        assert_as_its_library(forest, model, rows)
    else:
        with pytest.raises(ValueError, match="pass their codes"):
            forest.predict(rows)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_sparse_and_whole_numbers_are_read_as_the_library_does(name):
    whole = np.nan_to_num(X).astype(np.int64)
    for rows in (scipy.sparse.csr_matrix(np.nan_to_num(X)), whole, pd.DataFrame(whole)):
        assert_array_equal(compiled(name).predict(rows), fitted(name)[0].predict(rows))


def test_a_sample_steers_the_layout_of_any_model():
    model, rows = fitted("xgboost, pruned")
    forest = treeframe.compile(model, sample=rows[:50])
    assert (forest.forest.visits[forest.forest.roots] == 50).all()
    assert_as_its_library(forest, model, rows)


def test_searches_and_bare_pipelines_are_unwrapped():
    search = GridSearchCV(make_pipeline("passthrough", lgbm_c()), {}, cv=2).fit(X, Y[2])
    assert_array_equal(treeframe.compile(search, "lockstep").predict(X), search.predict(X))
    with pytest.raises(TypeError, match=r"standardscaler.*pass pipeline\[-1\]"):
        treeframe.compile(make_pipeline(StandardScaler(), lgbm_c()).fit(X, Y[2]))
    with pytest.raises(TypeError, match="refit=True"):
        treeframe.compile(GridSearchCV(lgbm_c(), {}))


def squared_error(truth, predicted):
    return predicted - truth, np.ones(len(truth))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (boosters.lgbm_r(linear_tree=True), "linear leaves"),
        (boosters.lgbm_r(objective=squared_error), "objective, custom"),
        (boosters.lgbm_r(objective="cross_entropy_lambda"), "cross_entropy_lambda"),
        (boosters.xgb_r(objective=squared_error), "custom objective"),
        (xgboost.XGBRegressor(booster="gblinear", n_jobs=1), "gblinear"),
        (boosters.gb_r(init=LinearRegression()), "LinearRegression"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(model, cause):
    with pytest.raises(ValueError, match="not fitted"):
        treeframe.compile(model)
    with pytest.raises(TypeError, match=cause):
        treeframe.compile(model.fit(np.nan_to_num(X), Y[2]))


@pytest.mark.parametrize("name", ["xgboost, zero is missing", "lightgbm, zero is missing"])
def test_joined_forests_accept_in_stages(name):
    """Sets of categories and rows of float64 have to survive both joining and pruning."""
    model, rows = fitted(name)
    once = treeframe.Forest.from_estimator(model).with_link("identity")
    compiled = treeframe.compile(once.joined(*[once] * 7), treeframe.LAYOUTS[-1])
    assert_array_equal(compiled.apply(rows), np.tile(treeframe.compile(once).apply(rows), 8))
    rows = np.tile(rows, (2048 // len(rows) + 1, 1))
    assert_accepts(compiled, rows, compiled.predict(rows), None)
    assert any(stages._engine_of.cache_info().currsize for stages in compiled._stages.values())
