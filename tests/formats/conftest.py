import json

import pytest

from regress.api import load


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    """Write bytes, text or JSON to a file, and give its path."""

    def write(content, name="results"):
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    return write


@pytest.fixture
def read(save):
    """The rows of this content, by id and metric."""
    return lambda content: {(row.key.id, row.key.metric): row for row in load(save(content)).rows}


@pytest.fixture
def report(cli):
    """Run a command with `--json -`, and give its exit code and results. NaN in the JSON fails the test."""

    def call(*arguments):
        code, out, _ = cli(*arguments, "--json", "-")
        return code, json.loads(out, parse_constant=pytest.fail)["results"]

    return call
