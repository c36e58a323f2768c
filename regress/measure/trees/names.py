"""What a file's name says of it, for where nothing could be observed.

A name never shows that a case did not use a file. It only says which files a build is not suspected of having read.
"""

from __future__ import annotations

import re
from typing import Final

#: Prose, pictures, and the settings of CI, git and linters.
_ABOUT_THE_PROJECT: Final = re.compile(
    r"\.(?!cargo/|bazel).*|.*\.(md|rst|adoc|cff|png|jpe?g|gif|svg|pdf)"
    r"|(.*/)?(\.git\w+|(README|LICEN[CS]E|COPYING|NOTICE|CHANGE(S|LOG)|NEWS|AUTHORS|CODEOWNERS)(\.txt|-\w+)?)"
    r"|tox\.ini|noxfile\.py|(mkdocs|codecov|azure-pipelines)\.ya?ml|regress\.toml"
)
_TEST_OR_EXAMPLE: Final = re.compile(
    r"(.*/)?((tests?|docs?|examples?)/.*|bench(mark)?s/.*\.py|test_[^/]*|[^/]*_test\.\w+|conftest\.py)"
)
#: These choose the packages of an environment, and each side gets its own.
_PINS: Final = re.compile(r"(.*/)?((uv|poetry|pdm|pixi|Pipfile)\.lock|[^/]*(requirements|constraints).*\.(txt|in))")


def is_about_the_project(name: str) -> bool:
    return _ABOUT_THE_PROJECT.fullmatch(name) is not None


def is_test_or_example(name: str) -> bool:
    return _TEST_OR_EXAMPLE.fullmatch(name) is not None


def may_be_built_from(name: str) -> bool:
    """Whether the project's own build may take this file for an input. `name` is a path from the root."""
    return not (is_about_the_project(name) or is_test_or_example(name) or _PINS.fullmatch(name))
