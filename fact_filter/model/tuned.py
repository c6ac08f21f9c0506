"""Use what `tune compiler` has stored in a model. It can change speed, but never a verdict."""

import json
import logging
from typing import TYPE_CHECKING

import treeframe
from treeframe import Options
from treeframe.compiled import CompiledForest
from treeframe.targets import cpu_name

if TYPE_CHECKING:
    from fact_filter.model.model import Model

log = logging.getLogger(__name__)


def machine_name(tables: bool = False) -> str:
    """The key of this model of CPU, for judging events one by one, or whole tables."""
    return f"cpu:{cpu_name()}" + (":tables" if tables else "")


def tuned_options(model: "Model", machine: str, role: str) -> Options | None:
    stored = model.tuned.get(machine, {}).get(role)
    return Options.from_json(json.dumps(stored)) if stored else None


def compile_forest(model: "Model", role: str, layout: str | None) -> CompiledForest:
    """None is the best known layout for single events, and "auto" that for tables."""
    forest = model.forests[role].forest
    if layout in (None, "auto"):
        try:
            if options := tuned_options(model, machine_name(tables=layout == "auto"), role):
                compiled = treeframe.compile(forest, options=options)
                log.info("the %s runs in its tuned layout, %s", role, options.layout)
                return compiled
        except (ValueError, OSError) as error:  # the same CPU, but perhaps without a compiler
            log.warning("using the usual layout for the %s, not the tuned one: %s", role, error)
    return treeframe.compile(forest, layout or "lockstep")
