"""fact-filter bench"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.console import Force, Json, finish
from fact_filter.cli.energy_options import EnergyOptions
from fact_filter.cli.option_groups import with_option_groups


@with_option_groups
def command(
    out: Annotated[Path, typer.Option(help="Folder for report.html and report.json.")],
    model: Annotated[
        Path | None, typer.Argument(help="Without one, a small model is trained.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="This machine's heading.", show_default="its host name")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=0.5, max=3600, help="Length of each of the five loads.")
    ] = 6,
    workers: Annotated[int, typer.Option(min=1, max=64, help="The daemon's, as for `run`.")] = 1,
    ipc: Annotated[
        bool, typer.Option("--ipc", help="Feed the daemon over ipc, not tcp on loopback.")
    ] = False,
    meter: Annotated[
        str, typer.Option(help="auto, none, rapl, pmic, hwmon, or a sum such as hwmon2,hwmon3.")
    ] = "auto",
    power_command: Annotated[
        str | None, typer.Option(help="A shell command that prints an external meter's watts.")
    ] = None,
    *,
    energy_options: EnergyOptions,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Measure the filter's throughput, latency and energy on this machine, in about a minute.

    \b
    fact-filter bench --out report
    fact-filter bench crab.model --power-log meter.csv --out report
    """
    from fact_filter.benchmark.energy import EnergySource
    from fact_filter.benchmark.output import Output, key_figures
    from fact_filter.benchmark.report import Energy
    from fact_filter.benchmark.terminal import print_reports

    output = Output(out, force, with_json=True)
    energy = EnergySource(meter, power_command, *energy_options)
    from fact_filter.benchmark.measure import Plan, measure  # slow, so after the checks

    plan = Plan(model, name, seconds, workers, tcp=not ipc)
    with energy.recording():
        report = measure(plan, lambda step: typer.echo(f"{step} ...", err=True))
    # A meter's failure must not cost the timings.
    try:
        report = energy.add_to(report)
    except (OSError, ValueError) as error:
        report = report.model_copy(update={"energy": Energy(source=str(error)[:2000])})
    output.save([report])

    if as_json:
        finish({**key_figures(report), "out": str(out)}, as_json)
    else:
        print_reports([report])
    typer.echo(f"Wrote {output.page} and {output.json}", err=True)
    if energy.is_named and not report.energy.watts:
        raise ValueError(f"the report lacks energy: {report.energy.source}")
