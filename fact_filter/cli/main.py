"""Gather the commands, and turn bad input into one message."""

import importlib
import pkgutil
import signal
import sys

import typer

from fact_filter.cli import commands


def build_app() -> typer.Typer:
    # Plain help is quicker, but Typer 0.20, which Flower pins, would still escape it for Rich.
    typer.core.HAS_RICH = False
    app = typer.Typer(
        help="Filter the FACT telescope's event stream in real time. Start with: fact-filter demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=module.name)
        else:
            app.command(module.name)(command)
    return app


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that half-written output is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        build_app()(prog_name="fact-filter")
    except (ValueError, OSError) as error:
        sys.exit(f"fact-filter: error: {error}")
