"""Options that the searches of `tune` have in common, and what they become."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fact_filter.cli.console import progress, require_extra

if TYPE_CHECKING:
    from fact_filter.tuning.campaign import Campaign

STRATEGIES = ("hybrid", "tpe", "halving", "hyperband", "random", "lhs", "grid", "pbt")
MAX_TRIALS = 100_000

Strategy = Annotated[str, typer.Option(help=f"One of {', '.join(STRATEGIES)}.")]
Trials = Annotated[
    int,
    typer.Option(
        min=1, max=MAX_TRIALS, help="The budget, in whole trials; halving divides it among more."
    ),
]
SpaceFile = Annotated[
    Path | None, typer.Option("--space", metavar="YAML", help="What to search; see docs/tune.md.")
]
Objective = Annotated[str, typer.Option(help="efficiency (of gammas, at --keep) or auc.")]
StudyFolder = Annotated[
    Path | None,
    typer.Option(
        "--study", metavar="DIR", help="Trials and report; resumed. [default: MODEL.study]"
    ),
]
EliminationRate = Annotated[
    int, typer.Option(min=2, help="Halving keeps one candidate in this many.")
]
Rounds = Annotated[int, typer.Option(min=1, help="Rounds of halving.")]
TrialSeconds = Annotated[float, typer.Option(help="A trial that takes longer is stopped.")]
TrialMegabytes = Annotated[
    float | None, typer.Option(help="So is one that takes more. [default: its part of the memory]")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Ray cluster.")
]
SearchSeed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, help="With --jobs 1, a search repeats exactly.")
]
Replace = Annotated[
    bool, typer.Option("--force", help="Replace the output, and a study of something else.")
]
Target = Annotated[
    str | None, typer.Option(help="A board, as for `build`. [default: this machine]")
]
BoardCommand = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND", help="Runs the program {} on the board. [default: count under qemu]"
    ),
]


def positive(name: str, value: float | None) -> float:
    """The value, or infinity for none."""
    if value is not None and not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value}")
    return value or math.inf


def prepare(strategy: str, cluster: str | None, task_module: str) -> None:
    """Check what a search needs, and start its imports for the trials beside our own."""
    if strategy not in STRATEGIES:
        raise ValueError(f"there is no strategy {strategy!r}; choose from {', '.join(STRATEGIES)}")
    require_extra("tune", "optuna", "pymoo", "yaml")
    if cluster or strategy == "pbt":
        require_extra("cluster", "ray")
    else:
        from fact_filter.tuning.isolation import warm_up

        warm_up("fact_filter.tuning.executors", f"fact_filter.tuning.{task_module}")


def campaign(
    folder: Path,
    plan: tuple[str, int, int, int, int],
    limits: tuple[float, float | None],
    jobs: int,
    cluster: str | None,
    force: bool,
) -> "Campaign":
    """`plan` has the arguments of Plan; `limits` a trial's seconds and megabytes."""
    from fact_filter.tuning.campaign import Campaign
    from fact_filter.tuning.strategies import Plan

    positive("--trial-seconds", limits[0])
    positive("--trial-megabytes", limits[1])
    return Campaign(Plan(*plan), folder, *limits, jobs, cluster, force, progress)
