"""Fetch calibrations part by part, check them against their hashes, and store each once."""

import hashlib
import logging
from pathlib import Path

from fact_data import Calibration, DataError
from fact_data.calibration import calibration_bytes
from fact_data.calibration_files import store_calibration, stored_calibration_path

MAX_FETCHES = 8

log = logging.getLogger(__name__)


class Fetch:
    """A calibration on its way. It survives a broken link, but not the receiver's restart."""

    def __init__(self, n_samples: int) -> None:
        self.size = calibration_bytes(n_samples)
        self.data = bytearray()
        self.asked: bytes | None = None  # the peer that owes us the next part
        self.unconfirmed: dict[bytes, bytes] = {}  # the peers, by the confirmations that they await


class Calibrations:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.fetches: dict[bytes, Fetch] = {}

    def path(self, digest: bytes) -> Path:
        return stored_calibration_path(self.folder, digest)

    def __contains__(self, digest: bytes) -> bool:
        return self.path(digest).exists()

    def fetch(self, digest: bytes, n_samples: int) -> Fetch:
        if digest not in self.fetches:
            if len(self.fetches) >= MAX_FETCHES:
                del self.fetches[next(iter(self.fetches))]
            self.fetches[digest] = Fetch(n_samples)
        return self.fetches[digest]

    def finish(self, digest: bytes) -> None:
        """End a fetch, and store what came. If it is unsound, the next event asks again."""
        data = self.fetches.pop(digest).data
        try:
            if hashlib.sha256(data).digest() != digest:
                raise DataError("it does not match its hash")
            log.info("stored %s", store_calibration(self.folder, Calibration.from_bytes(data)))
        except DataError as error:
            log.error(
                "calibration %s: %s; its events wait in the journal", digest.hex()[:16], error
            )
