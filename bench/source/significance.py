"""The Crab's significance in an hour, and that of an empty field."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bench.source.sky import Sky
from fact_data.spectrum import CRAB
from fact_filter.analysis.counting import select
from fact_filter.analysis.likelihood import likelihood_significance
from fact_filter.analysis.pieces import Piece
from fact_filter.analysis.sources import Part, grades_of
from fact_filter.analysis.statistics import li_ma_significance
from fact_filter.analysis.tally import Tally, alpha_of, total

EMPTY = CRAB.at_strength(0)
NAMES = ("box", "likelihood", "box_as_if_even")


def sigmas(pieces: Iterable[Piece]) -> list[float]:
    """As NAMES has them. The pieces are of one source and one model."""
    tally = Tally()
    for setup, table in pieces:
        tally.add(table, select(table, *setup.cuts, grades_of(setup)))
    counted = tally.close()
    sums = total(counted.counts)
    on, off = sums["on"], sums["off"]
    return [
        float(li_ma_significance(on, off, alpha_of(sums))),
        likelihood_significance([Part(setup, counted, None)]),
        float(li_ma_significance(on, off)),
    ]


def _empty_hours(sky: Sky, hours: int) -> dict[str, Any]:
    """Every hour begins with the source on the side that the dipole favours."""
    found = np.array([sigmas(sky.pieces(1, EMPTY)) for _ in range(hours)])
    return {x: {"mean": z.mean(), "width": z.std()} for x, z in zip(NAMES, found.T, strict=True)}


def measure(sky: Sky, trials: int) -> dict[str, Any]:
    crab = [sigmas(sky.pieces(10, CRAB)) for _ in range(10)]
    box, likelihood, _ = np.mean(crab, axis=0) / 10**0.5
    return {
        "crab_per_root_hour": {"box": box, "likelihood": likelihood},
        "empty_hours": _empty_hours(sky, trials),
        "empty_hours_with_dipole": _empty_hours(sky.with_dipole(0.11), trials),
    }
