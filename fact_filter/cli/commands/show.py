"""fact-filter show"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.calibration_options import (
    CalibrationOptions,
    Calibrations,
    CleaningModel,
    NightOptions,
    cleaning_of,
)
from fact_filter.cli.console import Force, Json, Seed, finish, progress
from fact_filter.cli.option_groups import with_option_groups

MAX_EVENTS = 64
MAX_DETAILED_EVENTS = 4


@with_option_groups
def command(
    file: Annotated[
        Path,
        typer.Argument(help="Raw FITS, zfits, CERES, a photon stream, or a receiver's folder."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="A .png, .pdf or .svg. [default: FILE's name as .png, here]")
    ] = None,
    event: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="Draw the event with this number. May be repeated."),
    ] = None,
    count: Annotated[
        int, typer.Option(min=1, max=MAX_EVENTS, help="Otherwise, draw the first so many images.")
    ] = MAX_DETAILED_EVENTS,
    brightest: Annotated[
        bool, typer.Option("--brightest", help="Draw the largest images instead of the first.")
    ] = False,
    skip: Annotated[int, typer.Option(min=0, help="Begin after this many events.")] = 0,
    model: CleaningModel = None,
    *,
    calibration: CalibrationOptions,
    calibrations: Calibrations = None,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw events: image, cleaning and ellipse, and for up to four also times and waveforms.

    \b
    fact-filter show gammas.fits --brightest --count 12 --out gammas.png
    """
    from fact_data import DataError, is_photon_stream
    from fact_data.streams import blaming
    from fact_filter.chain import Chain
    from fact_filter.display import events as drawing
    from fact_filter.display import picking
    from fact_filter.feed.files import open_recording
    from fact_filter.feed.survey import Account
    from fact_filter.receiver.images import images_at, is_received, iter_sizes

    out = out or Path(f"{file.name.split('.')[0] or 'events'}.png")
    drawing.check_picture_path(out, force)
    if event and (brightest or len(event) > MAX_EVENTS):
        raise ValueError(f"give --event at most {MAX_EVENTS} times, and not with --brightest")
    if is_received(file):
        if model or any(calibration):
            raise ValueError("received images are calibrated and cleaned already")
        places = picking.received(iter_sizes(file), event, count, brightest, skip)
        rows = images_at(places, drawing.OF_SUMMARIES)
        simulated = any(row.get("simulated") for row in rows)
        views = [drawing.EventView.of_received(row) for row in rows]
    else:
        options = NightOptions(calibrations).options(calibration, seed)
        recording = open_recording(file, options, Account(), skip)
        chain = Chain(recording.run.calibration, cleaning_of(model))
        with blaming(file), progress("Events", recording.length) as advance:
            events = picking.counted(recording.events, advance)
            pick = picking.brightest if brightest else picking.first_images
            chosen = picking.numbered(events, event) if event else pick(events, count, chain)
            views = [drawing.EventView.of(each, recording.run, chain) for each in chosen]
        simulated = recording.run.simulated
    if not views:
        raise DataError(f"{file}: no events" + (f" after the first {skip}" if skip else ""))
    draw = drawing.event_details if len(views) <= MAX_DETAILED_EVENTS else drawing.event_grid
    title = file.name + (" (simulated)" if simulated else "")
    if file.is_file() and is_photon_stream(file):
        title += ", waveforms rebuilt from its photons"
    drawing.save_picture(draw(views, title), out, force)
    numbers = [view.number for view in views]
    finish({"events": len(views), "numbers": numbers, "out": str(out)}, as_json)
