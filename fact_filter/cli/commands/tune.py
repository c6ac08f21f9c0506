"""fact-filter tune"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli import tuning_options as options
from fact_filter.cli.calibration_options import CellTimes, Delays, Drs, Gains
from fact_filter.cli.console import Force, Jobs, Json, Seed, finish, progress, require_extra
from fact_filter.cli.training_options import (
    Background,
    BackgroundShare,
    ModelFile,
    ModelOut,
    NewKeep,
    Signal,
    SignalShare,
    keep_or_default,
)

command = typer.Typer(
    help="""Search for the best model within limits, and for the fastest code for it.

    \b
    fact-filter tune model --signal gamma.h5 --background proton.h5 --keep 0.01 --out best.model
    fact-filter tune compiler best.model --out fast.model
    """,
    no_args_is_help=True,
    rich_markup_mode=None,
)


@command.command("model")
def run_model(
    out: ModelOut,
    signal: Annotated[
        list[Path],
        typer.Option(metavar="FILE", help="Gammas: tables or raw files. May be repeated."),
    ] = [],  # noqa: B006
    background: Annotated[
        list[Path], typer.Option(metavar="FILE", help="Background, likewise.")
    ] = [],  # noqa: B006
    keep: Annotated[float, typer.Option(help="Share of background triggers to keep.")] = 1e-4,
    objective: options.Objective = "efficiency",
    max_microseconds: Annotated[
        float | None, typer.Option(help="Limit on all forests' time for an event with an image.")
    ] = None,
    max_bytes: Annotated[int | None, typer.Option(help="Limit on the model file's size.")] = None,
    target: options.Target = None,
    board_command: options.BoardCommand = None,
    trials: options.Trials = 40,
    strategy: options.Strategy = "hybrid",
    space: options.SpaceFile = None,
    elimination_rate: options.EliminationRate = 3,
    rounds: options.Rounds = 3,
    images: Annotated[
        int, typer.Option(min=100, help="Of each kind, that a trial fits to; the winner gets all.")
    ] = 10_000,
    signal_share: SignalShare = 1.0,
    background_share: BackgroundShare = 1.0,
    site: Annotated[
        Path | None, typer.Option(metavar="TOML", help="Sky and telescope to simulate.")
    ] = None,
    events: Annotated[
        int | None, typer.Option(help="Triggers to simulate for the winner. [default: as `train`]")
    ] = None,
    drs: Drs = None,
    cell_times: CellTimes = None,
    gains: Gains = None,
    delays: Delays = None,
    study: options.StudyFolder = None,
    trial_seconds: options.TrialSeconds = 600,
    trial_megabytes: options.TrialMegabytes = None,
    cluster: options.Cluster = None,
    seed: options.SearchSeed = 0,
    jobs: Jobs = 0,
    force: options.Replace = False,
    as_json: Json = False,
) -> None:
    """Search forest settings and cleaning levels, and train the winner. Without files, simulate.

    Feature tables are cleaned already, so with them the cleaning is not searched.

    \b
    fact-filter tune model --signal gamma.h5 --background proton.h5 --keep 0.01 --out best.model
    fact-filter tune model --target pi4 --max-microseconds 40 --max-bytes 1000000 --out pi.model
    """
    from fact_data.publish import check_free

    check_free(out, force)
    microseconds = options.positive("--max-microseconds", max_microseconds)
    size = options.positive("--max-bytes", max_bytes)
    if target:
        require_extra("cross", "ziglang")
    options.prepare(strategy, cluster, "forest_task")

    from fact_data import CalibrationFiles
    from fact_filter.tuning import sources
    from fact_filter.tuning.compiler.meters import meter_for
    from fact_filter.tuning.objective import Cost, Objective
    from fact_filter.tuning.parameters import read_model_space
    from fact_filter.tuning.tune_model import Goal, tune_model

    plan = (strategy, trials, seed, elimination_rate, rounds)
    folder, limits = study or Path(f"{out}.study"), (trial_seconds, trial_megabytes)
    campaign = options.campaign(folder, plan, limits, jobs, cluster, force)
    meter = meter_for(target, board_command)
    goal = Goal(Objective(objective, keep), Cost(microseconds, size), meter, images)
    files = sources.Files(
        signal,
        background,
        (signal_share, background_share),
        CalibrationFiles(drs, cell_times, gains, delays),
    )
    given = read_model_space(space, not files.are_tables, strategy) if space else None
    with progress("Reading", 1) as advance:
        source = sources.open_source(files, keep, site, events, images, seed)
        advance(1)
    model, figures = tune_model(source, given, goal, campaign)
    model.save(out, force)
    finish({**figures, "model": str(out)}, as_json)


@command.command("compiler")
def run_compiler(
    model: ModelFile,
    out: ModelOut,
    target: options.Target = None,
    board_command: options.BoardCommand = None,
    tables: Annotated[
        bool, typer.Option("--tables", help="Tune for `predict`, not for single events.")
    ] = False,
    forest: Annotated[
        list[str],
        typer.Option(metavar="ROLE", help="classifier, distance, sign or energy. [default: all]"),
    ] = [],  # noqa: B006
    rows: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Typical events. [default: simulated]")
    ] = None,
    builds: Annotated[int, typer.Option(min=2, max=1000, help="Of each forest, at most.")] = 10,
    build_seconds: Annotated[float, typer.Option(help="A slower build is given up.")] = 300,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find the fastest build of a model's forests, and store it in the model for `run` or `build`.

    \b
    fact-filter tune compiler fact.model --out fast.model
    fact-filter tune compiler fact.model --target pi4 --out pi.model \\
        --board-command 'scp {} pi:probe && ssh pi ./probe'
    """
    from fact_data.publish import check_free
    from fact_filter.tuning.isolation import Allowance, memory_share, warm_up

    check_free(out, force)
    if target:
        require_extra("cross", "ziglang")
    allowance = Allowance(options.positive("--build-seconds", build_seconds), memory_share(1))
    warm_up(f"fact_filter.tuning.compiler.{'board_meters' if target else 'meters'}")

    from fact_filter.model import Model
    from fact_filter.tuning.compiler.meters import meter_for
    from fact_filter.tuning.compiler.optimise import timed_rows, tune_compiler
    from fact_filter.tuning.compiler.rows import typical_events

    loaded, meter = Model.load(model), meter_for(target, board_command, per_event=not tables)
    roles = list(dict.fromkeys(forest or loaded.forests))
    if absent := [role for role in roles if role not in loaded.forests]:
        raise ValueError(f"{model} has no forest {absent[0]!r}, only {', '.join(loaded.forests)}")
    with progress("Builds", builds * len(roles)) as advance:
        events = typical_events(loaded, rows, timed_rows(meter), seed)
        tuned, figures = tune_compiler(
            loaded, roles, events, meter, builds, allowance, seed, advance
        )
    tuned.save(out, force)
    finish({**figures, "model": str(out)}, as_json)


@command.command("refine")
def run_refine(
    model: ModelFile,
    signal: Signal,
    background: Background,
    out: ModelOut,
    keep: NewKeep = None,
    objective: options.Objective = "efficiency",
    trials: options.Trials = 24,
    strategy: options.Strategy = "hybrid",
    space: options.SpaceFile = None,
    elimination_rate: options.EliminationRate = 3,
    rounds: options.Rounds = 3,
    signal_share: SignalShare = 1.0,
    background_share: BackgroundShare = 1.0,
    study: options.StudyFolder = None,
    trial_seconds: options.TrialSeconds = 600,
    trial_megabytes: options.TrialMegabytes = None,
    cluster: options.Cluster = None,
    seed: options.SearchSeed = 0,
    jobs: Jobs = 0,
    force: options.Replace = False,
    as_json: Json = False,
) -> None:
    """Keep a model's splits, and search the settings of the SGD that fits its leaves.

    \b
    fact-filter tune refine fact.model --signal gamma.h5 --background received/ --strategy pbt \\
        --out site.model
    """
    from fact_data.publish import check_free

    check_free(out, force)
    options.prepare(strategy, cluster, "leaf_tasks")

    from fact_filter.model import Model
    from fact_filter.training.files import read_events
    from fact_filter.tuning.objective import Objective
    from fact_filter.tuning.parameters import SGD
    from fact_filter.tuning.space_file import read_space
    from fact_filter.tuning.tune_leaves import tune_refinement

    plan = (strategy, trials, seed, elimination_rate, rounds)
    folder, limits = study or Path(f"{out}.study"), (trial_seconds, trial_megabytes)
    campaign = options.campaign(folder, plan, limits, jobs, cluster, force)
    loaded, given = Model.load(model), read_space(space, SGD) if space else None
    aim = Objective(objective, keep_or_default(keep, loaded.keep))
    events = read_events(signal, background, aim.keep, signal_share, background_share, loaded)
    refined, figures = tune_refinement(loaded, events, given, aim, campaign)
    refined.save(out, force)
    finish({**figures, "model": str(out)}, as_json)


@command.command("federation")
def run_federation(
    model: ModelFile,
    signal: Annotated[list[Path], typer.Option(metavar="TABLE", help="Gammas: once per site.")],
    background: Annotated[
        list[Path], typer.Option(metavar="TABLE", help="Background: once per site, in that order.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Trials and report; resumed.")],
    federation_rounds: Annotated[int, typer.Option(min=1, help="That the links can afford.")] = 10,
    keep: NewKeep = None,
    objective: options.Objective = "auc",
    trials: options.Trials = 12,
    strategy: options.Strategy = "halving",
    space: options.SpaceFile = None,
    elimination_rate: options.EliminationRate = 3,
    rounds: options.Rounds = 3,
    trial_seconds: options.TrialSeconds = 600,
    trial_megabytes: options.TrialMegabytes = None,
    cluster: options.Cluster = None,
    seed: options.SearchSeed = 0,
    jobs: Jobs = 0,
    force: options.Replace = False,
    as_json: Json = False,
) -> None:
    """Rehearse a federation on tables that stand for its sites, and search its settings.

    \b
    fact-filter tune federation fact.model --signal a-gamma.h5 --background a-proton.h5 \\
        --signal b-gamma.h5 --background b-proton.h5 --out federation.study
    """
    if not 2 <= len(signal) == len(background):
        raise ValueError("give --signal and --background once for each of at least two sites")
    if strategy == "pbt":
        raise ValueError("a federation needs fixed settings, which pbt does not give; try halving")
    options.prepare(strategy, cluster, "leaf_tasks")

    from fact_filter.model import Model
    from fact_filter.tuning.objective import Objective
    from fact_filter.tuning.tune_leaves import read_site, tune_federation

    plan = (strategy, trials, seed, elimination_rate, rounds)
    campaign = options.campaign(out, plan, (trial_seconds, trial_megabytes), jobs, cluster, force)
    loaded = Model.load(model)
    aim = Objective(objective, keep_or_default(keep, loaded.keep))
    sites = [read_site(loaded, *paths) for paths in zip(signal, background, strict=True)]
    finish(tune_federation(loaded, sites, space, federation_rounds, aim, campaign), as_json)
