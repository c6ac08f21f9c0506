"""What callers may pass, and what they are told when they may not."""

import ctypes
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import AdaBoostClassifier, IsolationForest, RandomForestClassifier

import treeframe
from tests.treeframe.oracle import assert_identical, small_forest
from treeframe import Options


@pytest.fixture(scope="module")
def case():
    estimator, X = small_forest()
    return estimator, treeframe.compile(estimator), X


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "long columns": lambda X: np.asfortranarray(np.tile(X, (4, 1))),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "list": np.ndarray.tolist,
    "sparse": sparse.csc_matrix,
    "frame": pd.DataFrame,
    **{
        kind: lambda X, kind=kind: np.abs(3 * X).astype(kind)
        for kind in (">f4", ">f8", "f2", "f8", "g", "i1", "i2", "u8", "?", "O")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_any_numeric_input(case, form):
    estimator, compiled, X = case
    for rows in (FORMS[form](X), FORMS[form](X[:1])):
        assert_identical(compiled.predict_proba(rows), estimator.predict_proba(rows))
        assert_identical(compiled.predict(rows), estimator.predict(rows))


def test_no_rows(case):
    _, compiled, X = case
    assert compiled.predict_proba(X[:0]).shape == (0, 2)
    assert compiled.predict(X[:0]).shape == compiled.accept(X[:0], 1, 0.5).shape == (0,)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: X[:, 1:], "4 features, but the forest 5"),
        (lambda X: X[:1, 1:], "4 features, but the forest 5"),
        (lambda X: X[0], "two dimensions"),
        (lambda X: X[:1].astype(complex), "real numbers"),
        (lambda X: X[:1].astype(str), "real numbers"),
        (lambda X: np.zeros((1, 5), "M8[s]"), "real numbers"),
        (lambda X: np.ma.masked_less(X, 0), "masked"),
    ],
)
def test_bad_input_is_named(case, spoil, message):
    _, compiled, X = case
    with pytest.raises(ValueError, match=message):
        compiled.predict(spoil(X))


def test_named_columns():
    frame = pd.DataFrame({"size": [1.0, 2, 3, 4], "width": pd.array([4, None, 2, 1], "Int64")})
    estimator = RandomForestClassifier(5, random_state=0).fit(frame, list("abab"))
    compiled = treeframe.compile(estimator)
    assert_identical(compiled.predict_proba(frame), estimator.predict_proba(frame))
    with pytest.raises(ValueError, match="order of training"):
        compiled.predict(frame[["width", "size"]])
    with pytest.raises(ValueError, match=r"missing \['size'\], unknown \['Size'\]"):
        compiled.predict(frame.rename(columns={"size": "Size"}))


def test_bad_questions_are_named(case):
    _, compiled, X = case
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match=r"'gamma' is not one of the classes \[0, 1\]"):
            compiled.accept(rows, "gamma", 0.5)
        with pytest.raises(ValueError, match="threshold is NaN"):
            compiled.accept(rows, 1, np.nan)
        with pytest.raises(ValueError, match="output is 1"):
            compiled.accept(rows, 1, 0.5, output=1)
        with pytest.raises(ValueError, match="no probabilities"):
            treeframe.compile(compiled.forest.for_class(1)).predict_proba(rows)


def test_answers_are_the_callers_own(case):
    _, compiled, X = case
    for ask in (compiled.predict, lambda row: compiled.accept(row, 1, 0.5)):
        first = ask(X[:1])
        first[0] = not first[0]
        assert ask(X[:1]) != first


class Biased(RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X) ** 2


@pytest.mark.parametrize(
    "model",
    [AdaBoostClassifier(), IsolationForest(), Biased(), 3],
)
def test_other_models_are_refused_by_name(model):
    with pytest.raises(TypeError, match=f"cannot compile a {type(model).__name__}"):
        treeframe.compile(model)


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(ValueError, match="not fitted"):
        treeframe.compile(RandomForestClassifier())


@pytest.mark.parametrize("layout", ["fast", "sliced-altivec"])
def test_unknown_layouts_are_refused(case, layout):
    with pytest.raises(ValueError, match="lockstep"):
        treeframe.compile(case[0], layout)


@pytest.mark.parametrize("layout", ["lockstep", "optimised-if-else"])
def test_the_c_functions(case, layout):
    estimator, _, X = case
    compiled, pointer = treeframe.compile(estimator, layout), ctypes.c_void_p
    predict = ctypes.CFUNCTYPE(None, pointer, pointer, pointer)(compiled.row_function)
    accept = ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer, ctypes.c_size_t, ctypes.c_double)(
        compiled.accept_function
    )
    out = np.zeros(2)
    for row, expected in zip(X[:20], estimator.predict_proba(X[:20]), strict=True):
        predict(compiled.row_context, row.ctypes.data, out.ctypes.data)
        assert_identical(out, expected)
        assert accept(compiled.row_context, row.ctypes.data, 1, 0.5) == (expected[1] >= 0.5)
    assert (compiled.code_bytes > 0) == (layout != "lockstep")
    assert compiled.table_bytes > 0


def test_it_can_be_sent_to_a_worker_process(case):
    _, compiled, X = case
    assert_identical(pickle.loads(pickle.dumps(compiled)).predict(X), compiled.predict(X))


def test_options_survive_json():
    options = Options("optimised-if-else", beta=100, flags=("-O3", "-falign-jumps=16"))
    assert Options.from_json(options.to_json()) == options


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tau": 0}', "tau is 0"),
        ('{"interleave": null}', "interleave is None"),
        ('{"level_tables": 1}', "true or false"),
        ('{"slice_rows": NaN}', "slice_rows is nan"),
        ('{"tree_order": "best"}', "tree_order"),
        ('{"flags": "-O2"}', "must be a list"),
        ('{"flags": ["-ffast-math"]}', "not allowed"),
        ('{"flags": ["-fplugin=x.so"]}', "not allowed"),
        ('{"colour": 1}', "keys among"),
        ("[]", "JSON object"),
    ],
)
def test_bad_options_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        Options.from_json(text)


@pytest.mark.parametrize(
    "hold",
    [lambda result: result, lambda result: result[0], memoryview],
    ids=["itself", "a view", "a buffer"],
)
def test_one_row_results_stay_as_they_are_while_held(hold):
    estimator, X = small_forest(n_classes=3)
    compiled = treeframe.compile(estimator, "lockstep")
    held = [hold(compiled.predict_proba(row)) for row in X[:20, None]]
    assert_identical(np.vstack(held), estimator.predict_proba(X[:20]))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda result: result.resize(3, refcheck=False),
        lambda result: result.resize((1, 1), refcheck=False),
        lambda result: result.setflags(write=False),
        lambda result: result.__setstate__(np.zeros((1, 3), np.int8).__reduce__()[2]),
    ],
)
def test_a_one_row_result_that_was_altered_is_not_used_again(spoil):
    estimator, X = small_forest(n_classes=3)
    compiled = treeframe.compile(estimator, "lockstep")
    for row in X[:5, None]:
        spoil(compiled.predict_proba(row))
        assert compiled.predict_proba(row).flags.writeable
        assert_identical(compiled.predict_proba(row), estimator.predict_proba(row))


def test_a_weakly_held_result_is_not_filled_again():
    estimator, X = small_forest()
    compiled = treeframe.compile(estimator, "lockstep")
    first = weakref.ref(compiled.predict_proba(X[:1]))
    for row in X[1:5, None]:
        assert compiled.predict_proba(row) is not first()
