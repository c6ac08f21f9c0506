"""The pictures of one source, drawn from its figures alone."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from fact_filter.analysis.results import Figures
from fact_filter.analysis.statistics import ALPHA
from fact_filter.display.page import new_figure

ON, OFF, CLOUD = "#1f5fbf", "#aab3c0", "#d9a21b"


def _theta2(axes: Axes, source: Figures) -> None:
    edges, on, off = (np.array(source["theta2"][name]) for name in ("edges_deg2", "on", "off"))
    axes.stairs(ALPHA * off, edges, fill=True, color=OFF, label="off regions, mean")
    axes.errorbar(
        (edges[1:] + edges[:-1]) / 2, on, np.sqrt(on), fmt="o", ms=4, color=ON, label="on"
    )
    for theta2 in {cuts["theta2_deg2"] for cuts in source["cuts"]}:
        axes.axvline(theta2, color="black", lw=0.8, dashes=(4, 3))
    axes.set(xlabel=r"$\theta^2$ (deg$^2$)", ylabel="events", xlim=edges[[0, -1]])
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))
    axes.legend(frameon=False)


def _sky_map(axes: Axes, source: Figures) -> None:
    sky = source["sky_map"]
    significance, reach = np.array(sky["significance"]), sky["reach_deg"]
    scale = max(significance.max(), 5)
    image = axes.imshow(
        significance,
        origin="lower",
        extent=(-reach, reach, -reach, reach),
        cmap="RdBu_r",
        vmin=-scale,
        vmax=scale,
    )
    axes.add_patch(Circle((0, 0), sky["radius_deg"], fill=False, lw=0.8))
    axes.set(xlabel="east of the source (deg)", ylabel="north (deg)", xlim=(reach, -reach))
    axes.figure.colorbar(image, label=r"significance ($\sigma$)", shrink=0.85)


def detection(source: Figures) -> Figure:
    figure = new_figure(10, 4.2)
    left, right = figure.subplots(1, 2)
    _theta2(left, source)
    _sky_map(right, source)
    return figure


def _label_times(axes: Axes, source: Figures) -> None:
    """Bins stand side by side, so that days, pauses and clock jumps take no room."""
    starts = np.array([point["start"].rstrip("Z") for point in source["light_curve"]], "M8[m]")
    gaps = np.flatnonzero(np.diff(starts).astype(int) > source["bin_minutes"]) + 1
    for each in axes.figure.axes if len(gaps) < 40 else ():
        for gap in gaps.tolist():
            each.axvline(gap, color=OFF, lw=0.8)
    ticks = range(0, len(starts), math.ceil(len(starts) / 8))
    labels, last_day = [], None
    for tick in ticks:
        day, clock = str(starts[tick]).split("T")
        labels.append(clock if day == last_day else f"{clock}\n{day}")
        last_day = day
    axes.set_xticks(ticks, labels)
    axes.set(xlim=(0, len(starts)), xlabel="UTC by the camera's clock")


def light_curve(source: Figures) -> Figure:
    def column(name: str) -> np.ndarray:
        return np.array([point[name] for point in source["light_curve"]], float)

    figure = new_figure(10, 6)
    excess, rate, zenith = figure.subplots(3, sharex=True, height_ratios=(3, 1, 1))
    centres = np.arange(len(source["light_curve"])) + 0.5
    # A sliver of a bin says next to nothing, and its error bar would flatten all the others.
    shown = column("live_time_s") >= 0.1 * np.median(column("live_time_s"))
    values, errors = column("excess_per_hour")[shown], column("excess_per_hour_error")[shown]
    excess.errorbar(centres[shown], values, errors, fmt="o", ms=4, color=ON)
    excess.axhline(0, color="black", lw=0.8)
    excess.axhline(source["excess_per_hour"], color=ON, lw=0.8, dashes=(4, 3))
    excess.set_ylabel("excess per hour")
    rate.plot(centres[shown], column("cosmic_ray_rate_hz")[shown], ".", color="black")
    rate.set(ylabel="cosmic rays\n(Hz)", ylim=(0, 1.15 * rate.get_ylim()[1]))
    zenith.plot(centres, column("zenith_deg"), ".", color="black")
    zenith.set_ylabel("zenith\n(deg)")
    for axes in excess, rate, zenith:
        for start in np.flatnonzero(column("cloudy")).tolist():
            axes.axvspan(start, start + 1, color=CLOUD, alpha=0.25, lw=0)
    _label_times(zenith, source)
    figure.align_ylabels()
    return figure
