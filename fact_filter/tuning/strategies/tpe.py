"""Optuna's tree-structured Parzen estimator (Bergstra et al., 2011), fed from the history."""

import numpy as np
import optuna
from optuna import distributions

from fact_filter.tuning.space import Choice, Parameter, Space
from fact_filter.tuning.strategies.designs import opening
from fact_filter.tuning.strategies.plan import Plan, Requests
from fact_filter.tuning.trials import History, Request

optuna.logging.set_verbosity(optuna.logging.ERROR)


def _distribution(parameter: Parameter) -> distributions.BaseDistribution:
    if isinstance(parameter, Choice):
        return distributions.CategoricalDistribution(parameter.choices)
    lower, upper, log = parameter.lower, parameter.upper, parameter.log
    if parameter.integer:
        return distributions.IntDistribution(int(lower), int(upper), log)
    return distributions.FloatDistribution(lower, upper, log)


def distributions_of(space: Space) -> dict[str, distributions.BaseDistribution]:
    return {name: _distribution(parameter) for name, parameter in space.parameters.items()}


def tpe(history: History, plan: Plan) -> Requests:
    yield from opening(history, plan)
    space, random = history.space, np.random.default_rng([plan.seed, len(history.trials)])
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=1, multivariate=True, constant_liar=False, seed=int(random.integers(2**32))
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    shape, told = distributions_of(space), 0
    while True:
        study.add_trials(
            optuna.trial.create_trial(
                params=trial.request.point, distributions=shape, value=trial.outcome.merit
            )
            for trial in history.trials[told:]
            if trial.request.share == 1
        )
        told = len(history.trials)
        units = space.unit(study.ask(shape).params)
        # The sampler would repeat its favourite. Draw parameters anew until the point is new.
        for index in random.permutation(len(space)):
            if Request(space.at(units)) not in history:
                break
            units[index] = random.random()
        yield Request(space.at(units))
