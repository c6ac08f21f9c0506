"""Search the builds of a model's forests, and store the fastest in the model."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fact_filter.model import Model
from fact_filter.training.sample import Sample
from fact_filter.tuning.compiler.candidates import candidates, describe
from fact_filter.tuning.compiler.meters import Meter, Reading
from fact_filter.tuning.compiler.structure import Observation, Structure
from fact_filter.tuning.compiler.trends import CountedPaths, family
from fact_filter.tuning.isolation import Allowance, Ending, isolated
from fact_filter.tuning.trials import FAILED, OK
from treeframe import Forest, Options

LEAST_PROMISE = 0.002  # the search ends when no build is expected to save this share
LEAST_GAIN = 0.03  # over the usual build; less is within the noise of timing
FINALISTS, FINAL_ROUNDS = 2, 3


@dataclass(frozen=True)
class Found:
    """`options` is None if nothing beat the usual build. Times are from the same last rounds."""

    options: Options | None
    nanoseconds: float
    usual_nanoseconds: float
    builds: list[dict[str, Any]]


def timed_rows(meter: Meter) -> int:
    """A table is timed again and again, and a branch predictor would learn a short one by heart."""
    return 2000 if meter.per_event else 16_384


def _record(options: Options, ending: Ending) -> dict[str, Any]:
    figures = ending.value._asdict() if ending.status == OK else {"message": ending.value}
    return {"build": describe(options), "status": ending.status, **figures}


def _final(
    usual: Options, rivals: Sequence[Options], build: Callable[[Options], Ending], rounds: int
) -> dict[Options, float]:
    """The best of many noisy timings is too good, so the finalists are timed again, in turns."""
    times = dict.fromkeys([usual, *rivals], np.inf)
    for _ in range(rounds):
        for options in times:
            if (ending := build(options)).status == OK:
                times[options] = min(times[options], ending.value.nanoseconds)
    return times


def tune_forest(
    forest: Forest,
    rows: np.ndarray,
    meter: Meter,
    builds: int,
    allowance: Allowance,
    seed: int = 0,
    advance: Callable[[int], None] = lambda _: None,
) -> Found:
    """Make up to `builds` builds of a forest with one output, the usual one first."""
    usual = Options("lockstep" if meter.per_event else "auto")
    choices = candidates(forest, meter.target, meter.layouts, meter.exports)
    structure = Structure(forest, choices, meter.target, meter.per_event)
    route, random = CountedPaths(forest, rows), np.random.default_rng(seed)
    observed: dict[int, Observation] = {}
    untried = np.ones(len(choices), bool)

    def build(options: Options) -> Ending:
        return isolated(meter, (forest, options, rows), allowance)

    def observe(number: int, reading: Reading) -> None:
        visits = route.visits(choices[number])
        observed[number] = Observation(*reading[:2], visits, reading.nanoseconds)

    if (first := build(usual)).status != OK:
        raise OSError(f"could not time the usual build: {first.value}")
    records = [_record(usual, first)]
    if usual in choices:
        observe(choices.index(usual), first.value)
        untried[choices.index(usual)] = False
    advance(1)
    while len(records) < builds:
        promise = structure.improvements(observed, random) * untried
        if promise[number := int(promise.argmax())] < LEAST_PROMISE:
            break
        ending, untried[number] = build(choices[number]), False
        records.append(_record(choices[number], ending))
        if ending.status == OK:
            observe(number, ending.value)
        elif ending.status != FAILED:  # its relatives would take as long, or as much memory
            untried &= [family(other) != family(choices[number]) for other in choices]
        advance(1)
    advance(builds - len(records))

    fastest = sorted(observed, key=lambda number: observed[number].nanoseconds)[:FINALISTS]
    if meter.basis.startswith("measured"):
        times = _final(usual, [choices[number] for number in fastest], build, FINAL_ROUNDS)
    else:
        times = {choices[n]: observed[n].nanoseconds for n in fastest} | {
            usual: first.value.nanoseconds
        }
    best = min(times, key=times.__getitem__)
    gains = times[best] < (1 - LEAST_GAIN) * times[usual]
    return Found(best if gains else None, times[best if gains else usual], times[usual], records)


def tune_compiler(
    model: Model,
    roles: Sequence[str],
    sample: Sample,
    meter: Meter,
    builds: int,
    allowance: Allowance,
    seed: int = 0,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[Model, dict[str, Any]]:
    """The model with its best builds for this meter's machine, and the figures of the search."""
    stored, found = dict(model.tuned.get(meter.name, {})), {}
    for role in roles:
        estimator = model.forests[role]
        rows = sample.rows(estimator.inputs)[: timed_rows(meter)]
        found[role] = tune_forest(estimator.forest, rows, meter, builds, allowance, seed, advance)
        stored.pop(role, None)
        if options := found[role].options:
            stored[role] = json.loads(options.to_json())
    usual, tuned = (
        sum(getattr(each, name) for each in found.values()) / 1e3
        for name in ("usual_nanoseconds", "nanoseconds")
    )
    figures = {
        "machine": meter.name,
        "times_are": meter.basis,
        **{
            role: describe(f.options) if f.options else "the usual build"
            for role, f in found.items()
        },
        "microseconds_before": usual,
        "microseconds": tuned,
        "speedup": usual / tuned,
        "builds": sum(len(each.builds) for each in found.values()),
        "log": {role: each.builds for role, each in found.items()},
    }
    return replace(model, tuned={**model.tuned, meter.name: stored}), figures
