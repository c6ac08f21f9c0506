"""Time treeframe beside other forest runtimes: python -m bench.forests.peers [--quick]

The first run builds the peers' libraries, which takes about an hour; they are kept.
TREEFRAME_ISA=avx2 holds treeframe to AVX2.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import treeframe
from bench.forests import output
from bench.forests.datasets import Case, dataset, fitted
from bench.forests.runtimes import PEERS, Predictor, Unavailable, is_prepared, scores
from bench.forests.timing import batch_ns, call_ns, geometric_mean

TUNED_DATA = (
    *("magic", "adult", "letter", "wine", "mnist"),
    *("fact", "friedman", "digits", "cancer", "energy"),
)
GRID_DATA = (*TUNED_DATA, "simulation", "diabetes")  # the kernels were never tuned on the last two
GRID_SHAPES = ((25, 5), (25, 10), (25, 20), (100, 15))
BOOSTED_DATA = {"magic": 1, "adult": 1, "census": 1, "wine": 6, "fact": 1, "friedman": 1}
BOOSTED_SHAPES = (("xgboost", 300, 6), ("lightgbm", 500, 5), ("lightgbm", 200, 8))
CASES = [
    *(Case(data, "forest", *shape) for data in GRID_DATA for shape in GRID_SHAPES),
    *(
        Case(data, kind, trees // fewer, depth)  # with many classes, a round has many trees
        for data, fewer in BOOSTED_DATA.items()
        for kind, trees, depth in BOOSTED_SHAPES
    ),
]
TITLES = ("Batches, ns per row", "One row per call, ns", "accept, one row per call, ns")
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

    def gain_within_c(forest: treeframe.CompiledForest, n_rows: int) -> float:
        both = {"all": scores(forest), "early": lambda batch: forest.accept(batch, cls, cut)}
        ns = batch_ns(both, rows[:n_rows], BUDGET_S / 3)
        return ns["all"] / ns["early"]

    return {
        "case": label,
        "rows passed": int((first >= cut).sum()),
        **times,
        "ratio": times["predict_proba"] / times["accept"],
        "ratio, row by row in C": gain_within_c(treeframe.compile(compiled, "lockstep"), 2048),
        "ratio in a batch": gain_within_c(compiled, len(rows)),
    }


def measure(case: Case, peers: list[str]) -> tuple[Row, Row, Row]:
    model, rows = fitted(case), dataset(case.data).rows
    size = f"{2**case.depth - 1} leaves" if case.kind == "lightgbm" else f"depth {case.depth}"
    compiled, label = treeframe.compile(model), f"{case.data}, {case.kind}, {case.trees} x {size}"
    close = 4e-7 if case.boosted else 0
    if not np.allclose(scores(compiled)(rows[:4096]), scores(model)(rows[:4096]), close, close):
        sys.exit(f"{label}: treeframe and the model's library disagree")
    running, absent = _load_peers(case, peers)
    rivals = {"treeframe": scores(compiled), **running}
    return (
        _with_ratio(label, batch_ns(rivals, rows, BUDGET_S), absent),
        _with_ratio(label, call_ns(rivals, rows, BUDGET_S / 3), absent),
        _accept(label, compiled, rows),
    )


def plot(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(8, 1.2 + 0.17 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(("treeframe", *PEERS), "os^vD<>x", strict=True):
        times = [row[name] if isinstance(row[name], float) else np.nan for row in rows]
        axes.plot(times, [row["case"] for row in rows], marker, label=name, markersize=5)
    axes.set(xscale="log", xlabel="nanoseconds per row in a batch, on one core")
    axes.set_ylim(len(rows), -1)
    axes.tick_params(axis="y", labelsize=8)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def _group(case: Case) -> str:
    if case.boosted:
        return case.kind
    return "forests" if case.data in TUNED_DATA else "forests, not tuned on"


def report(results: dict[Case, tuple[Row, Row, Row]], folder: Path) -> None:
    tables = dict(zip(TITLES, map(list, zip(*results.values(), strict=True)), strict=True))
    summary = [
        {"table": title, "of": key, "models": group, "mean": geometric_mean(r), "least": min(r)}
        for title, rows in tables.items()
        for key in rows[0]
        for group in dict.fromkeys(map(_group, results))
        if key.startswith("ratio")
        and (r := [row[key] for c, row in zip(results, rows, strict=True) if _group(c) == group])
    ]
    output.write(folder, "forest-peers", tables | {"Ratios": summary}, plot(tables[TITLES[0]]))


def main() -> None:
    parser = output.parser(__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--prepared", action="store_true", help="build and convert nothing more")
    given = parser.parse_args()
    peers = list(dict.fromkeys([*given.peers, "own library"]))
    cases = [case for case in CASES if not given.data or case.data in given.data]
    results = {}
    for case in cases[:2] if given.quick else cases:
        print(*case, file=sys.stderr)
        ready = [peer for peer in peers if is_prepared(peer, case) or not given.prepared]
        results[case] = measure(case, ready)
    report(results, given.out)


if __name__ == "__main__":
    main()
