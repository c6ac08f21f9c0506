"""The benchmark's data sets and forests. Both are kept on disk, since making them is slow."""

import gzip
from collections.abc import Callable
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn import ensemble, tree

from bench.reference import REFERENCE_DATA, RESULTS

CACHE = RESULTS / ".forest-cache"  # hidden, or tools would take joblib's notes for source
# With only a thousand rows the branch predictor learns them, which flatters if-else code.
TIMED_ROWS = 16_384
FACT_COLUMNS = (
    "size width length skewness_long skewness_trans kurtosis_long kurtosis_trans concentration_cog "
    "concentration_core concentration_one_pixel concentration_two_pixel leakage1 leakage2 "
    "num_islands num_pixel_in_shower photoncharge_shower_variance"
)
CENSUS_CATEGORIES = [1, 3, 5, 6, 7, 8, 9, 13]

Labelled = tuple[np.ndarray, np.ndarray]
_memory = joblib.Memory(CACHE, verbose=0)


def _text(name: str, delimiter: str = ",", header: bool = True) -> np.ndarray:
    lines = (REFERENCE_DATA / "bench" / name).read_text().strip().splitlines()
    return np.loadtxt(lines, str, delimiter=delimiter, skiprows=int(header))


def magic() -> Labelled:
    table = _text("magic04.data", header=False)
    return table[:, :-1], table[:, -1]


def letter() -> Labelled:
    table = _text("letter-recognition.data")
    return table[:, 1:], table[:, 0]


def wine() -> Labelled:
    table = np.vstack([_text(f"winequality-{colour}.csv", ";") for colour in ("red", "white")])
    return table[:, :-1], table[:, -1]


def adult() -> Labelled:
    """Categories become one column each."""
    table = np.char.strip(_text("adult.data"))
    columns = [
        column.astype(float) if column[0].isdigit() else column[:, None] == np.unique(column)
        for column in table.T[:-1]
    ]
    return np.column_stack(columns), table[:, -1]


def census() -> Labelled:
    """`adult` with its categories as codes, for the boosters to split on sets of them."""
    table = np.char.strip(_text("adult.data"))
    columns = [
        np.unique(column, return_inverse=True)[1] if at in CENSUS_CATEGORIES else column
        for at, column in enumerate(table.T[:-1])
    ]
    return np.column_stack(columns), table[:, -1]


def digits() -> Labelled:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


def cancer() -> Labelled:
    from sklearn.datasets import load_breast_cancer

    return load_breast_cancer(return_X_y=True)


def diabetes() -> Labelled:
    from sklearn.datasets import load_diabetes

    return load_diabetes(return_X_y=True)


def mnist() -> Labelled:
    def content(name: str, header_bytes: int) -> np.ndarray:
        packed = (REFERENCE_DATA / "bench" / f"mnist-t10k-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header_bytes)

    return content("images-idx3", 16).reshape(-1, 784), content("labels-idx1", 8)


def _gammas_and_protons(tables: list[dict[str, np.ndarray]], columns: list[str]) -> Labelled:
    parts = [np.column_stack([table[name] for name in columns]) for table in tables]
    parts = [part[np.isfinite(part).all(axis=1)] for part in parts]  # some peers refuse NaN
    return np.vstack(parts), np.repeat(["gamma", "proton"], [len(part) for part in parts])


def fact() -> Labelled:
    """The FACT collaboration's simulated events."""
    from fact_data.tables import read_table

    tables = [read_table(REFERENCE_DATA / "dl2" / f"{name}.hdf5") for name in ("gamma", "proton")]
    return _gammas_and_protons(tables, FACT_COLUMNS.split())


def energy() -> Labelled:
    """The logarithm of the true energy of the gamma rays in `fact`."""
    from fact_data.tables import read_table

    table = read_table(REFERENCE_DATA / "dl2" / "gamma.hdf5")
    features = np.column_stack([table[name] for name in FACT_COLUMNS.split()])
    finite = np.isfinite(features).all(axis=1)
    return features[finite], np.log10(table["corsika_event_header_total_energy"][finite])


def simulation() -> Labelled:
    from fact_filter.chain import FEATURES
    from fact_filter.simulation import simulate_table

    tables = [simulate_table(particle, 12_000, seed=1, jobs=1) for particle in ("gamma", "proton")]
    return _gammas_and_protons(tables, list(FEATURES))


def friedman() -> Labelled:
    """Synthetic regression, whose deep trees have a leaf for nearly every row."""
    from sklearn.datasets import make_friedman1

    return make_friedman1(24_000, noise=1, random_state=0)


LOADERS: dict[str, Callable[[], Labelled]] = {
    loader.__name__: loader
    for loader in (
        *(magic, adult, letter, wine, mnist, digits, cancer, diabetes, census),
        *(simulation, fact, energy, friedman),
    )
}


class Dataset(NamedTuple):
    features: np.ndarray  # three quarters of the set, to train on
    target: np.ndarray
    rows: np.ndarray  # to time


def _distinct_rows(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The first TIMED_ROWS distinct rows. Too few are topped up by swapping in others' values."""
    pool = rows
    while True:
        _, first = np.unique(pool.view(f"V{pool[0].nbytes}"), return_index=True)
        if len(first) >= TIMED_ROWS:
            return rng.permutation(pool[np.sort(first)[:TIMED_ROWS]])
        swapped = rng.random(rows.shape, np.float32) < 0.1
        pool = np.vstack([pool, np.where(swapped, rng.permutation(rows), rows)])


@_memory.cache
def dataset(name: str) -> Dataset:
    features, target = LOADERS[name]()
    if target.dtype.kind != "f":
        target = np.unique(target, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    order = rng.permutation(len(features))
    features, target = features.astype(np.float32)[order], target[order]
    held_out = len(features) // 4
    return Dataset(features[held_out:], target[held_out:], _distinct_rows(features, rng))


class Case(NamedTuple):
    data: str
    kind: str  # "tree", "forest", "extra", "xgboost" or "lightgbm"
    trees: int  # for a booster, rounds
    depth: int  # for LightGBM, that of a full tree with one more leaf than it may have

    @property
    def boosted(self) -> bool:
        return self.kind in ("xgboost", "lightgbm")


def _boosted(case: Case, features: np.ndarray, target: np.ndarray) -> Any:
    import lightgbm
    import xgboost

    regress, sets = target.dtype.kind == "f", CENSUS_CATEGORIES * (case.data == "census")
    common: dict[str, Any] = {"n_estimators": case.trees, "learning_rate": 0.1, "n_jobs": 1}
    if case.kind == "lightgbm":
        make = lightgbm.LGBMRegressor if regress else lightgbm.LGBMClassifier
        model = make(num_leaves=2**case.depth - 1, verbose=-1, **common)
        return model.fit(features, target, categorical_feature=sets or "auto")
    if sets:
        types = ["c" if at in sets else "q" for at in range(features.shape[1])]
        common |= {"enable_categorical": True, "feature_types": types}
    other = xgboost.XGBRegressor if regress else xgboost.XGBClassifier
    return other(max_depth=case.depth, **common).fit(features, target)


@_memory.cache
def fitted(case: Case) -> Any:
    features, target, _ = dataset(case.data)
    if case.boosted:
        return _boosted(case, features, target)
    regress = target.dtype.kind == "f"
    model = {
        "tree": (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor),
        "forest": (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
        "extra": (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
    }[case.kind][regress](max_depth=case.depth, random_state=0)
    if case.kind != "tree":
        model.set_params(n_estimators=case.trees, max_features="sqrt")
    return model.fit(features, target)
