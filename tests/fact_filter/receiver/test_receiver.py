"""The receiver's loop, fed by hand over inproc."""

import hashlib
import json
import struct
import zlib

import numpy as np
import pytest
import zmq

import fact_data
from fact_data import Calibration
from fact_filter.chain import Cleaning
from fact_filter.model.tables import check_cleaning
from fact_filter.receiver import iter_summaries, read_summaries, service
from fact_filter.receiver.journal import Arrival, Journal
from fact_filter.uplink.items import (
    COMPLETE,
    LAST,
    PART_BYTES,
    SUMMARY,
    Counts,
    Envelope,
    Kind,
    Report,
)
from fact_filter.uplink.payloads import pack_part, pack_summaries
from fact_filter.uplink.pieces import BUNDLE, PIECE_BYTES, Piece
from tests.fact_filter.daemon.stream import LABEL

CALIBRATION = Calibration.flat(136).to_bytes()
OURS = LABEL._replace(n_samples=136, calibration=hashlib.sha256(CALIBRATION).digest())


def rows_of(*numbers):
    rows = np.zeros(len(numbers), SUMMARY)
    rows["event_num"] = numbers
    return rows.tobytes()


def summaries(*numbers):
    return pack_summaries(rows_of(*numbers))


def event(number):
    return rows_of(number) + bytes(2) + np.full(1440 * 137, number, "<i2").tobytes()


class Link:
    def __init__(self, folder, context):
        self.folder = folder
        self.router, self.dealer = context.socket(zmq.ROUTER), context.socket(zmq.DEALER)
        self.router.bind("inproc://uplink")
        self.dealer.connect("inproc://uplink")
        self.journal = None
        self.restart()

    def restart(self):
        if self.journal:
            self.journal._db.close()
        self.journal = Journal(self.folder)
        self.receiver = service.Receiver(self.router, self.folder, self.journal, 300)

    def exchange(self, *frames):
        """The kinds and numbers of the answers."""
        self.dealer.send_multipart(frames)
        self.receiver.step()
        answers = []
        while self.dealer.poll(0):
            answers.append(Envelope.unpack(self.dealer.recv_multipart()[0]))
        return [(answer.kind, answer.number) for answer in answers]

    def send(self, kind, number, payload, floor=0, spool=2**64 - 1, label=OURS):
        """Piece by piece, for as long as more is wanted. Returns the last answer."""
        label = label if isinstance(label, bytes) else label.pack()
        for start in range(0, len(payload) or 1, PIECE_BYTES):
            head = 0, start + PIECE_BYTES < len(payload), start, zlib.crc32(label)
            data = payload[start : start + PIECE_BYTES]
            piece = Piece(Envelope(kind, spool, number, floor), *head, label, data)
            if (answers := self.exchange(*piece.pack())) != [(Kind.WANT, number)]:
                break
        return answers

    def end(self, number, counts=(), spool=2**64 - 1, label=OURS):
        report = Report(Counts(*counts), flags=COMPLETE | LAST).pack()
        return self.send(Kind.END, number, report, spool=spool, label=label)

    def supply(self, data=CALIBRATION):
        starts = range(0, len(data), PART_BYTES)
        parts = [pack_part(data[start : start + PART_BYTES]) for start in starts]
        packed = b"".join(len(part).to_bytes(4, "little") + part for part in parts)
        return self.send(Kind.ATTACHMENT, 99, packed, label=OURS.calibration)

    def numbers(self):
        paths = sorted(self.folder.glob("*/events-*.fits"))
        return [event.number for path in paths for event in fact_data.open_events(path)]

    def record(self):
        return json.loads((self.folder / OURS.name / "run.json").read_text())


@pytest.fixture
def link(tmp_path):
    context = zmq.Context()
    yield Link(tmp_path / "out", context)
    context.destroy(0)


def test_repeats_are_confirmed_but_stored_once(link):
    for number, floor in (2, 1), (1, 1), (2, 1), (3, 3), (1, 1), (3, 3):
        assert link.send(Kind.SUMMARIES, number, summaries(number), floor) == [
            (Kind.CONFIRM, number)
        ]
        link.restart()
    assert link.send(Kind.SUMMARIES, 1, summaries(4), spool=5) == [(Kind.CONFIRM, 1)]
    link.receiver.publish_all()
    assert sorted(read_summaries(link.folder)["event_num"]) == [1, 2, 3, 4]
    assert link.journal._db.execute("SELECT count(*) FROM seen").fetchone() == (2,)


def test_a_calibration_is_asked_for_only_once(link):
    head = 0, True, 0, zlib.crc32(OURS.calibration), OURS.calibration
    offer = Piece(Envelope(Kind.ATTACHMENT, 1, 7), *head, b"").pack()
    assert link.exchange(*offer) == [(Kind.WANT, 7)]
    assert link.supply() == [(Kind.CONFIRM, 99)]
    assert link.exchange(*offer) == [(Kind.CONFIRM, 7)]


@pytest.mark.parametrize("wrong", [b"", b"\1" + CALIBRATION[1:]], ids=["absent", "damaged"])
def test_events_wait_for_a_sound_calibration(link, wrong):
    assert link.supply(wrong) == [(Kind.CONFIRM, 99)]
    assert link.send(Kind.EVENT, 1, event(1)) == [(Kind.CONFIRM, 1)]
    link.receiver.publish_all()
    assert link.numbers() == [] and not link.receiver.finished
    link.supply()
    link.send(Kind.EVENT, 2, event(2))
    assert link.end(3) == [(Kind.CONFIRM, 3)] and link.receiver.finished
    assert link.numbers() == [1, 2]


def test_a_crash_after_publishing_repeats_nothing(link, monkeypatch):
    link.supply()
    link.send(Kind.EVENT, 5, event(5))
    link.send(Kind.SUMMARIES, 6, summaries(5))

    def fail(*_):
        raise OSError("no space left")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "retire", fail)
        assert link.end(7) == [(Kind.REFUSE, 7)] and link.numbers() == [5]
        link.send(Kind.EVENT, 2, event(2))
    (link.folder / OURS.name / ".events.1234.part").touch()
    link.restart()
    assert link.end(7) == [(Kind.CONFIRM, 7)]
    assert link.numbers() == [2, 5] and not list(link.folder.rglob("*.part"))
    assert (link.record()["events"], link.record()["summaries"]) == (2, 1)


def test_counts_of_a_run_that_two_spools_saw(link):
    link.send(Kind.COUNTS, 9, Report(Counts(40, 1, 39, 0, 2)).pack(), spool=1)
    link.receiver.publish_all()
    link.send(Kind.COUNTS, 8, Report(Counts(30, 1, 29, 0, 2)).pack(), spool=1)
    link.end(1, (50, 2, 48, 0, 50), spool=2**40)
    record = link.record()
    assert [record[name] for name in ("received", "forwarded", "lost")] == [90, 3, 10]


@pytest.mark.parametrize("order", [1, -1])
def test_counts_go_on_after_a_restart_and_a_stale_copy_changes_nothing(link, order):
    link.send(Kind.COUNTS, 9, Report(Counts(40, 1, 39, 0, 2)).pack(), spool=1)
    restarted, copied = (100_020, (90, 3, 87, 0, 10), 500), (200_010, (40, 1, 39, 0, 2), 60_000)
    for number, counts, spool in [restarted, copied][::order]:
        link.end(number, counts, spool)
    record = link.record()
    assert [record[name] for name in ("received", "forwarded", "lost")] == [90, 3, 10]


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        (Kind.EVENT, event(1)[:20]),
        (Kind.SUMMARIES, (10**6).to_bytes(4, "little") + bytes(10**4)),
        (Kind.END, b""),
        (Kind.ALERT, b'{"a":' + b"[" * 900 + b"]" * 900 + b"}"),
        (Kind.ALERT, b'{"a": "' + b"x" * 5000 + b'"}'),
    ],
    ids=["event", "summaries", "end", "deep alert", "long alert"],
)
def test_an_unreadable_item_is_set_aside(link, kind, payload):
    assert link.send(kind, 1, payload) == [(Kind.CONFIRM, 1)]
    (path,) = (link.folder / "quarantine").iterdir()
    assert path.read_bytes().endswith(payload) and link.journal.runs() == []


def test_an_item_that_does_not_unpack_costs_no_other(link):
    link.supply()
    link.send(Kind.EVENT, 1, event(1)[:-2])
    link.send(Kind.EVENT, 2, event(2))
    for number, payload in enumerate([summaries(1), summaries(2) + b"x", summaries(3)], 3):
        link.send(Kind.SUMMARIES, number, payload)
    link.end(6)
    assert link.numbers() == [2] and list(read_summaries(link.folder)["event_num"]) == [1, 3]
    assert sorted(path.name[17:] for path in link.folder.glob("quarantine/*")) == ["1.bin", "4.bin"]


def test_a_bundle_is_answered_as_one_and_an_unreadable_item_in_it_costs_no_other(link):
    parts = (0, summaries(1)), (3, b"?"), (7, summaries(2))
    bundle = b"".join(struct.pack("<IH", step, len(data)) + data for step, data in parts)
    head = 0, BUNDLE, 0, zlib.crc32(OURS.pack()), OURS.pack()
    piece = Piece(Envelope(Kind.SUMMARIES, 1, 10), *head, bundle)
    assert link.exchange(*piece.pack()) == [(Kind.CONFIRM, 10)]
    link.send(Kind.SUMMARIES, 17, summaries(2), spool=1)
    assert [link.receiver.figures[key] for key in ("summaries", "duplicates", "invalid")] == [
        2,
        1,
        1,
    ]


def test_a_filter_of_version_1_is_named_and_gets_no_confirmation(link, caplog):
    old = struct.pack("<4sHHQQQ", b"FFUP", 1, Kind.COUNTS, 1, 1, 1)
    assert link.exchange(old, bytes(180), bytes(80)) == [(Kind.REFUSE, 0)]
    assert "speaks version 1 of the uplink" in caplog.text


def test_noise_is_counted_and_not_answered(link):
    too_high = Envelope(Kind.COUNTS, 1, 2**63).pack()
    for frames in [b""], [b"x" * 32, b"y"], [too_high], [Envelope(Kind.ATTACHMENT, 1, 0).pack()]:
        assert link.exchange(*frames) == []
    assert link.receiver.figures["invalid"] == 4


def test_a_source_name_stays_text(link):
    label = OURS._replace(source_name=b"../../x'<b>\n\xff")
    link.supply()
    link.send(Kind.EVENT, 1, event(1), label=label)
    link.send(Kind.SUMMARIES, 2, summaries(1), label=label)
    link.send(Kind.ALERT, 3, b'{"on": 9}', label=label)
    ((attributes, _),) = iter_summaries(link.folder)
    (alert,), (events,) = (link.folder / "alerts").iterdir(), link.folder.glob("*/events-*")
    assert attributes["source_name"] == "../../x'<b>?\ufffd"
    assert fact_data.open_events(events).run.source_name == attributes["source_name"]
    assert json.loads(alert.read_text())["on"] == 9
    assert [path.name for path in link.folder.parent.iterdir()] == ["out"]


def test_a_new_cut_begins_no_new_file(link):
    link.send(Kind.SUMMARIES, 1, summaries(1))
    link.send(Kind.SUMMARIES, 2, summaries(2), label=OURS._replace(threshold=0.75))
    link.end(3)
    ((attributes, table),) = iter_summaries(link.folder)
    assert attributes["threshold"] == 0.5 and list(table["event_num"]) == [1, 2]
    assert [used["threshold"] for used in link.record()["configurations"]] == [0.5, 0.75]


def test_summaries_record_their_cleaning(link):
    link.send(Kind.SUMMARIES, 1, summaries(1), label=OURS._replace(core_pe=6.1))
    link.end(2)
    check_cleaning(link.folder, Cleaning(core_pe=6.1))
    with pytest.raises(ValueError, match="was made with"):
        check_cleaning(link.folder, Cleaning())


def test_the_journal_closes_after_a_write_that_stopped_halfway(tmp_path, monkeypatch):
    monkeypatch.setattr("fact_filter.receiver.journal.SHRINK_ABOVE_BYTES", 0)
    journal, envelopes = Journal(tmp_path), (Envelope(Kind.SUMMARIES, 1, n) for n in (1, 2, 3))
    journal.add(Arrival(envelope, OURS, summaries(1), 1, 0, None) for envelope in envelopes)
    journal.seal(OURS.name, [])
    [batch] = journal.sealed(OURS.name)
    half_read = journal.payloads(batch.rows)
    assert next(half_read) == summaries(1)
    journal.retire(OURS.name, batch.rows, None)
    journal.close()
    assert Journal(tmp_path).runs() == []


def test_an_empty_folder_is_explained(tmp_path):
    with pytest.raises(ValueError, match="holds no summaries"):
        read_summaries(tmp_path)


def test_on_a_full_disk_nothing_is_confirmed(link):
    link.journal._db.execute("PRAGMA max_page_count = 1")
    noise = summaries(*np.random.default_rng(1).integers(2**32, size=4000))
    assert link.send(Kind.SUMMARIES, 1, noise) == [(Kind.REFUSE, 1)]
    link.journal._db.execute("PRAGMA max_page_count = 1000000")
    assert link.send(Kind.SUMMARIES, 1, noise) == [(Kind.CONFIRM, 1)]
    assert link.receiver.figures["summaries"] == 4000
