"""Read archives of arrays without trusting them, and write files whole or not at all."""

import os
import secrets
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

MAX_ARCHIVE_BYTES = 16 << 30  # unpacked: some 400 million nodes of a two-class forest

# What zipfile and NumPy's header parser raise for damaged input.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    ValueError,
)


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")


@contextmanager
def publish(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a hidden file, which takes the place of `path` in one step on success."""
    check_free(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an `.npz` file, with their checksums verified and no pickle loaded."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB")
                return {
                    name.removesuffix(".npy"): _read_array(archive, name)
                    for name in archive.namelist()
                }
        except _DAMAGE as error:
            raise ValueError(f"{path} is not a treeframe file, or is damaged: {error}") from None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # zipfile checks the checksum only on reaching the end
            raise ValueError(f"{name} is longer than its header says")
    array.flags.writeable = False
    return array
