"""What can be chosen about a training."""

from dataclasses import dataclass, replace

from fact_filter.model import INPUTS
from fact_filter.model.inputs import TABLE_INPUTS, ZENITH
from fact_filter.refinement.settings import RefineSettings

BOOSTED = "boosted"
KINDS = ("random", "extra", BOOSTED)
REPRODUCIBLE = RefineSettings(mode="serial")


def check_share(name: str, share: float) -> None:
    if not 0 < share <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1, not {share}")


@dataclass(frozen=True)
class ForestSettings:
    trees: int = 64
    max_leaves: int | None = 256
    max_depth: int | None = None
    min_leaf_rows: int = 3
    split_share: float = 0.25  # of the inputs, tried at each split
    max_rows: int | None = 30_000  # drawn for each tree, or once for all boosted ones
    kind: str = "random"  # a random forest, extremely randomised trees, or gradient boosting
    inputs: tuple[str, ...] = ()  # the usual ones, if none is named. Those that tables lack go
    learning_rate: float = 0.15  # of boosting
    stop_early: bool = False  # boosting, when a tenth of the rows, held back, gains no more

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"a forest's kind is {' or '.join(KINDS)}, not {self.kind!r}")
        if unknown := [name for name in self.inputs if name not in INPUTS]:
            raise ValueError(f"no feature is called {unknown[0]!r}; choose from {INPUTS}")
        check_share("split_share", self.split_share)


# The winner of `tune model` on the events of `train`; docs/benchmarks.md has the command.
BOOSTING = ForestSettings(
    trees=125,
    max_leaves=32,
    max_depth=15,
    min_leaf_rows=64,
    split_share=0.32,
    max_rows=500_000,
    kind=BOOSTED,
    stop_early=True,
)
_REGRESSION = replace(
    BOOSTING, trees=80, max_leaves=48, max_depth=None, min_leaf_rows=20, split_share=0.5
)


@dataclass(frozen=True)
class TrainSettings:
    keep: float = 1e-4
    classifier: ForestSettings = BOOSTING
    direction: ForestSettings = _REGRESSION
    energy: ForestSettings = _REGRESSION
    refine: RefineSettings | None = None
    seed: int = 0
    jobs: int = 0  # 0: all cores

    def __post_init__(self) -> None:
        check_share("--keep", self.keep)

    def for_tables(self) -> "TrainSettings":
        """With forests that read only what FACT's open tables have."""
        return replace(
            self,
            classifier=replace(self.classifier, inputs=TABLE_INPUTS),
            direction=replace(self.direction, inputs=(*TABLE_INPUTS, ZENITH)),
            energy=replace(self.energy, inputs=(*TABLE_INPUTS, ZENITH)),
        )
