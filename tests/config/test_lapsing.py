import os

import pytest

from regress.config.lapsing import without_lapsed
from regress.config.load import files_in, read_table, resolve
from regress.git import Git

ENTRY = {"regress.toml": 'accept = [{ pattern = "kernel", reason = "float32" }]'}
CODE = {"lib.py": "slower"}
PROJECT = '[project]\ndependencies = ["torch==%d"]\n'
TOOL = '[tool.regress]\naccept = ["kernel"]'


@pytest.mark.parametrize(
    ("commits", "flags", "holds"),
    [
        ([{}, ENTRY | CODE], {}, True),
        ([ENTRY | CODE, {}], {}, False),
        ([ENTRY | CODE, {}, {}], {}, False),
        ([ENTRY, CODE], {}, True),
        ([ENTRY, CODE, {}], {}, False),
        ([ENTRY, {"README.md": "hi"}, CODE], {}, True),
        ([ENTRY | CODE, {"regress.toml": ENTRY["regress.toml"].replace("32", "64")}], {}, True),
        ([{"pyproject.toml": PROJECT % 1 + TOOL}, CODE], {}, True),
        ([{"pyproject.toml": PROJECT % 2 + TOOL}, CODE], {}, False),
        ([{"regress.toml": 'accept = ["kernel"]'} | CODE, {}], {"accept": ("kernel",)}, True),
    ],
)
def test_an_entry_holds_until_its_change_is_in_base(repo, commits, flags, holds):
    for files in [{"pyproject.toml": PROJECT % 1}, *commits]:
        for name, text in files.items():
            repo.write(name, text)
        repo.commit()
    options, settings = resolve(read_table(files_in(repo.root)), flags)
    git = Git.around(repo.root, os.environ)
    left, caveats = without_lapsed(settings, options, git, repo.root, git.resolve("HEAD^"), lambda commit: [])
    assert (bool(left.accept), [note.code for note in caveats]) == (holds, [] if holds else ["acceptance_lapsed"])
