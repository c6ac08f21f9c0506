"""Repeat the experiment of Tree Framing, with our layouts too: python -m bench.forests.paper

Tree kinds x depths x layouts, in batches through the Python API. Compiling the if-else layouts
takes most of the time: an hour or so in full, which --max-if-else-nodes shortens.
"""

import sys
from typing import Any

from matplotlib.figure import Figure

import treeframe
from bench.forests import output
from bench.forests.datasets import LOADERS, Case, dataset, fitted
from bench.forests.runtimes import scores
from bench.forests.timing import batch_ns, geometric_mean
from treeframe.layouts.if_else import MAX_NODES

KINDS = {"tree": 1, "forest": 25, "extra": 25}
DEPTHS = (1, 5, 10, 15, 20)
BASELINE = "naive-native"
LAYOUTS = (*treeframe.LAYOUTS, "auto")
BUDGET_S = 0.03

Row = dict[str, Any]


def measure(case: Case, max_if_else_nodes: int) -> Row:
    model, rows = fitted(case), dataset(case.data).rows
    forest, expected = treeframe.Forest.from_estimator(model), scores(model)(rows[:2000])
    predictors = {
        layout: scores(treeframe.compile(forest, layout))
        for layout in LAYOUTS
        if "if-else" not in layout or forest.n_nodes <= max_if_else_nodes
    }
    for layout, predict in predictors.items():
        if (predict(rows[:2000]) != expected).any():
            sys.exit(f"{case}: {layout} and scikit-learn disagree")
    times = batch_ns(predictors, rows, BUDGET_S)
    best = min((layout for layout in times if layout != "auto"), key=times.__getitem__)
    facts = {"data": case.data, "kind": case.kind, "depth": case.depth, "nodes": forest.n_nodes}
    cells = {layout: times.get(layout, "-") for layout in LAYOUTS}
    return facts | cells | {"best": best, "auto / best": times["auto"] / times[best]}


def speed_ups(results: list[Row]) -> list[Row]:
    """Over the baseline, per kind and depth: the geometric mean over the data sets."""
    table = []
    for kind, depth in dict.fromkeys((row["kind"], row["depth"]) for row in results):
        rows = [row for row in results if (row["kind"], row["depth"]) == (kind, depth)]
        line: Row = {"kind": kind, "depth": depth}
        for layout in LAYOUTS[1:]:
            ratios = [row[BASELINE] / row[layout] for row in rows if row[layout] != "-"]
            line[layout] = geometric_mean(ratios) if ratios else "-"
        table.append(line)
    return table


def plot(table: list[Row]) -> Figure:
    kinds = list(dict.fromkeys(row["kind"] for row in table))
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    for axes, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        for layout in LAYOUTS[1:-1]:
            rows = [row for row in table if row["kind"] == kind and row[layout] != "-"]
            axes.plot([r["depth"] for r in rows], [r[layout] for r in rows], "o-", label=layout)
        axes.set(title=kind, xlabel="depth", ylabel=f"speed-up over {BASELINE}", yscale="log")
        axes.grid(alpha=0.3, which="both")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


def main() -> None:
    parser = output.parser(__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--depths", nargs="+", type=int)
    parser.add_argument("--max-if-else-nodes", type=int, default=MAX_NODES)
    given = parser.parse_args()
    results = []
    for data in given.data or (["magic"] if given.quick else LOADERS):
        for kind in given.kinds:
            for depth in given.depths or ((1, 5, 8) if given.quick else DEPTHS):
                print(data, kind, depth, file=sys.stderr)
                results.append(
                    measure(Case(data, kind, KINDS[kind], depth), given.max_if_else_nodes)
                )
    means = speed_ups(results)
    tables = {"Batches, ns per row": results, f"Speed-up over {BASELINE}": means}
    output.write(given.out, "forest-paper", tables, plot(means))


if __name__ == "__main__":
    main()
