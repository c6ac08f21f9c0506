import numpy as np

from fact_filter.chain._chain import Settings, Tables, Workspace
from fact_filter.model import CompiledModel
from treeframe import CompiledForest

STAGES: tuple[str, ...]
COMPILER: str

def time_events(
    settings: Settings,
    tables: Tables,
    workspace: Workspace,
    model: CompiledModel,
    samples: np.ndarray,
    start_cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]: ...
def predict_singly(forest: CompiledForest, rows: np.ndarray) -> np.ndarray: ...
