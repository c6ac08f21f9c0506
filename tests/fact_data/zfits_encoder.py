"""A slow, plain zfits writer, for the layouts that the one real file does not show."""

import heapq
import struct
from collections import Counter

import numpy as np
from astropy.io import fits

FORMS = {"i2": "I", "i4": "J", "f4": "E"}


def huffman(words):
    words = [int(word) & 0xFFFF for word in words]
    heap = [(count, symbol, {symbol: ""}) for symbol, count in Counter(words).items()]
    heapq.heapify(heap)
    while len(heap) > 1:
        (n, key, left), (m, _, right) = heapq.heappop(heap), heapq.heappop(heap)
        codes = {s: "0" + c for s, c in left.items()} | {s: "1" + c for s, c in right.items()}
        heapq.heappush(heap, (n + m, key, codes))
    return chunk(words, heap[0][2])


def chunk(words, codes):
    """`codes` are strings of bits, first bit first."""

    def pack(bits):
        return int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")

    head = struct.pack("<QQ", len(words), len(codes))
    if len(codes) == 1:
        return head + struct.pack("<H", words[0])
    table = b"".join(struct.pack("<HB", s, len(c)) + pack(c) for s, c in sorted(codes.items()))
    return head + table + pack("".join(codes[word] for word in words))


def smooth(values):
    wide = values.reshape(-1).astype(np.int32)
    wide[2:] -= np.trunc((wide[1:-1] + wide[:-2]) / 2).astype(np.int32)
    return wide.astype(np.int16).reshape(values.shape)


def block(values, ordering, steps):
    values = np.ascontiguousarray(values if ordering == "R" else values.T)
    values = smooth(values) if 1 in steps else values
    payload = values.tobytes()
    if 2 in steps:
        chunks = [huffman(row.view(np.int16)) for row in values]
        payload = b"".join([*(struct.pack("<I", len(each)) for each in chunks), *chunks])
    tail = struct.pack(f"<cB{len(steps)}H", ordering.encode(), len(steps), *steps) + payload
    return struct.pack("<Q", 8 + len(tail)) + tail


def word_sum(data):
    total = sum(np.frombuffer(data + bytes(-len(data) % 4), ">u4").tolist())
    while total >> 32:
        total = (total & 0xFFFFFFFF) + (total >> 32)
    return total


def table(name, columns, tile_rows=1, ordering="R", steps=(1, 2), plain=None, **keys):
    """`columns` are arrays [row, element]; `plain` are their values with offsets added back."""
    n_rows, heap, catalog = len(next(iter(columns.values()))), b"", b""
    for start in range(0, n_rows, tile_rows):
        tile = b""
        for values in columns.values():
            own_steps = steps if values.dtype == np.int16 or 1 not in steps else (0,)
            data = (
                block(values[start : start + tile_rows], ordering, own_steps)
                if values.size
                else b""
            )
            catalog += struct.pack(">qq", len(data), len(heap) + 16 + len(tile) if data else 0)
            tile += data
        heap += struct.pack("<4sIQ", b"TILE", min(tile_rows, n_rows - start), 16 + len(tile)) + tile
    rows = np.hstack([values.view(np.uint8) for values in (plain or columns).values()])
    header = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 16 * len(columns)}
    header |= {"NAXIS2": len(catalog) // header["NAXIS1"], "PCOUNT": len(heap), "GCOUNT": 1}
    header |= {"TFIELDS": len(columns), "EXTNAME": name, "ZTABLE": True, "ZNAXIS1": rows.shape[1]}
    header |= {"ZNAXIS2": n_rows, "ZHEAPPTR": len(catalog), "ZTILELEN": tile_rows}
    header |= {"RAWSUM": str(word_sum(rows.tobytes())), "DATASUM": str(word_sum(catalog + heap))}
    for field, (column, values) in enumerate(columns.items(), 1):
        header |= {f"TTYPE{field}": column, f"TFORM{field}": "1QB", f"ZCTYP{field}": "FACT"}
        header[f"ZFORM{field}"] = f"{values.shape[1]}{FORMS[values.dtype.str[1:]]}"
    data = fits.Header(list((header | keys).items())).tostring().encode() + catalog + heap
    return data + bytes(-len(data) % 2880)


def file(*tables):
    return fits.PrimaryHDU().header.tostring().encode() + b"".join(tables)
