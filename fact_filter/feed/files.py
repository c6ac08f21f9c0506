"""Any file of events as raw events, with the constants and the pointing that belong to it.

Raw FITS is taken as it is, and a photon stream is turned into waveforms.
"""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fact_data
from fact_data import CalibrationFiles, DataError, Event, EventFile, Run, RunInfo
from fact_data.calibration_files import with_files
from fact_filter.feed import constants, estimates, pointing
from fact_filter.feed.estimates import ESTIMABLE, Estimate
from fact_filter.feed.places import Options
from fact_filter.feed.pointing import Logs, Part
from fact_filter.feed.survey import Account, is_observation

MOST_TO_ESTIMATE_FROM = 60_000  # events: a quarter of an hour


class Recording(NamedTuple):
    path: Path
    run: Run
    events: Iterator[Event]
    length: int | None = None  # of the whole file; a photon stream does not state it
    lacks_sky: bool = False  # real events, whose source only the logs can tell
    start_s: float = 0  # Unix time, if it was asked for


def _lacking(origins: dict[str, str]) -> list[str]:
    return [kind for kind in ESTIMABLE if origins[kind] == constants.DEFAULT]


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def run_of(
    file: EventFile,
    options: Options,
    account: Account,
    estimate: Callable[[], Estimate | None] = lambda: None,
) -> Run:
    """`estimate` is asked only if the camera's constants are not all there."""
    if not file.from_camera:
        return file.run_with(options.files)
    run, origins = constants.choose(file, options, account.note)
    if (lacking := _lacking(origins)) and options.estimate and (found := estimate()):
        run = replace(run, calibration=found.applied(run.calibration, lacking))
        origins |= dict.fromkeys(lacking, f"estimated from {found.showers} showers")
    origins = {kind: _printable(origin) for kind, origin in origins.items()}
    account.constants[str(file.path)] = origins
    return replace(run, info=replace(file.info or RunInfo(), constants=origins))


def open_recording(
    path: Path,
    options: Options,
    account: Account,
    skip: int = 0,
    estimate: Callable[[], Estimate | None] = lambda: None,
    threads: int = 0,
) -> Recording:
    if fact_data.is_photon_stream(path):
        from stream_sim import photon_stream_events

        run, events = photon_stream_events(path, options.seed)
        own = CalibrationFiles(bad_pixels=options.files.bad_pixels)
        run = replace(run, calibration=with_files(run.calibration, own))
        return Recording(path, run, itertools.islice(events, skip, None), None, not run.simulated)
    file = fact_data.open_events(path, threads=threads)
    if file.unclosed:
        account.left_unclosed(path)
    run, length = run_of(file, options, account, estimate), None if file.unclosed else len(file)
    return Recording(path, run, file.starting_at(skip), length, file.from_camera)


def estimate_from(paths: Iterable[Path], options: Options) -> Estimate | None:
    """From the first showers in these runs of one night. Their faults are for others to tell."""
    account, lacking = Account(quiet=True), set()

    def showers() -> Generator[np.ndarray, None, None]:
        for path in paths:
            with suppress(DataError, OSError), fact_data.open_events(path) as file:
                if file.from_camera and is_observation(file, account):
                    run, origins = constants.choose(file, options, account.note)
                    lacking.update(_lacking(origins))
                    yield from estimates.showers(run.calibration, file)

    with closing(showers()) as found:
        images = filter(len, itertools.islice(found, MOST_TO_ESTIMATE_FROM))
        enough = list(itertools.islice(images, estimates.ENOUGH_SHOWERS))
    return estimates.estimate(enough, "cell_times" in lacking)


class Nights:
    """Divides recordings by their targets. It keeps the logs of the night that it saw last."""

    def __init__(
        self, options: Options, account: Account, wait: Callable[[int], bool] | None = None
    ) -> None:
        self._options, self._account, self._wait = options, account, wait
        self._last: tuple[tuple[list[Path], int], Logs] | None = None

    def parts(self, recording: Recording) -> Iterator[Part]:
        run = recording.run
        if not recording.lacks_sky:
            return iter([Part(run, recording.events)])
        place = self._options.log_folders(recording.path, run.night), run.night
        if not self._last or self._last[0] != place:
            self._last = place, Logs(*place, self._account.skip, self._wait)
            if not self._last[1].has_drive:
                self._account.note(
                    f"found no drive log of {run.night}, so its runs have no source; "
                    "name the logs' folder with --aux"
                )
        return pointing.parts(run, recording.events, self._last[1])
