"""An SQLite file that has one owner, and whose commits survive a power cut."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fact_data.errors import DataError

# Our statements are fixed, so even a plain error or a broken constraint means that the file has
# changed. Text that is not UTF-8 is Python's own complaint, and has no code.
_SIGNS_OF_DAMAGE = (
    *(sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB),
    *(sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT),
)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into a DataError or an OSError that names the file."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in _SIGNS_OF_DAMAGE:
            raise DataError(f"{path} is damaged: {error}") from None
        if code == sqlite3.SQLITE_BUSY:
            raise BlockingIOError(f"another process is using {path.parent}") from None
        raise OSError(f"cannot use {path}: {error}") from None


def open_database(
    path: Path,
    schema: str,
    format_version: int,
    upgrade: Callable[[sqlite3.Connection], None],
) -> sqlite3.Connection:
    """Open or create the file and lock it. An older one is upgraded, wholly or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with explaining(path):
        # One thread opens it and another works on it, never both at once.
        database = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
        # Unlike a write-ahead log, a rollback journal writes new blobs only once; and one that is
        # kept allocated lets us delete rows when the disk is full.
        database.executescript(
            "PRAGMA page_size = 16384;"  # for a new file: several items to a page
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = PERSIST;"
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; BEGIN EXCLUSIVE; COMMIT;"
        )
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version = {format_version}; END")
        elif version < format_version:
            with transaction(database):
                upgrade(database)
                database.execute(f"PRAGMA user_version = {format_version}")
        elif version != format_version:
            raise DataError(f"{path} has format version {version}; we read {format_version}")
    return database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN")
    try:
        yield
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")
