"""Bytes as people save them, to text: gzip, byte-order marks, UTF-16, Windows-1252, any line end."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
import zlib
from contextlib import suppress
from typing import Any, Final

from regress.formats.io import limits
from regress.formats.io.files import too_large
from regress.model.errors import RegressError

_PACKED: Final = {
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or export the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"BZh9": "compressed with bzip2. Unpack it first",
}
_COLOUR: Final = re.compile(r"\x1b\[[0-9;]*[mK]")


def _as_windows_1252(error: Any) -> tuple[str, int]:
    """Excel's plain CSV is Windows-1252, whose accented letters and µ are not valid UTF-8."""
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def decode(data: bytes, name: str) -> str:
    """The text of a file, with `\\n` line ends and without terminal colours."""
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, name)
    for magic, what in _PACKED.items():
        if data.startswith(magic):
            raise RegressError(f"{name}: is {what}.")
    text = _characters(data, name).lstrip("\ufeff").rstrip("\x1a")
    if not text or text.isspace():
        raise RegressError(f"{name}: is empty. Check that the step that writes it finished.")
    if text.startswith("version https://git-lfs."):
        raise RegressError(f"{name}: is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _gunzip(data: bytes, name: str) -> bytes:
    plain = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while block := stream.read(2**20):
                plain.write(block)
                if plain.tell() > limits.MAX_BYTES:
                    raise too_large(name, " after decompression")
    except (OSError, EOFError, zlib.error) as error:
        raise RegressError(f"{name}: is a truncated or damaged gzip file ({error}). Copy it again.") from error
    return plain.getvalue()


def _characters(data: bytes, name: str) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := data.decode(json.detect_encoding(data), errors="windows-1252")):
            return text
    raise RegressError(
        f"{name}: holds binary data, or text of an unknown encoding. "
        "Check that it is the result file, and save it as UTF-8."
    )


def utf8(data: bytes, name: str) -> str:
    """The text of a file that regress wrote."""
    if not data.strip():
        raise RegressError(f"{name}: is empty. Restore it, or write it again.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise RegressError(f"{name}: is not UTF-8 at byte {error.start}. Restore it, or write it again.") from error
