"""Open input files, gzipped or not, and name the file in whatever goes wrong with it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile, GzipFile
from io import BufferedReader
from pathlib import Path

from fact_data.errors import DataError

Stream = BufferedReader | GzipFile


def open_stream(path: Path) -> Stream:
    if path.is_dir():
        raise DataError("this is a folder; name a file in it")
    if path.is_fifo():
        raise DataError("this is a pipe; give a file, which may be gzipped")
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    if not zipped:
        return path.open("rb")
    # Twice as fast as the standard library. Imported late, since the daemon runs without it.
    from isal.igzip import IGzipFile

    return IGzipFile(path)


def _gzip_errors() -> tuple[type[Exception], ...]:
    inflater = sys.modules.get("isal.isal_zlib")
    return (EOFError, BadGzipFile, *([inflater.error] if inflater else []))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except DataError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise DataError(f"{path}: {error}") from None
    except _gzip_errors() as error:
        raise DataError(f"{path}: truncated or corrupt ({error})") from None
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text; if it is text, save it as UTF-8") from None


def first_bytes(path: Path, count: int) -> bytes:
    """The beginning of a file's content, by which to tell its format."""
    with blaming(path), open_stream(path) as stream:
        return stream.read(count)


def read_exactly(stream: Stream, count: int, what: str) -> bytes:
    data = stream.read(count)
    if len(data) < count:
        raise DataError(f"truncated in {what}")
    return data
