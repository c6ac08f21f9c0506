"""The options and the result files that both benchmarks share."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bench.forests.datasets import LOADERS
from bench.reference import RESULTS
from treeframe import targets


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="a few small cases")
    options.add_argument("--data", nargs="+", choices=LOADERS, help="only these data sets")
    options.add_argument("--out", type=Path, default=RESULTS)
    return options


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 20 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"
    return str(value)


def markdown(rows: list[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        names,
        ["---"] * len(names),
        *([_cell(row.get(n, "-")) for n in names] for row in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write(folder: Path, name: str, tables: dict[str, list[dict[str, Any]]], plot: Figure) -> None:
    """NAME.md, NAME.json and NAME.png; the tables are printed too."""
    machine = f"{targets.cpu_name()}, {targets.host().vector_units[0]}, one thread"
    text = f"{machine}\n" + "".join(f"\n{title}\n\n{markdown(t)}" for title, t in tables.items())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(text)
    (folder / f"{name}.json").write_text(json.dumps({"machine": machine, **tables}, indent=1))
    plot.savefig(folder / f"{name}.png", dpi=130)
    print(text)
