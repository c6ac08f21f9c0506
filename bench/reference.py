"""Where the real FACT files and benchmark sets are. They are not part of this project."""

import os
from pathlib import Path

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
REFERENCE_DATA = Path(os.environ.get("FACT_REFERENCE_DATA", _BESIDE_CHECKOUT))
RESULTS = Path(__file__).resolve().parent / "results"
