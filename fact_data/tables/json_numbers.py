"""Plain numbers with commas between them are JSON, which orjson reads three times as fast as
NumPy reads CSV. Whatever JSON cannot spell, such as `.5` or `inf`, is left to the caller."""

from array import array
from contextlib import suppress
from typing import Any

import numpy as np

try:
    from orjson import loads
except ImportError:  # the daemon reads source tracks, and runs with NumPy and pyzmq alone
    from json import loads  # type: ignore[assignment]

# Each begins with a letter that no number has, and to look for one letter costs next to nothing.
_WORDS = {"nan": "null", "NaN": "null", "True": '"True"', "False": '"False"'}


def parse_cells(text: str) -> list[Any] | None:
    """Numbers, None for what is missing, and the words True and False; or None if there is more."""
    if any(mark in text for mark in '"[{tf'):
        return None
    for word, spelling in _WORDS.items():
        if word[0] in text:
            text = text.replace(word, spelling)
    with suppress(ValueError):
        return loads(f"[{text}]") or [None]
    with suppress(ValueError):
        # Twice, since neighbouring empty cells share a comma.
        return loads("[" + f",{text},".replace(",,", ",null,").replace(",,", ",null,")[1:-1] + "]")
    return None


def to_array(cells: list[Any], kind: type) -> np.ndarray | None:
    """Of this kind, which widens to float64 if it must. `object` stands for truth values here."""
    if kind is object:
        return np.array(cells) == "True" if set(cells) <= {"True", "False"} else None
    if kind is np.int64:
        with suppress(TypeError, OverflowError):
            return np.array(array("q", cells))
    with suppress(ValueError, OverflowError):
        return np.fromiter(cells, np.float64, len(cells))
    return None
