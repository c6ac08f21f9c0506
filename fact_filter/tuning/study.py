"""A search on disk: an Optuna study of its finished trials, and their checkpoints."""

import fcntl
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState
from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from fact_data.errors import DataError
from fact_filter.tuning.checkpoints import read_arrays, write_arrays
from fact_filter.tuning.space import Space
from fact_filter.tuning.strategies.tpe import distributions_of
from fact_filter.tuning.trials import OK, Checkpoint, History, Outcome, Request, Trial

FORMAT_VERSION = 1
DATABASE, LOCK, WORK = "study.db", "study.lock", "work"


class Study:
    """A trial is stored when it ends, in one transaction: a kill loses only those under way."""

    def __init__(self, folder: Path, space: Space, subject: Mapping[str, Any]) -> None:
        self.folder, self._distributions = folder, distributions_of(space)
        url = URL.create("sqlite", database=str(folder / DATABASE))
        self._study = optuna.create_study(
            storage=url.render_as_string(),
            study_name="fact-filter",
            direction="maximize",
            load_if_exists=True,
        )
        subject = {"format_version": FORMAT_VERSION, "search space": repr(space), **subject}
        stored = self._study.get_trials(deepcopy=False)
        if not stored:
            self._study.set_user_attr("subject", subject)
        before = self._study.user_attrs.get("subject", {})
        if changed := [name for name in subject | before if subject.get(name) != before.get(name)]:
            raise ValueError(f"it is of another search, which differs in: {', '.join(changed)}")
        self.history = History(space, map(_trial_of, stored))
        self.resumed = len(stored)

    def record(self, request: Request, outcome: Outcome, checkpoint: Checkpoint | None) -> None:
        trial = Trial(len(self.history.trials), request, outcome)
        if checkpoint is not None:
            write_arrays(self._checkpoint_path(trial), checkpoint)
        ok = outcome.status == OK
        self._study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.COMPLETE if ok else TrialState.FAIL,
                value=outcome.merit if ok else None,
                params=request.point,
                distributions=self._distributions,
                user_attrs={"share": request.share, "outcome": asdict(outcome)},
            )
        )
        self.history.finish(trial)

    def checkpoint(self, trial: Trial | None) -> Checkpoint | None:
        """None if there is none, or if it has been deleted: the trial then starts afresh."""
        return read_arrays(self._checkpoint_path(trial)) if trial else None

    def _checkpoint_path(self, trial: Trial) -> Path:
        return self.folder / WORK / f"trial-{trial.number}.zip"


def _trial_of(stored: optuna.trial.FrozenTrial) -> Trial:
    attributes = stored.user_attrs
    request = Request(stored.params, attributes["share"])
    return Trial(stored.number, request, Outcome(**attributes["outcome"]))


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep other searches out of a study's folder. Any other folder with files in it is refused."""
    if folder.exists() and not (folder / LOCK).exists() and any(folder.iterdir()):
        raise FileExistsError(f"{folder} is neither empty nor a study; name another with --study")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"another search is using {folder}") from None
        yield


def open_study(folder: Path, space: Space, subject: Mapping[str, Any], replace: bool) -> Study:
    """Resume the study in a claimed folder, or begin one. `subject` is all that results depend on,
    as JSON. A study of anything else is an error, unless it may be replaced."""
    try:
        return Study(folder, space, subject)
    except (ValueError, DBAPIError) as error:
        if not replace:
            reason = error.orig if isinstance(error, DBAPIError) else error
            raise DataError(
                f"cannot resume the study in {folder}: {reason}; "
                "name another folder with --study, or start again with --force"
            ) from None
    clear_work(folder)
    (folder / DATABASE).unlink()
    return Study(folder, space, subject)


def clear_work(folder: Path) -> None:
    """Delete the checkpoints and cached tables, which can all be made again."""
    shutil.rmtree(folder / WORK, ignore_errors=True)
