"""An analysis in sentences, for the page and the terminal alike."""

import math

from fact_filter.analysis.results import Figures
from fact_filter.analysis.statistics import ALPHA, DETECTION_SIGMAS

SIGMA, TIMES = "\N{GREEK SMALL LETTER SIGMA}", "\N{MULTIPLICATION SIGN}"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def clock(utc: str) -> str:
    return utc.rstrip("Z").replace("T", " ")


def with_error(figures: Figures, name: str, unit: float = 1.0) -> str | None:
    """To two digits of the error."""
    if figures[name] is None:
        return None
    value, error = figures[name] / unit, figures[f"{name}_error"] / unit
    digits = max(1 - math.floor(math.log10(error)), 0) if error else 2
    return f"{value:,.{digits}f} ± {error:,.{digits}f}"


def title(source: Figures) -> str:
    return source["source"] + (" (simulated)" if source["simulated"] else "")


def _flux(source: Figures) -> str:
    if source["flux_crab"] is None:
        return ""
    is_seen = source["likelihood_significance"] >= DETECTION_SIGMAS and source["flux_crab"] > 0
    limit = None if is_seen else source["flux_crab_upper_limit"]
    physical = source["flux_per_cm2_s_upper_limit" if limit else "flux_per_cm2_s"]
    power = math.floor(math.log10(physical))
    unit = f"{TIMES} 10{str(power).translate(_SUPERSCRIPTS)} per cm² and second"
    start = f" Its flux above {source['flux_above_tev']:g} TeV is"
    if limit:
        return (
            f"{start} below {limit:.2g} Crab, or {physical / 10**power:.1f} {unit}, "
            "at 95% confidence."
        )
    physical = with_error(source, "flux_per_cm2_s", 10**power)
    return f"{start} {with_error(source, 'flux_crab')} Crab, or ({physical}) {unit}."


def answer(source: Figures) -> str:
    """Whether the source was seen, how strongly and when, and how bright it is."""
    if source["events_repeat"]:
        return (
            f"{title(source)} cannot be judged: the same events repeat, as in a looped replay, so "
            "its significances, flux and sky map mean nothing."
        )
    sigmas = source["likelihood_significance"]
    start, end = clock(source["start"]), clock(source["end"])
    end = end.removeprefix(start[:11])
    return (
        f"{title(source)} was {'detected' if sigmas >= DETECTION_SIGMAS else 'not detected'}, "
        f"with {sigmas:.1f}{SIGMA} in {duration(source['live_time_s'])} "
        f"between {start} and {end} UTC.{_flux(source)}"
    )


def source_notes(source: Figures) -> list[str]:
    if source["events_repeat"]:  # which also looks like an uneven camera, or like clouds
        return ["Since the events repeat, the following figures show only that the filter ran."]
    notes = [
        f"{duration(each['live_time_s'])} of live time gives no flux, because {each['reason']}."
        for each in source["without_flux"]
    ]
    if source["alpha"] != ALPHA:
        notes.append(
            f"Cosmic rays show that the camera was uneven, as with a dead board: the on region had "
            f"{source['alpha'] / ALPHA:.1%} of an off region's background. That is allowed for."
        )
    if source["cloudy_live_time_s"]:
        effect = "its rates are too low" if source["flux_crab"] is None else "its flux corrected"
        notes.append(
            f"During {duration(source['cloudy_live_time_s'])}, too few cosmic rays came for a "
            f"clear sky. That time is included, and {effect}."
        )
    if len(source["cuts"]) > 1:
        notes.append(
            "The runs were counted with different cuts, so their rates differ for that reason too. "
            "Fluxes do not."
        )
    return notes


def folder_notes(figures: Figures) -> list[str]:
    notes = {
        "unused_live_time_s": "{} of live time is left out: no source was in view, it was too near "
        "the camera's centre to have off regions, or the model estimated no directions.",
        "repeated_live_time_s": "{} of live time was recorded more than once, and counts once.",
        "marked_events": "{} triggers were flashes, floods of one image, incomplete or invalid. "
        "They count as neither gammas nor cosmic rays.",
        "untimed_events": "The camera's clock stood still for {} events. They are counted, and "
        "their live time is estimated from the rate of the others, where there are any.",
    }
    return [
        note.format(duration(figures[name]) if name.endswith("_s") else f"{figures[name]:,}")
        for name, note in notes.items()
        if figures[name]
    ]
