import numpy as np

from treeframe.compiled import CompiledForest

def nanoseconds_per_event(compiled: CompiledForest, rows: np.ndarray) -> float: ...
