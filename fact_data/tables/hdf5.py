"""Tables as HDF5: a group `events` with one dataset per column, as FACT's own tools write."""

import errno
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from fact_data.errors import DataError
from fact_data.tables.names import Table

FORMAT_VERSION = 1
MAX_ROWS = 2**31
MAX_CELL_BYTES = 2**14
_CACHE_BYTES = 2**20  # for each column
_SPARE_BYTES = 2**23  # for indices and partly filled chunks
_VERSION_KEY = "fact_filter_table_version"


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


class Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _checked(), h5py.File(path) as file:
            self.attributes = {
                key: value.item() if isinstance(value, np.generic) else value
                for key, value in file.attrs.items()
            }
            version = self.attributes.pop(_VERSION_KEY, FORMAT_VERSION)
            if version != FORMAT_VERSION:
                raise DataError(f"table format {version} needs a newer fact-filter")
            group = file["events"] if "events" in file else None  # noqa: SIM401 (get hides damage)
            if not isinstance(group, h5py.Group) or "pandas_type" in group.attrs:
                raise DataError("no group `events` with one dataset per column")
            # The low-level objects open several times as fast, which counts for small files.
            items = {name: h5py.h5o.open(group.id, name.encode()) for name in group}
            self._layouts = {
                name: (item.shape, item.get_type().get_size())
                for name, item in items.items()
                if isinstance(item, h5py.h5d.DatasetID) and item.shape
            }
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
        for name in names:
            if self.row_bytes([name]) > MAX_CELL_BYTES:
                raise DataError(f"column {name} has over {MAX_CELL_BYTES} bytes in each row")
        with _checked(), h5py.File(self._path) as file:
            datasets = {name: file["events"][name] for name in names}
            for start in range(0, self.length or 1, rows):
                yield {
                    name: _read(dataset, slice(start, start + rows))
                    for name, dataset in datasets.items()
                }


def _read(dataset: h5py.Dataset, rows: slice) -> np.ndarray:
    if h5py.check_string_dtype(dataset.dtype):
        return dataset.asstr("utf-8")[rows].astype(str)
    return dataset[rows].astype(dataset.dtype.newbyteorder("="), copy=False)


def _check_room(folder: Path, data_bytes: int) -> None:
    """HDF5 cannot recover from a full disk: the process would crash when it ends."""
    if shutil.disk_usage(folder).free < data_bytes + _SPARE_BYTES:
        raise OSError(errno.ENOSPC, "Not enough free space for the table", str(folder))


class Writer:
    def __init__(self, path: Path, attributes: Mapping[str, Any]) -> None:
        self._folder = path.parent
        _check_room(self._folder, 0)
        self._file = h5py.File(path, "w", rdcc_nbytes=_CACHE_BYTES)
        self._file.attrs.update({**attributes, _VERSION_KEY: FORMAT_VERSION})
        self._group = self._file.create_group("events", track_order=True)
        self._datasets: dict[str, h5py.Dataset] = {}

    def append(self, table: Table) -> None:
        # Each column may also have some chunks in its cache that are not on disk yet.
        cached = sum(min(dataset.nbytes, _CACHE_BYTES) for dataset in self._datasets.values())
        _check_room(self._folder, cached + sum(values.nbytes for values in table.values()))
        for name, values in table.items():
            dataset = self._datasets.get(name)
            is_text = values.dtype.kind in "USO"
            values = values.astype(object) if is_text else values
            if dataset is None:
                self._create(name, values)
            elif is_text != (dataset.dtype == object):
                raise DataError(f"column {name} mixes numbers and text")
            elif np.can_cast(values.dtype, dataset.dtype):
                start = len(dataset)
                dataset.resize(start + len(values), axis=0)
                dataset[start:] = values
            else:  # such as a CSV column whose first rows were whole numbers
                widened = np.concatenate([dataset[:], values])
                del self._group[name]
                self._create(name, widened)

    def _create(self, name: str, values: np.ndarray) -> None:
        if "/" in name or name == ".":
            raise DataError(f"HDF5 does not allow the column name {name!r}")
        is_text = values.dtype == object
        # Equal chunks, because the last one takes its full room on disk however empty it is.
        n_chunks = len(values) // 16384 + 1
        chunk_rows = max(math.ceil(len(values) / n_chunks), 512)
        self._datasets[name] = self._group.create_dataset(
            name,
            data=values,
            dtype=h5py.string_dtype() if is_text else values.dtype,
            maxshape=(None, *values.shape[1:]),
            chunks=(chunk_rows, *values.shape[1:]),
            fletcher32=not is_text,
        )

    def close(self) -> None:
        self._file.close()
