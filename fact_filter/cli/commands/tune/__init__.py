"""fact-filter tune"""

import typer

from fact_filter.cli.commands.tune import compiler, leaves, model

command = typer.Typer(
    help="""Search for the best model within limits, and for the fastest code for it.

    \b
    fact-filter tune model --signal gamma.h5 --background proton.h5 --keep 0.01 --out best.model
    fact-filter tune compiler best.model --out fast.model
    """,
    no_args_is_help=True,
    rich_markup_mode=None,
)
command.command("model")(model.run_model)
command.command("compiler")(compiler.run_compiler)
command.command("refine")(leaves.run_refine)
command.command("federation")(leaves.run_federation)
