"""Start a worker: `python boot.py REQUEST_FD REPLY_FD`."""

import importlib
import importlib.util
import sys
from pathlib import Path

PACKAGE = "_regress_worker"


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(f"suites need Python 3.10 or later, and this is {sys.version.split()[0]}")
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    # The package is `measure/`, so that the worker reaches `wire` and `shared`. Its `__init__.py` is never run.
    spec = importlib.util.spec_from_file_location(PACKAGE, folder.parent / "__init__.py")
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    requests, replies = map(int, sys.argv[1:])
    del sys.argv[1:]
    importlib.import_module(f"{PACKAGE}.worker.main").main(requests, replies)


if __name__ == "__main__":
    main()
