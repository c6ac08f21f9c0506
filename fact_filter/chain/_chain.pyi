import numpy as np

from fact_data import Calibration
from fact_filter.chain.cleaning import Cleaning

FEATURES: tuple[str, ...]
MEASURED: tuple[str, ...]

class Tables:
    n_samples: int
    def __init__(self, calibration: Calibration) -> None: ...

class Workspace: ...

class Settings:
    def __init__(self, cleaning: Cleaning, instruction_set: str) -> None: ...

def describe_event(
    settings: Settings,
    tables: Tables,
    workspace: Workspace,
    samples: np.ndarray,
    start_cells: np.ndarray,
    features: np.ndarray,
) -> None: ...
def describe_pixels(
    settings: Settings,
    tables: Tables,
    workspace: Workspace,
    charge_pe: np.ndarray,
    arrival_samples: np.ndarray,
    features: np.ndarray,
) -> None: ...
def all_pixels(workspace: Workspace) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def derive_rows(rows: np.ndarray) -> None: ...
