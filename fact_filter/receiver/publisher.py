"""Publish the journal's items, each exactly once, and keep each run's run.json."""

import json
import logging
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from fact_data.publish import publish, sync
from fact_filter.receiver import files
from fact_filter.receiver.attachments import Attachments
from fact_filter.receiver.journal import Batch, Journal
from fact_filter.uplink.items import COMPLETE, ENDED, Counts, Kind, Label, Report
from fact_filter.uplink.payloads import UnreadableError, unpack_run

FORMAT_VERSION = 2
STORED = ("events", "images", "summaries")
NEAR_NAMES = 2**32

log = logging.getLogger(__name__)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with publish(path, overwrite=True) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2) + "\n")


def quarantine(folder: Path, spool: str, number: int, frames: Iterable[bytes]) -> None:
    with publish(folder / "quarantine" / f"{spool}-{number}.bin", overwrite=True) as draft:
        draft.write_bytes(b"".join(frames))


def _first_name(spool: str, known: Iterable[str]) -> str:
    """A daemon that restarts counts on, under a name a little above its last."""
    return next((x for x in known if abs(int(x, 16) - int(spool, 16)) < NEAR_NAMES), spool)


def _reach(counts: Counts) -> int:
    return counts.received + counts.lost


def _total(reports: Iterable[dict[str, Any]], is_run: bool) -> Counts:
    """Of all spools. Each that saw part of a run has counted the others' events as lost."""
    total, reached = Counts(), 0
    for counts in (Counts(*report["counts"]) for report in reports):
        total, reached = total.plus(counts), max(reached, _reach(counts))
    return total._replace(lost=max(reached - total.received, 0)) if is_run else total


def _run_figures(record: dict[str, Any], label: Label) -> dict[str, Any]:
    reports = record["reports"].values()
    figures = record["facts"] | _total(reports, bool(label.stream)).figures()
    for state in "ended", "complete", "delivered":
        figures[state] = any(report.get(state) for report in reports)
    return figures | {"configurations": record["configurations"] or [label.configuration()]}


class Publisher:
    def __init__(self, folder: Path, journal: Journal, attachments: Attachments) -> None:
        self._folder, self._journal, self._attachments = folder, journal, attachments
        self.unreadable = 0
        for draft in folder.glob("*/.*.part"):  # left by a crash
            draft.unlink()

    def publish(self, run: str) -> None:
        """Empty the journal of this run, except for events whose calibration has not come."""
        self._write_sealed(run)  # what a crash interrupted
        labels = self._journal.event_labels(run).items()
        waiting = [key for key, label in labels if label.calibration not in self._attachments]
        self._journal.seal(run, waiting)
        self._write_sealed(run)

    def _write_sealed(self, run: str) -> None:
        """Until `retire` commits, doing all this again gives the same files."""
        if not (batches := self._journal.sealed(run)):
            return
        facts = batches[0].label.run_facts()
        record = self._journal.record(run) or {"facts": facts, "configurations": [], "reports": {}}
        record["facts"] |= {name: record["facts"].get(name, 0) for name in STORED}
        rows = [row for batch in batches for row in batch.rows]
        # The events' files hold the run's description, so that comes first.
        for batch in sorted(batches, key=lambda batch: batch.kind != Kind.RUN):
            self._write_readable(run, batch, record)
            for configuration in (label.configuration() for label in batch.labels):
                if configuration not in record["configurations"] and self._was_used(batch):
                    record["configurations"].append(configuration)

        write_json(self._folder / run / "run.json", _run_figures(record, batches[-1].label))
        sync(self._folder)  # the run's folder itself must outlast a power cut
        self._journal.retire(run, rows, record)
        log.info("%s: %s", run, ", ".join(f"{record['facts'][name]} {name}" for name in STORED))

    def _was_used(self, batch: Batch) -> bool:
        """Before a run's first event, its label can only guess the mode."""
        if batch.kind in (Kind.COUNTS, Kind.END):
            return self._latest_report(batch).counts.received > 0
        return batch.kind != Kind.RUN

    def _latest_report(self, batch: Batch) -> Report:
        return Report.unpack(*self._journal.payloads(batch.rows[-1:]))

    def _write_readable(self, run: str, batch: Batch, record: dict[str, Any]) -> None:
        while batch.rows:
            try:
                return self._write(self._folder / run, batch, record)
            except UnreadableError as error:
                number, row = batch.numbers.pop(error.index), batch.rows.pop(error.index)
                frames = batch.label.pack(), *self._journal.payloads([row])
                quarantine(self._folder, batch.spool, number, frames)
                self.unreadable += 1
                log.warning("%s: item %d is in quarantine: %s", run, number, error)
        return None

    def _write(self, folder: Path, batch: Batch, record: dict[str, Any]) -> None:
        facts, label = record["facts"], batch.label
        stem = f"{batch.spool}-{batch.numbers[0]:08d}"
        read = partial(self._journal.payloads, batch.rows)
        if batch.kind == Kind.EVENT:
            path = folder / f"events-{stem}.fits"
            calibration = self._attachments.calibration_path(label.calibration)
            facts["events"] += files.write_events(path, label, read, calibration, facts.get("info"))
        elif batch.kind == Kind.SUMMARIES:
            path = folder / f"summaries-{stem}.h5"
            facts["summaries"] += files.write_summaries(path, label, list(read()))
        elif batch.kind == Kind.IMAGES:
            facts["images"] += files.write_images(folder / f"images-{stem}.h5", label, list(read()))
        elif batch.kind == Kind.ALERT:
            for number, payload in zip(batch.numbers, read(), strict=True):
                path = self._folder / "alerts" / f"{label.name}-{batch.spool}-{number}.json"
                write_json(path, json.loads(payload) | label.run_facts())
        elif batch.kind == Kind.RUN:
            self._note_run(record, batch)
        else:
            self._note_report(record["reports"], batch)

    def _note_run(self, record: dict[str, Any], batch: Batch) -> None:
        """A camera may correct its description at the run's end, so the latest holds."""
        latest = record.setdefault("described", {})
        spool = _first_name(batch.spool, latest)
        for number, payload in zip(batch.numbers, self._journal.payloads(batch.rows), strict=True):
            response, info = unpack_run(payload)
            if response:
                responses = record["facts"].setdefault("responses", {})
                responses[batch.label.model.hex()] = response.hex()
            if info and number > latest.get(spool, -1):
                latest[spool], record["facts"]["info"] = number, json.loads(info)

    def _note_report(self, reports: dict[str, Any], batch: Batch) -> None:
        """A spool's counts are cumulative, so the latest of those that reach furthest hold."""
        report, spool = self._latest_report(batch), _first_name(batch.spool, reports)
        known = reports.setdefault(spool, {"number": -1, "ended": False, "complete": False})
        reached = _reach(Counts(*known.get("counts", ())))
        if (_reach(report.counts), batch.numbers[-1]) > (reached, known["number"]):
            known |= {"number": batch.numbers[-1], "counts": list(report.counts)}
        known["delivered"] = known.get("delivered") or batch.kind == Kind.END
        known["ended"] |= batch.kind == Kind.END or bool(report.flags & ENDED)
        known["complete"] |= bool(report.flags & COMPLETE)
