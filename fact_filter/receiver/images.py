"""Read the images in a receiver's folder, and join them to their summaries."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from fact_data import DataError
from fact_data.camera import N_PIXELS
from fact_data.streams import blaming
from fact_data.tables import Table
from fact_data.tables.hdf5_reader import VERSION_KEY, explaining_damage
from fact_filter.chain._chain import PIXEL
from fact_filter.receiver.reading import MAX_FILE_ROWS, gap, join_tables, stored_files
from fact_filter.receiver.summary_files import read_rows
from fact_filter.uplink._packing import IMAGE_COLUMNS, PIXEL_COLUMNS

MAX_FILE_PIXELS = 2**26  # five times what the receiver puts in one file
_IDENTITY = {"night": "u4", "run_id": "u4", **IMAGE_COLUMNS}


class ImageFile(NamedTuple):
    attributes: dict[str, Any]
    images: Table
    pixels: np.ndarray  # PIXEL, image after image
    starts: list[int]  # one more than there are images

    def pixels_of(self, image: int) -> np.ndarray:
        return self.pixels[self.starts[image] : self.starts[image + 1]]


def is_received(path: Path) -> bool:
    """Whether this is a file of images, a receiver's folder or one run's. A folder of raw files is
    not, even with a receiver's folder inside it."""
    if not path.is_dir():
        return path.match("images-*.h5")
    return (path / "run.json").exists() or any(path.glob("*/run.json"))


def image_files(path: str | PathLike[str]) -> list[Path]:
    """One such file, or those in a receiver's folder, one run's, or any above them."""
    return [Path(path)] if Path(path).is_file() else stored_files(path, "images")


def _read_group(path: Path, name: str, kinds: dict[str, str], most_rows: int) -> Table:
    with blaming(path), explaining_damage(), h5py.File(path) as file:
        if name not in file:
            raise DataError("it is not one of the receiver's files of images")
        columns = {column: file[name][column] for column in kinds}
        (shape, *others) = {column.shape for column in columns.values()}
        if others or len(shape) != 1 or not 0 < shape[0] <= most_rows:
            raise DataError(f"its {name} must be columns of one length, from 1 to {most_rows}")
        return {column: columns[column].astype(kind)[:] for column, kind in kinds.items()}


def read_image_file(path: Path) -> ImageFile:
    images = _read_group(path, "images", _IDENTITY, MAX_FILE_ROWS)
    columns = _read_group(path, "pixels", PIXEL_COLUMNS, MAX_FILE_PIXELS)
    counts, chid = images["n_pixels"].astype(np.int64), columns["chid"]
    with blaming(path), explaining_damage(), h5py.File(path) as file:
        if counts.sum() != len(chid) or counts.min() < 1 or chid.max() >= N_PIXELS:
            raise DataError("its pixels do not fit its images, or the camera")
        places = np.sort(np.repeat(np.arange(len(counts)) * N_PIXELS, counts) + chid)
        if (places[1:] == places[:-1]).any():
            raise DataError("an image has a pixel twice")
        if not np.isfinite(columns["charge_pe"] + columns["arrival_samples"]).all():
            raise DataError("an image's charges and times must be finite")
        attributes = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in file.attrs.items()
            if name != VERSION_KEY
        }
    pixels = np.empty(len(chid), PIXEL)
    for name, values in columns.items():
        pixels[name] = values
    return ImageFile(attributes, images, pixels, [0, *np.cumsum(counts).tolist()])


def sequence_of_images(path: Path) -> np.ndarray:
    return _read_group(path, "images", {"sequence": "i8"}, MAX_FILE_ROWS)["sequence"]


def _sequence_of_summaries(path: Path) -> np.ndarray:
    return read_rows(path, ["sequence"])["sequence"]


@lru_cache(4096)  # a published file never changes
def _span(path: Path, changed_ns: int, read: Callable[[Path], np.ndarray]) -> tuple[int, int]:
    sequence = read(path)
    return int(sequence.min(initial=2**62)), int(sequence.max(initial=-1))


def matching(
    sequence: np.ndarray, paths: Sequence[Path], read: Callable[[Path], np.ndarray]
) -> Iterator[tuple[Path, np.ndarray, np.ndarray]]:
    """Each of a run's files that has some of these events, with their places here and there.

    On a thin link images arrive long after their summaries, so the files do not go in pairs.
    """
    for path in paths:
        first, last = _span(path, path.stat().st_mtime_ns, read)
        if ((first <= sequence) & (sequence <= last)).any():
            _, here, there = np.intersect1d(sequence, read(path), return_indices=True)
            if len(here):
                yield path, here, there


def _summaries_of(sequence: np.ndarray, run: Path, columns: Sequence[str] | None) -> Table:
    joined: dict[str, np.ndarray] = {"has_summary": np.zeros(len(sequence), bool)}
    paths = sorted(run.glob("summaries-*.h5"))
    for path, here, there in matching(sequence, paths, _sequence_of_summaries):
        joined["has_summary"][here] = True
        for name, values in read_rows(path, columns).items():
            if name not in joined:
                joined[name] = gap(values, len(sequence))
            joined[name][here] = values[there]
    return joined


def iter_images(
    folder: str | PathLike[str], columns: Sequence[str] | None = None
) -> Iterator[tuple[dict[str, Any], Table]]:
    """Each file's attributes, and a row for each of its images in the order of the events.

    The cells of `chid`, `ring`, `charge_pe` and `arrival_samples` are arrays, with one value for
    each pixel. `columns` names those of the summaries to go with them; the default is all.
    """
    own = {*_IDENTITY, *PIXEL_COLUMNS, "has_summary"}
    wanted = None if columns is None else ["sequence", *(x for x in columns if x not in own)]
    for path in image_files(folder):
        file = read_image_file(path)
        order = np.argsort(file.images["sequence"], kind="stable")
        table = {name: values[order] for name, values in file.images.items()}
        spans = [slice(*file.starts[image : image + 2]) for image in order.tolist()]
        for name in PIXEL_COLUMNS:
            values = file.pixels[name].copy()
            table[name] = np.fromiter(map(values.__getitem__, spans), object, len(spans))
        yield file.attributes, _summaries_of(table["sequence"], path.parent, wanted) | table


def iter_sizes(folder: Path) -> Iterator[tuple[Path, Table]]:
    """Each file, with only the `event_num` and `size` of the rows that `iter_images` gives."""
    for path in image_files(folder):
        _, images, pixels, starts = read_image_file(path)
        cleaned_pe = np.where(pixels["ring"] == 0, pixels["charge_pe"], 0)
        size = np.add.reduceat(cleaned_pe, starts[:-1], dtype=np.float64)
        order = np.argsort(images["sequence"], kind="stable")
        yield path, {"event_num": images["event_num"][order], "size": size[order]}


def images_at(places: Sequence[tuple[Path, int]], columns: Sequence[str]) -> list[dict[str, Any]]:
    """These rows of `iter_images`, each with its file's attributes."""
    found = {}
    for path in {path for path, _ in places}:
        ((attributes, table),) = iter_images(path, columns)
        for row in (row for its, row in places if its == path):
            # Copies, so that a row does not keep its whole file in memory.
            found[path, row] = attributes | {name: x[row].copy() for name, x in table.items()}
    return [found[place] for place in places]


def read_images(folder: str | PathLike[str], columns: Sequence[str] | None = None) -> Table:
    """The rows of `iter_images` as one table."""
    return join_tables([table for _, table in iter_images(folder, columns)])
