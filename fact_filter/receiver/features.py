"""A receiver's summaries as features for any model, measured again from the images if need be."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from fact_data import Calibration, DataError
from fact_data.camera import N_PIXELS
from fact_data.streams import blaming
from fact_data.tables import Table, TableWriter, read_table
from fact_filter.chain import FEATURES, MEASURED, Cleaning, _chain, derive
from fact_filter.chain.chain import FIXED_CLEANING, thread
from fact_filter.model import CompiledModel
from fact_filter.model.inputs import ZENITH, select
from fact_filter.model.marks import NO_SHOWER
from fact_filter.model.predict import estimate
from fact_filter.model.regions import ESTIMATES
from fact_filter.model.tables import check_cleaning, cleaning_in, is_same_cleaning, stated_cleaning
from fact_filter.receiver.images import matching, read_image_file, sequence_of_images
from fact_filter.receiver.reading import MAX_FILE_ROWS, summary_files
from fact_filter.receiver.summary_files import read_columns, read_outline
from fact_filter.uplink.items import INVALID
from treeframe.cpu import instruction_sets

# A full spool drops the least gamma-like images first, so those that are left are no fair sample.
MOST_MISSING = 0.01
_OF_THE_SKY = ("noise_pe", "photoncharge_pedestal_mean", "photoncharge_pedestal_variance")
_OF_THE_IMAGE = [name for name in MEASURED if name not in _OF_THE_SKY]
_OF_THE_MODEL = (*ESTIMATES, "region", "threshold", "elsewhere_threshold", "keep")

Measure = Callable[[np.ndarray, float, np.ndarray], None]


def _is_as_strict(new: Cleaning, old: Cleaning) -> bool:
    """Whether all that `new` would leave of an event lies within what `old` has left."""

    def strictness(cleaning: Cleaning) -> np.ndarray:
        levels = cleaning.core_pe, cleaning.boundary_pe, cleaning.min_pixels
        limits = -cleaning.time_limit_samples, -(cleaning.dark_noise_pe or np.inf)
        return np.array([*levels, *limits], np.float32)

    return bool((strictness(new) >= strictness(old)).all())


def _as_cleaned(pixels: np.ndarray, noise_pe: float, features: np.ndarray) -> None:
    _chain.describe_pixels(thread.workspace, pixels, noise_pe, features)


@lru_cache(1)
def _cleaning_again(cleaning: Cleaning) -> Measure:
    settings = _chain.Settings(cleaning, instruction_sets()[0])
    tables = _chain.Tables(Calibration.flat())

    def measure(pixels: np.ndarray, noise_pe: float, features: np.ndarray) -> None:
        charge, arrival = np.zeros((2, N_PIXELS), np.float32)
        chid = pixels["chid"]
        charge[chid], arrival[chid] = pixels["charge_pe"], pixels["arrival_samples"]
        workspace = thread.workspace
        _chain.describe_charges(settings, tables, workspace, charge, arrival, noise_pe, features)

    return measure


def _measure(table: Table, images: list[Path], measure: Measure) -> tuple[Table, np.ndarray]:
    """The table with the features of the images that are there, and which rows those are."""
    rows, found = derive(table), np.zeros(len(table["sequence"]), bool)
    noise_pe = table["noise_pe"].tolist()
    for path, here, there in matching(table["sequence"], images, sequence_of_images):
        file, found[here] = read_image_file(path), True
        for row, image in zip(here.tolist(), there.tolist(), strict=True):
            measure(file.pixels_of(image), noise_pe[row], rows[row])
    return table | {name: rows[:, FEATURES.index(name)].copy() for name in _OF_THE_IMAGE}, found


def _without(table: Table, missing: np.ndarray, showers: int) -> Table:
    """Events that cannot be measured again count as invalid ones do."""
    if missing.sum() > max(MOST_MISSING * showers, 1):
        raise DataError(
            f"the model needs the events' images, and {missing.sum()} of {showers} are not there; "
            "wait until the run is delivered, or name only runs that have theirs"
        )
    gaps = {"verdict": INVALID, "live_time_s": 0} | dict.fromkeys(_OF_THE_IMAGE, np.nan)
    return table | {
        name: np.where(missing, table[name].dtype.type(gap), table[name])
        for name, gap in gaps.items()
    }


def read_features(
    path: Path,
    cleaning: Cleaning | None = None,
    columns: Collection[str] | None = None,
    from_images: bool = False,
) -> Table:
    """The rows of a file of summaries, as they would be with this cleaning and today's features.

    What the filter measured is exact, so it stands if it will do, unless `from_images` is set.
    Of `columns`, those are given that can be had.
    """
    facts, present = read_outline(path)
    recorded = cleaning_in(path, facts)
    images = sorted(path.parent.glob("images-*.h5"))
    differs = bool(cleaning and recorded and not is_same_cleaning(cleaning, recorded))
    lacks = any(name not in present and name in (columns or MEASURED) for name in _OF_THE_IMAGE)
    if not ((differs or lacks or from_images) and "noise_pe" in present):  # version 1 had no images
        if differs and cleaning:
            check_cleaning(path, cleaning)
        return read_columns(path, columns) if columns else read_table(path, max_rows=MAX_FILE_ROWS)

    measure: Measure = _as_cleaned
    if differs and cleaning and recorded:
        if not _is_as_strict(cleaning, recorded):
            raise DataError(
                f"{path} was made with {recorded}, but the model needs {cleaning}; "
                "images can be cleaned again only at levels that are as high or higher"
            )
        measure = _cleaning_again(cleaning)
    table = read_table(path, max_rows=MAX_FILE_ROWS)
    with blaming(path):
        showers = (table["size"] > 0) & (table["marks"] & NO_SHOWER == 0)
        table, found = _measure(table, images, measure)
        if differs or lacks:
            table = _without(table, showers & ~found, int(showers.sum()))
    return {name: values for name, values in table.items() if columns is None or name in columns}


def iter_features(
    source: Path, cleaning: Cleaning | None = None, from_images: bool = False
) -> Iterator[Table]:
    """Feature tables of a folder's events, or of those in a file of images. What the filter's
    model made of them is left out."""
    for path in summary_files(source if source.is_dir() else source.parent):
        table = read_features(path, cleaning, from_images=from_images)
        if not source.is_dir():
            table = select(table, np.isin(table["sequence"], sequence_of_images(source)))
        derived = dict(zip(FEATURES, derive(table).T, strict=True))
        table |= {name: derived[name] for name in FEATURES[len(MEASURED) :]}
        yield {name: values for name, values in table.items() if name not in _OF_THE_MODEL}


def recorded_cleaning(source: Path) -> Cleaning:
    """Version 1 did not record it, and by default had fixed levels."""
    return stated_cleaning(source if source.is_dir() else source.parent) or FIXED_CLEANING


def write_received(
    sources: list[Path], writer: TableWriter, cleaning: Cleaning, advance: Callable[[int], None]
) -> int:
    """Append a row for each event, measured from its image, and return how many have one."""
    images = 0
    for source in sources:
        for table in iter_features(source, cleaning, from_images=True):
            writer.append_with_gaps(table)
            images += int(np.isfinite(table["size"]).sum())
            advance(len(table["size"]))
    return images


def read_scored(path: Path, compiled: CompiledModel, columns: Collection[str]) -> Table:
    """At least these columns of a file, with this model's score, direction and energy."""
    wanted = {*columns, *MEASURED, ZENITH, "trigger_type", "verdict", "marks"}
    table = read_features(path, compiled.model.cleaning, wanted)
    unknown = dict.fromkeys(ESTIMATES, np.full(len(table["score"]), np.nan, np.float32))
    with blaming(path):
        return table | unknown | estimate(compiled, table)
