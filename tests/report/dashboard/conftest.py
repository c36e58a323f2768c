import shutil

import pytest

from tests.report.dashboard.browsing import QUIET, Visit, build
from tests.report.dashboard.history import jobs, sha


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("site")
    build(made, jobs(), subjects={sha(80): "Split the reduction"})
    return made


@pytest.fixture
def visit(browser, folder):
    """A test that uses it also fails on a console error, or a request that leaves the site."""
    with browser.new_context() as context:
        made = Visit(context.new_page(), f"{folder.as_uri()}/")
        yield made
    assert made.faults == []
    assert [url for url in made.requests if not url.startswith(made.root)] == []
