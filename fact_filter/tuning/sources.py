"""Where a search gets its events: tables, which are cleaned already, raw files or the simulator.

A source has events for the search at any cleaning that it supports, and the events for the final
training. The held-out part of those is never among the first.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from fact_data import CalibrationFiles, is_photon_stream
from fact_data.tables import TableWriter
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.feed.features import write_features
from fact_filter.feed.places import Options
from fact_filter.feed.survey import Account, survey
from fact_filter.model.inputs import n_rows
from fact_filter.training.events import Events
from fact_filter.training.files import read_events, read_sample
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.simulated import Sizes, simulate_events
from stream_sim import TRAINING_SITE, Site

Advance = Callable[[int], None] | None


def _is_raw(path: Path) -> bool:
    return ".fits" in path.name.lower() or (path.is_file() and is_photon_stream(path))


@dataclass(frozen=True)
class Files:
    """What a user named: tables, raw files, or nothing."""

    signal: Sequence[Path]
    background: Sequence[Path]
    shares: tuple[float, float] = (1.0, 1.0)
    calibration: CalibrationFiles = field(default_factory=CalibrationFiles)

    def __post_init__(self) -> None:
        paths = [*self.signal, *self.background]
        if bool(self.signal) != bool(self.background):
            raise ValueError("give both --signal and --background, or neither, to simulate")
        if len({path.resolve() for path in paths}) < len(paths):
            raise ValueError("a file is named twice")
        if len(set(map(_is_raw, paths))) > 1:
            raise ValueError("give tables or raw files, not both; `features` makes tables")
        if self.shares != (1, 1) and not self.are_tables:
            raise ValueError("--signal-share and --background-share describe tables; none is given")
        if self.calibration != CalibrationFiles() and (self.are_tables or not paths):
            raise ValueError("calibration files are for raw files; none is given")

    @property
    def are_tables(self) -> bool:
        return bool(self.signal) and not _is_raw(self.signal[0])


class Source(Protocol):
    @property
    def can_clean(self) -> bool: ...

    @property
    def final_count(self) -> int | None:
        """The total of what `final_events` reports to `advance`, if it reports."""

    def search_events(self, cleaning: Cleaning, jobs: int) -> Pair: ...

    def final_events(self, cleaning: Cleaning, jobs: int, advance: Advance) -> Events: ...


@dataclass(frozen=True)
class Tables:
    events: Events
    can_clean, final_count = False, None

    def search_events(self, cleaning: Cleaning, jobs: int) -> Pair:
        return self.events.training

    def final_events(self, cleaning: Cleaning, jobs: int, advance: Advance) -> Events:
        return self.events


@dataclass(frozen=True)
class Simulation:
    """The search has the first of the events on which `train` would fit."""

    sizes: Sizes
    seed: int
    site: Site
    images: int  # of each kind that a trial fits to; more are needed to judge it
    can_clean = True

    @property
    def final_count(self) -> int:
        return self.sizes.total

    def search_events(self, cleaning: Cleaning, jobs: int) -> Pair:
        gammas = min(self.sizes.gammas, 3 * self.images)
        background = min(self.sizes.background, 6 * self.images)
        few = Sizes(gammas, background, held_out_gammas=1, held_out_background=1)
        return simulate_events(few, self.seed, self.site, cleaning, jobs).training

    def final_events(self, cleaning: Cleaning, jobs: int, advance: Advance) -> Events:
        return simulate_events(self.sizes, self.seed, self.site, cleaning, jobs, advance)


def _read_raw(files: Files, cleaning: Cleaning, seed: int) -> Pair:
    """The rows are numbered, in the column `row`."""

    def sample(paths: Sequence[Path]) -> Sample:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "features.h5"
            options, account = Options(files.calibration, seed=seed), Account()
            with TableWriter(path) as writer:
                write_features(survey(paths, account), writer, options, cleaning, account, jobs=1)
            account.raise_if_damaged()
            read = read_sample([path])
        return replace(read, table=read.table | {"row": np.arange(n_rows(read.table))})

    return Pair(sample(files.signal), sample(files.background))


@dataclass(frozen=True)
class RawFiles:
    """Events are divided once, at the standard cleaning, and keep their sides at every other."""

    files: Files
    seed: int
    divided: Events
    can_clean, final_count = True, None

    def search_events(self, cleaning: Cleaning, jobs: int) -> Pair:
        return self.final_events(cleaning, jobs, None).training

    def final_events(self, cleaning: Cleaning, jobs: int, advance: Advance) -> Events:
        if cleaning == STANDARD_CLEANING:
            return self.divided
        pair = _read_raw(self.files, cleaning, self.seed)
        training, held_out = (
            Pair(
                pair.signal.part(side.signal.table["row"]),
                pair.background.part(side.background.table["row"]),
            )
            for side in (self.divided.training, self.divided.held_out)
        )
        return Events(training, held_out, cleaning, self.divided.origin)


def open_source(
    files: Files, keep: float, site: Path | None, events: int | None, images: int, seed: int
) -> Source:
    """`site` and `events` are for the simulator, which is used if there are no files."""
    if not files.signal:
        conditions = Site.load(site, TRAINING_SITE) if site else TRAINING_SITE
        return Simulation(Sizes.for_keep(keep, events), seed, conditions, images)
    if site or events is not None:
        raise ValueError("--site and --events are for simulating; they cannot change your files")
    if files.are_tables:
        return Tables(read_events(files.signal, files.background, keep, *files.shares))
    return RawFiles(files, seed, Events.divide(_read_raw(files, STANDARD_CLEANING, seed), keep))
