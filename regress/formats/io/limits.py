"""What one input may hold. Each limit is far above real use, and `docs/formats.md` states it."""

from typing import Final

MAX_BYTES: Final = 512 * 2**20  #: Of one file, after decompression too.
MAX_DEPTH: Final = 100  #: Of JSON arrays and objects.
MAX_ROWS: Final = 1_000_000  #: Results in one file.
MAX_FILES: Final = 100_000  #: In one folder or pattern.
