"""Everything about a build that changes its speed or size. Nothing here changes its answers."""

import json
import re
from dataclasses import asdict, dataclass, fields

TREE_ORDERS = ("given", "depth", "spread")
BETA_SCOPES = ("tree", "forest")

_SLICED = ("slice_rows", "block_trees", "interleave", "tree_order")
PARAMETERS = {  # the options that matter to each layout
    "naive-native": ("tree_order", "flags"),
    "native": ("tree_order", "flags"),
    "optimised-native": ("tau", "tree_order", "flags"),
    "if-else": ("tree_order", "flags"),
    "optimised-if-else": ("beta", "beta_scope", "tree_order", "flags"),
    "lockstep": ("interleave", "tree_order"),
    "blocked": _SLICED[1:],
    "sliced-avx512": (*_SLICED, "level_tables"),
    **{f"sliced-{unit}": _SLICED for unit in ("avx2", "sse2", "neon", "altivec", "plain")},
}


@dataclass(frozen=True)
class Options:
    """A layout and its parameters. None stands for what suits the target's caches."""

    layout: str = "auto"
    tau: int | None = None  # optimised-native: most nodes in a run
    beta: int | None = None  # optimised-if-else: bytes of code in the kernel
    beta_scope: str = "tree"  # whether beta is each tree's, or shared by the forest
    interleave: int = 32  # lockstep: trees walked together
    block_trees: int = 32  # blocked and sliced: most trees between two additions of leaf values
    slice_rows: float = 1.0  # sliced: a split is sliced if this many rows of a block reach it
    tree_order: str = "given"  # in which one row walks them
    flags: tuple[str, ...] = ("-O2",)  # for the compiler, where a layout needs one
    level_tables: bool = False  # sliced-avx512: use them in place of slices, if the trees fit

    def __post_init__(self) -> None:
        if self.layout not in ("auto", *PARAMETERS):
            raise ValueError(
                f"the layout {self.layout!r} is not one of auto, {', '.join(PARAMETERS)}"
            )
        for name, least in (("tau", 1), ("beta", 0), ("interleave", 1), ("block_trees", 1)):
            value = getattr(self, name)
            optional = value is None and name in ("tau", "beta")
            if not optional and not (isinstance(value, int) and least <= value < 2**31):
                raise ValueError(f"{name} is {value!r}; it must be an integer, at least {least}")
        if not (isinstance(self.slice_rows, int | float) and self.slice_rows >= 0):
            raise ValueError(f"slice_rows is {self.slice_rows!r}; it must be at least 0")
        if not isinstance(self.level_tables, bool):
            raise ValueError(f"level_tables is {self.level_tables!r}; it must be true or false")
        for name, choices in (("beta_scope", BETA_SCOPES), ("tree_order", TREE_ORDERS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} is {getattr(self, name)!r}; choose one of {choices}")
        if not isinstance(self.flags, list | tuple):
            raise ValueError(f"flags is {self.flags!r}; it must be a list, such as ['-O2']")
        object.__setattr__(self, "flags", tuple(self.flags))
        for flag in self.flags:
            _check_flag(flag)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Options":
        given = json.loads(text)
        known = [field.name for field in fields(cls)]
        if not isinstance(given, dict) or not given.keys() <= set(known):
            raise ValueError(f"options must be a JSON object with keys among {', '.join(known)}")
        return cls(**given)


# Options travel in files, so flags may only tune code: none may name a file or relax arithmetic.
_TUNING_FLAG = re.compile(
    r"-O[0123sz]|-m(arch|tune|cpu)=[\w+.-]+"
    r"|-f(no-)?(align|unroll|reorder|if-conversion|schedule|tree|inline|peel|crossjumping"
    r"|guess-branch|jump-tables|omit-frame)[a-z0-9-]*(=\d+)?"
)


def _check_flag(flag: object) -> None:
    if not (isinstance(flag, str) and _TUNING_FLAG.fullmatch(flag)):
        raise ValueError(
            f"the flag {flag!r} is not allowed; use -O0 to -O3, -Os, -march, -mtune, -mcpu, or an "
            "-f flag on alignment, unrolling, reordering, inlining or if-conversion"
        )
