"""Options that the searches of `tune` have in common, and what they become."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from fact_filter.cli.console import Jobs, progress, require_extra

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


class Search(NamedTuple):
    """What every search takes, beside its strategy and budget, whose defaults differ."""

    space: SpaceFile = None
    elimination_rate: EliminationRate = 3
    rounds: Rounds = 3
    trial_seconds: TrialSeconds = 600
    trial_megabytes: TrialMegabytes = None
    cluster: Cluster = None
    seed: SearchSeed = 0
    jobs: Jobs = 0
    force: Replace = False

    def campaign(self, folder: Path, strategy: str, trials: int, task_module: str) -> "Campaign":
        """Call it before other imports: it starts those of the trials beside our own."""
        if strategy not in STRATEGIES:
            choices = ", ".join(STRATEGIES)
            raise ValueError(f"there is no strategy {strategy!r}; choose from {choices}")
        positive("--trial-seconds", self.trial_seconds)
        positive("--trial-megabytes", self.trial_megabytes)
        require_extra("tune", "optuna", "pymoo", "yaml")
        if self.cluster or strategy == "pbt":
            require_extra("cluster", "ray")
        else:
            from fact_filter.tuning.isolation import warm_up

            warm_up("fact_filter.tuning.executors", f"fact_filter.tuning.{task_module}")

        from fact_filter.tuning.campaign import Campaign
        from fact_filter.tuning.strategies import Plan

        plan = Plan(strategy, trials, self.seed, self.elimination_rate, self.rounds)
        limits = self.trial_seconds, self.trial_megabytes
        return Campaign(plan, folder, *limits, self.jobs, self.cluster, self.force, progress)
