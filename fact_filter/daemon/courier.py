"""The thread that owns the spool: it commits blocks, tells the monitor, and works the uplink."""

import logging
import sqlite3
import threading
import time
from typing import Any

import zmq

from fact_filter.daemon.blocks import Block, Handover
from fact_filter.daemon.books import Books, alert_item, latest_counts_only
from fact_filter.daemon.settings import Settings
from fact_filter.daemon.spool import FILE_NAME, Item, Spool
from fact_filter.daemon.uplink import Uplink
from fact_filter.link.database import DamagedError, explained
from fact_filter.status.monitor import Delivery, Monitor

TICK_S = 1.0
DRAIN_S = 3.0
# An end left from an earlier life waits this long, in case the camera has more for us.
RECOVERY_S = 3.0

log = logging.getLogger(__name__)


class Courier(threading.Thread):
    def __init__(self, context: zmq.Context, settings: Settings, monitor: Monitor) -> None:
        super().__init__(name="courier", daemon=True)
        self._path = settings.state_folder / FILE_NAME
        try:
            self._spool = Spool(settings.state_folder, settings.spool_limit)
        except DamagedError as error:
            log.error("%s; it is set aside, and a new spool begins", error)
            self._set_aside()
            self._spool = Spool(settings.state_folder, settings.spool_limit)
            self._spool.write_error = str(error)
        self._monitor = monitor
        self.books = Books(self._spool.bookmark, settings.summaries)
        self.uplink = Uplink(context, settings, self._spool)
        self.handover = Handover()
        self.error: Exception | None = None
        self.alive_at = time.monotonic()
        self._may_end_at = self.alive_at + (RECOVERY_S if self._spool.totals.pending_items else 0)
        self._deadline: float | None = None
        # What must not be evicted stays in memory for as long as the disk takes nothing.
        self._unwritten: list[Item] = []
        self._calibrations: dict[bytes, Any] = {}
        self._gone_when_tidied = -1
        self._report()

    def finish(self) -> None:
        """Commit what was handed over, go on sending for a few seconds at most, and end."""
        self._deadline = time.monotonic() + DRAIN_S
        self.handover.wake()
        self.join()

    def run(self) -> None:
        try:
            self._spool.reserve()
            while self._step():
                self._wait()
        except sqlite3.Error as error:
            self.error = explained(error, self._path)
        except Exception as error:
            self.error = error
        finally:
            self.handover.close()
            self.uplink.connection.close()
            self._spool.close()
        if isinstance(self.error, DamagedError):
            self._set_aside()

    def _set_aside(self) -> None:
        """A worn SD card must not stop every start until somebody comes by. Nothing is deleted."""
        stamp = time.strftime("%Y%m%dT%H%M%S")
        for path in self._path.parent.glob(f"{FILE_NAME}*"):
            path.rename(path.with_name(f"damaged-{stamp}-{path.name}"))

    def _step(self) -> bool:
        deadline = self._deadline  # read first: all blocks are handed over before it is set
        self._commit(self.handover.take())
        try:
            self.uplink.listen()
            self._tidy()
        except sqlite3.OperationalError as error:
            self._spool.write_error = str(error)
        now = self.alive_at = time.monotonic()
        self.uplink.send(may_finish=not self.books.run_is_open, may_end=now >= self._may_end_at)
        self._report()
        has_work = self._spool.totals.pending_items and self.uplink.connection.connected
        return deadline is None or bool(has_work and now < deadline)

    def _wait(self) -> None:
        connection = self.uplink.connection
        sources = connection.socket, connection.monitor, self.handover.readable
        timeout_s = min(self.uplink.pause_s or TICK_S, TICK_S)
        zmq.zmq_poll([(source, zmq.POLLIN) for source in sources], int(1000 * timeout_s) + 1)

    def _commit(self, blocks: list[Block]) -> None:
        items, spool = self._unwritten, self._spool
        for block in blocks:
            if alert := self._monitor.flares.watch(block):
                items.append(alert_item(block.label, alert))
            items += self.books.enter(block, spool.totals)
            if block.calibration is not None:
                self._calibrations[block.label.calibration] = block.calibration
        if not items:
            return
        items = latest_counts_only(items)
        if spool.store(items, self.books.bookmark(), self._calibrations, self.uplink.in_flight):
            self._unwritten, self._calibrations = [], {}
        else:
            self._unwritten = [item for item in items if item.worth is None]
            self._calibrations = dict(list(self._calibrations.items())[-1:])
        for block in blocks:
            self._monitor.count(block)
            if block.calibration is not None:
                self._gone_when_tidied = -1

    def _tidy(self) -> None:
        """Calibrations may fall out of use when a run begins, and when events leave."""
        totals = self._spool.totals
        if self.books.label and self._gone_when_tidied != totals.confirmed + totals.evicted:
            self._spool.drop_calibrations(current=self.books.label.calibration)
            self._gone_when_tidied = totals.confirmed + totals.evicted

    def _report(self) -> None:
        spool, totals = self._spool, self._spool.totals
        self._monitor.follow_delivery(
            Delivery(
                forwarded=totals.forwarded,
                confirmed=totals.confirmed,
                pending=totals.pending,
                evicted=totals.evicted,
                evicted_summaries=totals.evicted_summaries,
                pending_items=totals.pending_items,
                bytes=totals.bytes,
                limit_bytes=spool.limit_bytes,
                oldest_number=spool.floor,
                next_number=totals.next_number,
                sent_bytes=self.uplink.sent_bytes,
                link_fault=self.uplink.fault,
                write_error=spool.write_error,
            )
        )
