"""Tables laid out in memory as the kernels' structs, and the calls that run them."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeframe import _runtime
from treeframe.layouts.leaves import ForestTables

CACHE_LINE_BYTES = 64


def _aligned(array: np.ndarray) -> np.ndarray:
    """The array's bytes at the start of a cache line, so that no vector load straddles two."""
    room = np.empty(array.nbytes + CACHE_LINE_BYTES, np.uint8)
    start = -room.ctypes.data % CACHE_LINE_BYTES
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


class Struct:
    """A C struct whose fields are all `size_t` or pointers. It owns the arrays pointed to."""

    def __init__(self, fields: Sequence[int | np.ndarray]) -> None:
        self._fields = [_aligned(f) if isinstance(f, np.ndarray) else f for f in fields]
        words = [f.ctypes.data if isinstance(f, np.ndarray) else f for f in self._fields]
        self._words = (ctypes.c_size_t * len(words))(*words)
        self.address = ctypes.addressof(self._words)
        self.table_bytes = sum(f.nbytes for f in fields if isinstance(f, np.ndarray))


@dataclass(frozen=True)
class Walker:
    """A layout's `tf_walk` function, and what it needs kept alive."""

    address: int
    nodes: Struct
    library: Any = None
    code_bytes: int = 0  # generated for this forest
    data_bytes: int = 0  # of tables inside the library


class Engine:
    """A forest ready to run: row by row, and from `block_from` rows on by `blocks`, if given."""

    def __init__(
        self,
        instruction_set: str,
        shared: ForestTables,
        walker: Walker,
        blocks: Sequence[int | np.ndarray] | None = None,
        block_from: int = 2,
    ) -> None:
        self.instruction_set = instruction_set
        self.walker = walker
        self.forest = Struct([*shared, walker.nodes.address, walker.address])
        self.blocks = None if blocks is None else Struct(blocks)
        self.block_from = block_from

    @property
    def table_bytes(self) -> int:
        structs = [self.forest, self.walker.nodes, self.blocks]
        return self.walker.data_bytes + sum(s.table_bytes for s in structs if s)

    def run(
        self,
        question: int,
        rows: np.ndarray,
        out: np.ndarray,
        column: int = 0,
        threshold: float = 0.0,
    ) -> None:
        """Fill `out` as kernels/tf_job.h says. Shapes are the caller's care. Releases the GIL."""
        blocks = self.blocks.address if self.blocks and len(rows) >= self.block_from else 0
        _runtime.run(
            self.instruction_set, self.forest.address, blocks, question, rows, out, column, threshold
        )
