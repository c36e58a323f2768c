"""Takes the manual's picture again: `python -m tests.report.dashboard.screenshot`."""

import base64
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.report.dashboard.browsing import QUIET, Visit, build
from tests.report.dashboard.history import jobs, sha

SUBJECTS = {sha(80): "Split the reduction in layer_norm", sha(66): "Use a larger block for attention"}
WIDTH = 1060


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900})
        visit = Visit(page, build(Path(folder), jobs(), subjects=SUBJECTS))
        box = visit.open().locator(".card").first.bounding_box()
        top = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 6})
        page.click(".row >> nth=2")
        box = visit.settle().locator(".card").first.bounding_box()
        chart = page.screenshot(clip={"x": 0, "y": box["y"] - 6, "width": WIDTH, "height": box["height"] + 16})
        page = browser.new_page(viewport={"width": WIDTH, "height": 100})
        images = "".join(
            f'<img src="data:image/png;base64,{base64.b64encode(each).decode()}">' for each in (top, chart)
        )
        page.set_content(f'<body style="margin: 0; display: grid">{images}')
        page.screenshot(path="docs/images/dashboard.png", full_page=True)


if __name__ == "__main__":
    main()
