"""What takes long to fetch or compile is kept in the user's cache folder, named by its inputs."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from fact_data.publish import sync


def cache_folder() -> Path:
    """It may be deleted whenever no build is running."""
    if chosen := os.environ.get("FACT_FILTER_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fact-filter"


def cached(name: str, inputs: Iterable[str | Path], make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, once for these words and the contents of these files.

    A second process waits for the first, and a build that is interrupted leaves no entry.
    """
    key = hashlib.sha256()
    for item in inputs:
        key.update(
            hashlib.sha256(item.read_bytes() if isinstance(item, Path) else item.encode()).digest()
        )
    entry = cache_folder() / f"{name}-{key.hexdigest()[:16]}"
    if not entry.exists():
        entry.parent.mkdir(parents=True, exist_ok=True)
        with (entry.parent / f".{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not entry.exists():
                with tempfile.TemporaryDirectory(prefix=".draft-", dir=entry.parent) as parent:
                    draft = Path(parent, name)
                    draft.mkdir()
                    make(draft)
                    for path in draft.rglob("*"):
                        sync(path)
                    draft.rename(entry)
    return entry
