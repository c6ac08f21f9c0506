"""Figures of events: a few in detail, or many side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from fact_data import PEDESTAL, PHYSICS, Event, Run, source_track
from fact_data.camera import N_PIXELS
from fact_data.publish import check_free, publish
from fact_filter.chain import FEATURES, Chain, Image, features_of_pixels
from fact_filter.chain._chain import PIXEL
from fact_filter.display import camera
from fact_filter.display.page import literal, new_figure

PICTURE_SUFFIXES = (".png", ".pdf", ".svg")
_TRACES = 5
OF_SUMMARIES = ("noise_pe", "score", "source_position_x", "source_position_y")  # are drawn


@dataclass(frozen=True)
class EventView:
    """All that is drawn of an event; far smaller than the event itself."""

    number: int
    title: str
    image: Image
    traces_mv: dict[int, np.ndarray]  # of the brightest pixels, by CHID
    source_mm: tuple[float, float]

    @classmethod
    def of(cls, event: Event, run: Run, chain: Chain) -> Self:
        image = chain.image(event)
        brightest = np.argsort(-image.charge_pe)[:_TRACES]
        traces = run.calibration.millivolts(event.samples, event.start_cells, brightest)
        source = (
            event.truth.get("source_position_x", math.nan),
            event.truth.get("source_position_y", math.nan),
        )
        if run.source_track is not None:
            x_mm, y_mm = source_track.positions(run.source_track, np.array(event.time_ns))
            source = float(x_mm), float(y_mm)
        kind = {PHYSICS: "", PEDESTAL: "pedestal"}.get(
            event.trigger_type, f"trigger type {event.trigger_type}"
        )
        size = image.features[FEATURES.index("size")]
        parts = f"Event {event.number}", kind, f"{size:.0f} p.e." if size > 0 else "no image"
        traces_mv = dict(zip(brightest.tolist(), traces, strict=True))
        return cls(event.number, ", ".join(filter(None, parts)), image, traces_mv, source)

    @classmethod
    def of_received(cls, row: Mapping[str, Any]) -> Self:
        """From a row of the receiver's images. The pixels that did not travel are NaN."""
        chid, ring, charge_pe, arrival = (row[name] for name in PIXEL.names or ())
        features = features_of_pixels(chid, ring, charge_pe, arrival, row.get("noise_pe", math.nan))
        charges, times = np.full((2, N_PIXELS), np.nan, np.float32)
        charges[chid], times[chid] = charge_pe, arrival
        image = Image(charges, times, np.isin(np.arange(N_PIXELS), chid[ring == 0]), features)
        number, score = int(row["event_num"]), row.get("score", math.nan)
        title = f"Run {row['run_id']}, event {number}, {features[FEATURES.index('size')]:.0f} p.e."
        source = row.get("source_position_x", math.nan), row.get("source_position_y", math.nan)
        return cls(
            number, title + f", score {score:.2f}" * (not math.isnan(score)), image, {}, source
        )


def _add_scale(axes: Axes, pixels: PolyCollection) -> Axes:
    scale = axes.figure.colorbar(pixels, cax=axes.inset_axes((1.0, 0.15, 0.03, 0.7))).ax
    scale.tick_params(labelsize=8)
    return scale


def _draw_image(axes: Axes, view: EventView) -> None:
    pixels = camera.draw_charge(axes, view.image)
    axes.plot(*view.source_mm, "+", color=camera.SOURCE, markersize=10, markeredgewidth=1.5)
    axes.set_title(literal(view.title), fontsize=10)
    _add_scale(axes, pixels).set_title("p.e.", fontsize=8)


def _draw_traces(axes: Axes, view: EventView) -> None:
    for pixel, trace in view.traces_mv.items():
        axes.plot(trace, lw=0.9, label=f"pixel {pixel}")
    axes.set_title("Brightest pixels, before spikes and steps are removed", fontsize=10)
    axes.set(xlabel="sample (0.5 ns)", ylabel="mV")
    axes.margins(x=0)
    axes.legend(fontsize=8, frameon=False, loc="upper center")


def event_grid(views: Sequence[EventView], title: str) -> Figure:
    """Camera images with cleaning, ellipse and, as a cross, the source."""
    n_columns = min(len(views), max(4, math.ceil(math.sqrt(len(views)))))
    n_rows = math.ceil(len(views) / n_columns)
    width, height = 3.4 * n_columns, 3.1 * n_rows + 0.5
    # Placed by hand: automatic layout would draw everything twice.
    figure = Figure((width, height))
    grid = figure.add_gridspec(
        n_rows,
        n_columns,
        left=0.1 / width,
        right=1 - 0.5 / width,
        bottom=0.1 / height,
        top=1 - 0.75 / height,
        wspace=0.2,
        hspace=0.15,
    )
    figure.suptitle(literal(title), y=1 - 0.12 / height)
    for index, view in enumerate(views):
        _draw_image(figure.add_subplot(grid[index]), view)
    return figure


def event_details(views: Sequence[EventView], title: str) -> Figure:
    """A row for each event: charges, arrival times, and any waveforms of its brightest pixels."""
    widths = (1, 1, 1.25) if views[0].traces_mv else (1, 1)
    figure = new_figure(4.3 * sum(widths), 4.2 * len(views) + 0.3)
    figure.suptitle(literal(title))
    rows = figure.subplots(len(views), len(widths), squeeze=False, width_ratios=widths)
    for view, (charge, arrival, *rest) in zip(views, rows, strict=True):
        _draw_image(charge, view)
        times = camera.draw_arrival(arrival, view.image)
        _add_scale(arrival, times)
        arrival.set_title("Arrival time in samples, after cleaning", fontsize=10)
        for waveforms in rest:
            _draw_traces(waveforms, view)
    return figure


def check_picture_path(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise ValueError(f"{path}: a picture's name must end in {' or '.join(PICTURE_SUFFIXES)}")
    check_free(path, overwrite)


def save_picture(figure: Figure, path: Path, overwrite: bool = False) -> None:
    with publish(path, overwrite) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=110)
