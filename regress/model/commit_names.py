"""A job names its commit by a hash, or by whatever its tool counts in: a build number, a date, a version."""

from __future__ import annotations

import re
from typing import Final

from regress.model.context import Origin

_HEX: Final = re.compile(r"[0-9a-f]{4,64}")


def is_hash(name: str) -> bool:
    """Whether it may be shortened and linked to. Digits alone are a number, unless there are as many as in a hash."""
    return _HEX.fullmatch(name) is not None and (not name.isdigit() or len(name) in (40, 64))


def may_be_hash(name: str) -> bool:
    """Whether to look for it in a repository. Seven digits seldom begin a hash by chance, but four often do."""
    return is_hash(name) or (_HEX.fullmatch(name) is not None and len(name) >= 7)


def short_name(origin: Origin) -> str:
    """Empty without a commit. Uncommitted changes are marked as `git describe` marks them."""
    name = origin.commit or ""
    return (name[:7] if is_hash(name) else name) + ("-dirty" if name and origin.dirty else "")
