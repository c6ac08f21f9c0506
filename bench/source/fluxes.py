"""The flux that `analyze` finds against the one that was injected, and gammapy's of the export."""

import json
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bench.source.sky import Sky
from fact_data.spectrum import CRAB, Spectrum
from fact_filter.analysis.dl3 import write_dl3
from fact_filter.analysis.observations import observe
from fact_filter.analysis.pieces import Piece
from fact_filter.analysis.results import Figures, Options, source_figures
from fact_filter.analysis.sources import gather

GAMMAPY_FIT = Path(__file__).with_name("gammapy_fit.py")
NIGHT_HOURS = 4


def analysed(pieces: Iterable[Piece]) -> Figures:
    (source,) = gather(pieces)
    return source_figures(source, Options())


def steady_crab(skies: Mapping[str, Sky]) -> dict[str, Any]:
    """Hours enough that the pool's size limits the precision, which is given."""
    figures = {}
    for name, sky in skies.items():
        found = analysed(sky.pieces(100, CRAB))
        in_pool = found["excess_per_hour"] / 3600 * sky.gammas.exposure_s
        figures[name] = {x: found[x] for x in ("flux_crab", "excess_per_hour", "throughput")}
        figures[name]["error"] = np.hypot(found["flux_crab_error"] or np.nan, in_pool**-0.5)
    return figures


def coverage(sky: Sky, nights: int) -> dict[str, float]:
    """The pool and the response are finite, so the mean is not quite the injected flux."""
    found = [analysed(sky.pieces(NIGHT_HOURS, CRAB)) for _ in range(nights)]
    flux, error = (np.array([x[name] for x in found]) for name in ("flux_crab", "flux_crab_error"))
    return {
        "mean": flux.mean(),
        "error": error.mean(),
        "other_shape": np.mean([bool(x["spectrum"]["fitted"]) for x in found]),
        "covers_the_mean": (np.abs(flux - flux.mean()) < error).mean(),
        "covers_the_injected": (np.abs(flux - 1) < error).mean(),
    }


def against_gammapy(sky: Sky, python: Path) -> dict[str, Any]:
    figures = {}
    for name, spectrum in {
        "crab": CRAB,
        "index_2": Spectrum(1, 2),
        "index_3": Spectrum(1, 3),
    }.items():
        spectrum = spectrum.at_strength(1)
        pieces = list(sky.pieces(20, spectrum))
        with tempfile.TemporaryDirectory() as folder:
            write_dl3(Path(folder), observe(pieces).observations)
            command = [str(python), str(GAMMAPY_FIT), folder, str(spectrum.curvature)]
            theirs = json.loads(subprocess.check_output(command))
        ours = analysed(pieces)
        figures[name] = {
            "gammapy": theirs | {"flux_crab": theirs["flux_per_cm2_s"] / CRAB.flux()},
            "ours": {x: ours[x] for x in ("on", "off", "flux_crab", "flux_crab_error")},
        }
    return figures
