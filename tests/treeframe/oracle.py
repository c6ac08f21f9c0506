"""scikit-learn as the oracle, and rows that sit on every threshold."""

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier

import treeframe
from treeframe.targets import GENERATED_LAYOUTS

TABLE_LAYOUTS = [name for name in treeframe.LAYOUTS if name not in GENERATED_LAYOUTS]
ALL_LAYOUTS = ["auto", *treeframe.LAYOUTS]
LARGEST = np.finfo(np.float32).max


def noisy_data(n_rows, n_features, n_classes=2, seed=0, missing=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features)).astype(np.float32)
    signal = X[:, 0] + X[:, -1] + rng.normal(size=n_rows)
    y = np.argsort(np.argsort(signal)) * n_classes // n_rows
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def small_forest(n_classes=2, missing=0.0, n_rows=300, n_features=5, **settings):
    X, y = noisy_data(n_rows, n_features, n_classes, missing=missing)
    settings = {"n_estimators": 6, "max_depth": 5, "random_state": 0} | settings
    return RandomForestClassifier(**settings).fit(X, y), X


def counts_forest(n_features):
    """Features of 2 to 5 values, and one smooth. Only the last rows have NaN, of either sign."""
    rng = np.random.default_rng(0)
    X = np.floor(rng.random((1300, n_features)) * (2 + np.arange(n_features) // 11))
    X[:, 3] = rng.normal(size=len(X)).round(1)
    y = (X @ rng.normal(size=n_features)).astype(int) % 3
    holes = rng.random(X.shape) < 0.05 * (np.arange(len(X)) > 1100)[:, None]
    X = np.where(holes, rng.choice([np.nan, -np.nan], X.shape), X).astype(np.float32)
    known = X.copy()
    known[:, 4:11] = np.nan_to_num(known[:, 4:11])  # so that these have only one threshold
    estimator = RandomForestClassifier(20, max_depth=5, random_state=0).fit(known, y)
    X[::50] *= -1
    return estimator, X


def edge_rows(estimator, X, most=3000):
    """X, and for each split a row that reaches it, moved onto the threshold and to either side."""
    X = np.asarray(X, np.float32)
    rows = []
    for tree in getattr(estimator, "estimators_", [estimator]):
        reaching = tree.tree_.decision_path(X).tocsc()
        for node in np.flatnonzero(tree.tree_.children_left >= 0)[:most]:
            visitors = reaching.indices[reaching.indptr[node] : reaching.indptr[node + 1]]
            at = np.float32(np.clip(tree.tree_.threshold[node], -LARGEST, LARGEST))
            moved = np.repeat(X[visitors[:1] if len(visitors) else [0]], 3, axis=0)
            beside = [np.nextafter(at, -LARGEST), at, np.nextafter(at, LARGEST)]
            moved[:, tree.tree_.feature[node]] = beside
            rows.append(moved)
    return np.vstack([X, *rows])


def assert_identical(ours, theirs):
    assert_array_equal(ours, theirs, strict=True)


def assert_same_answers(compiled, estimator, X):
    """Leaves, labels, the bits of every probability, and `accept`; in a batch and row by row."""
    for rows in (X, X[:1], X[-1:]):
        with np.errstate(over="ignore", invalid="ignore"):  # scikit-learn sums X to look for NaN
            leaves, predicted = estimator.apply(rows), estimator.predict(rows)
            classifier = hasattr(estimator, "classes_")
            scores = estimator.predict_proba(rows) if classifier else predicted
        assert_array_equal(compiled.apply(rows), leaves)
        assert compiled.apply(rows).shape == leaves.shape
        assert_identical(compiled.predict(rows), predicted)
        if not classifier:
            for output, column in enumerate(scores.reshape(len(rows), -1).T):
                assert_accepts(compiled, rows, column, None, output)
            continue
        ours, classes = compiled.predict_proba(rows), estimator.classes_
        if estimator.n_outputs_ == 1:
            ours, scores, classes = [ours], [scores], [classes]
        for output, labels in enumerate(classes):
            assert_identical(ours[output], scores[output])
            assert_accepts(compiled, rows, scores[output][:, -1], labels[-1], output)


def assert_accepts(compiled, rows, scores, label, output=0):
    reached = np.quantile(scores, [0, 0.5, 0.99, 1], method="nearest")
    for threshold in {*reached, *np.nextafter(reached, np.inf), -np.inf, np.inf}:
        verdicts = compiled.accept(rows, label=label, threshold=threshold, output=output)
        assert_identical(verdicts, scores >= threshold)
