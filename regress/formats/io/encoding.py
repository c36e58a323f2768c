"""Bytes as people save them, to text: gzip, byte-order marks, UTF-16, Windows-1252, any line end."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import zlib
from typing import Final

from regress.formats.io import limits
from regress.formats.io.files import too_large
from regress.model.errors import RegressError

_MARKS: Final = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_PACKED: Final = {
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or export the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"BZh9": "compressed with bzip2. Unpack it first",
}
_COLOUR: Final = re.compile(r"\x1b\[[0-9;]*[mK]")


def decode(data: bytes, name: str) -> str:
    """The text of a file, with `\\n` line ends and without terminal colours."""
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, name)
    for magic, what in _PACKED.items():
        if data.startswith(magic):
            raise RegressError(f"{name}: is {what}.")
    text = _characters(data, name).lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise RegressError(f"{name}: holds binary data, not text. Check that it is the result file.")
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
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None) or _unmarked_utf16(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            raise RegressError(f"{name}: is truncated or damaged {encoding.upper()} text. Save it again.") from error
    return data.decode("cp1252", errors="replace")  # What Excel and Notepad call ANSI.


def _unmarked_utf16(data: bytes) -> str | None:
    start = data[:200]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) * 4 <= len(start) or min(even, odd) * 8 > len(start):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
