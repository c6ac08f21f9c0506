"""fact-filter report"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.console import Force, Json, finish
from fact_filter.cli.energy_options import EnergyOptions
from fact_filter.cli.option_groups import with_option_groups

MAX_REPORTS = 10  # one colour each


@with_option_groups
def command(
    files: Annotated[
        list[Path], typer.Argument(help="Written by `bench`, or by `fact-filterd --bench`.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="Also write a page: NAME.html, or a folder for report.html.")
    ] = None,
    *,
    energy_options: EnergyOptions,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Put benchmark reports side by side, or add energy to one.

    With a log or an estimate, --out also gets the completed report as JSON.

    \b
    fact-filter report pi4.json pi5.json laptop/report.json --out machines.html
    fact-filter report pi4.json --power-log meter.csv --out pi4-metered
    """
    from fact_filter.benchmark.energy import EnergySource
    from fact_filter.benchmark.output import Output, key_figures
    from fact_filter.benchmark.report import read_report
    from fact_filter.benchmark.terminal import print_reports

    if len(files) > MAX_REPORTS:
        raise ValueError(f"at most {MAX_REPORTS} reports fit side by side, not {len(files)}")
    energy = EnergySource("none", None, *energy_options)
    if energy.is_named and len(files) > 1:
        raise ValueError("energy is added to one report at a time; compare the results after that")
    output = Output(out, force, with_json=energy.is_named) if out else None
    reports = [read_report(path) for path in files]
    if energy.is_named:
        reports = [energy.add_to(reports[0])]
    if output:
        output.save(reports)
    if as_json:
        finish({"reports": [key_figures(report) for report in reports]}, as_json)
    else:
        print_reports(reports)
