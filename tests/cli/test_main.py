import subprocess
import sys

import pytest

from regress.cli.main import COMMANDS, run
from regress.model.errors import RegressError


def test_help_lists_every_command_and_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "regress", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)
    assert "click" in imported
    assert not imported & {"scipy", "github", "numpy", "requests", "jsonschema", "boto3", "plotly", "torch"}


def test_a_misspelt_command_suggests_the_right_one(cli):
    outcome = cli("comapre")
    assert outcome.code == 2
    assert "Did you mean 'compare'?" in outcome.err


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (ZeroDivisionError("x"), 2, "regress: internal error: ZeroDivisionError"),
        (KeyboardInterrupt(), 130, "regress: interrupted"),
        (OSError(28, "No space left", "out.json"), 2, "regress: error: out.json: No space left"),
        (RegressError("a\x1b[2J\n ::error::b ##[error]c"), 2, "regress: error: a\\x1b[2J\n : :error::b ## [error]c"),
    ],
)
def test_no_failure_reads_as_a_regression_or_prints_a_traceback(monkeypatch, capsys, error, code, message):
    def fail(*_):
        raise error

    monkeypatch.delenv("REGRESS_TRACEBACK")
    monkeypatch.setattr("regress.cli.commands.show.load", fail)
    assert run(["show", "file"]) == code
    assert capsys.readouterr().err.strip().startswith(message)
