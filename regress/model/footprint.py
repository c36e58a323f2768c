"""What a change touches, and what a case really uses. Names are paths from the project's root."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Function(NamedTuple):
    file: str
    name: str  #: With its classes. A function within another counts as a part of that.


@dataclass(frozen=True)
class Edit:
    """How one file differs between the commits."""

    functions: frozenset[str] = frozenset()  #: The Python functions whose bodies differ.
    only_functions: bool = False  #: It is Python, and all else in it is the same but for comments and layout.
    is_removed: bool = False
    is_folder: bool = False  #: A submodule, all of whose files may differ.
    is_link: bool = False  #: A symbolic link. What is opened through it is known only by its target.


@dataclass(frozen=True)
class Change:
    edits: Mapping[str, Edit] = field(default_factory=dict)
    #: The files and folders that only one commit has, each with an edit that is why.
    one_sided: Mapping[str, str] = field(default_factory=dict)
    #: It has only prose, settings of CI, and tests in Python, from which no product is made unless `setup` reads them.
    is_peripheral: bool = False
    #: A changed file or an option that may give the sides other builds, packages or interpreters.
    beyond_the_tree: str | None = None
    has_other_files: bool = False  #: Some edit is neither peripheral nor to a Python module.
    may_remove_cases: bool = False  #: A changed file outside head's suite may belong to base's.


@dataclass(frozen=True)
class Footprint:
    """What one case used on one side: as its suite was imported, in its set-up, in its calls and in its tear-down."""

    #: The edited modules that were imported so that `entered` has all their changed functions that ran.
    watched: frozenset[str] = frozenset()
    entered: frozenset[Function] = frozenset()  #: Changed functions that ran, or whose bytecode was read.
    opened: frozenset[str] = frozenset()  #: Files that any process opened in another way.
    tracked: frozenset[str] = frozenset()  #: Those of `watched` and `opened` that git tracks.
    looked_for: frozenset[str] = frozenset()  #: Files and folders of which it was asked whether they exist.
    listed: frozenset[str] = frozenset()  #: Folders.
    products: Mapping[str, str] = field(default_factory=dict)  #: Files made from the sources, by their digests.
    packages: Mapping[str, str] = field(default_factory=dict)  #: The digest of each, and of the interpreter.
    #: One of the products may have been made by an earlier run or `setup`, from files that are unknown.
    has_old_product: bool = False
    has_hidden_work: bool = False  #: Another process worked for it, and what that used outside the tree is unknown.
    doubt: str | None = None  #: Why all this may not be the whole.


class Reach(NamedTuple):
    """How a change reaches a case. Sorting puts the nearest first."""

    distance: int
    text: str
