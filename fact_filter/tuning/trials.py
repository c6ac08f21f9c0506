"""What a search asks for, what comes of it, and the history that all strategies share."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fact_filter.tuning.space import Point, Space

OK, FAILED, TIMEOUT, OUT_OF_MEMORY = "ok", "failed", "timeout", "out of memory"
POPULATION = "pbt"  # the strategy that changes settings within a trial
_WORST_EXCESS = 1e6

Checkpoint = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Request:
    """Evaluate a point with this share of its resource: of its trees, passes or rounds."""

    point: Point
    share: float = 1.0


@dataclass(frozen=True)
class Outcome:
    """`quality` lies from 0 to 1. `excess` is 0 within the limits, and 1 at twice a limit.

    `load` is the largest share of a limit that it takes, and 0 without limits.
    """

    quality: float = 0.0
    excess: float = 0.0
    figures: Mapping[str, float] = field(default_factory=dict)
    status: str = OK
    message: str = ""
    cpu_seconds: float = 0.0
    load: float = 0.0

    @property
    def merit(self) -> float:
        """Orders outcomes: by quality within the limits, then by excess, then the failures."""
        if self.status != OK:
            return -2 * _WORST_EXCESS
        return -min(self.excess, _WORST_EXCESS) if self.excess else self.quality

    @property
    def admissible(self) -> bool:
        return self.status == OK and not self.excess


#: Evaluates a request on so many threads, going on from a checkpoint if there is one.
Task = Callable[[Request, Checkpoint | None, int], tuple[Outcome, Checkpoint | None]]


@dataclass(frozen=True)
class Trial:
    number: int
    request: Request
    outcome: Outcome


class History:
    """The finished trials, in order, and the requests that are under way."""

    def __init__(self, space: Space, trials: Iterable[Trial] = ()) -> None:
        self.space = space
        self.trials: list[Trial] = []
        self._shares: dict[Hashable, dict[float, Trial | None]] = {}
        for trial in trials:
            self.finish(trial)

    def _key(self, point: Point) -> Hashable:
        return tuple(self.space.active(point).values())

    def _of(self, point: Point) -> dict[float, Trial | None]:
        return self._shares.get(self._key(point), {})

    def __contains__(self, request: Request) -> bool:
        return request.share in self._of(request.point)

    def start(self, request: Request) -> None:
        self._shares.setdefault(self._key(request.point), {})[request.share] = None

    def finish(self, trial: Trial) -> None:
        self._shares.setdefault(self._key(trial.request.point), {})[trial.request.share] = trial
        self.trials.append(trial)

    def result(self, request: Request) -> Trial | None:
        return self._of(request.point).get(request.share)

    def predecessor(self, request: Request) -> Trial | None:
        """The furthest trial of this point that a request can go on from."""
        earlier = [
            trial
            for share, trial in self._of(request.point).items()
            if share < request.share and trial and trial.outcome.status == OK
        ]
        return max(earlier, key=lambda trial: trial.request.share, default=None)

    @property
    def spent(self) -> float:
        """The work done or under way, in whole trials."""
        return sum(map(max, self._shares.values()))

    def ranked(self) -> list[Trial]:
        """The trials that had their whole resource, best first."""
        whole = (trial for trial in self.trials if trial.request.share == 1)
        return sorted(whole, key=lambda trial: -trial.outcome.merit)
