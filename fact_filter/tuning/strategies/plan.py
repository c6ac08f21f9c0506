"""What a strategy is given, and what it gives."""

from collections.abc import Iterator
from dataclasses import dataclass

from fact_filter.tuning.space import Point
from fact_filter.tuning.trials import Request

#: A strategy yields requests, or None to wait until a trial has finished. It learns from the
#: history alone, and what the history already has is skipped. So to resume, it just starts again.
Requests = Iterator[Request | None]


@dataclass(frozen=True)
class Plan:
    strategy: str
    trials: int  # the budget; halving divides it among more, shorter trials
    seed: int = 0
    elimination_rate: int = 3  # halving keeps one candidate in this many
    rounds: int = 3  # of halving; the last has the whole resource
    hint: Point | None = None  # a good guess, with which the adaptive strategies begin

    def __post_init__(self) -> None:
        if self.trials < 1 or self.elimination_rate < 2 or self.rounds < 1:
            raise ValueError(
                "trials and rounds must be at least 1, the elimination rate at least 2"
            )
        if self.rounds > 20 or self.elimination_rate ** (self.rounds - 1) > 10_000:
            raise ValueError(
                "the first round would get less than 1/10,000 of a trial; "
                "lower the elimination rate or the number of rounds"
            )
