"""Reports as tables in a terminal."""

import itertools
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from fact_filter.benchmark import tables
from fact_filter.benchmark.report import Report

PIPE_COLUMNS = 160


def print_reports(reports: Sequence[Report]) -> None:
    titled = tables.by_title(reports)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(PIPE_COLUMNS, 30 * (len(reports) + 1))
    for content in itertools.chain(
        tables.setup_tables(titled),
        tables.layout_tables(titled),
        tables.stage_tables(titled),
        tables.speed_tables(titled),
        tables.energy_tables(titled),
    ):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, heading in enumerate(content.header):
            is_figure = content.figures and index > 0
            table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
        for row in content.rows:
            table.add_row(*row)
        console.print(content.title, style="bold")
        console.print(table, "")
    for warning in tables.warnings(titled):
        console.print(warning, style="yellow")
