"""`fact-filter replay`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.calibration_options import CalibrationOptions, Follow, NightOptions
from fact_filter.cli.console import Force, Json, Seed, finish, progress
from fact_filter.cli.option_groups import with_option_groups


@with_option_groups
def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Files of events, or folders of them. None: simulate."),
    ] = None,
    bind: Annotated[str, typer.Option(help="Where the filter connects.")] = "tcp://127.0.0.1:5555",
    rate: Annotated[
        str | None,
        typer.Option(
            help="Of the samples. `max` waits for the filter, and drops nothing.",
            show_default="180MB/s; with --follow, max",
        ),
    ] = None,
    follow: Follow = False,
    state: Annotated[
        Path | None,
        typer.Option(help="The running filter's state folder: go on where it has got to."),
    ] = None,
    paced_seconds: Annotated[
        float | None, typer.Option(min=0, help="Keep the rate for this long, then go on at `max`.")
    ] = None,
    events: Annotated[
        int | None, typer.Option(min=0, help="Stop after this many. Default: all, or eight hours.")
    ] = None,
    pool: Annotated[
        int | None, typer.Option(min=1, help="Hold this many events in memory, and loop over them.")
    ] = None,
    publish: Annotated[bool, typer.Option("--publish", help="Be a PUB camera, not PUSH.")] = False,
    site: Annotated[
        Path | None, typer.Option(help="TOML file: the simulated sky and source.")
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(help="Write each event's simulated truth to this table.")
    ] = None,
    seed: Seed = 0,
    *,
    calibration: CalibrationOptions,
    night: NightOptions,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Play the camera, from files or the simulator.

    The clock starts when a filter connects. A camera cannot wait: at a fixed rate, events that the
    filter does not take are dropped and counted.

    \b
    Example:
      fact-filter replay --bind tcp://127.0.0.1:5555 --events 10000
      fact-filter replay raw/2013/01/02 --follow --state /var/lib/fact-filter
    """
    from contextlib import ExitStack, closing
    from functools import cache
    from itertools import chain, islice

    from fact_data import Event
    from fact_data.tables import check_table_path, write_table
    from fact_filter.feed import playlist
    from fact_filter.feed.feeder import Feeder
    from fact_filter.feed.follow import Follower
    from fact_filter.feed.survey import Account, survey, total_events
    from fact_filter.feed.watch import Watch
    from fact_filter.local.resume import RestartError, bookmark_of_daemon
    from fact_filter.uplink import endpoints
    from fact_filter.uplink.process import start_logging, stop_request
    from fact_filter.uplink.units import parse_bytes
    from stream_sim import Site
    from stream_sim.outlet import Outlet
    from stream_sim.replay import Replay

    rate = rate or ("max" if follow else "180MB/s")
    bytes_per_second = None if rate.lower() == "max" else parse_bytes(rate)
    options, account = night.options(calibration, seed), Account()
    if truth:
        check_table_path(truth, force)
    if files and site:
        raise ValueError("--site describes a simulation, so it does not go with files")
    if not files and (follow or state):
        raise ValueError("--follow and --state go with files; name the folder of the runs")
    if follow and (bytes_per_second or pool):
        raise ValueError("--follow sends events as they come, so it takes no --rate and no --pool")
    if not files and any(calibration):
        raise ValueError("calibration files go with raw files; the simulator has its own")
    start_logging()
    runs = survey(files, account) if files and not follow else []
    if pool and (len(runs) > 1 or state):
        raise ValueError("--pool loops over the events of one file, not of several")

    known, stop_request_once = playlist.Truth(), cache(stop_request)

    def play(stack: ExitStack) -> Replay:
        bookmark, check = None, lambda: None
        if state:
            bookmark, check = stack.enter_context(bookmark_of_daemon(state))
        feeder = Feeder(options, account, bookmark, pool or events)
        if files and follow:
            stop = stop_request_once()
            takes, first = Follower(feeder, Watch(files, stop)).takes(), []
        else:
            if files:
                takes = feeder.recorded(runs)
            else:
                takes = playlist.simulated(Site.load(site) if site else None, seed, pool or events)
            if not (first := list(islice(takes, 1))):
                account.raise_if_damaged()
            if pool:
                first, takes = list(playlist.looped(first[0], pool, events)), iter(())
            stop = stop_request_once()

        n_samples = first[0].run.calibration.n_samples if first and bytes_per_second else None
        with endpoints.naming(bind):
            outlet = stack.enter_context(
                closing(Outlet(endpoints.checked(bind), n_samples, publish, check))
            )
        paced_s = math.inf if paced_seconds is None else paced_seconds
        replay = Replay(
            outlet, bytes_per_second, paced_s, stop, bookmark.stream if bookmark else None
        )
        total = events if events or pool or not runs else total_events(feeder.pending(runs))
        advance = stack.enter_context(progress(f"Sending on {bind}", total))

        def watch(sequence: int, event: Event) -> None:
            advance(1)
            if truth:
                known.add(sequence, event)

        replay.play(chain(first, takes), watch)
        return replay

    while True:
        try:
            with ExitStack() as stack:
                replay = play(stack)
            break
        except RestartError as error:
            account.note(f"{error}; going back to the last event that it has stored")
    if truth:
        write_table(truth, known.table(), overwrite=force)
    finish(replay.figures() | (account.figures() if files else {}), as_json)
    account.raise_if_damaged()
