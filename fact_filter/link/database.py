"""An SQLite file that has one owner, and whose commits survive a power cut."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fact_data.errors import DataError

FORMAT_VERSION = 1


class DamagedError(DataError):
    """The file is no longer a sound database."""


def explained(error: sqlite3.Error, path: Path) -> Exception:
    if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return DamagedError(f"{path} is damaged: {error}")
    return OSError(f"cannot use {path}: {error}")


def open_database(path: Path, schema: str, owner: str) -> sqlite3.Connection:
    """Open or create the file and lock it. `owner` names the program, for messages."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # One thread opens it and another works on it, never both at once.
        database = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
        # Unlike a write-ahead log, a rollback journal writes new blobs only once; and one that is
        # kept allocated lets us delete rows when the disk is full.
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = PERSIST;"
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; BEGIN EXCLUSIVE; COMMIT;"
        )
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            database.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT_VERSION}; END")
        elif version != FORMAT_VERSION:
            raise DataError(f"{path} has format version {version}; we read {FORMAT_VERSION}")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise BlockingIOError(f"another {owner} is using {path.parent}") from None
        raise explained(error, path) from None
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
