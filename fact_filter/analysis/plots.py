"""The pictures of one source, drawn from its figures alone."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.ticker import LogLocator, NullFormatter

from fact_data.spectrum import CRAB, Spectrum
from fact_filter.analysis.results import Figures
from fact_filter.display.page import new_figure

ON, OFF, CLOUD = "#1f5fbf", "#aab3c0", "#d9a21b"
_DASHED: dict[str, Any] = {"lw": 0.8, "dashes": (4, 3)}


def _column(rows: list[Figures], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def _new_axes(height_inches: float) -> tuple[Figure, Axes]:
    figure = new_figure(height_inches=height_inches)
    return figure, figure.subplots()


def theta2(source: Figures) -> Figure:
    figure, axes = _new_axes(3.4)
    edges, on, off = (np.array(source["theta2"][name]) for name in ("edges_deg2", "on", "off"))
    axes.stairs(source["alpha"] * off, edges, fill=True, color=OFF, label="background")
    centres = (edges[1:] + edges[:-1]) / 2
    axes.errorbar(centres, on, np.sqrt(on), fmt="o", ms=4, color=ON, label="around the source")
    for cut in {cuts["theta2_deg2"] for cuts in source["cuts"]}:
        axes.axvline(cut, color="black", **_DASHED)
    axes.set(xlabel=r"$\theta^2$ (deg$^2$)", ylabel="events", xlim=edges[[0, -1]])
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))
    axes.locator_params("x", nbins=5)
    axes.legend(frameon=False)
    return figure


def sky_map(source: Figures) -> Figure:
    figure, axes = _new_axes(3.9)
    sky = source["sky_map"]
    significance, reach = np.array(sky["significance"]), sky["reach_deg"]
    ra, dec, labels = 0.0, 0.0, ("east of the source (deg)", "north of the source (deg)")
    # Next to the pole, the lines of right ascension are no grid.
    if source["dec_deg"] is not None and abs(source["dec_deg"]) < 80:
        ra, dec = source["ra_deg"], source["dec_deg"]
        labels = "right ascension (deg)", "declination (deg)"
        axes.xaxis.set_major_formatter(lambda value, _: f"{value % 360:g}")
    stretch, scale = 1 / math.cos(math.radians(dec)), max(significance.max(), 5)
    west, east = ra - reach * stretch, ra + reach * stretch
    extent = west, east, dec - reach, dec + reach
    image = axes.imshow(
        significance,
        "RdBu_r",
        aspect=stretch,
        vmin=-scale,
        vmax=scale,
        origin="lower",
        extent=extent,
    )
    diameter = 2 * sky["radius_deg"]
    axes.add_patch(Ellipse((ra, dec), diameter * stretch, diameter, fill=False, lw=0.8))
    axes.set(xlabel=labels[0], ylabel=labels[1], xlim=(east, west))
    axes.locator_params(nbins=5)
    figure.colorbar(image, label=r"significance ($\sigma$)", shrink=0.8)
    return figure


def spectrum(source: Figures) -> Figure:
    figure, axes = _new_axes(3.6)
    fitted = source["spectrum"]
    names = "energy_tev", "low_tev", "high_tev", "flux_per_tev_cm2_s", "error", "upper_limit"
    energy, low, high, *fluxes = (_column(fitted["points"], name) for name in names)
    flux, error, limit = fluxes * energy**2
    seen, widths = np.isnan(limit), np.array([energy - low, high - energy])
    axes.errorbar(energy[seen], flux[seen], error[seen], widths[:, seen], "o", ms=4, color=ON)
    if not seen.all():
        arrows = limit[~seen], 0.3 * limit[~seen], widths[:, ~seen]
        axes.errorbar(energy[~seen], *arrows, "none", color=ON, uplims=True, alpha=0.6)
    line = np.geomspace(low[0], high[-1], 50)
    axes.plot(line, line**2 * CRAB(line), color="black", label="Crab Nebula", **_DASHED)
    if source["flux_crab_upper_limit"] is None:
        model = Spectrum(*(fitted[name] for name in ("norm_per_tev_cm2_s", "index", "curvature")))
        axes.plot(line, line**2 * model(line), color=ON, lw=1, label="this source")
    axes.set(xscale="log", yscale="log", xlabel="energy (TeV)")
    axes.set_ylabel(r"$E^2\,dN/dE$ (TeV cm$^{-2}$ s$^{-1}$)")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def _label_times(axes: Axes, source: Figures) -> None:
    """Bins stand side by side, so that days, pauses and clock jumps take no room."""
    starts = np.array([point["start"].rstrip("Z") for point in source["light_curve"]], "M8[m]")
    gaps = np.flatnonzero(np.diff(starts).astype(int) > source["bin_minutes"]) + 1
    for each in axes.figure.axes if len(gaps) < 40 else ():
        for gap in gaps.tolist():
            each.axvline(gap, color=OFF, lw=0.8)
    ticks = range(0, len(starts), math.ceil(len(starts) / 4))
    labels, last_day = [], None
    for tick in ticks:
        day, clock = str(starts[tick]).split("T")
        labels.append(clock if day == last_day else f"{clock}\n{day}")
        last_day = day
    axes.set_xticks(ticks, labels)
    axes.set(xlim=(0, len(starts)), xlabel="UTC by the camera's clock")


def light_curve(source: Figures) -> Figure:
    bins = source["light_curve"]
    name, time, label = "excess_per_hour", "live_time_s", "excess per hour"
    if source["flux_crab"] is not None:
        name, time, label = "flux_crab", "flux_live_time_s", "flux (Crab units)"
    figure = new_figure(height_inches=5.2)
    top, rate, zenith = figure.subplots(3, sharex=True, height_ratios=(3, 1, 1))
    centres, seconds = np.arange(len(bins)) + 0.5, _column(bins, time)
    # A sliver of a bin says next to nothing, and its error bar would flatten all the others.
    shown = seconds >= 0.1 * np.median(seconds)
    values, errors = _column(bins, name)[shown], _column(bins, f"{name}_error")[shown]
    top.errorbar(centres[shown], values, errors, fmt="o", ms=3, lw=1, color=ON)
    top.axhline(0, color="black", lw=0.8)
    top.axhline(source[name], color=ON, **_DASHED)
    top.set_ylabel(label)
    rate.plot(centres[shown], _column(bins, "cosmic_ray_rate_hz")[shown], ".", color="black")
    rate.set(ylabel="cosmic rays\n(Hz)", ylim=(0, 1.15 * rate.get_ylim()[1]))
    zenith.plot(centres, _column(bins, "zenith_deg"), ".", color="black")
    zenith.set(ylabel="zenith\n(deg)", ylim=(0, max(1.15 * zenith.get_ylim()[1], 30)))
    for axes in top, rate, zenith:
        for start in np.flatnonzero(_column(bins, "cloudy")).tolist():
            axes.axvspan(start, start + 1, color=CLOUD, alpha=0.25, lw=0)
    _label_times(zenith, source)
    figure.align_ylabels()
    return figure
