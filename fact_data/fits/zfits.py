"""FACT's compressed tables (zfits).

After a catalog comes a heap of tiles. A tile holds some rows, as one block per column, and a block
names the steps that compressed it. Tiles and blocks state their sizes, so the catalog is not
needed. Unlike all other FITS data, the heap is little-endian.
"""

import struct
from collections.abc import Iterator, Sequence

import numpy as np

from fact_data.errors import DataError
from fact_data.fits import _codec
from fact_data.fits.checksum import Checksum
from fact_data.fits.header import Column, Header
from fact_data.streams import Stream, read_exactly

MAX_TILE_BYTES = 2**29  # 100 events of 1024 samples, the writer's default tile, are 295 MB
_TILE = struct.Struct("<4sIQ")  # mark, rows, bytes with this header
_BLOCK = struct.Struct("<QcB")  # bytes with this header, ordering, number of steps
_STORED, _SMOOTHED, _HUFFMAN = range(3)
_KNOWN_STEPS = {(_STORED,), (_HUFFMAN,), (_SMOOTHED, _HUFFMAN), (_SMOOTHED, _STORED)}

Row = dict[str, np.ndarray]


def _take(data: memoryview, count: int) -> tuple[memoryview, memoryview]:
    if not 0 <= count <= len(data):
        raise DataError("corrupt zfits: the parts of a tile do not fit in it")
    return data[:count], data[count:]


def _decode_chunks(payload: memoryview, n_chunks: int, chunk_bytes: int) -> np.ndarray:
    lengths, payload = _take(payload, 4 * n_chunks)
    if chunk_bytes % 2:
        raise DataError("corrupt zfits: Huffman coding of single bytes")
    words = np.empty((n_chunks, chunk_bytes // 2), np.int16)
    for values, (length,) in zip(words, struct.iter_unpack("<I", lengths), strict=True):
        chunk, payload = _take(payload, length)
        _codec.decode(chunk, values)
    return words.reshape(-1).astype("<i2", copy=False).view(np.uint8)


def _decode_block(tile: memoryview, column: Column, n_rows: int) -> tuple[np.ndarray, memoryview]:
    """The column's values [row, element], and the rest of the tile."""
    size, ordering, n_steps = _BLOCK.unpack(_take(tile, _BLOCK.size)[0])
    block, rest = _take(tile, size)
    listed, payload = _take(block[_BLOCK.size :], 2 * n_steps)
    steps = struct.unpack(f"<{n_steps}H", listed)
    smoothed = _SMOOTHED in steps
    known = steps in _KNOWN_STEPS and ordering in (b"R", b"C")
    if not known or (smoothed and column.dtype != np.int16):
        raise DataError(f"corrupt zfits: column {column.name} has an unknown compression")

    shape = (n_rows, column.count) if ordering == b"R" else (column.count, n_rows)
    if steps[-1] == _HUFFMAN:
        data = _decode_chunks(payload, shape[0], shape[1] * column.dtype.itemsize)
    else:
        data = np.array(_take(payload, n_rows * column.width)[0])
    values = data.view(column.dtype.newbyteorder("<")).astype(column.dtype, copy=False)
    if smoothed:
        _codec.unsmooth(values)
    values = values.reshape(shape)
    return np.ascontiguousarray(values if ordering == b"R" else values.T), rest


def _decode_tile(tile: memoryview, columns: Sequence[Column], n_rows: int) -> list[np.ndarray]:
    blocks = []
    for column in columns:
        values, tile = _decode_block(tile, column, n_rows)
        blocks.append(values)
    return blocks


def _add_offsets(row: Row, offsets: np.ndarray) -> None:
    samples, start_cells = row["data"], row["startcelldata"]
    _codec.add_offsets(samples.reshape(len(offsets), -1), start_cells, offsets)


def rows(stream: Stream, header: Header, start: int, offsets: np.ndarray | None) -> Iterator[Row]:
    """The rows from `start` on. `offsets` [pixel, cell] were subtracted before compression."""
    columns = [column for column in header.columns() if column.count]
    catalog_bytes = header.count("NAXIS1") * header.count("NAXIS2")
    if catalog_bytes > MAX_TILE_BYTES:
        raise DataError(f"the zfits catalog is over the limit of {MAX_TILE_BYTES >> 20} MiB")
    stored_sum, raw_sum = Checksum(), Checksum()
    stream.seek(header.data_start)
    stored_sum.add(read_exactly(stream, catalog_bytes, "the zfits catalog"))
    stream.seek(header.data_start + header.count("ZHEAPPTR", catalog_bytes))

    done = 0
    while done < header.n_rows:
        where = f"row {done + 1} of {header.name}"
        tile_header = read_exactly(stream, _TILE.size, where)
        mark, n_rows, size = _TILE.unpack(tile_header)
        if mark != b"TILE" or not 0 < n_rows <= header.n_rows - done or size < _TILE.size:
            raise DataError(f"corrupt zfits: no tile at {where}")
        if max(size, n_rows * header.row_bytes) > MAX_TILE_BYTES:
            raise DataError(f"the tile at {where} is over the limit of {MAX_TILE_BYTES >> 20} MiB")
        tile = read_exactly(stream, size - _TILE.size, where)
        stored_sum.add(tile_header)
        stored_sum.add(tile)
        if done + n_rows > start:
            blocks = _decode_tile(memoryview(tile), columns, n_rows)
            for index in range(max(start - done, 0), n_rows):
                cells = [block[index] for block in blocks]
                row = {column.name: cell for column, cell in zip(columns, cells, strict=True)}
                if offsets is not None:
                    _add_offsets(row, offsets)
                for cell in cells:
                    raw_sum.add(cell.astype(cell.dtype.newbyteorder("<"), copy=False))
                yield row
        done += n_rows

    stored_sum.verify(header.stated_sum("DATASUM"), f"the table {header.name}")
    if not start:
        raw_sum.verify(header.stated_sum("RAWSUM"), f"the decoded table {header.name}")
