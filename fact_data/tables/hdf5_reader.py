"""Read HDF5 tables: a group `events` with one dataset per column, as FACT's own tools write."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from fact_data.errors import DataError
from fact_data.tables.columns import Table, check_width, text_column

FORMAT_VERSION = 1
MAX_ROWS = 2**31
MAX_CELL_BYTES = 2**14
MAX_STORED_CHUNK_BYTES = 2**29  # HDF5 unzips a whole chunk to read any row of it
# A few bytes can claim any shape. Measured numbers hardly compress, and gzip ends near 1000 to 1.
MAX_EXPANSION = 500
_ALWAYS_CREDIBLE_BYTES = 2**28
CACHE_BYTES = 2**20  # for each column; HDF5 2.0 would take eight times that
VERSION_KEY = "fact_filter_table_version"


@contextmanager
def _checked() -> Iterator[None]:
    """h5py reports a damaged file with whichever exception is nearest."""
    try:
        yield
    except DataError:
        raise
    except (
        OSError,
        KeyError,
        RuntimeError,
        TypeError,
        ValueError,
        OverflowError,
        AttributeError,
    ) as error:
        raise DataError(f"truncated or corrupt HDF5 ({error})") from None


def _check_claims(datasets: Collection[h5py.h5d.DatasetID]) -> None:
    def claimed_bytes(some: Iterable[h5py.h5d.DatasetID]) -> int:
        return sum(math.prod(each.shape) * each.get_type().get_size() for each in some)

    if claimed_bytes(datasets) <= _ALWAYS_CREDIBLE_BYTES:
        return
    # Virtual datasets have their data in other files.
    here = [each for each in datasets if each.get_create_plist().get_layout() != h5py.h5d.VIRTUAL]
    stored = sum(each.get_storage_size() for each in here)
    if (claimed := claimed_bytes(here)) > max(MAX_EXPANSION * stored, _ALWAYS_CREDIBLE_BYTES):
        raise DataError(
            f"its columns claim {claimed} bytes but store {stored}, which is over the limit of "
            f"{MAX_EXPANSION} to 1; were they ever filled?"
        )


class Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _checked(), h5py.File(path) as file:
            self.attributes = {
                key: value.item() if isinstance(value, np.generic) else value
                for key, value in file.attrs.items()
            }
            version = self.attributes.pop(VERSION_KEY, FORMAT_VERSION)
            if version != FORMAT_VERSION:
                raise DataError(f"table format {version} needs a newer fact-filter")
            group = file["events"] if "events" in file else None  # noqa: SIM401 (get hides damage)
            if not isinstance(group, h5py.Group) or "pandas_type" in group.attrs:
                raise DataError("no group `events` with one dataset per column")
            check_width(len(group))
            # The low-level objects open several times as fast, which counts for small files.
            items = {name: h5py.h5o.open(group.id, name.encode()) for name in group}
            datasets = {
                name: item
                for name, item in items.items()
                if isinstance(item, h5py.h5d.DatasetID) and item.shape
            }
            self._layouts = {
                name: (item.shape, item.get_type().get_size()) for name, item in datasets.items()
            }
            _check_claims(datasets.values())
        self.names = list(self._layouts)
        lengths = {shape[0]: name for name, (shape, _) in self._layouts.items()}
        if len(lengths) > 1:
            examples = ", ".join(f"{name} has {rows}" for rows, name in list(lengths.items())[:3])
            raise DataError(f"the columns differ in length: {examples}")
        self.length: int | None = next(iter(lengths), 0)
        if self.length > MAX_ROWS:
            raise DataError(f"{self.length} rows are more than the limit of {MAX_ROWS}")

    def row_bytes(self, names: Sequence[str]) -> int:
        layouts = (self._layouts[name] for name in names)
        return sum(math.prod(shape[1:]) * item_bytes for shape, item_bytes in layouts)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[Table]:
        with _checked(), h5py.File(self._path, rdcc_nbytes=CACHE_BYTES) as file:
            datasets = {name: file["events"][name] for name in names}
            for name, dataset in datasets.items():
                if self.row_bytes([name]) > MAX_CELL_BYTES:
                    raise DataError(
                        f"column {name} is over the limit of {MAX_CELL_BYTES} bytes in each row"
                    )
                if (
                    math.prod(dataset.chunks or ()) * self._layouts[name][1]
                    > MAX_STORED_CHUNK_BYTES
                ):
                    raise DataError(
                        f"column {name} is stored in chunks over the limit of "
                        f"{MAX_STORED_CHUNK_BYTES >> 20} MiB"
                    )
            for start in range(0, self.length or 1, rows):
                yield {
                    name: _read(dataset, slice(start, start + rows))
                    for name, dataset in datasets.items()
                }


def _read(dataset: h5py.Dataset, rows: slice) -> np.ndarray:
    if h5py.check_string_dtype(dataset.dtype):
        return text_column(dataset.asstr("utf-8")[rows])
    return dataset[rows].astype(dataset.dtype.newbyteorder("="), copy=False)
