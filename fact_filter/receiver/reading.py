"""Read the summaries in a receiver's folder."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fact_data.errors import DataError
from fact_data.tables import Table, concatenate, read_table, read_table_with_attributes

MAX_FILE_ROWS = 2**23  # ten times what the receiver puts in one file


def summary_files(folder: str | PathLike[str]) -> list[Path]:
    """In a receiver's folder, one run's, or any above them; by night and run."""
    if not Path(folder).is_dir():
        raise NotADirectoryError(f"{folder} is not a folder")
    if not (paths := sorted(Path(folder).rglob("summaries-*.h5"))):
        raise DataError(
            f"{folder} holds no summaries; the receiver writes them at the end of a run, "
            "and every five minutes"
        )
    return paths


def iter_summaries(
    folder: str | PathLike[str], columns: Sequence[str] | None = None
) -> Iterator[tuple[dict[str, Any], Table]]:
    """Each file's attributes and rows."""
    for path in summary_files(folder):
        yield read_table_with_attributes(path, columns, numeric=True, max_rows=MAX_FILE_ROWS)


def read_summaries(folder: str | PathLike[str], columns: Sequence[str] | None = None) -> Table:
    return concatenate(read_table(path, columns) for path in summary_files(folder))
