"""The figures of an analysis, as plain data for JSON and for the page."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from fact_data.spectrum import CRAB
from fact_filter.analysis import sky_map
from fact_filter.analysis.flux import Folding, crab_units
from fact_filter.analysis.light_curve import light_curve
from fact_filter.analysis.likelihood import likelihood_significance
from fact_filter.analysis.pieces import LeftOut
from fact_filter.analysis.sources import THETA2_EDGES_DEG2, Part, Source
from fact_filter.analysis.statistics import li_ma_significance
from fact_filter.analysis.tally import COUNTS, alpha_of, means, total

FORMAT = "fact-filter analysis"
FORMAT_VERSION = 2

Figures = dict[str, Any]

# COUNTS, and of the time that gives a flux: some of them again, what one Crab unit of this source
# would have given, and the throughput times the live time.
_AGAIN = ("on", "off", "background", "live_time_s")
_SUMS = np.dtype([*COUNTS.descr, *((f"flux_{x}", float) for x in (*_AGAIN, "unit", "throughput"))])


@dataclass(frozen=True)
class Options:
    bin_minutes: int | None = None
    above_tev: float = 1.0
    throughput: float | None = None  # instead of what the cosmic rays say

    def __post_init__(self) -> None:
        if not 0.2 <= self.above_tev <= 30:
            raise ValueError(f"a flux is given above 0.2 to 30 TeV, not {self.above_tev}")


def _or_none(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


def _utc(minute: int) -> str:
    return f"{datetime.fromtimestamp(60 * int(minute), UTC):%Y-%m-%dT%H:%MZ}"


def _in_both_units(flux: Figures, above_tev: float) -> Figures:
    crab = float(CRAB.flux(above_tev))
    return flux | {
        name.replace("crab", "per_cm2_s"): value and value * crab
        for name, value in flux.items()
        if "crab" in name
    }


def _figures(sums: np.void, above_tev: float) -> Figures:
    on, off, seconds = int(sums["on"]), int(sums["off"]), float(sums["live_time_s"])
    alpha = alpha_of(sums)
    per_hour = 3600 / seconds if seconds else math.nan
    flux = crab_units(*(float(sums[f"flux_{x}"]) for x in ("on", "off", "background", "unit")))
    flux_s, conditions = float(sums["flux_live_time_s"]), means(sums)
    return {
        "on": on,
        "off": off,
        "alpha": alpha,
        "excess": on - alpha * off,
        "significance": float(li_ma_significance(on, off, alpha)),
        "live_time_s": seconds,
        "excess_per_hour": _or_none((on - alpha * off) * per_hour),
        "excess_per_hour_error": _or_none(math.sqrt(max(on + alpha**2 * off, 1)) * per_hour),
        "background_per_hour": _or_none(alpha * off * per_hour),
        "cosmic_ray_rate_hz": _or_none(sums["cosmic_rays"] * per_hour / 3600),
        "zenith_deg": _or_none(conditions.zenith_deg),
        "noise_pe": _or_none(conditions.noise_pe),
        **_in_both_units(flux, above_tev),
        "flux_live_time_s": flux_s,
        "throughput": float(sums["flux_throughput"]) / flux_s if flux_s else None,
    }


def _sums(part: Part, unit_by_period: np.ndarray) -> np.ndarray:
    """_SUMS for each minute."""
    (_, counted, exposure), counts = part, part.counted.counts
    sums = np.zeros(len(counts), _SUMS)
    sums[list(COUNTS.names or ())] = counts
    if exposure:
        place = exposure.place(counted.period)
        for name in _AGAIN:
            sums[f"flux_{name}"] = counts[name] * (place >= 0)
        sums["flux_unit"] = (
            sums["flux_live_time_s"] * (unit_by_period / exposure.live_time_s)[place]
        )
        sums["flux_throughput"] = sums["flux_live_time_s"] * exposure.throughput[place]
    return sums


def _runs(parts: Sequence[Part], sums: Sequence[np.ndarray], above_tev: float) -> list[Figures]:
    places = defaultdict(list)
    for place, part in enumerate(parts):
        places[part.setup.run].append(place)
    return [
        {"night": night, "run_id": run_id}
        | {"start": _utc(min(parts[each].counted.minutes[0] for each in own))}
        | _figures(total(np.concatenate([sums[each] for each in own])), above_tev)
        for (night, run_id), own in sorted(places.items())
    ]


def source_figures(source: Source, options: Options) -> Figures:
    parts, no_flux_s = source.close(options.throughput)
    above_tev, folding = options.above_tev, Folding.of(parts, options.above_tev)
    flux, relative = folding.measure()
    by_part = [
        _sums(x, crab @ relative) for x, crab in zip(parts, folding.crab_by_period, strict=True)
    ]
    minutes, sums = np.concatenate([x.counted.minutes for x in parts]), np.concatenate(by_part)
    curve = light_curve(minutes, sums, options.bin_minutes)
    cuts = sorted({part.setup.cuts for part in parts})
    radius_deg = math.sqrt(min(theta2 for _, theta2 in cuts))
    name, simulated, position = source.target
    return {
        "source": name or "Unnamed source",
        "simulated": simulated,
        **dict(zip(("ra_deg", "dec_deg"), position or (None, None), strict=True)),
        "start": _utc(minutes.min()),
        "end": _utc(minutes.max() + 1),
        **_figures(total(sums), above_tev),
        "likelihood_significance": likelihood_significance(parts),
        **_in_both_units(flux, above_tev),
        "flux_above_tev": above_tev,
        "without_flux": [{"reason": x, "live_time_s": float(s)} for x, s in no_flux_s.items()],
        "events_repeat": source.loop.is_there(),
        "cloudy_live_time_s": float(curve.counts["live_time_s"][curve.cloudy].sum()),
        "cuts": [{"threshold": score, "theta2_deg2": theta2} for score, theta2 in cuts],
        "runs": _runs(parts, by_part, above_tev),
        "bin_minutes": curve.bin_minutes,
        "light_curve": [
            {"start": _utc(start), **_figures(each, above_tev), "cloudy": bool(cloudy)}
            for start, each, cloudy in zip(*curve[1:], strict=True)
        ],
        "theta2": {
            "edges_deg2": THETA2_EDGES_DEG2.round(6).tolist(),
            "on": source.theta2[0].tolist(),
            "off": source.theta2[1:].sum(axis=0).tolist(),
        },
        "sky_map": {
            "reach_deg": sky_map.REACH_DEG,
            "radius_deg": radius_deg,
            "significance": np.nan_to_num(source.sky_map.significance(radius_deg))
            .round(2)
            .tolist(),
        },
    }


def results(sources: Sequence[Source], left_out: LeftOut, options: Options) -> Figures:
    """Sources are never added together: the top level repeats the one observed longest."""
    each = sorted((source_figures(x, options) for x in sources), key=lambda x: -x["live_time_s"])
    plain = {name: x for name, x in each[0].items() if not isinstance(x, list | dict)}
    plain.pop("spectrum", None)
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        **plain,
        **asdict(left_out),
        "sources": each,
    }
