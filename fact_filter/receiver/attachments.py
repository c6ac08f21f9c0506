"""What many items share, and so crosses the link once: calibrations and models' responses."""

import hashlib
import logging
from pathlib import Path

from fact_data import Calibration, DataError
from fact_data.calibration import calibration_bytes
from fact_data.calibration_files import store_calibration, stored_calibration_path
from fact_data.publish import publish
from fact_filter.receiver.reading import response_path

log = logging.getLogger(__name__)


class Attachments:
    """Each is known by its SHA-256."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def calibration_path(self, digest: bytes) -> Path:
        return stored_calibration_path(self.folder, digest)

    def __contains__(self, digest: bytes) -> bool:
        return self.calibration_path(digest).exists() or response_path(self.folder, digest).exists()

    def add(self, digest: bytes, data: bytes | bytearray) -> None:
        """A response is smaller than any calibration."""
        if hashlib.sha256(data).digest() != digest:
            raise DataError("it does not match its hash")
        if len(data) < calibration_bytes(0):
            with publish(path := response_path(self.folder, digest), overwrite=True) as draft:
                draft.write_bytes(data)
        else:
            path = store_calibration(self.folder, Calibration.from_bytes(data))
        log.info("stored %s", path)
