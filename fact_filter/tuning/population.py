"""Population-based training (Jaderberg et al., 2017), with Ray Tune's scheduler.

All members train side by side. After each generation the worst take over the checkpoint of one of
the best, with its settings changed a little. So the result is a checkpoint, not one setting.
"""

import contextlib
import io
import itertools
import os
import random as global_random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fact_filter.cluster import ray_session
from fact_filter.tuning.checkpoints import read_arrays, write_arrays
from fact_filter.tuning.executors import attempt
from fact_filter.tuning.isolation import Allowance
from fact_filter.tuning.space import Point, Space
from fact_filter.tuning.strategies import Plan
from fact_filter.tuning.strategies.designs import hypercube_points
from fact_filter.tuning.study import WORK, Study
from fact_filter.tuning.trials import Checkpoint, Request, Task

GENERATIONS = 4
REDRAW_CHANCE, NUDGE = 0.25, 0.15  # for each setting; the nudge is in the unit cube
_QUIET = {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1", "TUNE_DISABLE_SIGINT_HANDLER": "1"}


def perturbed(space: Space, point: Point, random: np.random.Generator) -> Point:
    nudged = space.unit(point) + random.choice([-NUDGE, NUDGE], len(space))
    redraw = random.random(len(space)) < REDRAW_CHANCE
    return space.at(np.where(redraw, random.random(len(space)), nudged))


def _last_generation(study: Study, plan: Plan) -> tuple[int, list[tuple[Point, Checkpoint | None]]]:
    """The last generation that all members finished, and their states: where to resume."""
    for generation in range(GENERATIONS, 0, -1):
        share = generation / GENERATIONS
        trials = [trial for trial in study.history.trials if trial.request.share == share]
        if len(trials) >= plan.trials:
            return generation, [
                (t.request.point, study.checkpoint(t)) for t in trials[-plan.trials :]
            ]
    points = hypercube_points(study.history.space, plan.trials, plan.seed)
    return 0, [(point, None) for point in itertools.islice(points, plan.trials)]


def _member_class() -> type:
    from ray import tune

    class Member(tune.Trainable):
        def setup(self, config: dict, **shared: Any) -> None:
            self.shared = shared
            self.reset_config(config)

        def reset_config(self, new_config: dict) -> bool:
            self.point = new_config["member"]["point"]
            self.state = self.shared["states"][new_config["member"]["index"]]
            return True

        def step(self) -> dict[str, Any]:
            generation = self.shared["done"] + self.iteration + 1
            request = Request(self.point, generation / GENERATIONS)
            arguments = (request, self.state, 1)
            outcome, state = attempt(self.shared["task"], arguments, self.shared["allowance"])
            self.state = state or self.state
            last = generation == GENERATIONS
            return {"merit": outcome.merit, "record": (request, outcome, state), "done": last}

        def save_checkpoint(self, checkpoint_dir: str) -> None:
            write_arrays(Path(checkpoint_dir) / "state.zip", self.state or {})

        def load_checkpoint(self, checkpoint: Any) -> None:
            self.state = read_arrays(Path(checkpoint) / "state.zip") or None

    return Member


def train_population(
    study: Study,
    plan: Plan,
    task: Task,
    allowance: Allowance,
    jobs: int,
    cluster: str | None,
    advance: Callable[[int], None],
) -> None:
    """`plan.trials` members each get one whole trial's resource. Every step is recorded."""
    done, members = _last_generation(study, plan)
    if done == GENERATIONS:
        return
    space, random = study.history.space, np.random.default_rng([plan.seed, done])
    global_random.seed(plan.seed)  # the scheduler draws from it
    os.environ.update(_QUIET)

    def explore(config: dict) -> dict:
        member = config["member"]
        return {"member": member | {"point": perturbed(space, member["point"], random)}}

    # Tune prints a line even when told to be quiet, and stdout is for our figures.
    with ray_session(cluster, jobs), contextlib.redirect_stdout(io.StringIO()):
        from ray import tune

        class Recorder(tune.Callback):
            def on_trial_result(
                self, iteration: int, trials: list, trial: Any, result: dict, **info: Any
            ) -> None:
                study.record(*result["record"])
                advance(1)

            def __reduce__(self) -> tuple:
                """Tune pickles its callbacks in order to resume, but we resume from the study."""
                return tune.Callback, ()

        shared = {"task": task, "allowance": allowance, "done": done}
        starts = [{"index": index, "point": point} for index, (point, _) in enumerate(members)]
        results = tune.Tuner(
            tune.with_parameters(_member_class(), states=[state for _, state in members], **shared),
            param_space={"member": tune.grid_search(starts)},
            tune_config=tune.TuneConfig(
                metric="merit",
                mode="max",
                reuse_actors=True,
                scheduler=tune.schedulers.PopulationBasedTraining(
                    time_attr="training_iteration",
                    perturbation_interval=1,
                    custom_explore_fn=explore,
                    log_config=False,
                    synch=True,
                ),
            ),
            run_config=tune.RunConfig(
                storage_path=str((study.folder / WORK).resolve()), verbose=0, callbacks=[Recorder()]
            ),
        ).fit()
    if results.errors:
        raise OSError(f"Ray Tune failed: {str(results.errors[0]).strip().splitlines()[-1]}")
