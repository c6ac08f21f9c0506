"""fact-filter build"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.boards import TARGETS, find_target
from fact_filter.cli.console import Force, Json, finish, require_extra
from fact_filter.cli.training_options import ModelFile


def command(
    model: ModelFile,
    target: Annotated[str, typer.Option(metavar="|".join(TARGETS), help="The board.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compile a model into fact-filterd, a filter for boards without Python.

    It is one static executable. A systemd unit and the install steps are written beside it.

    \b
    fact-filter build fact.model --target pi4 --out pi4
    """
    board = find_target(target)
    require_extra("cross", "ziglang", "pip")
    from fact_filter.boards.build import STEPS, build
    from fact_filter.model import Model

    loaded = Model.load(model)
    program = build(loaded, board, out, force, lambda step: typer.echo(step, err=True))
    figures = {
        "program": str(program),
        "target": board.name,
        "bytes": program.stat().st_size,
        "model": loaded.digest.hex(),
        "install_steps": str(out / STEPS),
    }
    finish(figures, as_json)
