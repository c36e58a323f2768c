"""The README shows what the product writes, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest

from regress.formats.native import report as report_json
from regress.report.comment import markdown

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_quotes_the_comment_of_a_recorded_demo():
    report = report_json.loads((Path(__file__).parent / "demo_report.json").read_bytes(), "demo_report.json")
    opening = markdown.render(report).split("<details>")[0].strip()
    assert "`_balance` at `kernels.py:7`" in opening
    assert opening in re.sub(r"^> ?", "", README.read_text(encoding="utf-8"), flags=re.MULTILINE)


def test_the_readme_shows_the_workflow_that_is_linted():
    assert (ROOT / "examples/cpu.yml").read_text() in README.read_text(encoding="utf-8")


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(README)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert not broken
