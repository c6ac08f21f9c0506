"""What refinement gains, and how fast its SGD is beside scikit-learn's and Vowpal Wabbit's.

    python -m bench.refinement quality|peers|threads [FOLDER]

FOLDER holds the simulated tables of `bench.training`, which are made if they are missing.
"""

import argparse
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from bench.forests.datasets import magic
from bench.training import TABLES, default_events
from fact_filter.model import Model
from fact_filter.model.inputs import TABLE_INPUTS
from fact_filter.refinement import RefineSettings, refine
from fact_filter.refinement.leaves import leaf_problem, solve
from fact_filter.refinement.problem import Problem, in_parts
from fact_filter.refinement.sgd import Descent, descend
from fact_filter.training.forests import classifier_inputs, fit_classifier
from fact_filter.training.quality import Ranking
from fact_filter.training.sample import Pair
from fact_filter.training.settings import BOOSTING, REPRODUCIBLE, ForestSettings
from fact_filter.training.train import refine_classifier
from treeframe import Forest

UNPRUNED = ForestSettings(trees=25, max_leaves=None, min_leaf_rows=1, max_rows=None)
# About as many nodes as a model of 5 MB has room for.
LARGE = ForestSettings(max_leaves=1024, min_leaf_rows=5, split_share=0.4, max_rows=60_000)
MAX_PASSES = 16
# Given a number of passes: the weights after them, and the seconds that they took.
Run = Callable[[int], tuple[np.ndarray, float]]


def small_forest(seed: int) -> RandomForestClassifier:
    return RandomForestClassifier(
        128, max_leaf_nodes=60, max_samples=0.2, criterion="entropy", random_state=seed
    )


def magic_split(seed: int) -> list[np.ndarray]:
    X, y = magic()
    return train_test_split(X.astype(np.float32), y == "g", test_size=0.25, random_state=seed)


def quality(folder: Path) -> None:
    print("magic: nodes and AUC of the unpruned forest; nodes, AUC and refined AUC of the small")
    for seed in range(5):
        X, X_test, y, y_test = magic_split(seed)
        large, small = RandomForestClassifier(25, random_state=seed), small_forest(seed)
        for forest in (large.fit(X, y), small.fit(X, y)):
            auc = roc_auc_score(y_test, forest.predict_proba(X_test)[:, 1])
            print(Forest.from_estimator(forest).n_nodes, f"{auc:.4f}", end="  ")
        print(f"{roc_auc_score(y_test, refine(small, X, y).probability(X_test)):.4f}")

    events = default_events(folder)
    few = Pair(
        *(x.part(slice(40_000)) for x in (events.training.signal, events.training.background))
    )
    print("simulation: nodes, AUC, gamma efficiency at 1e-4, 1e-3 and 1e-2, and from 1e-4 to 1e-2")
    for name, (pair, settings) in {
        "random, 40,000 triggers, no soft image": (few, ForestSettings(inputs=TABLE_INPUTS)),
        "random, no soft image": (events.training, ForestSettings(inputs=TABLE_INPUTS)),
        "random": (events.fitting, ForestSettings()),
        "random, large": (events.fitting, LARGE),
        "boosted": (events.fitting, BOOSTING),
    }.items():
        fitted, validation = pair.split_validation()
        plain = Model({"classifier": fit_classifier(fitted, settings)}, 1.0)
        refined = refine_classifier(plain, fitted, validation, REPRODUCIBLE)
        for label, model in (name, plain), ("  refined", refined):
            classifier = model.forests["classifier"]
            ranking = Ranking.of(classifier, events.held_out)
            kept = [*ranking.efficiencies([1e-4, 1e-3, 1e-2]), ranking.tail_efficiency(1e-4)]
            print(label, classifier.forest.n_nodes, *np.round([ranking.auc, *kept], 4))


def our_runs(problem: Problem) -> Iterator[tuple[str, Run]]:
    def run(passes: int) -> tuple[np.ndarray, float]:
        settings, start = RefineSettings(passes=passes, mode="serial"), time.perf_counter()
        *_, (weights, _, _) = descend(problem, np.zeros(problem.n_weights), settings)
        return weights, time.perf_counter() - start

    yield "defaults, one thread", run


def scikit_learn_runs(problem: Problem) -> Iterator[tuple[str, Run]]:
    leaves = problem.leaves[:, :-1]
    starts = np.arange(0, leaves.size + 1, leaves.shape[1], dtype=np.int32)
    shape = (len(leaves), problem.n_weights - 1)
    X = sparse.csr_array((np.ones(leaves.size, np.float32), leaves.ravel(), starts), shape)

    def run(passes: int, **options: Any) -> tuple[np.ndarray, float]:
        alpha, start = problem.penalty / len(leaves), time.perf_counter()
        fit = SGDClassifier("log_loss", alpha=alpha, max_iter=passes, tol=None, random_state=0)
        fit.set_params(**options).fit(X, problem.labels)
        return np.append(fit.coef_, fit.intercept_), time.perf_counter() - start

    choices: list[dict[str, Any]] = [{}, {"average": True}]
    for eta0 in (0.001, 0.003, 0.01):
        choices += [
            {"learning_rate": "constant", "eta0": eta0, "average": a} for a in (False, True)
        ]
    for options in choices:
        yield str(options), lambda passes, options=options: run(passes, **options)  # type: ignore[misc]


def vowpal_wabbit_runs(problem: Problem) -> Iterator[tuple[str, Run]]:
    """It reads a cache of parsed rows, made beforehand. Its start-up time is subtracted."""
    from vowpalwabbit import Workspace

    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "rows").open("w") as rows:
            for label, leaves in zip(problem.labels, problem.leaves.tolist(), strict=True):
                print(1 if label else -1, "|", *leaves, file=rows)
        bits = problem.n_weights.bit_length()
        common = f"--quiet --loss_function logistic --holdout_off --noconstant -b {bits}"
        data = f"-d {folder}/rows --cache_file {folder}/cache"
        Workspace(f"{common} {data}").finish()
        start = time.perf_counter()
        Workspace(common).finish()
        start_up = time.perf_counter() - start

        def run(passes: int, options: str) -> tuple[np.ndarray, float]:
            penalty, start = problem.penalty / len(problem.labels), time.perf_counter()
            output = f"--predict_only_model --readable_model {folder}/weights"
            learner = Workspace(
                f"{common} {data} {output} --passes {passes} --l2 {penalty} {options}"
            )
            seconds = time.perf_counter() - start - start_up
            learner.finish()  # only now is the penalty's shrinkage applied to the weights
            weights, text = np.zeros(problem.n_weights), Path(folder, "weights").read_text()
            for index, value in re.findall(r"^(\d+):(\S+)", text, re.MULTILINE):
                weights[int(index)] = float(value)
            return weights, seconds

        choices = [f"-l {rate}" for rate in (0.1, 0.5)]
        choices += [f"--sgd -l {rate}" for rate in (0.5, 1)]
        choices += [f"--sgd --power_t 0 --decay_learning_rate 0.6 -l {r}" for r in (0.003, 0.01)]
        for options in choices:
            yield options, lambda passes, options=options: run(passes, options)  # type: ignore[misc]


def race(problem: Problem, runs: Iterator[tuple[str, Run]], final_loss: float) -> str:
    """Each peer gets the best of its settings, and is told when to stop."""
    best, closest, most_passes = (np.inf, ""), np.inf, MAX_PASSES
    for name, run in runs:
        for passes in (n for n in (1, 2, 3, 4, 6, 8, 12, 16) if n <= most_passes):
            gap = problem.loss(run(passes)[0]) / final_loss - 1
            closest = min(closest, gap)
            if gap < 0.01:
                seconds = min(run(passes)[1] for _ in range(3))
                best, most_passes = min(best, (seconds, f"{passes} passes, {name}")), passes
            if gap < 0.01 or gap > 0.3 / passes:
                break
    return f"{best[0] * 1e3:.0f} ms ({best[1]})" if best[1] else f"never; closest {closest:.1%}"


def peers(folder: Path) -> None:
    X, _, y, _ = magic_split(0)
    cases = {"magic": (Forest.from_estimator(small_forest(0).fit(X, y)), X, y)}
    classifier = Model.load(folder / "default.model").forests["classifier"]
    X, y = default_events(folder).fitting.labelled(classifier.inputs)
    order = np.random.default_rng(0).permutation(len(y))  # Vowpal Wabbit does not shuffle
    cases["simulation"] = (classifier.forest, X[order], y[order])
    for name, case in cases.items():
        problem = leaf_problem(*case)
        final_loss = problem.loss(solve(problem, REPRODUCIBLE)[0])
        print(f"{name}: {len(problem.labels)} rows, {problem.n_weights} weights; time to 1%")
        for runs in (our_runs, scikit_learn_runs, vowpal_wabbit_runs):
            print(f"  {runs.__name__}: {race(problem, runs(problem), final_loss)}", flush=True)


def threads(folder: Path) -> None:
    events, path = default_events(folder), folder / "million_leaves.npz"
    pair = Pair(events.training.signal, events.held_out.background)
    settings = replace(UNPRUNED, trees=32, kind="extra", split_share=0.1, max_leaves=32_768)
    if not path.exists():
        fit_classifier(pair, settings).forest.save(path)
    problem = leaf_problem(Forest.load(path), *pair.labelled(classifier_inputs(pair, settings)))
    random, start = np.random.default_rng(0), np.zeros(problem.n_weights)
    rows = np.concatenate([random.permutation(len(problem.labels)) for _ in range(2)])

    def shared(mode: str, count: int) -> Callable[[], None]:
        descent = Descent(problem, start, mode, problem.counts)
        return lambda: descent.sweep(rows, 0.5, 0.5, count)

    copies = [Descent(problem, start, "serial", problem.counts) for _ in range(2)]
    sweeps = {
        "one thread": shared("serial", 1),
        **{f"two, {mode}": shared(mode, 2) for mode in ("hybrid", "hogwild", "locked")},
        "two that share no weights (the ceiling)": lambda: in_parts(
            lambda part: copies[bool(part.start)].sweep(rows[part], 0.5, 0.5), len(rows), 2
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in sweeps}
    for _ in range(15):
        for name, sweep in sweeps.items():
            began = time.perf_counter()
            sweep()
            seconds[name].append(time.perf_counter() - began)
    print(f"{problem.n_weights} weights; ns per row, and speed-up: median (least to most)")
    for name, times in seconds.items():
        gains = np.quantile(np.divide(seconds["one thread"], times), [0.5, 0, 1])
        row_ns = statistics.median(times) / len(rows) * 1e9
        print(f"  {name}: {row_ns:.0f}", "{:.2f} ({:.2f} to {:.2f})".format(*gains))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, peers, threads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path, nargs="?", default=TABLES)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.folder)
