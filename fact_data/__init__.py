"""What FACT data are: camera, events, calibration, file formats and the wire format."""

from fact_data.calibration import Calibration
from fact_data.errors import DataError
from fact_data.event import PEDESTAL, PHYSICS, Event, Run

__all__ = ["PEDESTAL", "PHYSICS", "Calibration", "DataError", "Event", "Run"]
