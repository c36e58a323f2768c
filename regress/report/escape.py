"""Other people's text, made harmless. Any string of a report may have been written by a fork."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Final

NAME_LIMIT: Final = 200
MESSAGE_LIMIT: Final = 600
GLUE: Final = "\N{NO-BREAK SPACE}"  #: A narrow table would break a line inside a quantity.

_BACKTICKS: Final = re.compile("`+")
#: Markdown and HTML syntax, and what GitHub links after rendering: @names, #1, GH-1, :emoji:, $maths$, addresses.
#: A backslash does not stop the latter; only a code span does.
_ACTIVE: Final = re.compile(r"[\\`*_~\[\]|@#$]|[<>&:]\S|\S[<>]|www\.|gh-\d", re.IGNORECASE)
_OPENS_A_BLOCK: Final = re.compile(r"[-+=>]|\d+[.)]$")
#: What the text itself has put in backticks counts as one word.
_QUOTED: Final = re.compile(r"`[^`]+`[.,;:)]*(?!\S)")
_WORD: Final = re.compile(rf"{_QUOTED.pattern}|\S+")
_CLAUSE_END: Final = re.compile(r"(?<=[.,;]) ")
_WEB_ADDRESS: Final = re.compile(r"https?://[A-Za-z0-9.:-]+(?:[/?#][A-Za-z0-9._~/?#=&%+:-]*)?")


def plain(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """One line of printable characters. A long text loses its middle, since an error's cause often comes last."""
    if len(text) > limit:
        text = f"{text[: limit * 2 // 3]}…{text[len(text) - limit // 3 + 1 :]}"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def plain_name(name: str) -> str:
    return plain(name, NAME_LIMIT)


def for_log(text: str) -> str:
    """GitHub's runner obeys `##[command]` anywhere in a line of a job's log."""
    return text.replace("##[", "## [")


def block(text: str) -> str:
    """Several lines for a terminal or a job's log, with no control character and no workflow command."""
    shown = "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)
    return re.sub(r"(?m)^(\s*:):", r"\1 :", for_log(shown))


def code(text: str, limit: int = NAME_LIMIT) -> str:
    """A Markdown code span. In a table, pass it through `cell` too."""
    return _span(plain(text, limit))


def _span(text: str) -> str:
    if not text.strip():
        return "` `"
    if "`" not in text and text[0] != " ":
        return f"`{text}`"
    fence = "`" * (max(map(len, _BACKTICKS.findall(text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def prose(text: str, limit: int = MESSAGE_LIMIT) -> str:
    """A Markdown sentence in which each word that could act as markup stands in a code span."""
    words = [found[0] for found in _WORD.finditer(plain(text, limit))]
    kinds = ["quoted" if _QUOTED.fullmatch(word) else "active" if _ACTIVE.search(word) else "plain" for word in words]
    if words and _OPENS_A_BLOCK.match(words[0]):
        kinds[0] = "active"
    parts: list[str] = []
    for kind, group in groupby(zip(words, kinds, strict=True), key=lambda pair: pair[1]):
        run = [word for word, _ in group]
        clauses = _CLAUSE_END.split(" ".join(run)) if kind == "active" else run
        parts += clauses if kind == "plain" else map(_span_clause, clauses)
    return " ".join(parts)


def _span_clause(clause: str) -> str:
    core = clause.rstrip(".,;:" + ")" * ("(" not in clause)) or clause
    return _span(core) + clause[len(core) :]


def cell(markdown: str) -> str:
    """A pipe splits a table's cell even inside a code span."""
    return markdown.replace("|", "\\|")


def link(label: str, address: str) -> str:
    """A Markdown link, or nothing if `address` is not a plain web address."""
    return f"[{label}]({address})" if is_web_address(address) else ""


def is_web_address(address: str) -> bool:
    return len(address) <= 500 and _WEB_ADDRESS.fullmatch(address) is not None
