"""A trained model: its forests and cuts, its file, and its verdicts on events and tables."""

from fact_filter.model._estimate import INPUTS, OFF_REGIONS, ROLES, CompiledModel
from fact_filter.model.model import Estimator, Model, SourceCuts

__all__ = ["INPUTS", "OFF_REGIONS", "ROLES", "CompiledModel", "Estimator", "Model", "SourceCuts"]
