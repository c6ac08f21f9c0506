"""What a search leaves for its user: a table of the trials, and a page that shows their course."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from fact_data.tables import write_table
from fact_filter.display.page import Page, format_value, new_figure, one_in
from fact_filter.tuning.study import Study
from fact_filter.tuning.trials import OK, History, Trial

TABLE, REPORT = "trials.csv", "report.html"
COSTS = {"microseconds": "time per image (µs)", "bytes": "size (bytes)"}
MOST_LISTED = 50
_TITLES = {
    "gamma_efficiency": "Gammas kept by shape",
    "gamma_efficiency_before": "Gammas kept before",
    "kept_fraction": "Background kept",
    "auc": "Area under the ROC curve",
    "auc_before": "That area before",
    "auc_with_defaults": "With the default settings",
    "bytes": "Size (bytes)",
    "microseconds": "Time per image (µs)",
    "share": "Share of a whole trial",
    "cpu_seconds": "CPU time (s)",
}


def _columns(history: History, trials: Sequence[Trial]) -> dict[str, list[Any]]:
    outcomes = [trial.outcome for trial in trials]
    points = [history.space.active(trial.request.point) for trial in trials]
    figures = dict.fromkeys(name for outcome in outcomes for name in outcome.figures)
    return {
        "trial": [trial.number for trial in trials],
        "status": ["over limit" if outcome.excess else outcome.status for outcome in outcomes],
        "share": [trial.request.share for trial in trials],
        "quality": [outcome.quality if outcome.status == OK else np.nan for outcome in outcomes],
        **{name: [outcome.figures.get(name, np.nan) for outcome in outcomes] for name in figures},
        **{
            name: [str(point.get(name, "")) for point in points]
            for name in history.space.parameters
        },
        "cpu_seconds": [round(outcome.cpu_seconds, 3) for outcome in outcomes],
        "message": [" ".join(outcome.message.split()) for outcome in outcomes],
    }


def write_table_of_trials(path: Path, history: History) -> None:
    columns = _columns(history, history.trials)
    write_table(path, {name: np.array(cells) for name, cells in columns.items()}, overwrite=True)


def front(trials: Sequence[Trial], cost: str) -> list[Trial]:
    """The trials that no other beats in both cost and quality, cheapest first."""
    best: list[Trial] = []
    for trial in sorted(trials, key=lambda t: (t.outcome.figures[cost], -t.outcome.quality)):
        if not best or trial.outcome.quality > best[-1].outcome.quality:
            best.append(trial)
    return best


def _scatter(axes: Axes, trials: Sequence[Trial], x: Mapping[int, float], chosen: Trial) -> None:
    kinds = {
        ("whole trial", "C0", "o"): [
            t for t in trials if t.request.share == 1 and t.outcome.admissible
        ],
        ("over a limit", "C3", "x"): [t for t in trials if t.outcome.excess],
        ("partial trial", "0.7", "."): [
            t for t in trials if t.request.share < 1 and t.outcome.admissible
        ],
        ("winner", "C1", "*"): [chosen],
    }
    for (label, colour, marker), some in kinds.items():
        if some:
            places = [x[t.number] for t in some], [t.outcome.quality for t in some]
            size = 14 if marker == "*" else 4
            axes.plot(*places, marker, color=colour, markersize=size, label=label)


def _add_convergence(page: Page, history: History, chosen: Trial) -> None:
    trials, figure = history.trials, new_figure()
    axes = figure.subplots()
    spent = np.cumsum([trial.outcome.cpu_seconds for trial in trials])
    _scatter(axes, trials, dict(enumerate(spent)), chosen)
    counts = [
        t.outcome.quality if t.request.share == 1 and t.outcome.admissible else np.nan
        for t in trials
    ]
    axes.step(spent, np.fmax.accumulate(counts), where="post", color="C1", label="best so far")
    axes.set(xlabel="CPU time of all trials (s)", ylabel="quality")
    axes.legend()
    page.heading("Convergence")
    page.figure(figure, "If the line still rises at its end, more trials may find better.")


def _add_fronts(page: Page, history: History, chosen: Trial) -> None:
    whole = [trial for trial in history.ranked() if trial.outcome.status == OK]
    page.heading("Quality against cost")
    for cost, label in COSTS.items():
        axes = (figure := new_figure()).subplots()
        _scatter(axes, whole, {t.number: t.outcome.figures[cost] for t in whole}, chosen)
        steps = [(t.outcome.figures[cost], t.outcome.quality) for t in front(whole, cost)]
        axes.step(*zip(*steps, strict=True), where="post", color="C2", label="front")
        axes.set(xlabel=f"the classifier's {label}", ylabel="quality", xscale="log")
        axes.xaxis.set(
            major_locator=ticker.LogLocator(subs=(1, 3)),
            major_formatter=ticker.EngFormatter(sep="") if cost == "bytes" else "{x:g}",
            minor_formatter=ticker.NullFormatter(),
        )
        axes.legend()
        page.figure(figure, "The front joins the trials that no other beats in both respects.")
    page.text("These trials are on the front of quality against time:")
    _add_trials(page, history, front(whole, "microseconds"))


def _add_trials(page: Page, history: History, trials: Sequence[Trial]) -> None:
    columns = _columns(history, trials)
    messages = dict(zip(columns["trial"], columns.pop("message"), strict=True))
    if set(columns["share"]) == {1}:
        del columns["share"]
    page.table(list(map(_title, columns)), zip(*columns.values(), strict=True), figures=True)
    for number, message in messages.items():
        if message:
            page.text(f"Trial {number}: {message}")


def _title(name: str) -> str:
    return _TITLES.get(name) or name.replace("_", " ").capitalize()


def _shown(name: str, value: float) -> str:
    if name.startswith("gamma_efficiency"):
        return f"{value:.1%}"
    return one_in(value) if name == "kept_fraction" else format_value(value)


def _answer(trials: int, shown: Mapping[str, str]) -> str:
    """The winner beside what it is to beat."""
    if "gamma_efficiency" not in shown:
        result = (
            "reaches an area under the ROC curve of {auc}, against {auc_with_defaults} with the "
            "default settings and {auc_before} without a federation"
        )
    elif "gamma_efficiency_before" in shown:
        result = (
            "keeps {gamma_efficiency} of the gammas by shape alone, where the model kept "
            "{gamma_efficiency_before} before"
        )
    else:
        result = (
            "keeps {gamma_efficiency} of the gammas by shape alone, while it keeps "
            "{kept_fraction} background triggers"
        )
    return f"The best of {trials} trials {result.format(**shown)}."


def write_report(study: Study, chosen: Trial, quality: str, held_out: Mapping[str, Any]) -> None:
    """`quality` says what was maximised; `held_out` are the winner's figures on other events."""
    page, history = Page("Tuning report"), study.history
    shown = {name: _shown(name, held_out[name]) for name in _TITLES if name in held_out}
    page.answer(_answer(len(history.trials), shown))
    page.headline({_title(name): value for name, value in shown.items()})
    if times := held_out.get("times_are"):
        page.text(f"Times are {times}.")
    page.text(
        "These figures are from events that the search never saw. Everything below is from the "
        "events that it chose by, and so flatters the winner. The quality that it maximised is the "
        f"{quality}."
    )
    page.heading(f"The winner: trial {chosen.number}")
    settings = history.space.active(chosen.request.point)
    page.table(["Setting", "Value"], [(_title(name), value) for name, value in settings.items()])
    _add_convergence(page, history, chosen)
    if COSTS.keys() <= chosen.outcome.figures.keys():
        _add_fronts(page, history, chosen)
    page.heading("Trials")
    page.text(f"The best, up to {MOST_LISTED}, with whole trials first. All are in `{TABLE}`.")
    best = sorted(history.trials, key=lambda t: (-t.request.share, -t.outcome.merit))
    _add_trials(page, history, best[:MOST_LISTED])
    page.save(study.folder / REPORT, overwrite=True)
