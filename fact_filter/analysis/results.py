"""The figures of an analysis, as plain data for JSON and for the page."""

import math
from datetime import UTC, datetime
from typing import Any

import numpy as np

from fact_filter.analysis import sky_map
from fact_filter.analysis.counting import total
from fact_filter.analysis.light_curve import light_curve, zenith_deg
from fact_filter.analysis.sources import THETA2_EDGES_DEG2, Observations, Source
from fact_filter.analysis.statistics import ALPHA, li_ma_significance

FORMAT = "fact-filter analysis"
FORMAT_VERSION = 1

Figures = dict[str, Any]


def _or_none(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def _utc(minute: int) -> str:
    return f"{datetime.fromtimestamp(60 * int(minute), UTC):%Y-%m-%dT%H:%MZ}"


def _figures(counts: np.void) -> Figures:
    on, off, seconds = int(counts["on"]), int(counts["off"]), float(counts["live_time_s"])
    per_hour = 3600 / seconds if seconds else math.nan
    return {
        "on": on,
        "off": off,
        "excess": on - ALPHA * off,
        "significance": float(li_ma_significance(on, off)),
        "live_time_s": seconds,
        "excess_per_hour": _or_none((on - ALPHA * off) * per_hour),
        # Seeing nothing is no precise measurement, so the error is at least one count.
        "excess_per_hour_error": _or_none(math.sqrt(max(on + ALPHA**2 * off, 1)) * per_hour),
        "background_per_hour": _or_none(ALPHA * off * per_hour),
        "cosmic_ray_rate_hz": _or_none(counts["hadrons"] * per_hour / 3600),
        "zenith_deg": _or_none(zenith_deg(counts)),
    }


def _source_figures(source: Source, bin_minutes: int | None) -> Figures:
    minutes, counts = source.by_minute(source.runs)
    curve = light_curve(minutes, counts, bin_minutes)
    radius_deg = math.sqrt(min(theta2 for _, theta2 in source.cuts))
    significance = source.sky_map.significance(radius_deg)
    runs = []
    for night, run_id in sorted(source.runs):
        run_minutes, run_counts = source.by_minute([(night, run_id)])
        identity = {"night": night, "run_id": run_id, "start": _utc(run_minutes[0])}
        runs.append(identity | _figures(total(run_counts)))
    return {
        "source": source.name,
        "simulated": source.simulated,
        **_figures(total(counts)),
        "cloudy_live_time_s": float(curve.counts["live_time_s"][curve.cloudy].sum()),
        "cuts": [
            {"threshold": score, "theta2_deg2": theta2} for score, theta2 in sorted(source.cuts)
        ],
        "runs": runs,
        "bin_minutes": curve.bin_minutes,
        "light_curve": [
            {"start": _utc(start), **_figures(sums), "cloudy": bool(cloudy)}
            for start, sums, cloudy in zip(
                curve.start_minutes, curve.counts, curve.cloudy, strict=True
            )
        ],
        "theta2": {
            "edges_deg2": THETA2_EDGES_DEG2.round(6).tolist(),
            "on": source.theta2[0].tolist(),
            "off": source.theta2[1:].sum(axis=0).tolist(),
        },
        "sky_map": {
            "reach_deg": sky_map.REACH_DEG,
            "radius_deg": radius_deg,
            "significance": np.nan_to_num(significance).round(2).tolist(),
        },
    }


def results(observations: Observations, bin_minutes: int | None = None) -> Figures:
    """Sources are never added together: the top level repeats the one observed longest."""
    sources = [_source_figures(source, bin_minutes) for source in observations.sources]
    sources.sort(key=lambda figures: -figures["live_time_s"])
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        **{name: value for name, value in sources[0].items() if not isinstance(value, list | dict)},
        "alpha": ALPHA,
        "unused_live_time_s": float(observations.unused_live_time_s),
        "repeated_live_time_s": float(observations.repeated_live_time_s),
        "sources": sources,
    }
