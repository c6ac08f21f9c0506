"""Named arrays on disk, in the model's container: data only, so a study can be passed around."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fact_data.publish import publish
from fact_filter.model import archive

_MANIFEST = {"format": "fact-filter checkpoint", "format_version": 1}


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with publish(path, overwrite=True) as draft:
        draft.write_bytes(archive.pack(_MANIFEST, arrays))


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if the file is absent or unusable: what it held can be computed again."""
    try:
        manifest, arrays = archive.unpack(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return arrays if manifest == _MANIFEST else None
