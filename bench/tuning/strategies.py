"""Compare the strategies of `tune model` at equal CPU time, by replaying recorded evaluations.

python -m bench.tuning.strategies [SEEDS]
"""

import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bench.reference import RESULTS
from bench.tuning.record_forests import FIGURES, GRIDS, RECORDED, SHAPES, TREES
from fact_filter.display.page import Page, new_figure
from fact_filter.tuning.objective import OBJECTIVES
from fact_filter.tuning.space import Choice, Range, Space
from fact_filter.tuning.strategies import STRATEGIES, Plan, requests
from fact_filter.tuning.trials import History, Outcome, Request, Trial

RANDOM_TRIALS = 40  # the command's default; their mean cost is the budget
OPEN_ENDED = ("random", "tpe", "hybrid")  # these need not know their budget beforehand
FEWEST_TREES = TREES.index(4)


@dataclass(frozen=True)
class Problem:
    """With `limited`, a forest may take a tenth of the time of FACT's standard one."""

    data: str
    objective: str
    limited: bool
    table: np.ndarray
    standard: dict[str, float]

    @property
    def name(self) -> str:
        limit = "a tenth of the time" if self.limited else "no limit"
        return f"{self.data}, {self.objective}, {limit}"

    @property
    def space(self) -> Space:
        """The strategies see each ordered axis of the recorded grid as a range of integers."""
        grid = GRIDS[self.data]
        ordered = {name: Range(0, len(levels) - 1, integer=True) for name, levels in grid.items()}
        return Space(
            {
                **ordered,
                "kind": Choice(tuple(range(len(grid["kind"])))),
                "trees": Range(FEWEST_TREES, len(TREES) - 1, integer=True),
                "refine": Choice((True, False)),
            }
        )

    def lookup(self, request: Request) -> dict[str, float]:
        """The recorded figures, at the nearest recorded number of trees."""
        point = request.point
        wanted = math.ceil(TREES[point["trees"]] * request.share)
        trees = int(np.abs(np.log(np.divide(TREES, wanted))).argmin())
        shape = self.table[tuple(point[name] for name in SHAPES)]
        found = shape[trees, int(point["refine"])]
        return dict(zip(FIGURES, found.tolist(), strict=True))

    def evaluate(self, request: Request, earlier: Trial | None) -> Outcome:
        figures = self.lookup(request)
        grown = earlier.outcome.figures["growing_seconds"] if earlier else 0
        seconds = figures["growing_seconds"] - grown + figures["judging_seconds"]
        final_time = self.lookup(Request(request.point))["microseconds"]  # a trial times copies
        load = 10 * final_time / self.standard["microseconds"] * self.limited
        return Outcome(
            figures[self.objective], max(load - 1, 0), figures, cpu_seconds=seconds, load=load
        )


def problems() -> Iterator[Problem]:
    for path in sorted(RECORDED.glob("forests-*.npz")):
        data = path.stem.removeprefix("forests-")
        with np.load(path) as recorded:
            table, standard = (
                recorded["table"],
                dict(zip(FIGURES, recorded["standard"], strict=False)),
            )
        for objective, limited in itertools.product(OBJECTIVES, (False, True)):
            yield Problem(data, objective, limited, table, standard)


def replay(problem: Problem, plan: Plan, budget: float = math.inf) -> list[Trial]:
    history, spent = History(problem.space), 0.0
    for request in filter(None, requests(history, plan)):
        outcome = problem.evaluate(request, history.predecessor(request))
        if (spent := spent + outcome.cpu_seconds) > budget:
            break
        history.finish(Trial(len(history.trials), request, outcome))
    return history.trials


def seconds(trials: list[Trial]) -> np.ndarray:
    return np.cumsum([trial.outcome.cpu_seconds for trial in trials])


def mean_seconds(runs: list[list[Trial]]) -> float:
    return float(np.mean([seconds(run)[-1] for run in runs]))


def best(trials: list[Trial], figure: str) -> float:
    """A figure of the winner; 0 if no whole trial is within the limit."""
    whole = [t.outcome for t in trials if t.request.share == 1 and t.outcome.admissible]
    return max(whole, key=lambda outcome: outcome.quality).figures[figure] if whole else 0.0


def searches(problem: Problem, strategy: str, budget: float, seeds: int) -> list[list[list[Trial]]]:
    """For half the budget and for all of it, the trials of each seed."""
    if strategy in OPEN_ENDED:
        runs = [replay(problem, Plan(strategy, 10**4, seed), budget) for seed in range(seeds)]
        return [[run[: np.searchsorted(seconds(run), budget / 2)] for run in runs], runs]
    # The others plan for a number of trials: find that whose mean cost is the budget.
    found = []
    for part in (budget / 2, budget):
        trials = RANDOM_TRIALS
        tried: dict[int, list[list[Trial]]] = {}
        while trials not in tried and len(tried) < 6:
            tried[trials] = [replay(problem, Plan(strategy, trials, seed)) for seed in range(seeds)]
            trials = max(round(trials * (part / mean_seconds(tried[trials])) ** 0.8), 1)
        found.append(min(tried.values(), key=lambda runs: abs(mean_seconds(runs) - part)))
    return found


def spread(values: list[float]) -> str:
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    return f"{median:.4f} ({low:.4f} to {high:.4f})"


def compare(problem: Problem, seeds: int, page: Page) -> dict[str, list[float]]:
    """Add the problem to the page, and return each strategy's figures for the summary."""
    costs = [seconds(replay(problem, Plan("random", RANDOM_TRIALS, s)))[-1] for s in range(seeds)]
    budget, quality, held_out = (
        float(np.mean(costs)),
        problem.objective,
        f"held_out_{problem.objective}",
    )
    results = {name: searches(problem, name, budget, seeds) for name in STRATEGIES}
    goal = np.median([best(run, quality) for run in results["random"][1]])
    standard_time = problem.standard["microseconds"]
    header = [
        "strategy",
        "half budget",
        "reach random's final",
        "whole budget",
        "held out",
        "time",
        "CPU s",
    ]
    rows = [
        [
            name,
            spread([best(run, quality) for run in half]),
            f"{sum(best(run, quality) >= goal for run in half)} of {seeds}",
            spread([best(run, quality) for run in whole]),
            spread([best(run, held_out) for run in whole]),
            f"{np.median([best(run, 'microseconds') for run in whole]) / standard_time:.3f}",
            f"{mean_seconds(whole):.1f}",
        ]
        for name, (half, whole) in results.items()
    ]
    standard = [f"{problem.standard[name]:.4f}" for name in (quality, held_out)]
    rows.append(["FACT's standard", "", "", *standard, "1", ""])
    print(f"\n{problem.name}", *(" | ".join(row) for row in (header, *rows)), sep="\n")

    figure = new_figure()
    axes = figure.subplots()
    for offset, label in enumerate(("half the budget", "the whole budget")):
        values = [[best(run, quality) for run in runs[offset]] for runs in results.values()]
        places = np.arange(len(values)) + 0.3 * offset - 0.15
        style = {"patch_artist": True, "boxprops": {"facecolor": f"C{offset}"}, "showfliers": False}
        axes.boxplot(values, positions=places, widths=0.25, label=label, **style)  # type: ignore[arg-type]
    axes.axhline(goal, color="0.5", linestyle=":")
    axes.set(xticks=range(len(results)), xticklabels=list(results), ylabel=quality)
    axes.legend()
    page.heading(problem.name)
    page.figure(figure, f"The winner's quality over {seeds} seeds. Dotted: random search's median.")
    page.table(header, rows)
    blind = np.array([best(run, quality) for run in results["random"][1]])
    summary = {}
    for name, runs in results.items():
        half, whole = (np.array([best(run, quality) for run in each]) for each in runs)
        wins = (np.sign(whole[:, None] - blind).mean() + 1) / 2
        summary[name] = [np.median(half) >= goal, np.mean(half >= goal), wins]
    return summary


def main(seeds: int = 20) -> None:
    page = Page("Search strategies at equal CPU time")
    page.text("Medians and quartiles. Time is the winner's, as a share of the standard forest's.")
    summaries = [compare(problem, seeds, page) for problem in problems()]
    header = [
        "strategy",
        "problems where half the budget reaches random's final median",
        "runs that do",
        "wins against random at the whole budget",
    ]
    rows = []
    for name in STRATEGIES:
        reached, share, wins = np.transpose([summary[name] for summary in summaries])
        rows.append(
            [
                name,
                f"{reached.sum():.0f} of {len(reached)}",
                f"{share.mean():.0%}",
                f"{wins.mean():.0%} ({wins.min():.0%} to {wins.max():.0%})",
            ]
        )
    print("\nall problems", *(" | ".join(row) for row in (header, *rows)), sep="\n")
    page.heading("All problems")
    page.table(header, rows)
    page.save(RESULTS / "tuning-strategies.html", overwrite=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
