"""Put back the project's files that a suite wrote over. `worker/suites/saved_files.py` makes the backups."""

import shutil
from contextlib import suppress
from pathlib import Path

#: In a side's scratch folder: copies of the files that were there, and an empty file for each that was not.
ORIGINALS, CREATED = "originals", "created"


def restore(root: Path, scratch: Path) -> None:
    for name in (CREATED, ORIGINALS):
        for entry in [path for path in (scratch / name).rglob("*") if path.is_file()]:
            file = root / entry.relative_to(scratch / name)
            if name == CREATED:
                with suppress(OSError):  # It may have become a folder.
                    file.unlink()
            elif not (file.is_file() and _stamp(file) == _stamp(entry)):
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(entry, file)


def _stamp(file: Path) -> tuple[int, int]:
    return file.stat().st_size, file.stat().st_mtime_ns
