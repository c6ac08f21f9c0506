"""A spool of version 1: run 1 has ended with two events, and run 2 was killed after three."""

import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fact_data import Calibration, Event
from fact_data.wire import Transmission
from fact_filter.daemon import released
from fact_filter.receiver import read_summaries
from fact_filter.uplink.items import Kind
from tests.fact_filter.daemon.link import Link
from tests.fact_filter.daemon.stream import a_run

ITEMS = {2, 3, 4, 5, 7, 9, 10, 11, 12, 14, 15, 16}


def unpack(state):
    with tarfile.open(Path(__file__).parents[2] / "released" / "spool.tar.xz") as archive:
        archive.extractall(state, filter="data")
    return state / "spool.sqlite"


def event(number):
    samples = np.resize(np.int16([-1855, -1845, -1850 + number]), (1440, 300))
    return Event(samples, np.zeros(1440, np.int16), number, 4, 17 * 10**17 + number * 10**7)


def test_it_is_delivered_whole_and_its_open_run_goes_on(site):
    unpack(site.state)
    camera, run = Transmission(7), a_run(calibration=Calibration.flat(300))
    sent = [camera.start(replace(run, run_id=1)), *(camera.event(event(n)) for n in (1, 2))]
    sent += camera.end(more=True), (start := camera.start(replace(run, run_id=2)))
    *_, last = (camera.event(event(n)) for n in (3, 4, 5, 6, 7))
    receiver, daemon = site.receiver("--once"), site.daemon("--once", "--threshold", 0)
    site.camera()([start, last, camera.end()])
    assert daemon.figures().items() >= {"recovered": 5, "confirmed": 6, "lost": 1}.items()
    receiver.figures()

    stored = sorted(site.stored_events(), key=lambda event: event.number)
    assert [each.number for each in stored] == [1, 2, 3, 4, 5, 7]
    assert all(np.array_equal(each.samples, event(each.number).samples) for each in stored)
    assert sorted(read_summaries(site.out, ["event_num"])["event_num"]) == [1, 2, 3, 4, 5, 7]
    counts = [(r["received"], r["lost"], r["complete"]) for r in site.records()]
    assert counts == [(2, 0, True), (4, 1, True)] and not list(site.state.glob("*.sqlite*"))


def test_its_name_and_numbers_stay_even_if_converting_is_cut_off(spool, monkeypatch):
    old = unpack(spool.parent)
    with closing(sqlite3.connect(old)) as database:
        query = "SELECT value FROM notes WHERE name = 'totals'"
        totals = database.execute(query).fetchone()[0]
    rename = Path.rename
    for doomed in "spool.sqlite", "spool.part":
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Path, "rename", lambda a, b, x=doomed: 1 / (a.name != x) and rename(a, b))
            released.convert_spool(spool.parent)
    released.convert_spool(spool.parent)
    link = Link(spool)
    link.finish()
    assert {number for _, number in link.archive.items} >= ITEMS
    (name,) = {name for name, number in link.archive.items if number in ITEMS}
    assert f'"spool_id": {name},' in totals


def test_what_can_be_read_of_a_damaged_one_is_sent(spool):
    old = unpack(spool.parent)
    data = bytearray(old.read_bytes())
    page = data.index(event(4).samples.tobytes()[:600]) // 4096 + 1
    page = data.index(event(4).samples.tobytes()[:600], page * 4096) // 4096
    data[page * 4096 : page * 4096 + 4] = b"\xff" * 4  # the link to the event's next page
    old.write_bytes(data)
    released.convert_spool(spool.parent)
    link = Link(spool)
    link.finish()
    assert len(link.archive.payloads(Kind.EVENT)) == 4
    assert len(link.archive.payloads(Kind.SUMMARIES)) == 5
    assert [path.read_bytes() == data for path in spool.parent.glob("damaged-*")] == [True]
