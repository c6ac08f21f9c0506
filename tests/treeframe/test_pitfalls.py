"""Faults that users have met in other forest compilers."""

import resource
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import treeframe
from tests.treeframe.oracle import ALL_LAYOUTS, assert_identical, assert_same_answers, edge_rows

NAN = float("nan")
ABOVE_1024 = np.nextafter(np.float32(1024), np.float32(2048))


def fit(X, y, trees=1, **settings):
    return RandomForestClassifier(trees, bootstrap=False, random_state=0, **settings).fit(X, y)


def soft_votes():
    """Leaves of 0.4, 0.4 and 1: the mean says class 1, a vote class 0."""
    forest = fit([[0]] * 5, [0, 0, 0, 1, 1], trees=3)
    forest.estimators_[2].fit([[0], [0]], [0, 1], sample_weight=[0, 1])
    return forest


CASES = {
    "doubles are narrowed first": lambda: fit([[0], [1]], [0, 1]),
    "thresholds round down": lambda: fit([[ABOVE_1024], [np.nextafter(ABOVE_1024, 2048)]], [0, 1]),
    "tiny threshold": lambda: fit([[0], [4e-7]], [0, 1]),
    "NaN learned left": lambda: fit([[0], [1], [NAN]], [0, 1, 0]),
    "NaN learned right": lambda: fit([[0], [1], [NAN]], [0, 1, 1]),
    "NaN follows the larger child": lambda: fit([[0], [0], [1]], [0, 0, 1]),
    "infinite threshold": lambda: fit([[0], [1], [NAN]], [0, 0, 1]),
    "soft votes": soft_votes,
    "class weights": lambda: fit([[0]] * 3, [0, 0, 1], class_weight={0: 1, 1: 9}),
    "exact tie": lambda: fit([[0], [0]], [0, 1], trees=10),
    "only leaves, one class": lambda: fit([[0]], [7], trees=2),
    "string labels": lambda: fit([[0], [1]], ["proton", "gamma"]),
    "object labels": lambda: fit([[0], [1]], np.array(["proton", "gamma"], object)),
    "boolean labels": lambda: fit([[0], [1]], [True, False]),
    "unequal impure leaves": lambda: fit([[0]] * 7 + [[1]] * 3, [0, 1] * 5, trees=2),
}


@pytest.mark.parametrize("name", CASES)
def test_tiny_forests(name):
    estimator = CASES[name]()
    rows = np.vstack([edge_rows(estimator, [[0], [1]]), [[0.5 + 1e-9], [ABOVE_1024], [NAN]]])
    for layout in ALL_LAYOUTS:
        assert_same_answers(treeframe.compile(estimator, layout), estimator, rows)


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_a_tree_of_depth_1499(layout):
    X = np.arange(1500.0)[:, None]
    estimator = DecisionTreeClassifier().fit(X, X[:, 0] % 2)
    assert estimator.get_depth() == 1499
    compiled = treeframe.compile(estimator, layout, options=treeframe.Options(flags=("-O0",)))
    assert_identical(compiled.apply(X), estimator.apply(X))


@pytest.fixture(scope="module")
def huge_tree():
    """More than 65,536 splits and leaves, all on features 300 and 301."""
    rng = np.random.default_rng(0)
    X = np.zeros((70_000, 302), np.float32)
    X[:, 300:] = rng.random((len(X), 2))
    return ExtraTreesRegressor(1, random_state=0).fit(X, rng.random(len(X))), X[::9]


@pytest.mark.parametrize(
    "layout",
    [pytest.param(name, marks=[pytest.mark.slow] * ("if-else" in name)) for name in ALL_LAYOUTS],
)
def test_no_index_overflows(huge_tree, layout):
    estimator, X = huge_tree
    assert estimator.estimators_[0].get_n_leaves() > 2**16
    compiled = treeframe.compile(estimator, layout, options=treeframe.Options(flags=("-O0",)))
    assert_identical(compiled.predict(X), estimator.predict(X))


@pytest.mark.parametrize("layout", ["auto", "if-else"])
def test_a_model_and_its_opposite_under_one_name(tmp_path, layout):
    loaded = []
    for labels in ([0, 1], [1, 0]):
        treeframe.compile(fit([[0], [1]], labels)).save(tmp_path / "f.npz", overwrite=True)
        loaded.append(treeframe.load(tmp_path / "f.npz", layout))
    assert [each.predict([[0]])[0] for each in loaded] == [0, 1]


def test_a_saved_forest_runs_without_scikit_learn(tmp_path):
    treeframe.compile(fit([[0], [1]], ["a", "b"])).save(tmp_path / "f.npz")
    script = (
        "import sys; sys.modules['sklearn'] = None; import treeframe;"
        "print(treeframe.load(sys.argv[1]).predict([[1]])[0])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "f.npz"], text=True)
    assert output == "b\n"


@pytest.mark.slow
def test_five_million_nodes_compile_within_two_gigabytes(huge_tree, tmp_path):
    estimator, X = huge_tree
    many = ExtraTreesRegressor(1).fit(X[:2], [0, 1])
    many.estimators_ = estimator.estimators_ * 36
    forest = treeframe.Forest.from_estimator(many)
    assert forest.n_nodes > 5_000_000
    with pytest.raises(ValueError, match="if-else layouts take at most"):
        treeframe.compile(forest, "if-else")
    np.savez(tmp_path / "f.npz", **forest.to_arrays())
    np.save(tmp_path / "x.npy", X[:600])
    script = (
        "import numpy as np, treeframe;"
        "np.save('y.npy', treeframe.load('f.npz').predict(np.load('x.npy')))"
    )
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={"OPENBLAS_NUM_THREADS": "1", "TREEFRAME_CACHE": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2),
        check=True,
    )
    assert_identical(np.load(tmp_path / "y.npy"), many.predict(X[:600]))
