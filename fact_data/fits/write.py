"""Write binary tables row by row, with checksums."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import starmap
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from fact_data.errors import DataError
from fact_data.fits.checksum import ALL_ONES, Checksum, encode
from fact_data.fits.header import BLOCK_BYTES, COLUMN_TYPES

_CODES = {kind: code for code, kind in COLUMN_TYPES.items()} | {"S1": "A"}
# FITS has neither signed bytes nor wider unsigned integers, and its logical type is a letter.
_STAND_INS = {"b1": "u1", "i1": "i2", "u2": "i4", "u4": "i8", "u8": "i8", "f2": "f4"}


@lru_cache(1024, typed=True)  # astropy is slow, and most cards come again in the next file
def _card(key: str, value: Any) -> str:
    header = fits.Header()
    header[key] = value
    return header.tostring(endcard=False, padding=False)


def header_bytes(keys: Mapping[str, Any], datasum: int | None) -> bytes:
    """Without a `datasum` the checksums are left blank, as in a file that is still open."""
    cards = {**keys, "CHECKSUM": "0" * 16, "DATASUM": str(datasum or 0)}
    text = ("".join(starmap(_card, cards.items())) + "END").encode()
    text += b" " * (-len(text) % BLOCK_BYTES)
    if datasum is None:
        return text
    checksum = Checksum()
    checksum.add(text)
    blank, filled = (
        f"CHECKSUM= '{value}'".encode()
        for value in (cards["CHECKSUM"], encode(-(checksum.value + datasum) % ALL_ONES))
    )
    return text.replace(blank, filled)


def write_primary(file: BinaryIO) -> None:
    file.write(header_bytes({"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}, 0))


def row_type(columns: Mapping[str, tuple[Any, int]]) -> np.dtype:
    """The rows of a table whose columns have these types and numbers of elements."""
    fields = []
    for name, (dtype, count) in columns.items():
        kind = np.dtype(dtype).str[1:]
        kind = _STAND_INS.get(kind, kind)
        if kind not in _CODES:
            raise DataError(f"column {name} must hold numbers, not {np.dtype(dtype)}")
        fields.append((name, ">" + kind, (count,)))
    return np.dtype(fields)


def column_form(row: np.dtype, column: str) -> str:
    return f"{row[column].shape[0]}{_CODES[row[column].base.str[1:]]}"


def write_rows(
    file: BinaryIO, name: str, row: np.dtype, chunks: Iterable[np.ndarray], keys: Mapping[str, Any]
) -> int:
    """Write a table from arrays of type `row`, and return its length.

    The header is written again at the end, so values in `keys` may change meanwhile.
    """
    header = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": row.itemsize, "NAXIS2": 0}
    header |= {"PCOUNT": 0, "GCOUNT": 1, "TFIELDS": len(row.names or ()), "EXTNAME": name}
    for field, column in enumerate(row.names or (), 1):
        header[f"TTYPE{field}"] = column
        header[f"TFORM{field}"] = column_form(row, column)
    if taken := header.keys() & keys.keys():
        raise DataError(f"the header key {taken.pop()} is reserved")

    start = file.tell()
    file.write(header_bytes({**header, **keys}, 0))
    checksum = Checksum()
    for chunk in chunks:
        checksum.add(chunk)
        file.write(chunk.data)
    file.write(bytes(-checksum.length % BLOCK_BYTES))
    end = file.tell()
    n_rows = checksum.length // row.itemsize
    file.seek(start)
    file.write(header_bytes({**header, **keys, "NAXIS2": n_rows}, checksum.value))
    file.seek(end)
    return n_rows


def write_whole_table(
    file: BinaryIO, name: str, columns: Mapping[str, np.ndarray], keys: Mapping[str, Any]
) -> None:
    """Write a small table from arrays [row, element]."""
    row = row_type({column: (values.dtype, values.shape[1]) for column, values in columns.items()})
    table = np.empty(len(next(iter(columns.values()))), row)
    for column, values in columns.items():
        table[column] = values
    write_rows(file, name, row, [table], keys)
