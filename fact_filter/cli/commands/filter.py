"""fact-filter filter"""

import stat
from pathlib import Path
from typing import Annotated, Any

import typer

from fact_filter.cli.calibration_options import CalibrationOptions, Follow, NightOptions
from fact_filter.cli.console import Json, Seed, finish, progress
from fact_filter.cli.option_groups import with_option_groups


@with_option_groups
def command(
    model: Annotated[Path, typer.Argument(help="From `fact-filter train`.")],
    paths: Annotated[list[Path], typer.Argument(help="A night's folder, or any files of events.")],
    out: Annotated[Path, typer.Option(help="The folder for kept events, summaries and report.")],
    follow: Follow = False,
    settings: Annotated[
        Path | None, typer.Option(help="TOML file with options of `run`, such as a threshold.")
    ] = None,
    *,
    calibration: CalibrationOptions,
    night: NightOptions,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Filter the telescope's files, and report on each source in them.

    It finds the calibrations and the logs by itself. Run again with the same --out, it goes on
    where it stopped. With --follow it ends, and reports, on Ctrl-C.

    \b
    fact-filter filter fact.model raw/2013/01/02 --out night
    """
    from fact_filter.cli.commands.analyze import print_sources
    from fact_filter.feed.feeder import Feeder
    from fact_filter.feed.follow import Follower
    from fact_filter.feed.survey import Account, survey, total_events
    from fact_filter.feed.watch import Watch
    from fact_filter.local.night import analyze, start_line, totals
    from fact_filter.uplink.process import start_logging, stop_request

    start_logging()
    if stat.S_ISDIR(model.stat().st_mode):
        raise ValueError(f"{model} is a folder; name the model first, and then the runs")
    options, account = night.options(calibration, seed), Account()
    if any(path.resolve().is_relative_to(out.resolve()) for path in paths):
        raise ValueError(f"--out {out} holds the runs themselves; name a folder of its own")
    runs = [] if follow else survey(paths, account, ignored=out)
    stop = stop_request()
    watch = Watch(paths, stop, ignored=out) if follow else None
    with start_line(model, out, stop, settings) as line:
        feeder = Feeder(options, account, line.bookmark)
        takes = Follower(feeder, watch).takes() if watch else feeder.recorded(runs)
        if done := len(runs) - len(pending := feeder.pending(runs)):
            account.note(
                f"{done} of the runs are in {out} already, and are not filtered again; "
                "for another model or other constants, name another --out"
            )
        with progress("Events", None if follow else total_events(pending)) as advance:
            now = line.play(takes, advance)
    if stop.is_set() and not follow:
        typer.echo("Stopped, with nothing lost. Run the same command again to go on.", err=True)
        raise typer.Exit(130)

    counts, has_source = totals(out)
    figures: dict[str, Any] = counts | {"received_now": now["received"]} | account.figures()
    report: dict[str, Any] = {"sources": [], "page": None}
    try:
        report = analyze(out) if has_source else report
    finally:
        finish(report | figures if as_json else figures, as_json)
    if not as_json:
        print()
        for name, events in account.targets.items():
            print(f"{events:9} events: {name}")
        print()
        if has_source:
            print_sources(report)
        else:
            print("No run has a source, so there is no report. The kept events are in", out)
    account.raise_if_damaged()
