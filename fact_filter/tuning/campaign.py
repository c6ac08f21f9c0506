"""A whole search, from its folder to its winner, whatever the task."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from fact_filter.tuning import population
from fact_filter.tuning.executors import local_executor, ray_executor
from fact_filter.tuning.isolation import Allowance, memory_share
from fact_filter.tuning.report import REPORT, TABLE, write_table_of_trials
from fact_filter.tuning.search import search
from fact_filter.tuning.space import Space
from fact_filter.tuning.strategies import Plan, planned_trials
from fact_filter.tuning.study import Study, claim, open_study
from fact_filter.tuning.trials import OK, POPULATION, Task, Trial

#: Opens a progress bar with a title and a total, as the command line's `progress` does.
Progress = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]


def no_progress(title: str, total: int | None) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


@dataclass(frozen=True)
class Campaign:
    """How to search, where to keep the study, and what the trials may use."""

    plan: Plan
    folder: Path
    trial_seconds: float = 600
    trial_megabytes: float | None = None  # None: an equal part of this machine's memory
    jobs: int = 0
    cluster: str | None = None
    replace: bool = False  # a study of something else in the folder
    progress: Progress = no_progress

    @property
    def allowance(self) -> Allowance:
        part = memory_share(self.jobs or joblib.cpu_count())
        return Allowance(self.trial_seconds, self.trial_megabytes or part)

    @contextmanager
    def run(self, task: Task, space: Space, subject: Mapping[str, Any]) -> Iterator[Study]:
        """Search, write the table of trials, and yield the study while its folder is claimed."""
        plan, is_population = self.plan, self.plan.strategy == POPULATION
        subject = {
            **subject,
            "seed": plan.seed,
            "limits of a trial": [self.trial_seconds, self.trial_megabytes],
            "population": plan.trials if is_population else None,
        }
        total = plan.trials * population.GENERATIONS if is_population else planned_trials(plan)
        with claim(self.folder):
            study = open_study(self.folder, space, subject, self.replace)
            with self.progress("Trials", max(total, study.resumed)) as advance:
                advance(study.resumed)
                self._search(study, task, advance)
            write_table_of_trials(self.folder / TABLE, study.history)
            yield study

    def _search(self, study: Study, task: Task, advance: Callable[[int], None]) -> None:
        plan, allowance, jobs = self.plan, self.allowance, self.jobs
        if plan.strategy == POPULATION:
            return population.train_population(
                study, plan, task, allowance, jobs, self.cluster, advance
            )
        with (
            ray_executor(task, allowance, jobs, self.cluster)
            if self.cluster
            else local_executor(task, allowance, jobs)
        ) as executor:
            return search(study, plan, executor, advance)


def winner(study: Study) -> Trial:
    """The best whole trial within the limits. If there is none, the error says why."""
    ranked, table = study.history.ranked(), study.folder / TABLE
    if ranked and ranked[0].outcome.admissible:
        return ranked[0]
    if ranked and ranked[0].outcome.status == OK:
        raise ValueError(
            f"no trial met the limits; the nearest has {ranked[0].outcome.message}. "
            f"Give more --trials, or relax the limits; see {table}"
        )
    failures = Counter(t.outcome.message for t in study.history.trials if t.outcome.status != OK)
    cause = failures.most_common(1)[0][0] if failures else "none was taken to its end"
    raise ValueError(f"no trial succeeded: {cause}; see {table}")


def summary(study: Study, best: Trial, quality: str) -> dict[str, Any]:
    trials, settings = study.history.trials, study.history.space.active(best.request.point)
    return {
        "objective": quality,
        "objective_in_search": best.outcome.quality,
        "best": " ".join(f"{name}={value}" for name, value in settings.items()),
        "settings": settings,
        "trials": len(trials),
        "trials_resumed": study.resumed,
        "trials_failed": sum(trial.outcome.status != OK for trial in trials),
        "table": str(study.folder / TABLE),
        "report": str(study.folder / REPORT),
    }
