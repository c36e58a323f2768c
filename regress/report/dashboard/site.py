"""Builds the site's files, and writes them."""

from __future__ import annotations

import hashlib
import importlib.util
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Final

from regress.formats.io.files import write_atomic
from regress.formats.io.json_text import compact
from regress.judge.history.series import series
from regress.model.errors import RegressError
from regress.model.notes import FAILURE_CODES
from regress.model.run import Run
from regress.model.settings import Settings
from regress.report.dashboard.newest import unconfirmed
from regress.report.dashboard.overview import Json, environment_labels, summaries
from regress.report.dashboard.points import COMMITS_PER_FILE, SERIES_PER_FILE, point_files
from regress.report.escape import is_web_address, plain
from regress.report.numbers import SCALES

PAGE: Final = "index.html"

_STATIC: Final = Path(__file__).parent / "static"
_SCRIPTS: Final = ("format", "data", "state", "parts", "overview", "lists", "compare", "series", "chart", "app")
_MARK: Final = b'<meta name="generator" content="regress">'
#: A file is named by its content, so that a cache never serves one build's page another build's data.
_ASSET: Final = re.compile(r"assets/[a-z]+-[0-9a-f]{16}\.(js|css)")
_FEWEST_FOR_A_STEP: Final = 4


def build(
    jobs: Iterable[Run],
    settings: Settings,
    *,
    server: str = "https://github.com",
    repository: str | None = None,
    subjects: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """The content of each file, by its path. `jobs` are oldest first; `subjects` gives commits their first line."""
    plotly, runs = plotly_script(), list(jobs)
    every = series(runs, settings)
    if not every:
        raise RegressError("There are no results to show yet. Store a run with `regress baseline save FILE`.")
    repository = repository or next((run.origin.repository for run in reversed(runs) if run.origin.repository), None)
    web = f"{server.rstrip('/')}/{repository}"
    commits, commit_of = _commits(runs, subjects or {})
    labels = environment_labels([each.environment for each in every])
    by_series, by_commit = point_files(every, commit_of)
    files: dict[str, bytes] = {}
    index = {
        "repository": repository,
        "web": web if repository and is_web_address(web) else None,
        "commits": commits,
        "environments": list(dict.fromkeys(labels)),
        "series": list(summaries(every, labels, commit_of)),
        "unconfirmed": list(unconfirmed(runs, every, commit_of, settings)),
        "seriesFiles": [_add(files, "series.js", _on_demand(each)) for each in by_series],
        "commitFiles": [_add(files, "commits.js", _on_demand(each)) for each in by_commit],
        "plotly": _add(files, "plotly.js", plotly.read_bytes()),
        "seriesPerFile": SERIES_PER_FILE,
        "commitsPerFile": COMMITS_PER_FILE,
        "scales": SCALES,
        "failures": sorted(FAILURE_CODES),
        "shortest": _FEWEST_FOR_A_STEP,
    }
    files[PAGE] = _page(files, index)
    return files


def plotly_script() -> Path:
    """The copy of plotly.js that the Python package carries."""
    spec = importlib.util.find_spec("plotly")
    script = Path(spec.origin).parent / "package_data" / "plotly.min.js" if spec and spec.origin else None
    if script is None or not script.is_file():
        raise RegressError("The dashboard needs Plotly. Install regress-ci with its extra [dashboard].")
    return script


def check_folder(folder: Path) -> None:
    page = folder / PAGE
    if folder.exists() and not folder.is_dir():
        raise RegressError(f"{folder} is a file. Give the dashboard a folder.")
    if page.exists():
        check_page(page.read_bytes() if page.is_file() else b"", str(page))


def check_page(content: bytes, name: str) -> None:
    if _MARK not in content:
        raise RegressError(f"{name} is not a regress dashboard, and would be lost. Give the dashboard another place.")


def outdated(paths: Iterable[str], files: Mapping[str, bytes]) -> list[str]:
    """Those of `paths` that an earlier site wrote, and `files` no longer has."""
    return [path for path in paths if path not in files and _ASSET.fullmatch(path)]


def write(files: Mapping[str, bytes], folder: Path) -> None:
    """The page goes last, so that an earlier site works until then. Of other files, only that site's are removed."""
    check_folder(folder)
    for path in sorted(files, key=lambda path: path == PAGE):
        if not (folder / path).is_file() or (folder / path).read_bytes() != files[path]:
            write_atomic(folder / path, files[path])
    for path in outdated((f"assets/{file.name}" for file in (folder / "assets").iterdir()), files):
        (folder / path).unlink()


def _commits(runs: Sequence[Run], subjects: Mapping[str, str]) -> tuple[list[Json], list[int]]:
    """The commits in order, and the place of each job's. A job without a commit stands for one of its own."""
    places: dict[object, int] = {}
    commits: list[Json] = []
    for number, run in enumerate(runs):
        sha = run.origin.commit or ""
        if places.setdefault(sha or number, len(commits)) == len(commits):
            subject = plain(subjects.get(sha, ""), 120)
            commits.append({"sha": plain(sha), "created": run.origin.created or "", "subject": subject})
    return commits, [places[run.origin.commit or number] for number, run in enumerate(runs)]


def _page(files: dict[str, bytes], index: Json) -> bytes:
    scripts = [b'"use strict";', *((_STATIC / f"{name}.js").read_bytes() for name in _SCRIPTS)]
    paths = {
        "index": _add(files, "index.js", f"const INDEX = {compact(index)};\n".encode()),
        "app": _add(files, "app.js", b"(() => {\n%s})();\n" % b"\n".join(scripts)),
        "style": _add(files, "style.css", (_STATIC / "style.css").read_bytes()),
    }
    return (_STATIC / PAGE).read_text(encoding="utf-8").format_map(paths).encode()


def _on_demand(content: Json) -> bytes:
    return f"document.currentScript.content = {compact(content)};\n".encode()


def _add(files: dict[str, bytes], name: str, content: bytes) -> str:
    path = f"assets/{name.replace('.', f'-{hashlib.sha256(content).hexdigest()[:16]}.')}"
    files[path] = content
    return path
