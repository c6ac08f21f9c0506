import numpy as np

from stream_sim.instrument import Instrument

N_SAMPLES: int
RING: int
SUBCOUNTS: int
GRID: int
PULSE_SAMPLES: int
PULSE_PHASES: int
PULSE_ZEROS: int
MAX_CELLS_FIRED: int
QUANTILES: int
GAMMA: int
PROTON: int
MUON: int
ACCIDENTAL: int
PEDESTAL: int

class Engine:
    def __init__(self, instrument: Instrument) -> None: ...
    def use_noise(self, traces: np.ndarray, sky_mhz: np.ndarray) -> None: ...
    def seed(self, key: int, index: int) -> None: ...
    def uniform(self) -> float: ...
    def pixel_at(self, x_mm: float, y_mm: float) -> int: ...
    def add_sky_trace(self, sky_mhz: float, trace: np.ndarray) -> None: ...
    def make_event(
        self,
        cause: int,
        sky_mhz: float,
        cos_zenith: float,
        threshold_pe: float,
        source_x_rad: float,
        source_y_rad: float,
        cone_rad: float,
    ) -> tuple[float, float, float, float, float, float, float]: ...
    def take_photons(
        self, pixels: np.ndarray, times_ns: np.ndarray, sky_mhz: float, from_ns: float, to_ns: float
    ) -> None: ...
    def read_out(
        self, sky_mhz: float, n_samples: int, samples: np.ndarray, start_cells: np.ndarray
    ) -> None: ...
