"""fact-filter federate"""

from pathlib import Path
from typing import Annotated

import typer

from fact_filter.cli.console import Force, Json, Seed, finish, progress, require_extra
from fact_filter.cli.option_groups import with_option_groups
from fact_filter.cli.table_options import SiteTables
from fact_filter.cli.training_options import ModelFile, ModelOut

DEFAULT_ADDRESS = "127.0.0.1:9092"
KeysFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="This party's keys; needed beyond loopback.")
]
Timeout = Annotated[int, typer.Option(min=1, help="Seconds to wait for the other side.")]

command = typer.Typer(
    help="""Refine one model at many sites. Only weights travel.

    \b
    fact-filter federate server fact.model --sites 2 --checkpoint weights.zip
    fact-filter federate site fact.model --signal gamma.h5 --background received/ --out site.model
    """,
    no_args_is_help=True,
    rich_markup_mode=None,
)


@command.command("server")
def run_server(
    model: ModelFile,
    checkpoint: Annotated[
        Path, typer.Option(metavar="FILE", help="Written each round; resumed if it exists.")
    ],
    bind: Annotated[str, typer.Option(metavar="HOST:PORT")] = DEFAULT_ADDRESS,
    sites: Annotated[int, typer.Option(min=1, help="Wait for this many to begin.")] = 2,
    rounds: Annotated[int, typer.Option(min=1, help="In all, resumed ones included.")] = 10,
    local_steps: Annotated[
        int, typer.Option(help="Events that a site learns from per round; 0 for each once.")
    ] = 0,
    site_share: Annotated[float, typer.Option(help="Share of the sites asked per round.")] = 1.0,
    mu: Annotated[float, typer.Option(help="FedProx's proximal term; 0 is FedAvg.")] = 0.0,
    rate: Annotated[float, typer.Option(help="The first round's step size.")] = 2.0,
    penalty: Annotated[float, typer.Option(help="On moving a leaf; 0 for the usual.")] = 0.0,
    timeout: Timeout = 600,
    keys: KeysFolder = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Lead the rounds. The server sees no events, so each site makes its own model.

    \b
    fact-filter federate server fact.model --sites 4 --checkpoint weights.zip
    """
    require_extra("federated", "flwr")
    from fact_filter.federation.keys import Keys
    from fact_filter.federation.rounds import FederationSettings
    from fact_filter.federation.server import serve
    from fact_filter.model import Model

    settings = FederationSettings(local_steps, site_share, mu, rate, penalty, seed)
    loaded, own_keys = Model.load(model), Keys.load(keys) if keys else None
    with progress("Rounds", rounds) as advance:
        figures = serve(
            loaded,
            bind,
            checkpoint,
            settings,
            sites=sites,
            rounds=rounds,
            timeout_s=timeout,
            keys=own_keys,
            advance=advance,
        )
    finish(figures, as_json)


@command.command("site")
@with_option_groups
def run_site(
    model: ModelFile,
    tables: SiteTables,
    out: ModelOut,
    server: Annotated[str, typer.Option(metavar="HOST:PORT")] = DEFAULT_ADDRESS,
    timeout: Timeout = 600,
    keys: KeysFolder = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Take part with this site's events, then adapt the result to them and set thresholds.

    \b
    fact-filter federate site fact.model --signal gamma.h5 --background received/ --out site.model
    """
    require_extra("federated", "flwr")
    from fact_data.publish import check_free
    from fact_filter.federation.keys import Keys
    from fact_filter.federation.link import check_address
    from fact_filter.federation.rounds import Learner, adapted
    from fact_filter.federation.site import Site
    from fact_filter.model import Model
    from fact_filter.training.train import conclude_anew

    check_free(out, force)
    loaded, own_keys = Model.load(model), Keys.load(keys) if keys else None
    check_address(server, own_keys)
    events, keep = tables.read(loaded)
    with progress("Rounds") as advance:
        site = Site(loaded, Learner.of(loaded, events.fitting), advance)
        result = site.join(server, own_keys, timeout)
    own = adapted(loaded, result.weights, events.fitting)
    refined = conclude_anew(loaded, own, events, keep)
    refined.model.save(out, force)
    finish({**refined.figures, "rounds": result.rounds, **site.traffic}, as_json)


@command.command("keys")
def write_keys(
    sites: Annotated[list[str], typer.Argument(metavar="SITE...", help="A name for each site.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    as_json: Json = False,
) -> None:
    """Make DIR/server and DIR/SITE. Hand each party its own folder, and no other.

    \b
    fact-filter federate keys la-palma namibia --out keys
    """
    require_extra("federated", "flwr")
    from fact_filter.federation.keys import make_keys

    make_keys(out, sites)
    finish({"folder": str(out), "sites": len(sites)}, as_json)
