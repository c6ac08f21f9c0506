"""What can be chosen about a refinement."""

from dataclasses import dataclass

# What a lock protects: the crowded weights; all weights; none. Serial has one thread.
MODES = ("hybrid", "locked", "hogwild", "serial")


@dataclass(frozen=True)
class RefineSettings:
    penalty: float | None = None  # on moving a leaf; None chooses it
    rate: float = 3.0  # at the start, in steps that are scaled to each weight's curvature
    decay: float = 0.7  # of the rate, per pass
    passes: int = 12  # of SGD, at most
    mode: str = "hybrid"
    threads: int = 0  # 0: as many as help
    finish: bool = True  # with L-BFGS
    seed: int = 0

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise ValueError(f"the mode must be one of {', '.join(MODES)}, not {self.mode!r}")
        if self.penalty is not None and not 0 < self.penalty < float("inf"):
            raise ValueError(f"the penalty must be a positive number, not {self.penalty}")
        if not (0 < self.rate < float("inf") and 0 < self.decay <= 1):
            raise ValueError("the rate must be positive, and its decay above 0 and at most 1")
        if min(self.passes, self.threads, self.seed) < 0:
            raise ValueError("passes, threads and seed cannot be negative")
