"""What all commands share: common options, progress on stderr and final figures on stdout."""

import importlib.util
import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False)
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(description, total=total)
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            before, done = done, done + count
            bar.advance(task, count)
            step = max(total // 10, 100) if total else 10_000
            if not console.is_terminal and done // step > before // step:
                console.print(f"{description}: {done}" + (f" of {total}" if total else ""))

        yield advance


def require_extra(extra: str, *modules: str) -> None:
    """Name the install command if an optional dependency is missing."""
    missing = [name for name in modules if importlib.util.find_spec(name) is None]
    if missing:
        raise ValueError(
            f"this needs {', '.join(missing)}; in the fact-filter source folder, run: "
            f'pip install ".[{extra}]"'
        )
