"""The receiver's loop: journal what comes, answer it, and publish files."""

import json
import logging
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import zmq

from fact_data.errors import DataError
from fact_filter.receiver.admission import admit
from fact_filter.receiver.assembly import Assembly, unpack_attachment
from fact_filter.receiver.attachments import Attachments
from fact_filter.receiver.database import explaining
from fact_filter.receiver.journal import FILE_NAME, Arrival, Journal
from fact_filter.receiver.listener import listen
from fact_filter.receiver.publisher import Publisher, quarantine
from fact_filter.receiver.reading import SHARED_FOLDER
from fact_filter.uplink import _guard
from fact_filter.uplink.items import ENDED, LAST, Envelope, Kind, Report
from fact_filter.uplink.keys import require_keys
from fact_filter.uplink.pieces import OtherVersionError, Piece, is_greeting
from fact_filter.uplink.process import start_logging, stop_request

WAIT_MS = 200
COMMIT_BYTES = 16_000_000
COMMIT_MESSAGES = 512
FILE_BYTES = 128_000_000
RETRY_S = 10.0
# After a run's final counts, its end is given this long to follow, so that it has one set of files.
ENDING_S = 10.0
COMPLAINT_PAUSE_S = 60.0
LINGER_S = 5.0
MEMORY_BOUND_BYTES = 300_000_000
PUBLISHING_MB = 700
_TROUBLE = (OSError, sqlite3.OperationalError)
_FIGURES = {
    Kind.EVENT: "events",
    Kind.IMAGES: "images",
    Kind.SUMMARIES: "summaries",
    Kind.ALERT: "alerts",
}

log = logging.getLogger(__name__)


class _Taken(NamedTuple):
    peer: bytes
    piece: Piece
    arrivals: list[Arrival]
    answer: list[bytes] | None


class Receiver:
    """Trouble with the disk stops nothing: the filter is told of it, and keeps what it has."""

    def __init__(self, socket: zmq.Socket, folder: Path, journal: Journal, period_s: float) -> None:
        self._socket, self._folder, self._journal = socket, folder, journal
        self._period_s = period_s
        self._assembly, self._attachments = Assembly(), Attachments(folder / SHARED_FOLDER)
        self._publisher = Publisher(folder, journal, self._attachments)
        self._publish_at = 0.0  # at once: an earlier life may have left items
        self._unpublished_bytes = 0
        self._quiet_until: dict[str, float] = {}
        self.figures = Counter(
            dict.fromkeys([*_FIGURES.values(), "duplicates", "invalid", "bytes"], 0)
        )
        self.finished = False  # the end of a camera's last run is published and confirmed

    def step(self) -> None:
        if time.monotonic() >= self._publish_at or self._unpublished_bytes >= FILE_BYTES:
            self._publish_at, self._unpublished_bytes = time.monotonic() + RETRY_S, 0
            try:
                self.publish_all()
                self._publish_at = time.monotonic() + self._period_s
            except (*_TROUBLE, DataError) as error:
                self._trouble(error)
        if self._socket.poll(WAIT_MS):
            self._answer(self._gather())
        if alarm := _guard.alarm():
            self._complain("memory", f"alarm memory: {alarm}")

    def publish_all(self) -> None:
        """A run that cannot be published holds up no other."""
        errors = []
        for run in self._journal.runs():
            try:
                self._publish(run)
            except (OSError, DataError) as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _publish(self, run: str) -> None:
        with _guard.allowing(PUBLISHING_MB):
            self._publisher.publish(run)
        self.figures["invalid"] += self._publisher.unreadable
        self._publisher.unreadable = 0

    def _gather(self) -> list[_Taken]:
        gathered, size = [], 0
        with suppress(zmq.Again):
            for _ in range(COMMIT_MESSAGES):
                peer, *frames = self._socket.recv_multipart(zmq.NOBLOCK)
                size += sum(map(len, frames))
                try:
                    gathered.append(self._take(peer, Piece.unpack(frames)))
                except OtherVersionError as error:
                    if not is_greeting(frames):
                        self._complain("version", str(error))
                        self._socket.send_multipart([peer, Envelope(Kind.REFUSE, 0, 0).pack()])
                except DataError as error:
                    self._count_invalid(error)
                if size >= COMMIT_BYTES:
                    break
        self.figures["bytes"] += size
        return gathered

    def _take(self, peer: bytes, piece: Piece) -> _Taken:
        arrivals: list[Arrival] = []
        try:
            return _Taken(peer, piece, arrivals, self._complete(piece, arrivals))
        except _TROUBLE as error:
            return _Taken(peer, piece, [], piece.refused(self._trouble(error)))

    def _complete(self, piece: Piece, arrivals: list[Arrival]) -> list[bytes] | None:
        """Add the items that the piece completes. Returns its answer, unless that is to confirm."""
        if (label := self._assembly.label(piece)) is None:
            return piece.refused()
        is_attachment = piece.envelope.kind == Kind.ATTACHMENT  # whose label is its digest
        if is_attachment and label in self._attachments:
            return None
        try:
            whole = self._assembly.add(piece)
        except DataError as error:
            self._set_aside(piece.envelope, label, piece.data, error)
            return None
        if isinstance(whole, int):
            return piece.wanted_from(whole)
        for envelope, payload in piece.items(whole):
            try:
                if is_attachment:
                    self._attachments.add(label, unpack_attachment(payload))
                else:
                    arrivals.append(admit(envelope, [label, payload]))
            except DataError as error:
                self._set_aside(envelope, label, payload, error)
        return None

    def _set_aside(self, envelope: Envelope, label: bytes, data: bytes, error: DataError) -> None:
        """It is then confirmed, or the filter would repeat it for ever."""
        self._count_invalid(error)
        frames = envelope.pack(), label, data
        quarantine(self._folder, f"{envelope.spool:016x}", envelope.number, frames)

    def _answer(self, gathered: list[_Taken]) -> None:
        """In the order of the pieces, which is how the filter tells that one was lost."""
        trouble = None
        try:
            self._store([arrival for taken in gathered for arrival in taken.arrivals])
        except _TROUBLE as error:
            trouble = self._trouble(error)
        for peer, piece, arrivals, answer in gathered:
            if refusal := arrivals and (trouble or self._follow_up(arrivals[-1])):
                answer = piece.refused(refusal)
            elif not answer:
                answer = piece.confirmed()
                self._assembly.forget(piece)
            self._socket.send_multipart([peer, *answer])

    def _store(self, arrivals: list[Arrival]) -> None:
        new = self._journal.add(arrivals) if arrivals else []
        self.figures["duplicates"] += len(arrivals) - len(new)
        for envelope, label, payload, entries, size, *_ in new:
            self._unpublished_bytes += size
            if name := _FIGURES.get(envelope.kind):
                self.figures[name] += entries
            if envelope.kind == Kind.ALERT:
                alert = json.dumps(json.loads(payload))
                log.warning("flare alert in run %s: %s", label.name, alert)

    def _follow_up(self, arrival: Arrival) -> str | None:
        """Publish what must not wait. Returns why that has failed, if it has."""
        kind = arrival.envelope.kind
        flags = Report.unpack(arrival.payload).flags if kind in (Kind.COUNTS, Kind.END) else 0
        if kind in (Kind.END, Kind.ALERT):
            try:
                self._publish(arrival.label.name)
            except _TROUBLE as error:
                return self._trouble(error)
            except DataError as error:  # sending it again would mend nothing
                self._trouble(error)
        elif flags & ENDED:
            self._publish_at = min(self._publish_at, time.monotonic() + ENDING_S)
        self.finished |= kind == Kind.END and bool(flags & LAST)
        return None

    def _trouble(self, error: Exception) -> str:
        self._complain("disk", f"alarm disk: cannot write to {self._folder}: {error}")
        return getattr(error, "strerror", None) or str(error)

    def _complain(self, topic: str, text: str) -> None:
        if time.monotonic() >= self._quiet_until.get(topic, 0):
            self._quiet_until[topic] = time.monotonic() + COMPLAINT_PAUSE_S
            log.error("%s", text)

    def _count_invalid(self, error: DataError) -> None:
        self.figures["invalid"] += 1
        count = self.figures["invalid"]
        if count & (count - 1) == 0:  # the 1st, 2nd, 4th, 8th...
            log.warning("invalid message (%d so far): %s", count, error)


def serve(
    endpoint: str, folder: Path, keys: Path | None, once: bool, period_s: float
) -> dict[str, int]:
    """Run the receiver in this process until it is stopped, and return what it has taken in."""
    start_logging()
    stop = stop_request()
    require_keys(endpoint, keys)
    with (
        explaining(folder / FILE_NAME),
        closing(Journal(folder)) as journal,
        listen(endpoint, keys) as listener,
    ):
        receiver = Receiver(listener.socket, folder, journal, period_s)
        _guard.start(MEMORY_BOUND_BYTES, endpoint)
        log.info("listening on %s, writing to %s", endpoint, folder)
        while not stop.is_set() and not (once and receiver.finished):
            receiver.step()
            listener.log_news()
        # A filter that tired of waiting while we published sends its end again.
        deadline = time.monotonic() + LINGER_S
        while receiver.finished and time.monotonic() < deadline and listener.socket.poll(WAIT_MS):
            receiver.step()
        receiver.publish_all()
    return dict(receiver.figures)
