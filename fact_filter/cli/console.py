"""What all commands share: common options, progress on stderr and final figures on stdout."""

import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the final figures as one JSON object.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Jobs = Annotated[int, typer.Option(min=0, help="Cores to use; 0 for all.")]


def _plain(value: Any) -> Any:
    """Python's own types in place of NumPy's, and None in place of NaN, which JSON lacks."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def finish(figures: Mapping[str, Any], as_json: bool) -> None:
    """Print a command's final figures. Nested ones appear only in the JSON."""
    figures = _plain(figures)
    if as_json:
        print(json.dumps(figures, default=str))
        return
    flat = {name: value for name, value in figures.items() if not isinstance(value, dict | list)}
    width = max(map(len, flat), default=0)
    for name, value in flat.items():
        text = f"{value:.6g}" if isinstance(value, float) else "-" if value is None else value
        print(f"{name.replace('_', ' '):{width}}  {text}")


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar; without a terminal, log each tenth."""
    if not sys.stderr.isatty():
        yield _progress_log(description, total)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True, markup=False, highlight=False)) as bar:
        yield partial(bar.advance, bar.add_task(description, total=total))


def _progress_log(description: str, total: int | None) -> Callable[[int], None]:
    done, step = 0, max(total // 10, 100) if total else 10_000

    def advance(count: int) -> None:
        nonlocal done
        before, done = done, done + count
        if done // step > before // step:
            print(f"{description}: {done}" + (f" of {total}" if total else ""), file=sys.stderr)

    return advance


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command if an optional dependency is missing.

    It lists the extra's packages, so that it works from any folder and however we were installed.
    """
    if not (missing := [name for name in modules if find_spec(name) is None]):
        return
    import shlex
    from importlib.metadata import requires

    stated = (requirement.partition(";") for requirement in requires("fact-filter") or ())
    packages = [package.strip() for package, _, marker in stated if f'"{extra}"' in marker]
    install = [sys.executable, "-m", "pip", "install"]
    if find_spec("pip") is None:  # as in the environments that uv makes
        install = ["uv", "pip", "install", "--python", sys.executable]
    raise ValueError(
        f"this needs {', '.join(missing)}, of the extra `{extra}`; run: "
        + shlex.join(install + packages)
    )
