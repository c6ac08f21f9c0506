"""One HTML page on a training, drawn from the held-out events."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import treeframe
from fact_filter.display.page import Page, new_figure, one_in
from fact_filter.model import Estimator, Model
from fact_filter.model.inputs import ZENITH
from fact_filter.training.events import Events
from fact_filter.training.labels import input_label, input_title
from fact_filter.training.quality import Gammas, Ranking, auc
from fact_filter.training.sample import Pair, Sample
from fact_filter.training.train import Trained

IMPORTANCE_ROWS = 10_000
# Images of fewer pixels are missing from FACT's own tables, so they would spoil a comparison.
COMPARED_PIXELS = 10
PANELS = 12  # in a figure
_TITLES = {
    "auc": "Area under the ROC curve (AUC), among images",
    "gamma_efficiency": "Share of gammas kept by shape alone",
    "gamma_efficiency_on_source": "Share of gammas kept from a known source",
    "direction_median_deg": "Median error of direction (degrees)",
    "direction_within_0.025_deg2": "Share of gamma images within 0.16 degrees",
    "energy_error_68": "Relative error of energy, for 68% of the images",
    "threshold": "Starting threshold by shape alone",
    "threshold_on_source": "Starting threshold with a source",
    "radius_on_source_mm": "Radius about the source (mm)",
    "kept_fraction": "Share of background kept by shape alone",
    "kept_fraction_on_source": "Share of background kept about a source",
    "background_triggers": "Background triggers that set the thresholds",
    "refined": "Leaves were refined",
    "nodes": "Nodes in all trees",
}


def _answer(figures: Mapping[str, Any]) -> str:
    keep, shape = figures["kept_fraction"], figures["gamma_efficiency"]
    kept = f"{shape:.1%} of the gammas by shape alone"
    if (on_source := figures["gamma_efficiency_on_source"]) is not None:
        kept = f"{on_source:.1%} of the gammas from a known source, and {shape:.1%} by shape alone"
    return (
        f"This model keeps {kept}, while it keeps {one_in(keep)} background triggers. "
        f"Picking events by chance would keep {100 * keep:.2g}% of the gammas."
    )


def importances(classifier: Estimator, pair: Pair) -> dict[str, float]:
    """The AUC lost when one column is shuffled. Correlated columns cover for each other."""
    samples = [sample.rows(classifier.inputs) for sample in (pair.signal, pair.background)]
    signal, background = (rows[:IMPORTANCE_ROWS] for rows in samples)
    X, compiled = np.concatenate([signal, background]), treeframe.compile(classifier.forest)
    order = np.random.default_rng(0).permutation(len(X))

    def auc_of(rows: np.ndarray) -> float:
        return auc(*np.split(compiled.decision_function(rows), [len(signal)]))

    whole, losses = auc_of(X), {}
    for column, name in enumerate(classifier.inputs):
        shuffled = X.copy()
        shuffled[:, column] = X[order, column]
        losses[name] = whole - auc_of(shuffled)
    return dict(sorted(losses.items(), key=lambda item: item[1]))


def _efficiency(ranking: Ranking, keep: float) -> Figure:
    axes = (figure := new_figure()).subplots()
    shares = np.unique(np.geomspace(1, len(ranking.background), 200).round())
    shares /= ranking.background_triggers
    efficiencies = ranking.efficiencies(shares)
    axes.loglog(shares, np.where(efficiencies > 0, efficiencies, np.nan), label="this model")
    axes.loglog(shares, shares, color="gray", label="chance")
    axes.axvline(keep, color="gray", linestyle=":")
    axes.set(xlabel="share of background triggers kept", ylabel="share of gammas kept")
    axes.legend()
    return figure


def _efficiency_by_energy(gammas: Gammas, model: Model) -> Figure:
    known = np.isfinite(gammas.true_energy_gev) & (gammas.true_energy_gev > 0)
    log_energy = np.log10(gammas.true_energy_gev[known])
    totals, edges = np.histogram(log_energy, 14)
    centres, totals = 10 ** ((edges[1:] + edges[:-1]) / 2), np.where(totals, totals, np.nan)
    figure = new_figure()
    axes = figure.subplots()
    modes = {"shape alone": gammas.kept(model), "on source": gammas.kept_on_source(model)}
    for label, kept in modes.items():
        if kept is not None:
            share = np.histogram(log_energy[kept[known]], edges)[0] / totals
            error = np.sqrt(share * (1 - share) / totals)
            axes.errorbar(
                centres, share * gammas.share, error * gammas.share, fmt="o-", label=label
            )
    axes.set(xscale="log", xlabel="true energy (GeV)", ylabel="share of gammas kept")
    axes.legend()
    return figure


def _importances(losses: dict[str, float]) -> Figure:
    figure = new_figure(height_inches=1 + 0.2 * len(losses))
    axes = figure.subplots()
    axes.barh(list(map(input_title, losses)), list(losses.values()))
    axes.set(xlabel="AUC lost when shuffled")
    return figure


def _distributions(inputs: tuple[str, ...], samples: dict[str, Sample]) -> Figure:
    n_rows = -(-len(inputs) // 2)
    figure = new_figure(height_inches=0.4 + 1.3 * n_rows)
    rows = {
        label: sample.rows(inputs)[~(sample.rows(["num_pixel_in_shower"])[:, 0] < COMPARED_PIXELS)]
        for label, sample in samples.items()
    }
    for column, name in enumerate(inputs):
        axes = figure.add_subplot(n_rows, 2, column + 1, yticks=[])
        axes.set_xlabel(input_label(name))
        axes.locator_params("x", nbins=4)
        values = {label: X[np.isfinite(X[:, column]), column] for label, X in rows.items()}
        pooled = np.concatenate(list(values.values()))
        if not len(pooled):
            continue
        low, high = np.quantile(pooled.astype(float), [0.005, 0.995])
        edges = np.histogram_bin_edges([], 30, (low, high))
        if high > 30 * low > 0 and name != ZENITH:
            edges = np.geomspace(low, high, 31)
            axes.set_xscale("log")
            axes.tick_params(which="minor", labelbottom=False)
        for label, part in values.items():
            axes.stairs(np.histogram(part, edges)[0] / max(len(part), 1), edges, label=label)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def write_report(
    path: Path, trained: Trained, events: Events, real: Sample | None, overwrite: bool = False
) -> None:
    model, figures, classifier = trained.model, trained.figures, trained.model.forests["classifier"]
    page = Page("Training report")
    page.answer(_answer(figures))
    on_source = figures["gamma_efficiency_on_source"]
    page.headline(
        {
            "Gammas kept from a known source": None if on_source is None else f"{on_source:.1%}",
            "By shape alone": f"{figures['gamma_efficiency']:.1%}",
            "Background kept": one_in(figures["kept_fraction"]),
            "Area under the ROC curve": figures["auc"],
        }
    )
    origin = "simulated events" if "simulated" in events.origin else "rows of your tables"
    page.text(
        f"Measured on {origin} that no forest has seen. With 95% confidence, the threshold keeps "
        f"between {one_in(figures['kept_fraction_low'])} and "
        f"{one_in(figures['kept_fraction_high'])} of such background. "
        "On the real sky, the daemon adjusts the threshold to hold that share."
    )
    page.heading("Separation")
    page.figure(
        _efficiency(trained.ranking, figures["kept_fraction"]),
        "What each threshold keeps, by shape alone. The dotted line is the model's threshold.",
    )
    if (trained.gammas.true_energy_gev > 0).any():
        caption = "How many of the gammas that trigger the camera are kept, at each energy."
        page.figure(_efficiency_by_energy(trained.gammas, model), caption)
    page.heading("Features")
    page.figure(
        _importances(importances(classifier, events.held_out)),
        "What the score rests on: how much worse it separates when one feature is shuffled. "
        "The soft image is the cleaned one, together with the faint light around it.",
    )
    samples = {"gammas": events.held_out.signal, "background": events.held_out.background}
    samples |= {"real": real} if real else {}
    caption = f"How each feature is distributed, in images of {COMPARED_PIXELS} pixels or more."
    caption += " Real ones should follow the background." if real else ""
    for start in range(0, len(classifier.inputs), PANELS):
        page.figure(_distributions(classifier.inputs[start : start + PANELS], samples), caption)
    page.heading("All figures")
    rows = [(title, figures[name]) for name, title in _TITLES.items()]
    page.table(["Figure", "Value"], [*rows, ("Model's digest", model.digest.hex()[:16])])
    page.save(path, overwrite)
