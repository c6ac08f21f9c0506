"""Options that the commands which make or change a model have in common."""

from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `train` wrote.")]
ModelOut = Annotated[Path, typer.Option("--out", metavar="MODEL", help="The model file to write.")]
Signal = Annotated[
    list[Path], typer.Option(metavar="TABLE", help="Gammas, as HDF5 or CSV. May be repeated.")
]
Background = Annotated[
    list[Path],
    typer.Option(metavar="TABLE", help="Background, or a receiver's folder. May be repeated."),
]
SiteFile = Annotated[
    Path | None, typer.Option(metavar="TOML", help="Sky and telescope to simulate.")
]
Keep = Annotated[float, typer.Option(help="Share of background triggers to keep.")]
NewKeep = Annotated[
    float | None,
    typer.Option(help="Share of background triggers to keep. [default: the model's]"),
]
SignalShare = Annotated[
    float, typer.Option(help="For gammas cut beforehand: the share of all triggers that is left.")
]
BackgroundShare = Annotated[
    float, typer.Option(help="For background cut beforehand: the share of triggers that is left.")
]


def keep_or_default(keep: float | None, model_keep: float | None) -> float:
    if (keep := model_keep if keep is None else keep) is None:
        raise ValueError("this model's threshold was set by hand, so say --keep")
    return keep
