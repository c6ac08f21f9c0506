"""Items are confirmed from this journal, and stay in it until they are in a published file."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fact_filter.receiver.database import open_database, transaction
from fact_filter.uplink.items import Envelope, Kind, Label
from fact_filter.uplink.released import convert_item

FILE_NAME = ".journal.sqlite"
FORMAT_VERSION = 2
SHRINK_ABOVE_BYTES = 4_000_000

# Spool ids are text, since SQLite's integers have 63 bits. Seals have a table of their own, since
# changing a row would write its payload again.
_LABELS = "CREATE TABLE labels (id INTEGER PRIMARY KEY, label UNIQUE)"
_SCHEMA = f"""
CREATE TABLE items (id INTEGER PRIMARY KEY, run, kind, spool, number, label, payload);
CREATE INDEX by_run ON items (run, kind, spool, label, number);
{_LABELS};
CREATE TABLE sealed (id INTEGER PRIMARY KEY);
CREATE TABLE seen (spool, number, PRIMARY KEY (spool, number)) WITHOUT ROWID;
CREATE TABLE floors (spool PRIMARY KEY, floor) WITHOUT ROWID;
CREATE TABLE records (run PRIMARY KEY, record) WITHOUT ROWID
"""
_LISTED = "(SELECT value FROM json_each(?))"


class Arrival(NamedTuple):
    envelope: Envelope
    label: Label
    payload: bytes
    entries: int  # how many summaries or images it holds; 1 for other kinds
    unpacked_bytes: int
    needs: bytes | None  # the digest of a calibration or response


class Batch(NamedTuple):
    """Sealed items that go into one file, in the order of their numbers."""

    kind: Kind
    spool: str
    labels: list[Label]  # they differ at most in their cuts
    numbers: list[int]
    rows: list[int]

    @property
    def label(self) -> Label:
        return self.labels[0]


def _label_id(db: sqlite3.Connection, label: bytes) -> int:
    db.execute("INSERT OR IGNORE INTO labels VALUES (NULL, ?)", (label,))
    return db.execute("SELECT id FROM labels WHERE label = ?", (label,)).fetchone()[0]


def _upgrade(folder: Path, db: sqlite3.Connection) -> None:
    """From version 1."""
    db.execute(_LABELS)
    for (row,) in db.execute("SELECT id FROM items").fetchall():
        item = db.execute("SELECT kind, label, payload FROM items WHERE id = ?", (row,)).fetchone()
        label, payload = convert_item(*item)
        values = _label_id(db, label), payload, row
        db.execute("UPDATE items SET label = ?, payload = ? WHERE id = ?", values)
    # What a crash left half published is written again, and may now be divided differently.
    query = "SELECT run, spool, number FROM items JOIN sealed USING (id)"
    for run, spool, number in db.execute(query):
        for path in (folder / run).glob(f"*-{spool}-{number:08d}.*"):
            path.unlink()


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._db = open_database(self._path, _SCHEMA, FORMAT_VERSION, partial(_upgrade, folder))

    def add(self, arrivals: Iterable[Arrival]) -> list[Arrival]:
        """Commit those that were never seen before, and return them."""
        spools: dict[int, list[Arrival]] = {}
        for arrival in arrivals:
            spools.setdefault(arrival.envelope.spool, []).append(arrival)
        with transaction(self._db):
            return [new for spool, its in spools.items() for new in self._add(f"{spool:016x}", its)]

    def _add(self, spool: str, arrivals: list[Arrival]) -> list[Arrival]:
        # All below the floor is settled, so only the numbers above need be remembered.
        execute, numbers = self._db.execute, [arrival.envelope.number for arrival in arrivals]
        (floor,) = execute("SELECT floor FROM floors WHERE spool = ?", (spool,)).fetchone() or (0,)
        query = f"SELECT number FROM seen WHERE spool = ? AND number IN {_LISTED}"
        seen = {number for (number,) in execute(query, (spool, json.dumps(numbers)))}
        new = {}
        for number, arrival in zip(numbers, arrivals, strict=True):
            if number >= floor and number not in seen:
                new[number] = arrival
            if floor < arrival.envelope.floor <= number:
                floor = arrival.envelope.floor

        labels = {x: _label_id(self._db, x.pack()) for x in {item.label for item in new.values()}}
        self._db.executemany(
            "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (
                (x.label.name, int(x.envelope.kind), spool, number, labels[x.label], x.payload)
                for number, x in new.items()
            ),
        )
        unsettled = [(spool, number) for number in new if number >= floor]
        self._db.executemany("INSERT INTO seen VALUES (?, ?)", unsettled)
        execute("REPLACE INTO floors VALUES (?, ?)", (spool, floor))
        execute("DELETE FROM seen WHERE spool = ? AND number < ?", (spool, floor))
        return list(new.values())

    def runs(self) -> list[str]:
        return [run for (run,) in self._db.execute("SELECT DISTINCT run FROM items")]

    def _label(self, row: int) -> Label:
        (label,) = self._db.execute("SELECT label FROM labels WHERE id = ?", (row,)).fetchone()
        return Label.unpack(label)

    def event_labels(self, run: str) -> dict[int, Label]:
        query = "SELECT DISTINCT label FROM items WHERE run = ? AND kind = ?"
        return {row: self._label(row) for (row,) in self._db.execute(query, (run, Kind.EVENT))}

    def seal(self, run: str, held_back: list[int]) -> None:
        """Fix which items the next files hold, so that after a crash the same files are made again.

        Events whose labels are `held_back`, by their keys in `event_labels`, are left for later.
        """
        self._db.execute(
            f"""INSERT INTO sealed SELECT id FROM items
                WHERE run = ? AND NOT (kind = ? AND label IN {_LISTED})""",
            (run, Kind.EVENT, json.dumps(held_back)),
        )

    def sealed(self, run: str) -> list[Batch]:
        query = """SELECT kind, spool, label, number, id FROM items JOIN sealed USING (id)
                   WHERE run = ? ORDER BY spool, number"""
        batches: dict[tuple, Batch] = {}
        by_label: dict[tuple, Batch] = {}
        for kind, spool, label_row, number, row in self._db.execute(query, (run,)):
            if not (batch := by_label.get((kind, spool, label_row))):
                label, empty = self._label(label_row), Batch(Kind(kind), spool, [], [], [])
                batch = batches.setdefault((kind, spool, label.without_cuts()), empty)
                by_label[kind, spool, label_row] = batch
                batch.labels.append(label)
            batch.numbers.append(number)
            batch.rows.append(row)
        return list(batches.values())

    def payloads(self, rows: Sequence[int]) -> Iterator[bytes]:
        """A query for each: one that a failed write left half read would stop `close`."""
        query = "SELECT payload FROM items WHERE id = ?"
        return (self._db.execute(query, (row,)).fetchone()[0] for row in rows)

    def record(self, run: str) -> dict[str, Any] | None:
        """What `retire` was last told of the run."""
        row = self._db.execute("SELECT record FROM records WHERE run = ?", (run,)).fetchone()
        return json.loads(row[0]) if row else None

    def retire(self, run: str, rows: list[int], record: dict[str, Any] | None) -> None:
        """Forget items whose files are published."""
        query = "SELECT DISTINCT label FROM items WHERE run = ?"  # no other run has these
        with transaction(self._db):
            labels = set(self._db.execute(query, (run,)))
            for table in "items", "sealed":
                self._db.execute(f"DELETE FROM {table} WHERE id IN {_LISTED}", (json.dumps(rows),))
            labels.difference_update(self._db.execute(query, (run,)))
            self._db.executemany("DELETE FROM labels WHERE id = ?", labels)
            self._db.execute("REPLACE INTO records VALUES (?, ?)", (run, json.dumps(record)))

    def close(self) -> None:
        """Give the space back, and leave one file."""
        if self._path.stat().st_size > SHRINK_ABOVE_BYTES and not self.runs():
            self._db.execute("VACUUM")
        self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()
