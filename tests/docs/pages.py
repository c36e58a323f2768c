"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
MANUAL = [README, *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", ROOT / "evaluation/README.md"]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(language, *pages):
    """The code blocks in a language. There must be one, so that a test never passes by finding nothing."""
    found = [block for page in pages for block in re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)]
    assert found, f"no {language} example in {pages}"
    return found
