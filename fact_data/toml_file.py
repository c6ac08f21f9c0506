"""Settings as people write them in TOML."""

import re
import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from fact_data.errors import DataError

MAX_FILE_BYTES = 1 << 16
# tomllib's time and memory grow with the square of the depth of a key such as a.b.c.
MAX_DOTS = 100


def read_toml(path: Path) -> dict[str, Any]:
    """The file's top table. Its errors do not name the file: call it within `blaming`."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise DataError(f"over the limit of {MAX_FILE_BYTES >> 10} KiB for settings")
    text = content.decode("utf-8-sig")
    if any(len(re.findall(r"\.+", line)) > MAX_DOTS for line in text.split("\n")):
        raise DataError(f"nested too deeply: a line has over {MAX_DOTS} dots")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise DataError(str(error)) from None
    except RecursionError:
        raise DataError("nested too deeply") from None


def known_keys(table: Mapping[str, Any], names: Collection[str], where: str = "") -> dict[str, Any]:
    """The table with its keys spelled as in `names`, whatever their case and hyphens."""
    known = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in names:
            close = get_close_matches(name, names, 1)
            hint = f"did you mean {close[0]}?" if close else f"known are {', '.join(names)}"
            raise DataError(f"unknown key {key!r:.60}{where}; {hint}")
        if name in known:
            raise DataError(f"{name} is set twice{where}")
        known[name] = value
    return known
