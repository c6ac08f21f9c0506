"""Compile a model for a target: its forests in a layout that suits the CPU, and its cuts."""

from collections.abc import Sequence
from pathlib import Path

import treeframe
from fact_filter.boards.generate import model_source
from fact_filter.boards.targets import Target
from fact_filter.boards.toolchain import compile_c
from fact_filter.model import Model
from fact_filter.model.tuned import tuned_options


def compile_model(
    model: Model, target: Target, folder: Path, flags: Sequence[str] = ()
) -> list[Path]:
    """Objects that define `built` and `built_chain` of runner/built.h.

    A forest has the options that `tune compiler` stored for this target, if there are any.
    """
    objects, layouts = [], {}
    for role, estimator in model.forests.items():
        options = tuned_options(model, target.name, role) or treeframe.Options(target.layout)
        files = treeframe.export(estimator.forest, role, options=options, target=target.treeframe)
        _, source = files.write(folder)
        objects += compile_c(target, [source], [*files.options.flags, *flags], folder)
        layouts[role] = files.options.layout
    glue = folder / "built_model.c"
    glue.write_text(model_source(model, target, layouts["classifier"]))
    return objects + compile_c(target, [glue], (), folder)
