"""Whether a product could have been made from a file that differs between them."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Final

from regress.measure.trees.names import is_about_the_project, is_test_or_example, may_be_built_from
from regress.measure.trees.products import Made, is_native, written_ns
from regress.measure.trees.sources import Sources

#: A generated file names its source within this many bytes, if at all.
_HEADER_BYTES: Final = 2048


@dataclass(frozen=True)
class Suspects:
    """The changed files, as one case met them."""

    base: Sources
    head: Sources
    used: Collection[str]  #: The tracked files that the case loaded or opened, each side its own.
    has_own_builds: bool  #: The case also loads native code that each side has built for itself.

    def input_of(self, product: Path, made: Made) -> str | None:
        changed = self.head.differing(self.base)
        is_code = product.suffix in (".py", ".ptx") or is_native(product)
        if made == Made.AT_RUN_TIME and not is_code:
            return None  # A download, or a library's own notes.
        if made == Made.AT_RUN_TIME and (used := [name for name in changed if name in self.used]):
            return used[0]  # Whatever the case ran may be the generator.
        # A file that the case uses differs between the sides as they run. So does one that went into a side's build.
        unused = [name for name in changed if name not in self.used]
        is_open = is_code and not (self.has_own_builds and made == Made.BEFORE_THE_JOB)
        return next(
            (name for name in unused if (is_open and self._is_for_a_build(name)) or self._is_linked(name, product)),
            None,
        )

    def newer_input_of(self, library: Path) -> str | None:
        """A changed file that is younger than head's library, or gone, and that names it or is named in it."""
        changed = (name for name in self.head.differing(self.base) if name not in self.used)
        newer = [name for name in changed if written_ns(self.head.root / name) > written_ns(library)]
        if not (inputs := list(filter(self._is_for_a_build, newer))):
            return None
        stem, content = library.name.partition(".")[0], library.read_bytes()
        recipes = {*self.base.recipes(stem), *self.head.recipes(stem)}
        return next((name for name in inputs if name in recipes or os.fsencode(Path(name).name) in content), None)

    def _is_for_a_build(self, name: str) -> bool:
        is_module = name.endswith(".py") and (self.head.is_imported(name) or self.base.is_imported(name))
        return may_be_built_from(name) and not is_module

    def _is_linked(self, name: str, product: Path) -> bool:
        """The two have one stem, or one names the other, or a recipe names both."""
        path = PurePosixPath(name)
        if is_about_the_project(name) or (path.suffix == ".py" and is_test_or_example(name)):
            return False
        stem, made = path.name.partition(".")[0], product.name.partition(".")[0]
        if (stem == made and is_native(product)) if path.suffix == ".py" else stem in (made, made.removeprefix("lib")):
            return True
        if not may_be_built_from(name):
            return False
        recipes = {each for each in self.head.recipes(product.name) if each not in self.used}
        is_named = not is_native(product) and path.name.encode() in _header(product)
        return is_named or name in recipes or bool(recipes and recipes.intersection(self.head.recipes(path.name)))


def _header(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(_HEADER_BYTES)
    return b""
