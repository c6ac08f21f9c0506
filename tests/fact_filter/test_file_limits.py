"""Files past the limits of docs/limits.md are refused, in little memory and time.

Most are a few kilobytes that claim, or unzip to, far more than the process may have.
"""

import gzip
import io
import json
import struct
import zipfile

import h5py
import numpy as np
import pytest
from astropy.io import fits

from fact_data import Calibration, Run, write_events
from tests.fact_data import samples
from tests.fact_data import zfits_encoder as encoder
from tests.fact_data.test_photon_stream import RECORD
from tests.models import small_model

PRIMARY = encoder.file()
COLUMNS = samples.event_columns(samples.events(1, 300))


def bomb(start, filling, mebibytes=2048):
    """Gzip members may follow each other, so one is enough to compress."""
    piece = gzip.compress(filling * (2**20 // len(filling)))
    return gzip.compress(start) + piece * mebibytes


def header(**changes):
    keys = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 8, "NAXIS2": 0, "PCOUNT": 0}
    keys |= {"GCOUNT": 1, "TFIELDS": 1, "TTYPE1": "Data", "TFORM1": "1K", "EXTNAME": "Other"}
    return fits.Header(list((keys | changes).items())).tostring().encode()


def zfits(**keys):
    events = encoder.table("Events", COLUMNS, steps=(0,), CREATOR="ceres", **keys)
    return encoder.file(events)


def with_tile(rows, size):
    data = zfits(ZNAXIS2=10**6)
    at = data.index(b"TILE\1")
    return data[:at] + struct.pack("<4sIQ", b"TILE", rows, size) + data[at + 16 :]


EVENT_FILES = {
    "no END in 7200 cards": lambda: bomb(b"SIMPLE  =", b" "),
    "more tables than the limit": lambda: bomb(PRIMARY, header()),
    "limit of 16 TiB": lambda: PRIMARY + header(NAXIS1=2**40, NAXIS2=2**40),
    "NAXIS1 must be from 0 to": lambda: PRIMARY + header(EXTNAME="Events", NAXIS1=2**33),
    "TFIELDS must be from 0 to": lambda: PRIMARY + header(EXTNAME="Events", TFIELDS=10**9),
    "ZDrsCellOffsets is over the limit": lambda: bomb(
        PRIMARY + header(EXTNAME="ZDrsCellOffsets", NAXIS2=2**28), b"\0"
    ),
    "catalog is over the limit": lambda: bomb(zfits(NAXIS2=2**24), b"\0"),
    "tile at row 1 of Events is over": lambda: with_tile(1, 2**40),
    "row 1 of Events is over the limit": lambda: with_tile(10**6, 1000),
    "bytes of photons are over the limit": lambda: bomb(
        b"phs\x04\x00" + struct.pack("<6I2fI", *[1] * 8, 2**31), b"\x40"
    ),
    "its line is over the limit": lambda: bomb(b'{"Event": [', b"1,"),
    "more empty lines": lambda: bomb(json.dumps(RECORD).encode(), b"\n"),
    "recursion": lambda: b'{"Event":' + b"[" * 10**6 + b"}",
    "must be whole numbers": lambda: json.dumps(
        RECORD | {"SaturatedPixels": ["x" * 10**6, *[0] * 10**6]}
    ).encode(),
}


@pytest.mark.parametrize("cause", EVENT_FILES)
def test_files_of_events(cli, tmp_path, cause):
    (tmp_path / "events").write_bytes(EVENT_FILES[cause]())
    assert cause in cli.refusal("features", tmp_path / "events", "--out", tmp_path / "out.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["events"]


def test_a_list_of_gains(cli, tmp_path):
    write_events(tmp_path / "a.fits", Run(Calibration.flat()), [])
    (tmp_path / "gains").write_bytes(bomb(b"", b"240\n"))
    options = "--gains", tmp_path / "gains", "--out", tmp_path / "out.h5"
    assert "limit of 1 MiB" in cli.refusal("features", tmp_path / "a.fits", *options)


def hdf5(shape, columns=1, chunks=True, **options):
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        for name in ["size", *range(1, columns)]:
            file.create_dataset(f"events/{name}", shape, "f8", chunks=chunks, **options)
    return content.getvalue()


def virtual(rows):
    """It stores nothing, and need not."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.create_virtual_dataset("events/size", h5py.VirtualLayout((rows,), "f8"))
    return content.getvalue()


TABLES = {
    "a line is over the limit": lambda: bomb(b"size\n", b"1"),
    "40001 columns": lambda: bomb(b"", b"a," * 40_000 + b"a\n"),
    "column names in its first 200 lines": lambda: bomb(b"", b"1," * 40_000 + b"1\n"),
    "lacks columns that the model uses": lambda: b"size\n" + (b"1" * 99_000 + b"x\n") * 10,
    "lines without data": lambda: bomb(b"size\n", b"\n"),
    "field larger than field limit": lambda: bomb(b'size\n"', b"1\n"),
    "2001 columns": lambda: hdf5((1,), columns=2001),
    "limit of 500 to 1": lambda: hdf5((2**30,)),
    "rows are more than the limit": lambda: virtual(2**40),
    "bytes in each row": lambda: hdf5((1, 2**24)),
    "chunks over the limit": lambda: hdf5((1,), chunks=(2**28,), maxshape=(None,)),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "small.model"
    small_model().save(path)
    return path


@pytest.mark.parametrize("cause", TABLES)
def test_tables(cli, model, tmp_path, cause):
    (tmp_path / "table").write_bytes(TABLES[cause]())
    assert cause in cli.refusal("predict", model, tmp_path / "table", "--out", tmp_path / "out.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["table"]


def test_a_table_to_train_on(cli, tmp_path):
    for name in "signal", "background":
        (tmp_path / name).write_bytes(virtual(10**9))
    tables = "--signal", tmp_path / "signal", "--background", tmp_path / "background"
    assert "limit of 30,000,000 rows" in cli.refusal("train", *tables, "--out", tmp_path / "out")


def test_a_source_track(cli, tmp_path):
    (tmp_path / "summaries-1.h5").touch()
    (tmp_path / "track").write_bytes(bomb(b"time_s,x_mm,y_mm\n", b"1,2,3\n"))
    assert "limit of 1048576 rows" in cli.refusal(
        "analyze", tmp_path, "--track", tmp_path / "track"
    )


def model_zip(members, claimed=None):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in ({"manifest.json": b"{}"} | members).items():
            archive.writestr(name, data)
        archive.filelist[-1].file_size = claimed or archive.filelist[-1].file_size
    return content.getvalue()


def many_members(count):
    """The directory alone, which is what a reader lists."""
    one = model_zip({})
    entry = one[one.index(b"PK\1\2") : one.index(b"PK\5\6")]
    return entry * count + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(entry) * count, 0, 0)


def npy_header(shape):
    content = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(content, description)
    return content.getvalue()


MODELS = {
    "at most 512 MiB": lambda: model_zip({"a.npy": b"x"}, claimed=2**31 - 1),
    "manifest is over the limit": lambda: model_zip({"manifest.json": b" " * 2**21}),
    "more files than the limit": lambda: many_members(1_500_000),
    "recursion": lambda: model_zip({"manifest.json": b"[" * 10**6}),
    "size differs from its header": lambda: model_zip({"a.npy": npy_header((2**40,))}),
}


@pytest.mark.parametrize("cause", MODELS)
def test_models(cli, tmp_path, cause):
    (tmp_path / "model").write_bytes(MODELS[cause]())
    assert cause in cli.refusal("predict", tmp_path / "model", "t.h5", "--out", tmp_path / "out.h5")
