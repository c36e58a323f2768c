"""How the dashboard grows with the store: `python -m evaluation.dashboard`. Needs Playwright and Chromium."""

from __future__ import annotations

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from playwright.sync_api import sync_playwright

from regress.model.context import Environment, Origin
from regress.model.key import COMPILE_TIME, LATENCY, Key
from regress.model.run import Row, Run
from regress.store.opening import open_store

SERIES = 500
SIZES = (100, 1000)
STEP_EVERY = 250  #: A series steps, on average, once in so many commits.
MACHINE = Environment({"cpu": "evaluation"})
KEYS = [Key.of("suite", f"kernel_{n // 10}", {"rows": n // 2}, (LATENCY, COMPILE_TIME)[n % 2]) for n in range(SERIES)]
VIEWS = {"First view": "", "All benchmarks": "view=benchmarks", "Two commits": "view=compare"}
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


def jobs(size: int) -> Iterator[Run]:
    """Five trials a row; 1% noise between trials and 0.5% between jobs; steps of 15% either way."""
    rng = random.Random(0)
    levels = [10 ** rng.uniform(-5, 0) for _ in KEYS]
    for number in range(size):
        levels = [level * (rng.choice((1.15, 1 / 1.15)) if rng.random() < 1 / STEP_EVERY else 1) for level in levels]
        centres = [level * rng.gauss(1, 0.005) for level in levels]
        rows = (
            Row(key, values=tuple(centre * rng.gauss(1, 0.01) for _ in range(5)), environment=MACHINE)
            for key, centre in zip(KEYS, centres, strict=True)
        )
        created = f"2026-01-01T00:{number // 60:02}:{number % 60:02}Z"
        yield Run(tuple(rows), Origin(f"{rng.getrandbits(160):040x}", repository="example/kernels", created=created))


def fill(root: Path, size: int) -> None:
    with open_store("baselines", root, os.environ) as store:
        waiting = jobs(size)
        while batch := list(islice(waiting, 50)):
            store.save_all(batch)


def build(root: Path) -> tuple[float, float]:
    """The whole command's processor seconds and peak megabytes."""
    command = [sys.executable, "-m", "regress", "dashboard", "-o", "site"]
    child = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        sys.exit("The dashboard was not built.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def loaded(site: Path) -> dict[str, float]:
    """The megabytes, uncompressed and with code, that Chromium asks for when each view is the first it opens."""
    sizes = {}
    with sync_playwright() as driver:
        flags = [f"--disable-{name}" for name in QUIET]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for title, view in {**VIEWS, "One case, with Plotly": None}.items():
            page, urls = browser.new_page(), list[str]()
            page.on("request", lambda request, urls=urls: urls.append(request.url))
            page.goto(f"{(site / 'index.html').as_uri()}#{view or ''}")
            if view is None:
                page.click(".row")
            page.wait_for_selector(".chart svg" if view is None else ".row")
            sizes[title] = sum(Path(url2pathname(urlsplit(url).path)).stat().st_size for url in urls) / 1e6
    return {**sizes, "The whole site": sum(file.stat().st_size for file in site.rglob("*.*")) / 1e6}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        columns = []
        for size in SIZES:
            fill(root := Path(scratch, str(size)), size)
            seconds, peak = build(root)
            sizes = {f"{title} (MB)": megabytes for title, megabytes in loaded(root / "site").items()}
            columns.append({"Building, processor time (s)": seconds, "Building, peak memory (MB)": peak, **sizes})
    print(f"| {SERIES} series | {SIZES[0]:,} commits | {SIZES[1]:,} commits | Ratio |\n|---|--:|--:|--:|")
    for title, small in columns[0].items():
        print(f"| {title} | {small:,.2f} | {columns[1][title]:,.2f} | {columns[1][title] / small:.1f} |")


if __name__ == "__main__":
    main()
