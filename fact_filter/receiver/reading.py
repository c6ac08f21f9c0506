"""Read the summaries in a receiver's folder, and what is known of their runs."""

import json
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fact_data.errors import DataError
from fact_data.streams import blaming
from fact_data.tables import Table, concatenate, read_table, read_table_with_attributes

SHARED_FOLDER = "calibrations"  # beside the runs' folders; it holds the responses too
MAX_FILE_ROWS = 2**23  # ten times what the receiver puts in one file


def stored_files(folder: str | PathLike[str], kind: str) -> list[Path]:
    """In a receiver's folder, one run's, or any above them; by night and run."""
    if not Path(folder).is_dir():
        raise NotADirectoryError(f"{folder} is not a folder")
    if not (paths := sorted(Path(folder).rglob(f"{kind}-*.h5"))):
        raise DataError(
            f"{folder} holds no {kind}; `filter` and `receive` write them to their --out, "
            "at the end of a run and every five minutes"
        )
    return paths


def summary_files(folder: str | PathLike[str]) -> list[Path]:
    return stored_files(folder, "summaries")


def iter_summaries(
    folder: str | PathLike[str], columns: Sequence[str] | None = None
) -> Iterator[tuple[dict[str, Any], Table]]:
    """Each file's attributes and rows."""
    for path in summary_files(folder):
        yield read_table_with_attributes(path, columns, numeric=True, max_rows=MAX_FILE_ROWS)


def read_summaries(folder: str | PathLike[str], columns: Sequence[str] | None = None) -> Table:
    return join_tables([read_table(path, columns) for path in summary_files(folder)])


def join_tables(tables: Sequence[Table]) -> Table:
    """A column that only some filters sent is NaN in the other rows, or 0 if it holds integers."""
    examples = {name: values for table in tables for name, values in table.items()}
    return concatenate(
        {
            name: table[name] if name in table else gap(like, len(next(iter(table.values()))))
            for name, like in examples.items()
        }
        for table in tables
    )


def gap(like: np.ndarray, rows: int) -> np.ndarray:
    return np.full((rows, *like.shape[1:]), np.nan if like.dtype.kind == "f" else 0, like.dtype)


def _read_record(run_folder: Path) -> dict[str, Any]:
    path = run_folder / "run.json"
    with blaming(path):
        if not isinstance(record := json.loads(path.read_bytes()) if path.exists() else {}, dict):
            raise DataError("it is no JSON object")
    return record


def read_info(run_folder: Path) -> dict[str, Any] | None:
    """What the run's sender knew of it, for `RunInfo.from_dict`."""
    return _read_record(run_folder).get("info")


def response_path(shared: Path, digest: bytes) -> Path:
    return shared / f"response-{digest.hex()[:16]}.npz"


def read_response(run_folder: Path, model: str) -> bytes | None:
    """The packed instrument response of the model with this digest, if it has one."""
    if not (digest := _read_record(run_folder).get("responses", {}).get(model)):
        return None
    path = response_path(run_folder.resolve().parent / SHARED_FOLDER, bytes.fromhex(digest))
    return path.read_bytes() if path.exists() else None
