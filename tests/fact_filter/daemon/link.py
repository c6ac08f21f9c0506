"""firmware/delivery on a real folder, with a clock, a link and a receiver that are simulated."""

import hashlib
import random
from collections import Counter, deque

from fact_filter.daemon._delivery import Delivery
from fact_filter.daemon.blocks import Item
from fact_filter.receiver.assembly import Assembly
from fact_filter.uplink.items import COMPLETE, LAST, Counts, Kind, Report
from fact_filter.uplink.pieces import Piece, is_greeting

ACCEPTED, DISCONNECTED, HANDSHAKE_DONE = 0x1, 0x200, 0x1000


def noise(size, seed=None):
    """Bytes that no packing makes smaller."""
    return random.Random(seed).randbytes(size)


def event(score, size=100_000, calibration=None):
    digest = calibration and hashlib.sha256(calibration).digest()
    return Item(Kind.EVENT, noise(size), 1, score, digest, calibration)


def images(score, count=20):
    return Item(Kind.IMAGES, noise(300 * count), count, score)


def summaries(count=68):
    return Item(Kind.SUMMARIES, noise(60 * count), count)


class Archive:
    """The receiver's rules, without its files."""

    def __init__(self):
        self.items, self.attachments, self.floors = {}, set(), Counter()
        self.refusing = ()
        self.restart()

    def restart(self):
        self._assembly = Assembly()

    def answer(self, message, now_s):
        piece = Piece.unpack(message)
        kind, spool, _, floor = piece.envelope
        if (label := self._assembly.label(piece)) is None:
            return piece.refused()
        if kind == Kind.ATTACHMENT and label in self.attachments:
            return piece.confirmed()
        if isinstance(payload := self._assembly.add(piece), int):
            return piece.wanted_from(payload)
        if kind in self.refusing:
            return piece.refused("No space left on device")
        self._assembly.forget(piece)
        if kind == Kind.ATTACHMENT:
            self.attachments.add(label)
        else:
            for envelope, data in piece.items(payload):
                if envelope.number >= self.floors[spool]:
                    self.items.setdefault(envelope[1:3], (kind, label, data, now_s))
            self.floors[spool] = max(self.floors[spool], floor)
        return piece.confirmed()

    def payloads(self, kind):
        return [payload for stored, _, payload, _ in self.items.values() if stored == kind]

    def arrival_s(self, item):
        return next(
            (s for _, _, payload, s in self.items.values() if payload == item.payload), None
        )

    def reports(self, run):
        """In the order of their numbers."""
        found = (self.items[key] for key in sorted(self.items, key=lambda key: key[1]))
        kinds, name = (Kind.COUNTS, Kind.END), label_of(run)
        return [Report.unpack(p) for kind, label, p, _ in found if kind in kinds and label == name]


def label_of(run):
    return noise(2500, run)


class Link:
    def __init__(self, folder, bytes_per_s=1e9, delay_s=0.05, **settings):
        self.folder, self._settings = folder, {"limit_bytes": 10**9} | settings
        self.bytes_per_s, self.delay_s = bytes_per_s, delay_s
        self.archive, self.now_s, self.is_up = Archive(), 1000.0, True
        self.fate = lambda message: [message]  # what becomes of each on the way
        self.carried_bytes = 0
        self.open()

    def open(self):
        self.delivery = Delivery(self.folder, self.now_s, **self._settings)
        self.sequence = self.figures["position"][1]
        self._hang_up()

    def restart(self):
        """Closing writes nothing, so this is a kill."""
        self.delivery.close()
        self.open()

    def _hang_up(self):
        self._connected, self._free_s, self._out, self._back = False, 0, deque(), deque()

    def cut(self):
        if self._connected:
            self.delivery.notice(self.now_s, DISCONNECTED)
            assert self.delivery.gives_up(self.now_s)
        self._hang_up()

    @property
    def figures(self):
        return self.delivery.read(self.now_s)

    def enter(self, *items, run=1, end_flags=None, learned=None):
        self.sequence += 1
        place, counts = (7, self.sequence), Counts(received=1)
        self.delivery.enter(
            self.now_s, label_of(run), (7, run), counts, items, place, learned, end_flags
        )

    def step(self, seconds=0.1):
        self.now_s += seconds
        if self.is_up and not self._connected:
            self.delivery.notice(self.now_s, ACCEPTED)
            self.delivery.notice(self.now_s, HANDSHAKE_DONE)
            self._connected = True
        while self._out and self._out[0][0] <= self.now_s:
            for message in self.fate(self._out.popleft()[1]):
                if not is_greeting(message):
                    answer = self.archive.answer(message, self.now_s)
                    self._back.append((self.now_s + self.delay_s, answer))
        while self._back and self._back[0][0] <= self.now_s:
            for answer in self.fate(self._back.popleft()[1]):
                self.delivery.hear(self.now_s, answer)
        if self.delivery.gives_up(self.now_s):
            self._hang_up()
        self.delivery.commit(self.now_s)
        while message := self.delivery.next(self.now_s):
            self.carried_bytes += (size := sum(map(len, message)))
            self._free_s = max(self._free_s, self.now_s) + size / self.bytes_per_s
            self._out.append((self._free_s + self.delay_s, message))

    def run(self, seconds, step_s=0.1):
        until_s = self.now_s + seconds
        while self.now_s < until_s - 1e-6:
            self.step(min(self.figures["pause_s"] or step_s, step_s, until_s - self.now_s) + 1e-9)

    def finish(self, run=1):
        self.is_up = True
        self.enter(run=run, end_flags=COMPLETE | LAST)
        for _ in range(50_000):
            self.step()
            if self.figures["finished"]:
                return self.figures
        raise AssertionError(f"the delivery is stuck: {self.figures}")
