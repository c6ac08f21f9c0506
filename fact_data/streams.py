"""Open input files, gzipped or not, and name the file in whatever goes wrong with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from io import BufferedReader
from pathlib import Path

from zlib_ng import gzip_ng, zlib_ng  # twice as fast as the standard library's

from fact_data.errors import DataError

Stream = BufferedReader | gzip_ng.GzipNGFile


def open_stream(path: Path) -> Stream:
    if path.is_fifo():
        raise DataError("this is a pipe; give a file, which may be gzipped")
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return gzip_ng.GzipNGFile(path) if zipped else path.open("rb")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except DataError as error:
        if str(error).startswith(f"{path}: "):
            raise
        raise DataError(f"{path}: {error}") from None
    except (EOFError, zlib_ng.error, BadGzipFile) as error:  # type: ignore[misc]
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
