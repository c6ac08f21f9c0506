"""Write output files whole or not at all."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def _check_name(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is a device or a pipe; name a file to write")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or replace it with --force")


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse an output path that cannot be used. Call it before long work, to fail early."""
    _check_name(path, overwrite)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(error.errno, f"cannot write here ({error.strerror})", str(folder)) from None


def sync(path: Path) -> None:
    """Make a file's content, or a folder's entries, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def publish(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden name to write to; on success it becomes `path`, durably and in one step."""
    check_free(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:60]}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        sync(draft)
        _check_name(path, overwrite)  # another command may have taken the name meanwhile
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)
