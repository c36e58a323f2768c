"""Reading and writing whole files."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from regress.formats.io import limits
from regress.model.errors import RegressError


def read_bytes(path: Path, name: str) -> bytes:
    """The content of a file or a pipe, refused if it is over the size limit."""
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            if size > limits.MAX_BYTES:
                raise too_large(name)
            data = stream.read(size + 1)
            if len(data) > size:  # A pipe has no size.
                data += stream.read(limits.MAX_BYTES)
    except OSError as error:
        raise RegressError(f"{name}: cannot be read: {error.strerror}. Check the path.") from error
    if len(data) > limits.MAX_BYTES:
        raise too_large(name)
    return data


def too_large(name: str, when: str = "") -> RegressError:
    return RegressError(
        f"{name}: is over the limit of {limits.MAX_BYTES // 2**20} MiB{when}. Split it into smaller files."
    )


def write_atomic(path: Path, data: bytes) -> None:
    """Write all of `data` or leave `path` as it was. A killed writer leaves at most a hidden `.tmp` file."""
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must not be replaced; a folder fails here.
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise RegressError(
            f"{path}: cannot be written: {error.strerror}. Check the path and the free space."
        ) from error


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with scratch.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
