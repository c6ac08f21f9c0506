import numpy as np

WEIGHT: np.dtype

def add_margins(leaves: np.ndarray, weights: np.ndarray, margins: np.ndarray) -> None: ...
def add_to_leaves(leaves: np.ndarray, amounts: np.ndarray, totals: np.ndarray) -> None: ...

class Hogwild:
    def __init__(
        self,
        places: np.ndarray,
        labels: np.ndarray,
        offsets: np.ndarray,
        weights: np.ndarray,
        n_protected: int,
        rows_per_merge: int,
    ) -> None: ...
    def sweep(
        self, rows: np.ndarray, rate: float, end_rate: float, alone: bool, locked: bool
    ) -> None: ...
