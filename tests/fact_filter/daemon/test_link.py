"""What firmware/delivery does with a thin link, a full spool, a troubled receiver and damage."""

import random
import shutil
import zlib

import pytest

from fact_filter.daemon._delivery import Delivery
from fact_filter.daemon.blocks import Item
from fact_filter.uplink.items import COMPLETE, ENDED, LAST, Kind
from tests.fact_filter.daemon.link import (
    ACCEPTED,
    DISCONNECTED,
    Link,
    event,
    images,
    noise,
    summaries,
)

CALIBRATION = noise(3_000_000, 1)


def test_the_order_of_sending(spool):
    link, alert = Link(spool), Item(Kind.ALERT, b"{}")
    ranked = [summaries(), images(2), event(0.9), event(0.1), images(0.5), images(0), event(-1)]
    link.enter(*reversed(ranked), alert)
    link.finish()
    arrived = [(kind, payload) for kind, _, payload, _ in link.archive.items.values()]
    assert [kind for kind, _ in arrived[:2] + arrived[-1:]] == [Kind.ALERT, Kind.COUNTS, Kind.END]
    assert [payload for _, payload in arrived[2:-1]] == [item.payload for item in ranked]


@pytest.mark.parametrize("thinness", [{"bytes_per_s": 12e3}, {"budget": 12e3}], ids=str)
def test_at_12_kb_per_s_summaries_keep_up_and_runs_end_behind_a_calibration(spool, thinness):
    link, waits, best = Link(spool, delay_s=0.3, **thinness), [], images(0.5, 2)
    for second in range(240):
        run, is_last = 1 + second // 80, second % 80 == 79
        items = [summaries(), best if second == 100 else images(0.5, 2), images(0, 20)]
        items += [event(0.9, 240_000, CALIBRATION)] if second % 60 == 0 else []
        items += [Item(Kind.ALERT, noise(500))] if second == 150 else []
        link.enter(*items, run=run, end_flags=COMPLETE if is_last else None)
        waits += [(link.now_s, item) for item in items if item.kind in (Kind.SUMMARIES, Kind.ALERT)]
        link.run(1, 0.2)
    link.run(15, 0.2)
    assert max(link.archive.arrival_s(item) - made_s for made_s, item in waits) < 12
    for run in 1, 2, 3:
        report = link.archive.reports(run)[-1]
        assert (report.counts.received, report.flags) == (80, COMPLETE | ENDED)
    sent = link.figures["sent_bytes_by_kind"]
    assert link.archive.arrival_s(best) and not link.archive.attachments
    assert 0.8 < sent[Kind.ATTACHMENT] / sent[Kind.IMAGES] < 1.25
    assert 0.95 < link.carried_bytes / (255 * 12e3) < 1.05
    assert link.finish(4)["confirmed"] == 4


def test_a_full_spool_gives_up_the_least_gamma_like_and_leaves_each_event_its_image(spool):
    link, made = Link(spool, limit_bytes=3_000_000), []
    link.is_up, chance = False, random.Random(0)
    for _ in range(60):
        made.append([summaries(), images(2, 1), event(chance.random()), images(0), event(-1)])
        link.enter(*made[-1])
        link.step(1)
        assert link.figures["bytes"] <= 3_000_000
    assert "evicted" in link.figures["alarms"]["spool"]
    figures = link.finish()
    rows, kept_images, selected, others, prescaled = (
        [item for item in column if link.archive.arrival_s(item)]
        for column in zip(*made, strict=True)
    )
    assert len(rows) == len(kept_images) == 60 and not prescaled and len(others) < 20
    assert 20 < len(selected) == figures["confirmed"] == 120 - figures["evicted"]
    assert min(item.score for item in selected) >= sorted(row[2].score for row in made)[-30]
    assert figures["evicted_images"] == 20 * (60 - len(others))


def test_a_calibration_takes_room_only_for_an_event_that_outranks_what_must_go(spool):
    link = Link(spool, limit_bytes=4_000_000)
    link.is_up = False
    for _ in range(30):
        link.enter(summaries(), event(0.8))
    link.enter(summaries(), event(0.5, calibration=CALIBRATION), run=2)
    assert (link.figures["pending"], link.figures["evicted"]) == (30, 1)
    link.enter(summaries(), best := event(0.9, calibration=CALIBRATION), run=2)
    assert link.finish(2)["evicted_summaries"] == 0 and link.archive.arrival_s(best)


def test_a_calibration_crosses_once_through_cuts_restarts_and_a_full_receiver(spool):
    link = Link(spool, bytes_per_s=100e3)
    link.archive.refusing = [Kind.ATTACHMENT]
    link.enter(event(0.9, 1000, CALIBRATION))
    for disturb in link.cut, link.restart, link.cut:
        link.run(8)
        disturb()
    link.run(60)
    link.enter(rows := summaries())
    link.run(3)
    assert "No space left" in link.figures["alarms"]["uplink"] and link.archive.arrival_s(rows)
    link.archive.refusing = ()
    figures = link.finish()
    assert figures["confirmed"] == 1 and not figures["alarms"]
    assert link.carried_bytes < 1.4 * len(CALIBRATION)


def test_a_dropped_item_comes_again_while_others_are_confirmed(spool):
    link, first, dropped = Link(spool, timeout_s=1000), summaries(), []
    link.fate = lambda m: [m] if dropped or m[-1] != first.payload else dropped.append(m) or []
    link.enter(first)
    for _ in range(3):
        link.run(1)
        link.enter(event(0.5))
    assert dropped and link.archive.arrival_s(first)


def test_the_backlog_alarm_follows_the_oldest_item_also_over_a_restart(spool):
    link = Link(spool, bytes_per_s=5000, backlog_s=100)
    link.is_up = False
    for _ in range(200):
        link.enter(summaries())
        link.step(1)
    link.restart()
    link.is_up = True
    for _ in range(150):
        link.enter(summaries())
        link.run(1, 0.5)
        assert "backlog" in link.figures["alarms"]
    assert "backlog" not in link.finish()["alarms"]


@pytest.mark.parametrize("has_keys", [False, True])
def test_a_frozen_receiver_is_not_blamed_on_keys(spool, has_keys):
    delivery = Delivery(spool, 0, limit_bytes=10**9, has_keys=has_keys)
    delivery.notice(1, ACCEPTED)
    delivery.notice(31, DISCONNECTED)  # ZeroMQ's own timeout for the handshake
    assert "does not answer" in delivery.read(31)["alarms"]["uplink"]


def test_an_end_is_the_last_only_if_nothing_has_come_since(spool):
    link = Link(spool)
    link.is_up = False
    link.enter(summaries(), end_flags=COMPLETE | LAST, learned=b"cuts")
    link.step()
    link.restart()
    assert link.figures["learned"] == b"cuts"
    link.is_up = True
    link.run(1)
    link.finish(2)
    assert [bool(link.archive.reports(run)[-1].flags & LAST) for run in (1, 2)] == [False, True]


def test_damage_costs_only_what_it_touches(spool):
    link = Link(spool)
    link.is_up = False
    made = [item for _ in range(8) for item in (summaries(), images(0), event(0.5, 40_000))]
    for start in range(0, len(made), 3):
        link.enter(*made[start : start + 3])
        link.step()
    link.enter()
    link.step()
    link.delivery.close()
    (spool / "reserve").unlink()
    files, chance, losses = sorted(spool.iterdir()), random.Random(0), []
    for trial in range(44):
        folder = shutil.copytree(spool, spool.with_name(str(trial)))
        path = folder / files[trial % len(files)].name
        data = bytearray(path.read_bytes())
        if trial % 5 == 4:
            del data[chance.randrange(len(data) * 9 // 10, len(data)) :]
        else:
            data[chance.randrange(chance.choice([100, 3000, len(data)]))] ^= 1 << trial % 8
        path.write_bytes(data)

        link = Link(folder)
        figures = link.finish()
        arrived = [p for kind in {i.kind for i in made} for p in link.archive.payloads(kind)]
        assert len(set(arrived)) == len(arrived) and set(arrived) <= {i.payload for i in made}
        losses.append(len(made) - len(arrived))
        assert not losses[-1] or "damaged" in figures["alarms"]["disk"]
        assert figures["confirmed"] == len(link.archive.payloads(Kind.EVENT))
        shutil.rmtree(folder)
    assert max(losses) == 1


def test_without_its_state_the_spool_keeps_its_name(spool):
    link = Link(spool)
    link.fate = lambda message: [message] if len(message) == 3 else []  # no answer comes back
    link.enter(summaries())
    link.run(1)
    (spool / "state").write_bytes(b"rubbish")
    link.fate = lambda message: [message]
    link.restart()
    link.finish()
    assert len(link.archive.payloads(Kind.SUMMARIES)) == 1


def test_a_spool_has_one_owner_and_a_later_format_is_refused(spool):
    first = Delivery(spool, 0, limit_bytes=10**9)
    with pytest.raises(BlockingIOError, match="another process is using"):
        Delivery(spool, 0, limit_bytes=10**9)
    first.close()
    slot = b"\3\0\0\0" + (2**40).to_bytes(8, "little")
    (spool / "state").write_bytes(zlib.crc32(slot).to_bytes(4, "little") + slot)
    with pytest.raises(ValueError, match="later version"):
        Delivery(spool, 0, limit_bytes=10**9)


def test_a_spool_restored_from_a_backup_delivers_its_new_runs(tmp_path):
    link = Link(tmp_path / "spool")
    link.enter(waiting := summaries())
    link.is_up = False
    link.step()
    shutil.copytree(link.folder, tmp_path / "backup")
    for run in 2, 3, 4:  # each start skips many numbers
        link.restart()
        link.finish(run)
    link.folder = tmp_path / "backup"
    link.restart()
    link.enter(new := summaries(), run=5)
    link.finish(run=5)
    assert link.archive.payloads(Kind.SUMMARIES) == [waiting.payload, new.payload]


def test_a_copy_of_a_running_spool_hides_nothing_of_the_original(tmp_path):
    original = Link(tmp_path / "spool")
    original.enter(before := summaries())
    original.run(1)
    copy = Link(shutil.copytree(original.folder, tmp_path / "copy"))
    copy.archive = original.archive
    copy.enter(its_own := summaries(), run=2)
    copy.finish(run=2)
    original.enter(after := summaries())
    original.finish()
    assert original.archive.payloads(Kind.SUMMARIES) == [
        x.payload for x in (before, its_own, after)
    ]
