"""Builds the site's files, and writes them."""

from __future__ import annotations

import hashlib
import importlib.util
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from regress.formats.io.files import write_atomic
from regress.formats.io.json_text import compact
from regress.judge.history.chain import LEANING, SHRINKAGE, chains_of
from regress.judge.history.series import Timeline
from regress.judge.history.steps import SHORTEST_SERIES
from regress.model.commit_names import is_hash
from regress.model.errors import RegressError
from regress.model.notes import FAILURE_CODES
from regress.model.trends import CommitLog, Trends
from regress.report.dashboard.chains import chain_files, level_files
from regress.report.dashboard.links import former_ids
from regress.report.dashboard.overview import Json, overview
from regress.report.dashboard.points import COMMITS_PER_FILE, SERIES_PER_FILE, commit_files, series_files
from regress.report.escape import is_web_address, plain
from regress.report.numbers import SCALES

PAGE: Final = "index.html"

_STATIC: Final = Path(__file__).parent / "static"
_SCRIPTS: Final = (
    "format",
    "data",
    "state",
    "parts",
    "chain",
    "overview",
    "lists",
    "compare",
    "series",
    "chart",
    "app",
)
_MARK: Final = b'<meta name="generator" content="regress">'
#: A file is named by its content, so that a cache never serves one build's page another build's data.
_ASSET: Final = re.compile(r"assets/[a-z]+-[0-9a-f]{16}\.(js|css)")


def build(timeline: Timeline, trends: Trends, log: CommitLog, server: str, repository: str | None) -> dict[str, bytes]:
    """The content of each file, by its path."""
    plotly = plotly_script()
    if not timeline.series:
        raise RegressError("There are no results to show yet. Store a run with `regress baseline save FILE`.")
    if not repository and (known := next((job for job in reversed(timeline.jobs) if job.origin.repository), None)):
        server, repository = known.origin.server or server, known.origin.repository
    web = f"{server.rstrip('/')}/{repository}"
    files: dict[str, bytes] = {}
    chains = chains_of(timeline)
    index = {
        "repository": repository,
        "web": web if repository and is_web_address(web) else None,
        "commits": _commits(timeline, log),
        "uncommitted": trends.uncommitted,
        **overview(timeline, trends),
        "seriesFiles": [_add(files, "series.js", _on_demand(each)) for each in series_files(timeline)],
        "commitFiles": [_add(files, "commits.js", _on_demand(each)) for each in commit_files(timeline)],
        "chains": [chain.series for chain in chains],
        "chainFiles": [_add(files, "chains.js", _on_demand(each)) for each in chain_files(timeline, chains)],
        "levelFiles": [_add(files, "levels.js", _on_demand(each)) for each in level_files(timeline, chains)],
        "leaning": LEANING,
        "shrinkage": SHRINKAGE,
        "refsFile": _add(files, "refs.js", _on_demand(_refs(timeline, log))),
        "linksFile": _add(files, "links.js", _on_demand(former_ids(timeline.series))),
        "plotly": _add(files, "plotly.js", plotly.read_bytes()),
        "seriesPerFile": SERIES_PER_FILE,
        "commitsPerFile": COMMITS_PER_FILE,
        "scales": SCALES,
        "failures": sorted(FAILURE_CODES),
        "shortest": SHORTEST_SERIES,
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


def _commits(timeline: Timeline, log: CommitLog) -> list[Json]:
    commits: list[Json] = []
    for job, place in zip(timeline.jobs, timeline.commit_of, strict=True):
        if place == len(commits):
            sha = job.origin.commit or ""
            subject = plain(log.subjects.get(sha, ""), 120)
            is_commit = is_hash(sha) or sha in log.depths
            commits.append(
                {"sha": plain(sha), "hash": is_commit, "created": job.origin.created or "", "subject": subject}
            )
        if job.origin.dirty and job.origin.commit:
            commits[place]["dirty"] = True
    return commits


def _refs(timeline: Timeline, log: CommitLog) -> Json:
    """What else may be typed for a commit: tags, branches, and commits with the nearest measured one's place."""
    places = {job.origin.commit: place for job, place in zip(timeline.jobs, timeline.commit_of, strict=True)}
    sizes = {len(name) for name in log.depths}

    def is_known(commit: str) -> bool:
        """The branches of the store and of the site itself descend from no measured commit."""
        return commit in places or commit in log.nearest or any(commit[:size] in log.depths for size in sizes)

    return {
        "tags": [(plain(tag), commit) for tag, commit in log.tags.items()],
        "branches": [(plain(name), commit) for name, commit in log.branches.items() if is_known(commit)],
        "nearest": [(commit[:12], places[measured]) for commit, measured in log.nearest.items()],
    }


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
