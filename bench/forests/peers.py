"""Time treeframe beside other forest runtimes: python -m bench.forests.peers [--quick]

The first run builds the peers' libraries, which takes some twenty minutes; they are kept.
TREEFRAME_ISA=avx2 holds treeframe to AVX2.
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import treeframe
from bench.forests import output
from bench.forests.datasets import Case, dataset, fitted
from bench.forests.runtimes import PEERS, Predictor, Unavailable, scores
from bench.forests.timing import batch_ns, call_ns, geometric_mean

GRID_DATA = ("magic", "adult", "letter", "wine", "mnist", "simulation")
GRID_SHAPES = ((25, 5), (25, 10), (25, 20), (100, 15))
BUDGET_S = 0.09

Row = dict[str, Any]


def _load_peers(case: Case, names: list[str]) -> tuple[dict[str, Predictor], dict[str, str]]:
    """Those that run, and why the others do not."""
    running, absent = {}, {}
    for name in names:
        try:
            running[name] = PEERS[name](case)
        except Unavailable as reason:
            absent[name] = str(reason)
        except ModuleNotFoundError:
            absent[name] = "not installed"
    return running, absent


def _with_ratio(label: str, times: dict[str, float], absent: dict[str, str]) -> Row:
    fastest_peer = min(ns for name, ns in times.items() if name != "treeframe")
    cells = {name: (times | absent).get(name, "-") for name in ("treeframe", *PEERS)}
    return {"case": label, **cells, "ratio": fastest_peer / times["treeframe"]}


def _accept(label: str, compiled: treeframe.CompiledForest, rows: np.ndarray) -> Row:
    """At the score that 1 row in 10,000 reaches; where many rows tie at the top, more pass."""
    cls = compiled.forest.classes[0].tolist()[0] if compiled.forest.classes else None
    first = scores(compiled)(rows).reshape(len(rows), -1)[:, 0]
    cut = float(np.quantile(first, 1 - 1e-4, method="higher"))
    calls: dict[str, Any] = {"predict_proba": scores(compiled), "accept": compiled.accept}
    times = call_ns(calls, rows, BUDGET_S, {"accept": (cls, cut)})

    def gain_within_c(forest: treeframe.CompiledForest) -> float:
        both = {"all": scores(forest), "early": lambda batch: forest.accept(batch, cls, cut)}
        ns = batch_ns(both, rows, BUDGET_S / 3)
        return ns["all"] / ns["early"]

    return {
        "case": label,
        "rows passed": int((first >= cut).sum()),
        **times,
        "ratio": times["predict_proba"] / times["accept"],
        "ratio, row by row in C": gain_within_c(treeframe.compile(compiled, "lockstep")),
        "ratio in a batch": gain_within_c(compiled),
    }


def measure(case: Case, peers: list[str]) -> tuple[Row, Row, Row]:
    model, rows = fitted(case), dataset(case.data).rows
    compiled, label = treeframe.compile(model), f"{case.data} {case.trees}x{case.depth}"
    if not np.array_equal(scores(compiled)(rows), scores(model)(rows)):
        sys.exit(f"{label}: treeframe and scikit-learn disagree")
    running, absent = _load_peers(case, peers)
    rivals = {"treeframe": scores(compiled), **running}
    return (
        _with_ratio(label, batch_ns(rivals, rows, BUDGET_S), absent),
        _with_ratio(label, call_ns(rivals, rows, BUDGET_S / 3), absent),
        _accept(label, compiled, rows),
    )


def plot(tables: dict[str, list[Row]]) -> Figure:
    figure = Figure(figsize=(11, 2 + 0.25 * len(next(iter(tables.values())))), layout="constrained")
    for axes, (title, rows) in zip(
        figure.subplots(1, 2, sharey=True), tables.items(), strict=False
    ):
        for name in ("treeframe", *PEERS):
            times = [row[name] if isinstance(row[name], float) else np.nan for row in rows]
            axes.plot(times, [row["case"] for row in rows], "o", label=name)
        axes.set(xscale="log", xlabel=title)
        axes.grid(alpha=0.3)
    axes.invert_yaxis()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def main() -> None:
    parser = output.parser(__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    given = parser.parse_args()
    peers = list(dict.fromkeys([*given.peers, "scikit-learn"]))
    results = []
    for data in given.data or (GRID_DATA[:1] if given.quick else GRID_DATA):
        for trees, depth in GRID_SHAPES[:2] if given.quick else GRID_SHAPES:
            print(data, trees, depth, file=sys.stderr)
            results.append(measure(Case(data, "forest", trees, depth), peers))
    titles = ("Batches, ns per row", "One row per call, ns", "accept, one row per call, ns")
    tables = dict(zip(titles, map(list, zip(*results, strict=True)), strict=True))
    ratios = {title: [row["ratio"] for row in rows] for title, rows in tables.items()}
    summary = [
        {"table": title, "geometric mean": geometric_mean(each), "least": min(each)}
        for title, each in ratios.items()
    ]
    output.write(given.out, "forest-peers", tables | {"Ratios": summary}, plot(tables))


if __name__ == "__main__":
    main()
