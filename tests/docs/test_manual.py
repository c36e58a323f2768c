"""The manual stays short, and its links lead somewhere."""

import re

import pytest

from tests.docs.pages import MANUAL, PAGES, README, text


def prose(page):
    return re.sub(r"```.*?```", "", text(page), flags=re.DOTALL)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manual_is_short_enough_to_finish():
    assert sum(len(text(page).split()) for page in MANUAL) <= 20_000


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {README} <= {file for file, _ in links(README)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [(file, at) for file, at in links(page) if not file.exists() or (at and at not in anchors(file))]
    assert not broken
