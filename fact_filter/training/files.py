"""Samples from users' tables and from the receiver's folders."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fact_data.errors import DataError
from fact_data.streams import blaming
from fact_data.tables import Table, iter_table, read_table, table_columns, table_length
from fact_filter.chain import STANDARD_CLEANING, Cleaning
from fact_filter.model import Model
from fact_filter.model.inputs import n_rows
from fact_filter.model.predict import check_columns, check_images
from fact_filter.model.tables import check_cleaning, stated_cleaning
from fact_filter.receiver.features import read_features
from fact_filter.receiver.reading import summary_files
from fact_filter.training.events import LEAST_HELD_OUT, MOST_HELD_OUT, Events
from fact_filter.training.sample import COLUMNS, Pair, Sample
from fact_filter.training.settings import check_share

MAX_ROWS = 30_000_000  # training holds them in memory, at 40 bytes each and 200 more for an image


def _is_prescaled(path: Path) -> bool:
    """Whether rows stand for several triggers. Whole summaries have the column `weight` too, but
    there it is 0 for the events that were not kept, and every row is one trigger."""
    if path.is_dir() or "weight" not in table_columns(path):
        return False
    weights = read_table(path, ["weight"], numeric=True)["weight"]
    if not (weights >= 0).all() or np.isinf(weights).any():
        raise DataError(f"{path}: a weight is negative or no number")
    if (weights == 0).any() and (weights % 1 == 0).all():
        return False
    if (weights[weights < 1] > 0).any():
        raise DataError(f"{path}: a weight must say how many triggers its row stands for")
    return bool((weights > 1).any())


def _chunks(path: Path, cleaning: Cleaning | None) -> Iterator[Table]:
    wanted = [name for name in COLUMNS if name != "weight" or _is_prescaled(path)]
    if path.is_dir():
        yield from (read_features(file, cleaning, wanted) for file in summary_files(path))
        return
    if cleaning:
        check_cleaning(path, cleaning)
    present = table_columns(path)
    yield from iter_table(path, [name for name in wanted if name in present or name == "size"])


def iter_samples(
    paths: Sequence[Path], share: float = 1.0, cleaning: Cleaning | None = None
) -> Iterator[tuple[Path, Sample]]:
    """The physics triggers, a chunk at a time. With `cleaning`, only as that leaves them."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("a table is named twice")
    for path in paths:
        for chunk in _chunks(path, cleaning):
            with blaming(path):
                sample = Sample.of(chunk, share)
            yield path, sample


def _too_long(path: Path) -> DataError:
    return DataError(f"{path}: training has a limit of {MAX_ROWS:,} rows of each kind")


def read_sample(
    paths: Sequence[Path], share: float = 1.0, cleaning: Cleaning | None = None
) -> Sample:
    """All rows. A column that only some tables have is NaN for the others."""
    for path in paths:
        if not path.is_dir() and (table_length(path) or 0) > MAX_ROWS:
            raise _too_long(path)

    def chunks() -> Iterator[Sample]:
        rows = 0
        for path, sample in iter_samples(paths, share, cleaning):
            if "weight" in sample.table:
                raise DataError(
                    f"{path} is prescaled, as its column `weight` shows, and only `calibrate` "
                    "allows for that; give all summaries, or the receiver's folder"
                )
            if (rows := rows + n_rows(sample.table)) > MAX_ROWS:
                raise _too_long(path)
            yield sample

    return Sample.join(chunks(), share)


def read_events(
    signal: Sequence[Path],
    background: Sequence[Path],
    keep: float,
    signal_share: float = 1.0,
    background_share: float = 1.0,
    model: Model | None = None,
) -> Events:
    """`model` is the one that these events are to refine, if any."""
    check_share("--keep", keep)
    if {path.resolve() for path in signal} & {path.resolve() for path in background}:
        raise ValueError("the same table is given as signal and as background")
    stated = filter(None, map(stated_cleaning, [*signal, *background]))
    cleaning = model.cleaning if model else next(stated, STANDARD_CLEANING)
    pair = Pair(
        read_sample(signal, signal_share, cleaning),
        read_sample(background, background_share, cleaning),
    )
    most_held_out = MOST_HELD_OUT
    if model is not None:
        for path, sample in ((signal[0], pair.signal), (background[0], pair.background)):
            with blaming(path):
                check_columns(model, sample.columns)
                check_images(model, sample.inputs)
        # These may be the tables that grew it; holding out more would reach rows that it knows.
        if isinstance(share := model.provenance.get("held_out_share"), float):
            most_held_out = min(max(share, LEAST_HELD_OUT), MOST_HELD_OUT)
    events = Events.divide(pair, keep, most_held_out)
    origin = {
        "signal": [path.name for path in signal],
        "background": [path.name for path in background],
        "shares_of_triggers": [signal_share, background_share],
    }
    return replace(events, cleaning=cleaning, origin={**events.origin, **origin})
