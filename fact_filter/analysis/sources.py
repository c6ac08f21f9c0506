"""Gather pieces by source, and each source's by setup."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fact_data import DataError
from fact_data.run_info import plain_name
from fact_data.sky import separation_deg
from fact_filter.analysis.counting import Selection, select
from fact_filter.analysis.exposure import (
    NO_RESPONSE,
    OTHER_CUTS,
    Exposure,
    expect_cosmic_rays,
    expose,
)
from fact_filter.analysis.grades import TYPICAL, Grades
from fact_filter.analysis.pieces import Piece, Setup, Target
from fact_filter.analysis.repeats import Loop
from fact_filter.analysis.response import Response
from fact_filter.analysis.sky_map import SkyMap
from fact_filter.analysis.statistics import OFF_REGIONS
from fact_filter.analysis.tally import Counted, Tally

THETA2_EDGES_DEG2 = np.linspace(0, 0.2, 21)
MAX_SOURCES = 200  # each takes a second to draw
MAX_MINUTES = 2**21  # four years of observing without a pause
SAME_PLACE_DEG = 0.05
_LOOP_CANDIDATES = 2**20  # a longer loop lasts for weeks

_acceptance = lru_cache(maxsize=16)(Response.acceptance)


def grades_of(setup: Setup) -> Grades:
    return setup.response.grades if setup.response else TYPICAL


class Part(NamedTuple):
    setup: Setup
    counted: Counted
    exposure: Exposure | None  # None if none of its time gives a flux


class Source:
    """All that was counted for one source, across runs and wobble positions."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.theta2 = np.zeros((1 + OFF_REGIONS, len(THETA2_EDGES_DEG2) - 1), int)
        self.sky_map, self.loop = SkyMap(), Loop(_LOOP_CANDIDATES)
        self._tallies: dict[Setup, Tally] = defaultdict(Tally)

    def is_at(self, target: Target) -> bool:
        """By position where both have one, since names are spelt in many ways and used twice."""
        own = self.target
        if own.simulated != target.simulated:
            return False
        if own.position and target.position:
            # Simulated sources of any name are put where the Crab is.
            near = separation_deg(*own.position, *target.position) < SAME_PLACE_DEG
            if not (near and own.simulated):
                return bool(near)
        return plain_name(own.name) == plain_name(target.name)

    def add(self, piece: Piece, selection: Selection) -> int:
        """Returns the number of minutes in the piece."""
        setup, table = piece
        name, position = self.target.name, self.target.position
        self.target = self.target._replace(
            name=name or setup.target.name, position=position or setup.target.position
        )
        self.theta2 += [np.histogram(x, THETA2_EDGES_DEG2)[0] for x in selection.theta2_deg2.T]
        self.sky_map.add(table, selection)
        self.loop.add(selection.candidates)
        return self._tallies[setup].add(table, selection)

    def close(self, throughput: float | None = None) -> tuple[list[Part], dict[str, float]]:
        """The parts, and the live time that gives no flux, by reason."""
        counted = {setup: tally.close() for setup, tally in self._tallies.items()}
        faults = {
            setup: expect_cosmic_rays(each, setup.response)
            for setup, each in counted.items()
            if setup.response
        }
        counts = np.concatenate([each.counts for each in counted.values()])
        counts = counts[counts["due_cosmic_rays"] > 0]
        ratio = (counts["cosmic_rays"].sum() + 1) / (counts["due_cosmic_rays"].sum() + 1)
        parts, left_out_s = [], defaultdict[str, float](float)
        for setup, each in counted.items():
            response, exposure = setup.response, None
            if response and (acceptance := _acceptance(response, *setup.cuts)):
                stated = throughput or setup.throughput or None
                exposure = expose(
                    each, response, acceptance, faults[setup], ratio, stated, left_out_s
                )
            else:
                reason = OTHER_CUTS if response else NO_RESPONSE
                left_out_s[reason] += each.counts["live_time_s"].sum()
            parts.append(Part(setup, each, exposure))
        return parts, left_out_s


def gather(
    pieces: Iterable[Piece], also: Callable[[Piece, Selection], None] = lambda piece, found: None
) -> list[Source]:
    """`also` sees each piece, with what counts in it."""
    sources: list[Source] = []
    minutes = 0
    for piece in pieces:
        source = next((each for each in sources if each.is_at(piece.setup.target)), None)
        if source is None:
            sources.append(source := Source(piece.setup.target))
        selection = select(piece.table, *piece.setup.cuts, grades_of(piece.setup))
        also(piece, selection)
        minutes += source.add(piece, selection)
        if len(sources) > MAX_SOURCES or minutes > MAX_MINUTES:
            raise DataError(
                f"the summaries are over the limit of {MAX_SOURCES} sources or {MAX_MINUTES} "
                "minutes by the camera's clock; analyse fewer runs at once"
            )
    return sources
